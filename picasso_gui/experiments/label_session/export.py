"""Sessions as a table and as an array of triplets. The items need not be there.

What becomes of a session: files of results, and searches to replay.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session.file_format import Answer, Item, SessionLog, is_session
from picasso_gui.experiments.label_session.file_format import read_session as read_session
from picasso_gui.experiments.label_session.folder import Common, CommonNumbering, read_sessions
from picasso_gui.experiments.label_session.items import (
    Evidence,
    ItemIndex,
    descriptor_used,
    parameters_of,
    require_model,
)
from picasso_gui.experiments.label_session.summary import Summary, summary_of
from picasso_gui.experiments.label_session.summary import summarise as summarise
from picasso_gui.experiments.sources import catalogue_for, collection_for
from picasso_gui.files.collections import Catalogue
from picasso_gui.files.output_folders import write_together
from picasso_gui.files.writing import csv_bytes, write_whole
from picasso_gui.notes import listed
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection

COLUMNS = (
    *("head", "left", "right", "winner", "loser", "puid", "response_time"),
    *(
        "head_name",
        "left_name",
        "right_name",
        "winner_name",
        "loser_name",
        "head_key",
        "left_key",
        "right_key",
    ),
    *("time", "session", "task", "trial", "answer", "response", "shown", "position", "correct", "repeat_of"),
    "undone",
)


class Row(NamedTuple):
    log: SessionLog
    answer: Answer
    items: tuple[Item | None, ...]
    """Head, left, right, winner and loser."""
    common: dict[str, Common]


class RowCount(int):
    """A number of rows, with the count of `sessions` behind them and `notes` on what was left out."""

    sessions: int = 0
    notes: tuple[str, ...] = ()


class Triplets(np.ndarray[Any, np.dtype[np.int64]]):
    """An array, with `sessions` and `notes` as in RowCount."""

    sessions: int = 0
    notes: tuple[str, ...] = ()

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """What is computed from it is a plain array or number."""
        return array[()] if return_scalar else np.asarray(array)


class Comparisons:
    """The answers of a session or a folder of them, with one numbering of the items throughout."""

    def __init__(self, path: str | Path) -> None:
        self.sessions = read_sessions(path)
        self.logs = self.sessions.logs
        self._numbering = CommonNumbering(self.logs)
        self.notes = tuple(dict.fromkeys([*self.sessions.notes, *self._numbering.notes]))

    @property
    def inputs(self) -> list[Path]:
        places = (place.candidates(log.path) for log in self.logs for place in log.paths.values())
        return [*self.sessions.files, *(path for paths in places for path in paths)]

    def rows(self, everything: bool = False) -> Iterator[Row]:
        """One row for each item that a chosen one beat."""
        for log, common in zip(track("Listing the answers", self.logs), self._numbering.items, strict=True):
            for answer in (log.answers if everything else log.in_force).values():
                head, shown, winner = answer.reference, answer.shown, answer.position
                if winner is not None:
                    for loser in (place for place in range(len(shown)) if place != winner):
                        places = *sorted((winner, loser)), winner, loser
                        yield Row(log, answer, (head, *(shown[place] for place in places)), common)
                elif everything:
                    left, right = shown if len(shown) == 2 else (None, None)
                    yield Row(log, answer, (head, left, right, answer.guess, None), common)

    def triplets(self, everything: bool = False) -> Ints:
        found = []
        for _, _, (head, _, _, winner, loser), common in self.rows(everything):
            # A Study can offer its own target, and that says nothing about distances.
            if head and winner and loser and head.key not in (winner.key, loser.key):
                found.append([common[item.key].number for item in (head, winner, loser)])
        return np.array(found, np.int64).reshape(-1, 3)

    @property
    def triplet_notes(self) -> tuple[str, ...]:
        finds = [log.name for log in self.logs if log.header.task == "find"]
        return (*self.notes, *[f"Find tasks give no triplets: {listed(finds)}."] * bool(finds))


def triplets(path: str | Path, *, everything: bool = False) -> Triplets:
    """An (n, 3) array of (reference, closer, farther), as cblearn takes it, from a session or a folder.

    Find tasks have no reference, and give no rows. `everything` keeps answers that were undone.
    The array's `notes` name what was left out.
    """
    comparisons = Comparisons(path)
    array = comparisons.triplets(everything).view(Triplets)
    array.sessions, array.notes = len(comparisons.logs), comparisons.triplet_notes
    return array


def export(path: str | Path, out: str | Path, *, everything: bool = False) -> RowCount:
    """Write a session, or a folder of them, as .csv or .npy, and return the number of rows.

    `everything` keeps skips, "neither", claimed guesses and undone answers; an array takes only the last.
    The number's `notes` name what was left out.
    """
    out = Path(out)
    if out.suffix.lower() not in (".csv", ".npy"):
        raise InputError(f"{out.name} should end in .csv, for a table, or .npy, for an array of triplets.")
    if is_session(out):
        raise InputError(f"Writing {out} would overwrite a session. Choose another name.")
    comparisons = Comparisons(path)
    if out.suffix.lower() == ".csv":
        rows = list(comparisons.rows(everything))
        count, content, notes = RowCount(len(rows)), table_bytes(rows), comparisons.notes
    elif all(log.header.task == "find" for log in comparisons.logs):
        raise InputError("A Find task has no reference item, so it gives no triplets. Export it as .csv.")
    else:
        array = comparisons.triplets(everything)
        count, content, notes = RowCount(len(array)), array_bytes(array), comparisons.triplet_notes
    write_whole(out, content, inputs=comparisons.inputs)
    count.sessions, count.notes = len(comparisons.logs), notes
    return count


def table_bytes(rows: Sequence[Row]) -> bytes:
    return csv_bytes(COLUMNS, map(_cells, track("Writing the table", rows)))


def array_bytes(array: Ints) -> bytes:
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def _cells(row: Row) -> list[object]:
    log, answer, items, common = row
    return [
        *(item and common[item.key].number for item in items),
        log.participant,
        answer.response_time,
        *(item and item.name for item in items),
        *(item and common[item.key].key for item in items[:3]),
        *(answer.time, log.header.id, log.header.task, answer.trial, answer.id, answer.response),
        " ".join(str(common[item.key].number) for item in answer.shown),
        *(answer.position, answer.correct, answer.repeat_of, answer.id not in log.in_force),
    ]


@dataclass(frozen=True)
class LoggedSearch:
    target: int | None
    """The Study's target, the Collect reference, or the item that a Find ended on."""
    answers: list[Evidence]
    """Arguments for `Search.observe`: the items shown, and the position chosen or None for "neither"."""


@dataclass(frozen=True)
class Replay:
    """A session matched to today's items. `label_questions.search_for` makes the search that it ran."""

    parameters: LabelParameters
    catalogue: Catalogue
    items: Collection
    searches: list[LoggedSearch]
    notes: tuple[str, ...]


def searches_in(path: Path, data: Path | None = None) -> Replay:
    """One search for each trial or, in a Collect session, for each reference."""
    log = read_session(path)
    parameters = parameters_of(log, {"data": data})
    parameters = parameters.changed(descriptor=descriptor_used(log, parameters))
    require_model(parameters, catalogue_for(parameters))
    catalogue, items = collection_for(parameters)
    roster = ItemIndex(log, catalogue, parameters)
    groups: dict[object, list[Answer]] = {}
    for answer in log.in_force.values():
        groups.setdefault((answer.trial, answer.reference and answer.reference.key), []).append(answer)
    searches = []
    for answers in groups.values():
        last = answers[-1]
        target = last.reference or (last.chosen if last.response == "found" else None)
        searches.append(LoggedSearch(roster.place(target), list(filter(None, map(roster.evidence, answers)))))
    return Replay(parameters, catalogue, items, searches, (*log.notes, *roster.notes, *catalogue.notes))


def write_session_results(path: Path, folder: Path) -> Summary:
    """The table, the summary and any triplets of a session or a folder of them."""
    comparisons = Comparisons(path)
    summary = summary_of(comparisons.sessions)
    summary = replace(summary, notes=tuple(dict.fromkeys(comparisons.notes + summary.notes)))
    files = {
        "comparisons.csv": table_bytes(list(comparisons.rows())),
        "summary.json": summary.as_json().encode() + b"\n",
    }
    if len(array := comparisons.triplets()):
        files["triplets.npy"] = array_bytes(array)
    write_together(folder, files.items(), comparisons.inputs)
    return summary
