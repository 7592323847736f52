"""Tables of landmarks: long ones with a row for each point, and wide ones with a row for each frame."""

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
from picasso_gui.files.collections.features import refuse_summary_row, vector_length, vectors_in
from picasso_gui.files.landmarks import columns as landmark_columns
from picasso_gui.files.landmarks.columns import counts_rows, is_label, point_name, visibility_kind
from picasso_gui.files.landmarks.frames import (
    MAX_FRAMES,
    MIN_POINTS,
    FrameList,
    LandmarkFrame,
    require_few_points,
    usable,
)
from picasso_gui.files.reading import natural_key, paced, reading, require_at_most
from picasso_gui.files.tables import BodyReader, Column, Table
from picasso_gui.files.tables.cells import TextRow, open_rows, take_rows
from picasso_gui.files.tables.layout import MISSING, cell_at, find_layout
from picasso_gui.files.tables.roles import UNUSED, Roles, TableKind, header_in, words
from picasso_gui.notes import listed, ranges

MIN_LIKELIHOOD = 0.6
"""DeepLabCut's default `pcutoff`."""
_KIND = "a table of landmarks"
_ACTIVITY = "Sorting landmarks"
_ANSWERS = {
    **dict.fromkeys(("true", "yes", "y", "t", "visible", "occluded", "present"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "invisible", "not visible", "absent", "missing"), 0.0),
    **dict.fromkeys(MISSING, np.nan),
}


class _LandmarkTable(TableKind):
    """Several columns may name the frame, and a wide table has an x and a y for each point."""

    def is_single(self, role: str) -> bool:
        return role in ("landmark", "id", "keypoints")

    def _suggest_beside(self, table: Table, given: set[str]) -> Roles:
        return [UNUSED if role in given else role for role in super()._suggest_beside(table, given)]

    def read(self, path: Path, columns: str | None) -> Table:
        with reading(path, _KIND), open_rows(path) as source:
            head = take_rows(source.rows, 10_000, at_least=16)
            if header_in(columns) is not False and (header := _stacked_header(head)):
                head = [row for row in head if row.number > header.number]
                layout = find_layout([header, *head], source.separator, is_label, True)
                return BodyReader(source, layout).read(head, f"Reading {path.name}")
        return super().read(path, columns)


TABLE = _LandmarkTable(
    {
        "frame": "Frame", "x": "x", "y": "y", "landmark": "Landmark", "id": "Point ID",
        "visibility": "Visibility", "keypoints": "List of points", UNUSED: "Not used",
    },
    UNUSED, is_label, landmark_columns.suggest_roles,
)  # fmt: skip


def _stacked_header(head: list[TextRow]) -> TextRow | None:
    """DeepLabCut's rows of scorer, individuals, bodyparts and coords, as one row such as “mouse nose x”."""
    for place, row in enumerate(head[:12]):
        cells = [cell.strip().lower() for cell in row.cells]
        if cells.count("x") == cells.count("y") > 1 and place:
            start = next(k for k, cell in enumerate(cells) if cell in ("x", "y", "likelihood"))
            levels = [
                list(accumulate((cell_at(above, k) for k in range(start, len(cells))), _keep_filled))
                for above in head[:place]
                if len(above.cells) > len(cells) / 2 and cell_at(above, 0).lower() != "scorer"
            ]
            names = [" ".join(parts) for parts in zip(*levels, cells[start:], strict=True)]
            index = [cell if visibility_kind(cell) else "frame" for cell in cells[:start]]
            return TextRow(row.number, index + names) if levels else None
    return None


def _keep_filled(before: str, cell: str) -> str:
    """A merged cell has its text in its first column only."""
    return cell or before


def names_landmarks(path: Path) -> bool:
    with reading(path, _KIND), open_rows(path) as source:
        head = take_rows(source.rows, 2000, at_least=16)
        header = _stacked_header(head)
        headings = header.cells if header else find_layout(head, source.separator, is_label, None).headings
    return landmark_columns.name_landmarks(headings, head)


def read_landmark_table(path: Path, columns: str | None, *, has_frames: bool) -> FrameList:
    """Unless it surely `has_frames`, a table with no column for them is one frame."""
    kind = TABLE if has_frames else _FRAME_TABLE
    table = kind.read(path, columns)
    with reading(path, _KIND):
        return _read(table, kind.roles_of(table, columns))


_FRAME_TABLE = replace(TABLE, suggest=lambda table: landmark_columns.suggest_roles(table, has_frames=False))


def frames_of(table: Table, roles: Roles) -> FrameList:
    """All frames of one table, in natural order."""
    return usable(_read(table, roles))


class _Point(NamedTuple):
    name: str
    x: Column
    y: Column
    visibility: Column | None = None


def _read(table: Table, roles: Roles) -> FrameList:
    singles = TABLE.singles(table, roles)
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
        points = _points(columns["x"], columns["y"], columns["visibility"])
        flagged, point_names = _flagged(table, points), [point.name for point in points]
        values = _coordinates(table, points, flagged)
    names = _frame_names(table, columns["frame"])
    if len(point_names) > 1:
        refuse_summary_row(table, np.nan_to_num(values.reshape(len(values), -1)))
        frames = _wide_frames(names, point_names, values, flagged)
    else:
        names, respelt = _respelt(names)
        notes += respelt + (() if columns["frame"] else _gap_notes(table))
        label = singles.pop("landmark", None) or singles.pop("id", None)
        ids = _ids(table.text(label)) if label else None
        frames = _long_frames(names, values[:, 0], flagged, ids, is_vague="landmark" not in roles)
    columns[UNUSED] += singles.values()
    frames.sort(key=lambda marks: natural_key(marks.name))
    return require_few_points(FrameList(frames, notes + _column_notes(columns)))


def _listed_points(table: Table, column: Column) -> tuple[Floats, dict[str, Bools], str]:
    """COCO's x, y, v, x, y, v, …, where v is a flag or a small score, or else x, y, x, y, …."""
    if length := vector_length(column):
        values = vectors_in(table, column)
        v = values[:, 2::3]
        is_score = v.size and v.min() >= 0 and v.max() <= 2 and (length % 2 or values.max() > 2)
        if length % 3 == 0 and (is_score or np.isin(v, (0, 1, 2)).all()):
            points = values.reshape(len(values), -1, 3)[:, :, :2]
            return points, {"marked as not visible": v == 0}, f"Read {column} as x, y, visibility, …."
        if length % 2 == 0:
            return values.reshape(len(values), -1, 2), {}, f"Read {column} as x, y, x, y, …."
    raise InputError(f"Each cell of {column} should list x, y or x, y, visibility for every point.")


def _points(xs: list[Column], ys: list[Column], visibilities: list[Column]) -> list[_Point]:
    """Columns are paired by the point that they name, or else by their order."""
    if not xs or not ys:
        raise InputError(f"No column has the role “{'y' if xs else 'x'}”. Give it to one.")
    if len(xs) != len(ys):
        raise InputError(f"{len(xs):,} columns are x, but {len(ys):,} are y. Give each point one of each.")
    names = [point_name(column.heading, "x") for column in xs]
    named = {point_name(column.heading, "y"): column for column in ys}
    if len(named) == len(ys) and named.keys() == set(names):
        ys = [named[name] for name in names]
    points = [_Point(*parts) for parts in zip(names, xs, ys, strict=True)]
    for column in visibilities:
        name = point_name(column.heading, "visibility")
        before = max(sum(x.position < column.position for x in xs) - 1, 0)
        place = names.index(name) if names.count(name) == 1 else before
        if other := points[place].visibility:
            raise InputError(f"Both {other} and {column} say whether one point is there. Keep one of them.")
        points[place] = points[place]._replace(visibility=column)
    return points


def _flagged(table: Table, points: list[_Point]) -> dict[str, Bools]:
    """(rows, points) for each reason."""
    flagged: dict[str, Bools] = defaultdict(lambda: np.zeros((len(table.rows), len(points)), bool))
    for place, point in enumerate(points):
        if column := point.visibility:
            values, kind = _answers(table, column), visibility_kind(column.heading)
            reason, absent = {
                "likelihood": (f"whose likelihood is under {MIN_LIKELIHOOD}", values < MIN_LIKELIHOOD),
                "confidence": ("whose confidence is 0", values == 0),
                "absence": ("marked as absent", values > 0),
            }.get(kind, ("marked as not visible", values <= 0))
            flagged[reason][:, place] = absent
    return dict(flagged)


def _answers(table: Table, column: Column) -> Floats:
    if column.text and {cell.lower() for cell in set(column.text)} <= _ANSWERS.keys():
        return np.array([_ANSWERS[cell.lower()] for cell in column.text])
    return table.numbers([column], missing=True)[:, 0]


def _coordinates(table: Table, points: list[_Point], flagged: dict[str, Bools]) -> Floats:
    """(rows, points, 2). Trackers write a point that they did not find as two empty or NaN cells."""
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
    """A name for each row: the first column that tells all frames apart, or else those that vary, joined."""
    texts = [table.text(column) for column in columns]
    for column, text in zip(columns, texts, strict=True):
        if "" in text and not any(map(all, texts)):
            raise InputError(
                f"Row {table.rows[text.index('')]} names no frame in {column}. Fill it in, or delete the row."
            )
    if len(texts) < 2:
        return texts[0] if texts else [""] * len(table.rows)
    counts, total = [len(set(text)) for text in texts], len(set(paced(_ACTIVITY, zip(*texts, strict=True))))
    if total in counts:
        return texts[counts.index(total)]
    varying = [text for text, count in zip(texts, counts, strict=True) if count > 1]
    return list(map("/".join, paced(_ACTIVITY, zip(*varying, strict=True))))


def _respelt(names: list[str]) -> tuple[list[str], tuple[str, ...]]:
    """A name that has too few rows for a frame joins the frame that it spells in another way."""
    counts = Counter(names)
    usual = {_folded(name): name for name, count in counts.items() if count >= MIN_POINTS}
    meant = {
        name: usual[_folded(name)]
        for name, count in paced(_ACTIVITY, counts.items())
        if count < MIN_POINTS and _folded(name) in usual
    }
    if not meant:
        return names, ()
    pairs = [f"“{name}” as “{other}”" for name, other in meant.items()]
    return [meant.get(name, name) for name in names], (f"Read the frame {listed(pairs)}.",)


def _gap_notes(table: Table) -> tuple[str, ...]:
    """In the file of one frame, a row of empty cells may hold the place of an absent point."""
    gaps = np.setdiff1d(np.arange(table.rows[0], table.rows[-1]), table.rows).tolist()
    is_double_spaced = len(gaps) >= len(table.rows) - 1
    return (f"Rows with no point are left out: {ranges(gaps)}.",) if gaps and not is_double_spaced else ()


def _wide_frames(
    names: list[str], ids: list[str], values: Floats, flagged: dict[str, Bools]
) -> list[LandmarkFrame]:
    require_at_most(len(names), MAX_FRAMES, "frames")
    # Headings such as x1, x2 or point1_x, point2_x give the order of the points, and no more.
    only_counts = len({re.sub(r"\d+", "", name) for name in ids}) == 1
    return [
        LandmarkFrame(
            name or str(k + 1), values[k], ids, only_counts, {why: own[k] for why, own in flagged.items()}
        )
        for k, name in enumerate(names)
    ]


def _long_frames(
    names: list[str], values: Floats, flagged: dict[str, Bools], ids: list[str] | None, *, is_vague: bool
) -> list[LandmarkFrame]:
    rows = defaultdict(list)
    for row, name in paced(_ACTIVITY, enumerate(names)):
        rows[name].append(row)
    require_at_most(len(rows), MAX_FRAMES, "frames")
    frames = []
    for name, own in paced(_ACTIVITY, rows.items()):
        own_ids = ids and [ids[row] for row in own]
        only_counts = bool(is_vague and own_ids and counts_rows(own_ids))
        absent = {reason: chosen[own, 0] for reason, chosen in flagged.items()}
        frames.append(LandmarkFrame(name, values[own], own_ids, only_counts, absent))
    return frames


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _ids(cells: list[str]) -> list[str]:
    names = map(_folded, cells)
    return ["" if name in MISSING or name == "-1" else name for name in paced("Reading landmarks", names)]


def _column_notes(columns: dict[str, list[Column]]) -> tuple[str, ...]:
    """Name each column whose heading does not state its role, and each that has none."""
    guesses = {
        "the frame": [
            each for each in columns["frame"] if landmark_columns.label_kind(each.heading) != "frame"
        ],
        **{
            axis: [each for each in columns[axis] if each.heading and axis not in words(each.heading)]
            for axis in "xy"
        },
    }
    parts = [f"{listed(found)} as {role}" for role, found in guesses.items() if found]
    notes = [f"Read {'; '.join(parts)}."] * bool(parts)
    return (*notes, *[f"Not used: {listed(columns[UNUSED])}."] * bool(columns[UNUSED]))
