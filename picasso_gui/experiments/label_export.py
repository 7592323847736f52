"""Sessions as a table and as an array of triplets. Only the journals are read."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError
from picasso_gui.experiments.label_log import Answer, Item, Numbering, SessionLog, is_session, read_sessions
from picasso_gui.files.writing import csv_bytes, write_whole
from picasso_gui.progress import track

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
    indices: dict[str, int]


def triplets(path: str | Path, *, everything: bool = False) -> Ints:
    """An (n, 3) array of (reference, closer, farther), as cblearn takes it, from a session or a folder.

    Find tasks have no reference, and give no rows. `everything` keeps answers that were undone.
    """
    return triplets_of(read_sessions(path), everything)


def export(path: str | Path, out: str | Path, *, everything: bool = False) -> int:
    """Write a session, or a folder of them, as .csv or .npy, and return the number of rows.

    `everything` keeps skips, "neither", claimed guesses and undone answers; an array takes only the last.
    """
    out = Path(out)
    if out.suffix.lower() not in (".csv", ".npy"):
        raise InputError(f"{out.name} should end in .csv, for a table, or .npy, for an array of triplets.")
    if is_session(out):
        raise InputError(f"Writing {out} would overwrite a session. Choose another name.")
    logs = read_sessions(path)
    if out.suffix.lower() == ".csv":
        rows = list(rows_of(logs, everything))
        count, content = len(rows), table_bytes(rows)
    elif all(log.header.task == "find" for log in logs):
        raise InputError("A Find task has no reference item, so it gives no triplets. Export it as .csv.")
    else:
        array = triplets_of(logs, everything)
        count, content = len(array), array_bytes(array)
    write_whole(out, content, inputs=inputs_of(logs))
    return count


def inputs_of(logs: Sequence[SessionLog]) -> list[Path]:
    places = [path for log in logs for place in log.paths.values() for path in place.candidates(log.path)]
    return [*(log.path for log in logs), *places]


def rows_of(logs: Sequence[SessionLog], everything: bool = False) -> Iterator[Row]:
    """One row for each item that a chosen one beat, with one numbering of the items throughout."""
    numbering = Numbering(logs[0])
    for log in track("Listing the answers", logs):
        _require_same_items(logs[0], log)
        indices = {key: numbering.index(key, item.index, log.header.items) for key, item in log.items.items()}
        for answer in (log.answers if everything else log.in_force).values():
            head, shown, winner = answer.reference, answer.shown, answer.position
            if winner is not None:
                for loser in (place for place in range(len(shown)) if place != winner):
                    places = *sorted((winner, loser)), winner, loser
                    yield Row(log, answer, (head, *(shown[place] for place in places)), indices)
            elif everything:
                left, right = shown if len(shown) == 2 else (None, None)
                yield Row(log, answer, (head, left, right, answer.guess, None), indices)


def triplets_of(logs: Sequence[SessionLog], everything: bool = False) -> Ints:
    found = []
    for _, _, (head, _, _, winner, loser), indices in rows_of(logs, everything):
        # A Study can offer its own target, and that says nothing about distances.
        if head and winner and loser and head.key not in (winner.key, loser.key):
            found.append([indices[item.key] for item in (head, winner, loser)])
    return np.array(found, np.int64).reshape(-1, 3)


def table_bytes(rows: Sequence[Row]) -> bytes:
    return csv_bytes(COLUMNS, map(_cells, track("Writing the table", rows)))


def array_bytes(array: Ints) -> bytes:
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def _cells(row: Row) -> list[object]:
    log, answer, items, indices = row
    return [
        *(item and indices[item.key] for item in items),
        log.participant,
        answer.response_time,
        *(item and item.name for item in items),
        *(item and item.key for item in items[:3]),
        *(answer.time, log.header.id, log.header.task, answer.trial, answer.id, answer.response),
        " ".join(str(indices[item.key]) for item in answer.shown),
        *(answer.position, answer.correct, answer.repeat_of, answer.id not in log.in_force),
    ]


def _require_same_items(first: SessionLog, log: SessionLog) -> None:
    if not first.shares_items_with(log):
        raise InputError(
            f"{first.path.name} is about {first.source} and {log.path.name} about {log.source}, so their "
            "item numbers cannot be mixed. Put the sessions of each collection in a folder of their own."
        )
