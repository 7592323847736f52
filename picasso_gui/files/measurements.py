"""A user's table of pairwise differences. The format is described in docs/formats/measurements.md."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files.cells import batch, is_number, open_rows
from picasso_gui.files.layout import MISSING, cell_at, find_layout, is_comment
from picasso_gui.files.reading import natural, paced, reading
from picasso_gui.files.roles import UNUSED, Roles, TableKind
from picasso_gui.files.tables import SUFFIXES, Column, Table

Unit = Literal["states", "degrees", "radians"]
ANGLE_STATES = 360
_KIND = "a table of measurements"
_TURNS = {"degrees": 360.0, "radians": math.tau}
_UNIT_WORDS = {
    "states": "state states mod",
    "degrees": "deg degs degree degrees °",
    "radians": "rad radian radians",
}
_ROLE_WORDS = {
    "weight": "weight weights w confidence",
    "difference": "difference differences diff delta offset shift angle rotation phase measurement y yij "
    + " ".join(_UNIT_WORDS.values()),
    "i": "i from source src first a u 1",
    "j": "j to target dst second b v 2",
}


@dataclass(frozen=True, eq=False)
class Measurements:
    """y[e] ≈ x[i[e]] − x[j[e]] mod m, ready for `align_differences`. Variable k is called `names[k]`."""

    i: Ints
    j: Ints
    y: Ints
    m: int
    weights: Floats | None
    names: list[str]
    unit: Unit
    values: Floats
    """The differences as the file gives them."""
    rows: Ints
    """The row of each measurement in the file, from 1."""
    notes: tuple[str, ...]

    @property
    def step(self) -> float:
        """One state, in the file's unit."""
        return _TURNS.get(self.unit, self.m) / self.m


def load_differences(
    path: str | Path, m: int | None = None, unit: Unit | None = None, *, columns: str | None = None
) -> Measurements:
    """Read rows of (i, j, difference[, weight]). Angles are rounded to `m` states, by default 360.

    `columns` gives the columns roles, as in "from=i, to=j, 4=difference".
    """
    path = Path(path)
    if unit not in (None, *_UNIT_WORDS):
        raise InputError(f"unit must be “states”, “degrees” or “radians”, not {unit!r}.")
    if m is not None and (not isinstance(m, int | np.integer) or m < 2):
        raise InputError(f"m is the number of states, so it must be an integer of at least 2, not {m!r}.")
    table = TABLE.read(path, columns)
    with reading(path, _KIND):
        return from_table(table, TABLE.roles_of(table, columns), m, unit)


def holds_measurements(path: Path, *, by_shape: bool = True) -> bool:
    """Whether a file's first rows look like (i, j, difference), by their header or else `by_shape`."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    try:
        with reading(path, _KIND), open_rows(path) as source:
            head = batch(source.rows, 10_000)
            layout = find_layout(head, source.separator, _is_node_heading, None, edges=True)
            places = _places(layout.headings)
    except InputError:
        return False
    body = [row for row in head if row.number >= layout.first_row and not is_comment(row)]
    first, second = ([_plain(cell_at(row, places[end])) for row in body] for end in "ij")
    if any(is_number(name) and not name.isdecimal() for name in first + second):
        return False
    named = {_role(heading) for heading in layout.headings}
    if named >= {"i", "j", "difference"}:
        return True
    if layout.header_row and not (
        {"i", "j"} <= named or ("difference" in named and "x" not in _words(" ".join(layout.headings)))
    ):
        return False
    if not (layout.header_row or by_shape):
        return False
    loops = sum(map(str.__eq__, first, second))
    return len(layout.headings) <= 4 and bool(set(first) & set(second)) and 100 * loops <= len(body)


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())


def _role(heading: str) -> str | None:
    words = set(_words(heading))
    roles = [role for role, known in _ROLE_WORDS.items() if words & set(known.split())]
    if roles == ["i", "j"]:  # Such as “x_i − x_j”.
        return "difference"
    return roles[0] if roles and not is_number(heading) else None


def _is_node_heading(heading: str) -> bool:
    return _role(heading) in ("i", "j")


def _places(headings: Sequence[str]) -> dict[str, int]:
    """The position of each role: by its heading, and otherwise by the order i, j, difference, weight."""
    wanted = ["i", "j", "difference"]
    # pandas and R put row numbers first, under no heading.
    free = [k for k, heading in enumerate(headings) if k or heading or not any(headings)]
    if len(free) < 3:
        raise InputError("A row needs two nodes and their difference. Save the columns i, j, difference.")
    places: dict[str, int] = {}
    for role in _ROLE_WORDS:
        claims = [k for k in free if _role(headings[k]) == role]
        if len(claims) == 1:
            places[role] = claims[0]
            free.remove(claims[0])
    missing = [role for role in wanted if role not in places]
    if (
        len(free) == 4
        and not any(map(_role, headings))
        and all(not name or is_number(name) for name in headings)
    ):
        missing.append("weight")
    if missing and len(missing) != len(free):
        raise InputError(
            f"It is not clear which column holds “{missing[0]}”. "
            "Head the columns i, j, difference and, if there is one, weight."
        )
    return places | dict(zip(missing, free, strict=False))


def _suggest_roles(table: Table) -> Roles:
    roles = {place: role for role, place in _places([column.heading for column in table.columns]).items()}
    return [roles.get(place, UNUSED) for place in range(len(table.columns))]


TABLE = TableKind(
    {"i": "Node i", "j": "Node j", "difference": "Difference", "weight": "Weight", UNUSED: "Not used"},
    UNUSED, _is_node_heading, _suggest_roles, edges=True,
)  # fmt: skip


def from_table(table: Table, roles: Roles, m: int | None, unit: Unit | None) -> Measurements:
    columns = TABLE.singles(table, roles, "i", "j", "difference")
    i, j, names = _nodes(table, columns["i"], columns["j"])
    values = table.numbers([columns["difference"]])[:, 0]
    m, unit = _scale(columns["difference"], values, m, unit)
    y = _in_states(table, values, m, unit)
    weights = table.numbers([columns["weight"]])[:, 0] if "weight" in columns else None
    kept = i != j
    if not kept.any():
        raise InputError(
            f"Row {table.rows[0]} compares “{names[i[0]]}” with itself, and no row joins two nodes. "
            "Give at least one measurement between two nodes."
        )
    if weights is not None:
        _refuse(table, weights, weights < 0, "as its weight. Make weights 0 or more.")
        kept &= weights > 0
        if not kept.any():
            raise InputError("Every weight is 0. Give at least one measurement a weight above 0.")
        weights = weights[kept]
    first, second = (columns[end].heading or f"column {columns[end].position + 1}" for end in "ij")
    scale = f"mod {m:,}" if unit == "states" else f"in {unit}, rounded to {m:,} states"
    notes = [f"Read {kept.sum():,} differences as “{first}” − “{second}”, {scale}."]
    if not kept.all():
        notes.append(
            f"Rows that compare a node with itself or weigh 0 are left out: {(~kept).sum():,}, "
            f"from row {table.rows[kept.argmin()]}."
        )
    if unused := [str(each) for each in table.columns if each.heading and each not in columns.values()]:
        notes.append(f"Not used: {', '.join(unused)}.")
    return Measurements(
        i[kept], j[kept], y[kept], m, weights, names, unit, values[kept], table.rows[kept], tuple(notes)
    )


def _plain(name: str) -> str:
    """numpy and spreadsheets write node 7 as 7.0 or 7.000e+00."""
    if (
        re.fullmatch(r"-?\d+([.,]0+|(\.\d+)?[eE]\+\d\d)", name)
        and (value := float(name.replace(",", "."))) % 1 == 0
    ):
        return str(int(value))
    return name


def _nodes(table: Table, *ends: Column) -> tuple[Ints, Ints, list[str]]:
    """Number the nodes in the natural order of their names, so that the order of rows does not matter."""
    cells = [table.text(column) for column in ends]
    plain: dict[str, str] = {}
    for column, texts in zip(ends, cells, strict=True):
        for place, text in enumerate(paced("Naming the nodes", texts)):
            if not text:
                raise InputError(
                    f"Row {table.rows[place]}, {column} is empty. Name a node, or delete the row."
                )
            if text not in plain:
                plain[text] = _plain(text)
    gaps = {text for text in plain if text.lower() in MISSING or re.fullmatch(r"#\S+[!?]", text)}
    if gaps and all(is_number(text) for text in plain.keys() - gaps):
        place, gap = min((texts.index(gap), gap) for texts in cells for gap in gaps if gap in texts)
        raise InputError(
            f"Row {table.rows[place]} has “{gap}” for a node. Number the node, or delete the row."
        )
    names = sorted(set(plain.values()), key=lambda name: (natural(name), name))
    number = {name: k for k, name in enumerate(names)}
    i, j = (np.fromiter((number[plain[text]] for text in texts), np.int32, len(texts)) for texts in cells)
    return i, j, names


def _scale(column: Column, values: Floats, m: int | None, unit: Unit | None) -> tuple[int, Unit]:
    """Nothing is inferred from the values' range: 0 … 5 could be states, degrees or radians."""
    words = _words(column.heading)
    headed = [cast(Unit, name) for name, known in _UNIT_WORDS.items() if set(words) & set(known.split())]
    if modulus := re.search(r"\bmod (\d+)", " ".join(words)):
        m = m or max(int(modulus[1]), 2)
    unit = unit or (headed[0] if len(headed) == 1 else None)
    mostly_whole = np.mean(values % 1 == 0) > 0.5
    span = f"The differences run from {values.min():g} to {values.max():g}"
    if unit in _TURNS:
        return m or ANGLE_STATES, unit
    if unit is None and not mostly_whole:
        raise InputError(f"{span}, in no stated unit. Set the unit to degrees or radians.")
    if m is None:
        raise InputError(f"{span}. Set the number of states m or, if they are angles, the unit.")
    return m, "states"


def _in_states(table: Table, values: Floats, m: int, unit: Unit) -> Ints:
    if unit == "states":
        _refuse(table, values, values % 1 != 0, "as its difference, but states are whole. Check the unit.")
        fault = f"as its difference, but {m:,} states differ by at most {m - 1:,}. Check m and the unit."
        _refuse(table, values, np.abs(values) >= m, fault)
    else:
        fault = f"as its difference, which is more than a full turn in {unit}. Check the unit."
        # 2π is often written rounded up.
        _refuse(table, values, np.abs(values) > 1.003 * _TURNS[unit], fault)
    states: Ints = np.rint(values * (m / _TURNS.get(unit, m))).astype(np.int32) % m
    return states


def _refuse(table: Table, values: Floats, wrong: Bools, fault: str) -> None:
    if wrong.any():
        raise InputError(f"Row {table.rows[wrong.argmax()]} has {values[wrong.argmax()]:g} {fault}")
