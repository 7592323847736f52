"""One numbering of the items of several sessions, which must be about one collection."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from picasso_gui.errors import InputError
from picasso_gui.experiments.label_census import with_keys
from picasso_gui.experiments.label_items import Roster, parameters_of
from picasso_gui.experiments.label_linkage import is_distinctive, stem, worded_names
from picasso_gui.experiments.label_log import Census, Item, Numbering, SessionLog
from picasso_gui.experiments.label_recognition import (
    Recognition,
    keys_disagree,
    names_disagree,
    recognise,
    unused_key,
)
from picasso_gui.experiments.sources import catalogue_for
from picasso_gui.files.collections.catalogue import SEPARATOR
from picasso_gui.files.tables import SUFFIXES
from picasso_gui.files.tables.roles import is_table
from picasso_gui.notes import listed, of_file
from picasso_gui.progress import track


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
                    return [*log.censuses, Roster(log, catalogue_for(parameters), parameters).census]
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
    is_named = any(item.key.partition(SEPARATOR)[0] == item.name for item in log.items.values())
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
