"""Reading a folder of sessions: whatever can be read, each answer once, and a note on all the rest.

One numbering of the items of several sessions, which must be about one collection.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from picasso_gui.errors import InputError, explain
from picasso_gui.experiments.label_session.file_format import (
    Answer,
    Census,
    Item,
    Numbering,
    SessionLog,
    Undo,
    is_session,
    read_logs,
)
from picasso_gui.experiments.label_session.items import (
    ItemIndex,
    Recognition,
    keys_disagree,
    names_disagree,
    parameters_of,
    recognise,
    unused_key,
)
from picasso_gui.experiments.label_session.linkage import is_distinctive, stem, worded_names
from picasso_gui.experiments.label_session.snapshots import with_keys
from picasso_gui.experiments.sources import catalogue_for
from picasso_gui.files import pictures
from picasso_gui.files.collections import KEY_SEPARATOR
from picasso_gui.files.journal import SUFFIX
from picasso_gui.files.reading import list_folder
from picasso_gui.files.tables import SUFFIXES
from picasso_gui.files.tables.roles import is_table
from picasso_gui.notes import counted, listed, of_file
from picasso_gui.progress import track

_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")


class Sessions(NamedTuple):
    logs: list[SessionLog]
    """Oldest first."""
    notes: tuple[str, ...]
    files: list[Path]
    """All that were read, with the copies."""


def read_sessions(path: str | Path) -> Sessions:
    """One session, or all in a folder and its subfolders, under whatever names."""
    path = Path(path)
    logs, notes = _read_folder(path) if path.is_dir() else (read_logs(path), [])
    if not logs:
        words = f"There are no sessions ({SUFFIX} files) to read in {path}. Choose another folder."
        raise InputError(" ".join([words, *notes[:3]]))
    files = [log.path for log in logs]
    notes += [note for log in logs for note in of_file(log.name, log.notes)]
    kept: dict[str, list[SessionLog]] = {}
    for log in sorted(logs, key=_most_complete_first):
        copies = kept.setdefault(log.header.id, [])
        if not _is_merged(log, copies, notes):
            copies.append(log)
    logs = sorted((log for copies in kept.values() for log in copies), key=lambda log: log.header.created)
    return Sessions(logs, (*notes, *_feature_notes(logs)), files)


def _read_folder(folder: Path) -> tuple[list[SessionLog], list[str]]:
    listing = list_folder(folder, recursive=True)
    logs, notes = [], list(listing.faults)
    files = [file for file in listing.files if file.suffix.lower() not in pictures.SUFFIXES]
    for file in track("Reading the sessions", [*files, *filter(Path.is_file, listing.hidden)]):
        name = listing.name_of(file)
        try:
            if file.suffix.lower() in _ARCHIVES:
                notes.append(f"{name} is left out. If it holds sessions, unpack it.")
            elif SUFFIX in file.name.lower() or is_session(file):
                for log in read_logs(file):
                    log.name = name
                    logs.append(log)
        except (InputError, OSError) as error:
            notes.append(f"{name} is left out. {explain(error).removeprefix(f'{file.name}: ')}")
    return logs, notes


def _most_complete_first(log: SessionLog) -> tuple[int, int, bool, int]:
    return -len(log.answers), len(log.in_force), log.path.suffix.lower() != SUFFIX, len(log.name)


def _is_merged(copy: SessionLog, logs: list[SessionLog], notes: list[str]) -> bool:
    """Add a copy's own answers to its session. A copy that another participant continued stays apart."""
    for log in sorted(logs, key=lambda log: log.participant == copy.participant):
        shared = [id for id, answer in copy.answers.items() if _is_in(answer, log)]
        if differing := [id for id in shared if copy.answers[id] != log.answers[id]]:
            notes.append(
                f"{copy.name} differs from {log.name}, which is used, in answer {listed(differing)}."
            )
        if log.participant == copy.participant or len(shared) == len(copy.answers) > 0:
            added = _merge(copy, log)
            own = f"adds {counted(added, 'answer')} of its own" if added else "is counted once"
            notes.append(f"{copy.name} is a copy of {log.name}, and {own}.")
            return True
        for id in shared:
            del copy.answers[id]
            copy.in_force.pop(id, None)
        if shared:
            notes.append(f"{copy.name} began as a copy of {log.name}, whose answers are counted once.")
    return False


def _is_in(answer: Answer, log: SessionLog) -> bool:
    return answer.id in log.answers and log.answers[answer.id].time == answer.time


def _merge(copy: SessionLog, log: SessionLog) -> int:
    """Copies that were both continued use the same IDs, so the added answers take new ones."""
    before, free = len(log.answers), max([0, *log.answers, *copy.answers]) + 1
    by_time = {(answer.time, *answer.shown): id for id, answer in log.answers.items()}
    ids: dict[int | None, int] = {}
    for id, answer in copy.answers.items():
        if (known := id if _is_in(answer, log) else by_time.get((answer.time, *answer.shown))) is not None:
            ids[id] = known
        else:
            ids[id], free = (free, free + 1) if id in log.answers else (id, free)
            repeat_of = ids.get(answer.repeat_of, answer.repeat_of)
            log.add(answer.model_copy(update={"id": ids[id], "repeat_of": repeat_of}))
        if id not in copy.in_force:
            log.add(Undo(answer=ids[id]))
    log.censuses += [census for census in copy.censuses if census not in log.censuses]
    return len(log.answers) - before


def _feature_notes(logs: list[SessionLog]) -> list[str]:
    """A study's searches can be compared only if they ran on the same features."""
    users: dict[str, list[str]] = {}
    for log in logs:
        for words in dict.fromkeys(map(str, log.features)):
            users.setdefault(words, []).append(log.name)
    groups = [f"{words} in {listed(names)}" for words, names in users.items()]
    return [f"The searches ran on different features: {'; '.join(groups)}."] if len(users) > 1 else []


class Common(NamedTuple):
    number: int
    key: str


class CommonNumbering:
    """Items are numbered, and keyed, as in the oldest session that has them."""

    def __init__(self, logs: Sequence[SessionLog]) -> None:
        self._first, self._numbering = logs[0], Numbering(logs[0])
        self._may_differ = len({(log.header.items.digest, log.absolute_source) for log in logs}) > 1 or (
            len({log.header.items.has_values for log in logs}) > 1
        )
        self._known = self._censuses_of(self._first)
        self.notes: list[str] = []
        self.items: list[dict[str, Common]] = []
        """For each session, by its own keys."""
        for log in track("Matching the sessions", logs):
            keys = {} if log is self._first else self._common_keys(log)
            self.items.append({key: self._common(item, keys, log) for key, item in log.items.items()})
        self.notes += _names_alone_notes(logs)

    def _common(self, item: Item, keys: dict[str, str], log: SessionLog) -> Common:
        key = keys.get(item.key, item.key)
        return Common(self._numbering.index(key, item.index, log.header.items), key)

    def _censuses_of(self, log: SessionLog) -> list[Census]:
        """A version 1 session recorded no values, so its table is asked for them, if it can be found."""
        if self._may_differ and not log.censuses[-1].has_values:
            with suppress(InputError, OSError):
                if is_table((parameters := parameters_of(log)).data):
                    return [*log.censuses, ItemIndex(log, catalogue_for(parameters), parameters).census]
        return list(log.censuses)

    def _common_keys(self, log: SessionLog) -> dict[str, str]:
        censuses, keys = self._censuses_of(log), dict[str, str]()
        if censuses == self._known and censuses[-1].has_values and log.source == self._first.source:
            return keys
        for census in reversed(censuses):
            if keys and keys.keys() >= set(census.keys):
                continue
            recognition, used = recognise(self._known, census), set(keys.values())
            if census is censuses[-1]:
                self._require_same_items(log, census, recognition)
                self._note_changes(log, census, recognition)
            for own, common in zip(census.keys, recognition.keys, strict=True):
                keys.setdefault(own, unused_key(common, used) if common in used else common)
            if (
                seen := with_keys(census, [keys[own] for own in census.keys])
            ).keys and seen not in self._known:
                self._known.insert(0, seen)
        return keys

    def _require_same_items(self, log: SessionLog, census: Census, recognition: Recognition) -> None:
        first, known = self._first, self._known[-1]
        is_namesake = first.source == log.source
        if _is_same(known, census, recognition, is_namesake=is_namesake):
            return
        advice = "each collection's sessions in a folder of their own."
        for one, own, other in ((first, known, census), (log, census, known)):
            if not own.has_values and _is_of_table(one) and (other.has_values or _has_names_alone(one)):
                raise InputError(
                    f"{first.name} and {log.name} cannot be compared without the table of {one.name}, which "
                    f"recorded no values. Put it back, as it was, at {one.absolute_source}. If they are "
                    f"about different items, put {advice}"
                )
        source = "another version of it" if is_namesake else log.source
        raise InputError(
            f"{first.name} is about {first.source} and {log.name} about {source}, with other items, so "
            f"their item numbers cannot be mixed. Put {advice}"
        )

    def _note_changes(self, log: SessionLog, census: Census, recognition: Recognition) -> None:
        first, known, notes = self._first, self._known[-1], list(recognition.notes)
        present, names = set(recognition.keys), set(census.names)
        absent = [name for key, name in zip(known.keys, known.names, strict=True) if key not in present]
        if known.rows and not known.rows.named:
            names = set()  # "item 4" is only a row's place.
        if present and (lacking := [name for name in absent if name not in names]):
            notes.append(f"Of the items of {first.name}, it lacks {listed(lacking)}.")
        if others := [name for name in absent if name in names]:
            notes.append(f"It has other items than {first.name} under the names {listed(others)}.")
        is_unproven = (
            known.rows and first.source != log.source and not is_distinctive(known.rows.value_array())
        )
        if is_unproven and not worded_names(known.names) & names:
            notes.append(
                f"{log.source} is taken for {first.source}, though other tables may have such values."
            )
        self.notes += of_file(log.name, notes)


def _is_same(known: Census, census: Census, recognition: Recognition, *, is_namesake: bool) -> bool:
    """Whether these are one collection. `is_namesake` says that their files or folders have one name."""
    if not (known.keys and census.keys):
        return (is_namesake or known.digest == census.digest) and not keys_disagree(known, census)
    shares_half = 2 * recognition.found >= min(len(known.keys), len(census.keys))
    if known.rows and census.rows:
        is_named = known.rows.named and census.rows.named
        is_all_renamed = is_named and set(map(stem, known.names)).isdisjoint(map(stem, census.names))
        return shares_half and (is_namesake or not is_all_renamed)
    if names_disagree(known, census, recognition.keys):
        return False
    if is_namesake:
        return recognition.found > 0
    # Any table may have some of the IDs 1, 2, 3 or S01, S02.
    is_numbered = census.keys == census.names and not worded_names(census.names)
    return known.digest == census.digest or (shares_half and not is_numbered)


def _is_of_table(log: SessionLog) -> bool:
    return Path(log.source).suffix.lower() in SUFFIXES


def _has_names_alone(log: SessionLog) -> bool:
    """As a version 1 session about named rows has."""
    is_named = any(item.key.partition(KEY_SEPARATOR)[0] == item.name for item in log.items.values())
    return is_named and _is_of_table(log) and not log.header.items.has_values


def _names_alone_notes(logs: Sequence[SessionLog]) -> list[str]:
    """Today's table cannot show what its IDs stood for when the answers were given."""
    is_one_file = len({log.source for log in logs}) == 1
    unsure = [
        log.name
        for log in logs
        if logs[1:] and _has_names_alone(log) and not (is_one_file and worded_names(log.header.items.names))
    ]
    note = (
        f"Matched by item names alone, as they recorded no values: {listed(unsure)}. "
        "Check that all sessions were about the same table."
    )
    return [note] if unsure else []
