"""Read tables of landmarks: long ones with a row per point, and wide ones with a row per frame."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Bools, Floats
from picasso_gui.errors import InputError
from picasso_gui.files.folders import natural_key
from picasso_gui.files.landmarks.columns import (
    is_label,
    label_kind,
    look_like_landmarks,
    point_name,
    suggest_roles,
)
from picasso_gui.files.landmarks.frames import MAX_FRAMES, MIN_POINTS, FrameList, LandmarkFrame
from picasso_gui.files.reading import reading, require_at_most
from picasso_gui.files.tables import BodyReader, Column, Table, unused_notes
from picasso_gui.files.tables.cells import TextRow, open_rows, take_rows
from picasso_gui.files.tables.layout import cell_at, find_layout
from picasso_gui.files.tables.numerals import MISSING, counts_up
from picasso_gui.files.tables.roles import UNUSED, VISIBILITY_WORDS, Roles, TableKind, header_in, split_words
from picasso_gui.notes import join_names, join_ranges
from picasso_gui.progress import iter_yielding_gil

_MIN_LIKELIHOOD = 0.6
"""Points with a lower likelihood are absent. This is DeepLabCut's default `pcutoff`."""
_KIND = "a table of landmarks"
_ACTIVITY = "Sorting landmarks"
_Flags = dict[str, Bools]
"""For each reason why points are absent, a (rows, points) mask."""
_FLAG_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "t", "visible", "occluded", "present"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "invisible", "not visible", "absent", "missing"), 0.0),
    **dict.fromkeys(MISSING, np.nan),
}


class _LandmarkTable(TableKind):
    """Reads tables of landmarks, in which several columns may have the role frame, x, y or visibility."""

    def is_single(self, role: str) -> bool:
        return role in ("landmark", "id", "keypoints")

    def _suggest_others(self, table: Table, given: set[str]) -> Roles:
        return [UNUSED if role in given else role for role in super()._suggest_others(table, given)]

    def read(self, path: Path, columns: str | None) -> Table:
        with reading(path, _KIND), open_rows(path) as source:
            head = take_rows(source.rows, at_least=16)
            if header_in(columns) is not False and (header := _stacked_header(head)):
                head = [row for row in head if row.number > header.number]
                layout = find_layout([header, *head], source.separator, is_label, True)
                return BodyReader(source, layout).read(head, path)
        return super().read(path, columns)


TABLE = _LandmarkTable(
    {
        "frame": "Frame", "x": "x", "y": "y", "landmark": "Landmark", "id": "Point ID",
        "visibility": "Visibility", "keypoints": "List of points", UNUSED: "Not used",
    },
    UNUSED, is_label, suggest_roles,
)  # fmt: skip
_FRAME_TABLE = replace(TABLE, suggest=lambda table: suggest_roles(table, has_frames=False))


def _stacked_header(head: list[TextRow]) -> TextRow | None:
    """Join DeepLabCut's header rows (individuals, bodyparts, coords) into headings like “mouse nose x”."""
    for place, row in enumerate(head[:12]):
        cells = [cell.strip().lower() for cell in row.cells]
        if cells.count("x") == cells.count("y") > 1 and place:
            start = next(k for k, cell in enumerate(cells) if cell in ("x", "y", "likelihood"))
            levels = [
                _fill_merged([cell_at(above, k) for k in range(start, len(cells))])
                for above in head[:place]
                if len(above.cells) > len(cells) / 2 and cell_at(above, 0).lower() != "scorer"
            ]
            names = [" ".join(parts) for parts in zip(*levels, cells[start:], strict=True)]
            index = [cell if VISIBILITY_WORDS.meaning(cell) else "frame" for cell in cells[:start]]
            return TextRow(row.number, index + names) if levels else None
    return None


def _fill_merged(cells: list[str]) -> list[str]:
    """A merged cell has its text in its first column only, so carry the text to the right."""
    return list(accumulate(cells, lambda left, cell: cell or left, initial=""))[1:]


def is_landmark_table(path: Path) -> bool:
    with reading(path, _KIND), open_rows(path) as source:
        head = take_rows(source.rows, 2000, at_least=16)
        header = _stacked_header(head)
        headings = header.cells if header else find_layout(head, source.separator, is_label, None).headings
    return look_like_landmarks(headings, head)


def read_landmark_table(path: Path, columns: str | None, *, has_frames: bool) -> FrameList:
    """Read a table's frames. Unless `has_frames` is set, a table with no frame column is a single frame."""
    kind = TABLE if has_frames else _FRAME_TABLE
    table = kind.read(path, columns)
    with reading(path, _KIND):
        return _to_frames(table, kind.roles_of(table, columns))


def frames_of(table: Table, roles: Roles) -> FrameList:
    """Return the usable frames of one table, in natural order."""
    return _to_frames(table, roles).clean()


class _PointColumns(NamedTuple):
    name: str
    x: Column
    y: Column
    visibility: Column | None = None


def _to_frames(table: Table, roles: Roles) -> FrameList:
    singles = TABLE.single_columns(table, roles)
    columns = defaultdict(list)
    for column, role in zip(table.columns, roles, strict=True):
        columns[role].append(column)
    notes = table.notes
    if lists := singles.pop("keypoints", None):
        values, flagged, note = _listed_points(table, lists)
        point_names = [str(k + 1) for k in range(values.shape[1])]
        notes += (note,)
        columns[UNUSED] += columns.pop("x", []) + columns.pop("y", []) + columns["visibility"]
    else:
        points = _pair_columns(columns["x"], columns["y"], columns["visibility"])
        flagged, point_names = _absent_points(table, points), [point.name for point in points]
        values = _coordinates(table, points, flagged)
    names = _frame_names(table, columns["frame"])
    if len(point_names) > 1:
        table.refuse_summary_row(np.nan_to_num(values.reshape(len(values), -1)))
        frames = _wide_frames(names, point_names, values, flagged)
    else:
        names, spelling_notes = _merge_misspelt(names)
        notes += spelling_notes + (() if columns["frame"] else _gap_notes(table))
        label = singles.pop("landmark", None) or singles.pop("id", None)
        ids = _landmark_ids(table.text(label)) if label else None
        frames = _long_frames(names, values[:, 0], flagged, ids, may_be_counters="landmark" not in roles)
    columns[UNUSED] += singles.values()
    frames.sort(key=lambda frame: natural_key(frame.name))
    return FrameList(frames, notes + _column_notes(columns)).check_sizes()


def _listed_points(table: Table, column: Column) -> tuple[Floats, _Flags, str]:
    """Read lists of x, y, visibility as in COCO, or else lists of x, y. Also return flags and a note."""
    if length := column.vector_length:
        values = table.vectors(column)
        v = values[:, 2::3]
        is_score = v.size and v.min() >= 0 and v.max() <= 2 and (length % 2 or values.max() > 2)
        if length % 3 == 0 and (is_score or np.isin(v, (0, 1, 2)).all()):
            points = values.reshape(len(values), -1, 3)[:, :, :2]
            return points, {"marked as not visible": v == 0}, f"Read {column} as x, y, visibility, …."
        if length % 2 == 0:
            return values.reshape(len(values), -1, 2), {}, f"Read {column} as x, y, x, y, …."
    raise InputError(f"Each cell of {column} should list x, y or x, y, visibility for every point.")


def _pair_columns(xs: list[Column], ys: list[Column], visibilities: list[Column]) -> list[_PointColumns]:
    """Pair the columns by the point that their headings name, or else by their order."""
    if not xs or not ys:
        raise InputError(f"No column has the role “{'y' if xs else 'x'}”. Give it to one.")
    if len(xs) != len(ys):
        raise InputError(f"{len(xs):,} columns are x, but {len(ys):,} are y. Give each point one of each.")
    names = [point_name(column.heading, "x") for column in xs]
    named = {point_name(column.heading, "y"): column for column in ys}
    if len(named) == len(ys) and named.keys() == set(names):
        ys = [named[name] for name in names]
    points = [_PointColumns(*parts) for parts in zip(names, xs, ys, strict=True)]
    for column in visibilities:
        name = point_name(column.heading, "visibility")
        before = max(sum(x.position < column.position for x in xs) - 1, 0)
        place = names.index(name) if names.count(name) == 1 else before
        if other := points[place].visibility:
            raise InputError(f"Both {other} and {column} say whether one point is there. Keep one of them.")
        points[place] = points[place]._replace(visibility=column)
    return points


def _absent_points(table: Table, points: list[_PointColumns]) -> _Flags:
    flagged: _Flags = defaultdict(lambda: np.zeros((len(table.rows), len(points)), bool))
    for place, point in enumerate(points):
        if column := point.visibility:
            values, kind = _flag_values(table, column), VISIBILITY_WORDS.meaning(column.heading)
            reason, absent = {
                "likelihood": (f"whose likelihood is under {_MIN_LIKELIHOOD}", values < _MIN_LIKELIHOOD),
                "confidence": ("whose confidence is 0", values == 0),
                "absence": ("marked as absent", values > 0),
            }.get(kind, ("marked as not visible", values <= 0))
            flagged[reason][:, place] = absent
    return dict(flagged)


def _flag_values(table: Table, column: Column) -> Floats:
    if column.text and {cell.lower() for cell in set(column.text)} <= _FLAG_WORDS.keys():
        return np.array([_FLAG_WORDS[cell.lower()] for cell in column.text])
    return table.numbers([column], missing=True)[:, 0]


def _coordinates(table: Table, points: list[_PointColumns], flagged: _Flags) -> Floats:
    """Return a (rows, points, 2) array. Trackers write a point that they missed as two empty or NaN cells."""
    columns = [column for point in points for column in (point.x, point.y)]
    values = table.numbers(columns, missing=True).reshape(len(table.rows), len(points), 2)
    halves = np.isnan(values).sum(axis=2) == 1
    for absent in flagged.values():
        halves &= ~absent
    if halves.any():
        row, place = np.argwhere(halves)[0]
        raise InputError(
            f"Row {table.rows[row]} has only one coordinate in {points[place].x} and {points[place].y}. "
            "Add the other, or empty both."
        )
    return values


def _frame_names(table: Table, columns: list[Column]) -> list[str]:
    """Name each row's frame, by one column if it tells all frames apart, or else by all that vary."""
    texts = [table.text(column) for column in columns]
    for column, text in zip(columns, texts, strict=True):
        if "" in text and not any(map(all, texts)):
            raise InputError(
                f"Row {table.rows[text.index('')]} names no frame in {column}. Fill it in, or delete the row."
            )
    if len(texts) < 2:
        return texts[0] if texts else [""] * len(table.rows)
    counts, total = (
        [len(set(text)) for text in texts],
        len(set(iter_yielding_gil(_ACTIVITY, zip(*texts, strict=True)))),
    )
    if total in counts:
        return texts[counts.index(total)]
    varying = [text for text, count in zip(texts, counts, strict=True) if count > 1]
    return list(map("/".join, iter_yielding_gil(_ACTIVITY, zip(*varying, strict=True))))


def _merge_misspelt(names: list[str]) -> tuple[list[str], tuple[str, ...]]:
    """Correct misspelt frame names, and return the names and notes.

    A name with too few rows for a frame is replaced by one that differs only in letter case or a final dot.
    """
    counts = Counter(names)
    usual = {_fold_case(name): name for name, count in counts.items() if count >= MIN_POINTS}
    meant = {
        name: usual[_fold_case(name)]
        for name, count in iter_yielding_gil(_ACTIVITY, counts.items())
        if count < MIN_POINTS and _fold_case(name) in usual
    }
    if not meant:
        return names, ()
    pairs = [f"“{name}” as “{other}”" for name, other in meant.items()]
    return [meant.get(name, name) for name in names], (f"Read the frame {join_names(pairs)}.",)


def _gap_notes(table: Table) -> tuple[str, ...]:
    """Return a note that lists the empty rows, because in a file of one frame they may be absent points."""
    gaps = np.setdiff1d(np.arange(table.rows[0], table.rows[-1]), table.rows).tolist()
    is_double_spaced = len(gaps) >= len(table.rows) - 1
    return (
        (f"Rows with no point are left out: {join_ranges(gaps)}.",) if gaps and not is_double_spaced else ()
    )


def _wide_frames(names: list[str], ids: list[str], values: Floats, flagged: _Flags) -> list[LandmarkFrame]:
    require_at_most(len(names), MAX_FRAMES, "frames")
    # Headings such as x1, x2 or point1_x, point2_x only number the points, and do not identify landmarks.
    ids_are_counters = len({re.sub(r"\d+", "", name) for name in ids}) == 1
    absent = [{reason: chosen[k] for reason, chosen in flagged.items()} for k in range(len(names))]
    return [
        LandmarkFrame(name or str(k + 1), values[k], ids, ids_are_counters, absent[k])
        for k, name in enumerate(names)
    ]


def _long_frames(
    names: list[str], values: Floats, flagged: _Flags, ids: list[str] | None, *, may_be_counters: bool
) -> list[LandmarkFrame]:
    rows = defaultdict(list)
    for row, name in iter_yielding_gil(_ACTIVITY, enumerate(names)):
        rows[name].append(row)
    require_at_most(len(rows), MAX_FRAMES, "frames")
    frames = []
    for name, own in iter_yielding_gil(_ACTIVITY, rows.items()):
        own_ids = ids and [ids[row] for row in own]
        ids_are_counters = bool(may_be_counters and own_ids and counts_up(own_ids))
        absent = {reason: chosen[own, 0] for reason, chosen in flagged.items()}
        frames.append(LandmarkFrame(name, values[own], own_ids, ids_are_counters, absent))
    return frames


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _landmark_ids(cells: list[str]) -> list[str]:
    """Return the ids in one letter case, with “” for a point that is not a landmark."""
    names = map(_fold_case, cells)
    return [
        "" if name in MISSING or name == "-1" else name
        for name in iter_yielding_gil("Reading landmarks", names)
    ]


def _column_notes(columns: dict[str, list[Column]]) -> tuple[str, ...]:
    """Return notes on each column whose role was guessed, and on each unused column."""
    guesses = {"the frame": [each for each in columns["frame"] if label_kind(each.heading) != "frame"]}
    for axis in "xy":
        guesses[axis] = [c for c in columns[axis] if c.heading and axis not in split_words(c.heading)]
    parts = [f"{join_names(found)} as {role}" for role, found in guesses.items() if found]
    notes = [f"Read {'; '.join(parts)}."] if parts else []
    return (*notes, *unused_notes(columns[UNUSED]))
