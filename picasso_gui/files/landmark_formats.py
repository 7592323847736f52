"""One file of landmarks: which columns are the frame, x, y and the landmark's name."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from picasso_gui.arrays import Bools, Floats
from picasso_gui.errors import InputError
from picasso_gui.files.cells import batch, open_rows
from picasso_gui.files.layout import MISSING, find_layout
from picasso_gui.files.reading import natural, paced, reading, require_at_most
from picasso_gui.files.roles import UNUSED, Roles, TableKind
from picasso_gui.files.tables import Column, Table, read_table
from picasso_gui.ppm.matching_frames import MAX_POINTS

_MAX_FRAME_BYTES = 2**24
_KIND = "a table of landmarks"
_ROLES = {
    "x": ("x",),
    "y": ("y",),
    "frame": ("frame", "image", "img", "picture", "photo", "view", "file", "filename", "specimen", "slice"),
    "landmark": ("landmark", "keypoint", "track", "truth", "bodypart"),
    "id": ("id", "point", "label", "name"),
}


@dataclass(frozen=True, eq=False)
class Marks:
    points: Floats
    """NaN in a row that holds the place of an absent point."""
    ids: list[str] | None = None
    """Empty for a point that is no landmark."""
    only_counts: bool = False
    """Whether the ids stand under a vague heading and count the rows, which says nothing of the truth."""

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.points[:, 0])


def read_frame(path: Path) -> Marks:
    """One frame: rows of x, y, or a MATLAB file."""
    with reading(path, "a file of landmarks"):
        require_at_most(path.stat().st_size, _MAX_FRAME_BYTES, "bytes")
        if path.suffix.lower() == ".mat":
            return _checked(Marks(_matlab_points(path)))
    table = read_table(path, _is_label)
    with reading(path, _KIND):
        roles = _roles(table)
        if "frame" in roles and len(set(table.text(roles["frame"]))) > 1 and {"x", "y"} <= roles.keys():
            raise InputError("This table holds several frames. Open it on its own.")
        points = _points(table, _coordinates(table, roles))
        return _checked(_marks(points, _ids(table, roles), roles, list(range(len(points)))))


def read_frames(path: Path, columns: str | None = None) -> dict[str, Marks]:
    if path.suffix.lower() == ".mat":
        raise InputError(f"{path.name} holds one frame at most. Open the folder that holds them all.")
    table = TABLE.read(path, columns)
    with reading(path, _KIND):
        return frames_of(table, TABLE.roles_of(table, columns))


def frames_of(table: Table, given: Roles) -> dict[str, Marks]:
    """All frames from one table, in natural order."""
    roles = TABLE.singles(table, given, "frame", "x", "y")
    points, ids = _points(table, [roles["x"], roles["y"]]), _ids(table, roles)
    rows = defaultdict(list)
    for row, name in paced("Sorting landmarks", enumerate(table.text(roles["frame"]))):
        if not name:
            raise InputError(f"Row {table.rows[row]} names no frame. Fill it in, or delete the row.")
        rows[name].append(row)
    if len(rows) < 2:
        raise InputError("The table holds one frame. Add others, or open a folder with a file a frame.")
    names = paced("Sorting landmarks", sorted(rows, key=natural))
    return {name: _checked(_marks(points, ids, roles, rows[name]), f"Frame “{name}”") for name in names}


def read_contexts(path: Path) -> Floats:
    table = read_table(path, header=False)
    with reading(path, "a table of shape contexts"):
        return table.numbers(table.columns)


def names_landmarks(path: Path) -> bool:
    """Whether the header names a frame, x and y, and hardly anything else."""
    with reading(path, _KIND), open_rows(path) as source:
        headings = find_layout(batch(source.rows, 2000), source.separator, _is_label, None).headings
    roles = [_role(heading) for heading in headings if heading]
    return {"frame", "x", "y"} <= set(roles) and roles.count("") <= 2 and "z" not in map(str.lower, headings)


def _role(heading: str) -> str:
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    found = (role for role, names in _ROLES.items() if any(word in names for word in words))
    return next(found, "")


def _is_label(heading: str) -> bool:
    return _role(heading) in ("frame", "landmark", "id")


def _roles(table: Table) -> dict[str, Column]:
    roles: dict[str, Column] = {}
    for column in table.columns:
        role = _role(column.heading)
        if role in ("x", "y") and role in roles:
            raise InputError(f"Both {roles[role]} and {column} could be {role}. Keep one of them.")
        if role:
            roles.setdefault(role, column)
    return roles


def _suggest_roles(table: Table) -> Roles:
    roles = _roles(table)
    if "frame" not in roles:
        roles["frame"] = _frame_column(table, roles)
    roles["x"], roles["y"] = _coordinates(table, roles)
    by_position = {column.position: role for role, column in roles.items()}
    return [by_position.get(column.position, UNUSED) for column in table.columns]


TABLE = TableKind(
    {"frame": "Frame", "x": "x", "y": "y", "landmark": "Landmark", "id": "Point ID", UNUSED: "Not used"},
    UNUSED, _is_label, _suggest_roles,
)  # fmt: skip


def _frame_column(table: Table, roles: dict[str, Column]) -> Column:
    """With no heading to go by, the only column of names or whole numbers that each fill several rows."""

    def groups_rows(column: Column) -> bool:
        is_whole = not column.is_numeric or bool((table.numbers([column]) % 1 == 0).all())
        return is_whole and 3 * len(set(table.text(column))) <= len(table.rows)

    found = [column for column in table.columns if column not in roles.values() and groups_rows(column)]
    if len(found) != 1 or len(table.columns) < 3:
        raise InputError(
            "No column is clearly the frame. Head the columns frame, x and y, "
            "or open a folder with a file for each frame."
        )
    return found[0]


def _coordinates(table: Table, roles: dict[str, Column]) -> list[Column]:
    if "x" in roles and "y" in roles:
        return [roles["x"], roles["y"]]
    free = [column for column in table.columns if column.is_numeric and column not in roles.values()]
    if len(free) == 3 and _counts_rows(table.text(free[0])):
        del free[0]
    if len(free) != 2:
        raise InputError(f"Two columns of coordinates are needed, not {len(free)}. Head them x and y.")
    return free


def _points(table: Table, columns: list[Column]) -> Floats:
    """Trackers write a point that they did not find as two empty or NaN cells."""
    if not all(column.flaw and column.flaw[1].lower() in MISSING for column in columns):
        return table.numbers(columns)
    points = table.numbers([replace(column, flaw=None) for column in columns])
    if len(halves := table.rows[np.isnan(points).sum(axis=1) == 1]):
        raise InputError(f"Row {halves[0]} has only one coordinate. Add the other, or delete the row.")
    return points


def _counts_rows(cells: list[str]) -> bool:
    return cells[0].isdecimal() and cells == [str(int(cells[0]) + k) for k in range(len(cells))]


def _ids(table: Table, roles: dict[str, Column]) -> list[str] | None:
    column = roles.get("landmark") or roles.get("id")
    if column is None:
        return None
    names = (unicodedata.normalize("NFKC", cell).casefold().rstrip(".") for cell in table.text(column))
    return ["" if name in MISSING or name == "-1" else name for name in paced("Reading landmarks", names)]


def _marks(points: Floats, ids: list[str] | None, roles: dict[str, Column], rows: list[int]) -> Marks:
    if ids is None:
        return Marks(points[rows])
    own = [ids[row] for row in rows]
    return Marks(points[rows], own, "landmark" not in roles and _counts_rows(own))


def _checked(marks: Marks, subject: str = "The frame") -> Marks:
    if not 3 <= (count := marks.present.sum()) <= MAX_POINTS:
        raise InputError(f"{subject} should have from 3 to {MAX_POINTS:,} points, not {count:,}.")
    if not np.isfinite(marks.points[marks.present]).all():
        raise InputError("Some coordinates are not finite numbers. Remove those points.")
    return marks


def _matlab_points(path: Path) -> Floats:
    """Willow's 2 × points `pts_coord`, or else the only array with two rows or columns."""
    from scipy.io import loadmat, whosmat

    try:
        shapes = {name: shape for name, shape, _ in whosmat(path) if len(shape) == 2 and min(shape) == 2}
    except NotImplementedError:
        raise InputError("This is a MATLAB 7.3 file. Save it with -v7.") from None
    if "pts_coord" not in shapes and len(shapes) != 1:
        raise InputError("No array is clearly the landmarks. Save them as pts_coord, 2 × points.")
    name = "pts_coord" if "pts_coord" in shapes else next(iter(shapes))
    require_at_most(max(shapes[name]), MAX_POINTS, "points")
    points = np.asarray(loadmat(path, variable_names=[name])[name], float)
    return points.T if len(points) == 2 else points
