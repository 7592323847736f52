"""Reading a folder of sessions: whatever can be read, each answer once, and a note on all the rest."""

from pathlib import Path
from typing import NamedTuple

from picasso_gui.errors import InputError, explain
from picasso_gui.experiments.label_log import Answer, SessionLog, Undo, is_session, read_logs
from picasso_gui.files import pictures
from picasso_gui.files.journal import SUFFIX
from picasso_gui.files.reading import list_folder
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
