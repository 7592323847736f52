"""A user's table of pairwise differences. The format is described in docs/formats/measurements.md.

Whether the numbers that pandas gives to rows and columns are in a table of measurements.

They look like nodes, so the graph that each reading gives must decide.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files.measurements.states import (
    FULL_CIRCLE,
    TWO_STATE_WORDS,
    UNIT_WORDS,
    States,
    Unit,
    name_rows,
    read_states,
    refuse,
    two_state_words,
)
from picasso_gui.files.reading import natural_key, paced, reading
from picasso_gui.files.tables import SUFFIXES, BodyReader, Column, Table
from picasso_gui.files.tables.cells import TextRow, is_number, open_rows, take_rows
from picasso_gui.files.tables.layout import MISSING, TableLayout, cell_at, find_layout, is_comment
from picasso_gui.files.tables.numerals import parse_numbers
from picasso_gui.files.tables.roles import UNUSED, Roles, TableKind, header_entry, header_in, says, words
from picasso_gui.notes import listed


def starts_like_header(table: Table) -> bool:
    """Whether the first row of a table with no header is 0, 1, 2, …."""
    if table.header_row or len(table.columns) < 3 or len(table.rows) < 2:
        return False
    if [column.text and column.text[0] for column in table.columns[:2]] != ["0", "1"]:
        return False
    return all(
        not column.first_word and table.numbers([column], missing=True)[0, 0] == column.position
        for column in table.columns[2:]
    )


def is_odd_first_edge(table: Table) -> bool:
    """Whether the edge 0–1 is the only repeated one, is a loose end of a graph with cycles, or is cut off."""
    first, second = (table.text(column)[1:] for column in table.columns[:2])
    pairs, degrees = set(zip(first, second, strict=True)), Counter(first + second)
    if "0" in degrees:
        return ("0", "1") in pairs and len(pairs) == len(first) > 2
    if "1" in degrees:
        return len(first) >= len(degrees)  # A chain or tree has fewer edges than nodes.
    return max(degrees.values()) > 1 or not first[0].isdecimal()


def has_row_numbers(table: Table) -> bool:
    """Whether a first column that counts the rows of a table with no header is no node. In a chain it is."""
    if table.header_row or len(table.columns) < 4 or table.columns[0].first_non_number:
        return False
    counter = table.numbers(table.columns[:1])[:, 0]
    if counter[0] not in (0, 1) or (np.diff(counter) != 1).any():
        return False
    if len(table.columns) > 4 or table.columns[2].first_word:
        return True
    if (
        table.columns[2].first_non_number
        or ((values := table.numbers(table.columns[2:3])) % 1).any()
        or values.min() < 0
    ):
        return False
    first, second, third = map(table.text, table.columns[:3])
    # With one edge from each node, a pair can repeat only by chance.
    repeats = len(first) - len(set(map(frozenset, zip(first, second, strict=True))))
    if lead := _flaws(first, second) + repeats - _flaws(second, third):
        return lead > 0
    # In a chain, ring or star, j goes by even steps up to the last row.
    if (
        not table.columns[1].first_non_number
        and not np.diff(table.numbers(table.columns[1:2])[:-1, 0], 2).any()
    ):
        return False
    raise InputError("Column 1 could number the rows or name nodes. Head the columns i, j, difference.")


def _flaws(first: list[str], second: list[str]) -> int:
    """The graph's separate parts, and its edges from a node to itself."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes, ends = np.unique(first + second, return_inverse=True)
    i, j = ends.reshape(2, -1)
    graph = coo_array((np.ones(len(i)), (i, j)), shape=(len(nodes), len(nodes)))
    return int(connected_components(graph, directed=False)[0] + (i == j).sum())


_KIND = "a table of measurements"
_ROLE_WORDS = {
    "weight": "weight weights w confidence",
    "difference": "difference differences diff delta offset shift angle rotation phase measurement y yij "
    + " ".join(UNIT_WORDS.values()),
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
    codes: tuple[int, int] | None = None
    """What the file writes for the same state and for the opposite one, such as +1 and −1."""

    @property
    def step(self) -> float:
        """One state, in the file's unit."""
        return FULL_CIRCLE.get(self.unit, self.m) / self.m

    @property
    def radians(self) -> Floats:
        """The differences as angles, ready for `align_angles`. Degrees and radians are not rounded."""
        return (self.y if self.unit == "states" else self.values / self.step) * (2 * np.pi / self.m)


def load_differences(
    path: str | Path, m: int | None = None, unit: Unit | None = None, *, columns: str | None = None
) -> Measurements:
    """Read rows of (i, j, difference[, weight]). In `y`, angles are rounded to `m` states, by default 360.

    `columns` gives the columns roles, as in "from=i, to=j, 4=difference".
    """
    path = Path(path)
    if unit not in (None, *UNIT_WORDS):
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
        with reading(path, _KIND), open_rows(path, of_words=_is_worded(path)) as source:
            head = take_rows(source.rows, 10_000)
            layout = _word_layout(head, None) or find_layout(
                head, source.separator, _is_node_heading, None, edges=True
            )
            body = [row for row in head if row.number >= layout.first_row and not is_comment(row)]
            places = _places(layout.headings, lambda k: parse_numbers([cell_at(row, k) for row in body], "."))
    except InputError:
        return False
    first, second = ([_plain(cell_at(row, places[end])) for row in body] for end in "ij")
    if any(is_number(name) and not name.isdecimal() for name in first + second):
        return False
    named = {_role(heading) for heading in layout.headings}
    if says(layout.headings[places["difference"]], f"{TWO_STATE_WORDS} {_ROLE_WORDS['weight']}"):
        named.add("difference")
    if named >= {"i", "j", "difference"}:
        return True
    if layout.header_row and not (
        {"i", "j"} <= named or ("difference" in named and "x" not in words(" ".join(layout.headings)))
    ):
        return False
    if not (layout.header_row or by_shape):
        return False
    loops = sum(map(str.__eq__, first, second))
    return len(layout.headings) <= 4 and bool(set(first) & set(second)) and 100 * loops <= len(body)


def _role(heading: str) -> str | None:
    roles = [role for role, known in _ROLE_WORDS.items() if says(heading, known)]
    if roles == ["i", "j"]:  # Such as “x_i − x_j”.
        return "difference"
    return roles[0] if roles and not is_number(heading) else None


def _is_node_heading(heading: str) -> bool:
    return _role(heading) in ("i", "j")


def _places(headings: Sequence[str], values: Callable[[int], Floats]) -> dict[str, int]:
    """The position of each role: by its heading, and otherwise by the order i, j, difference, weight."""
    wanted = ["i", "j", "difference"]
    # pandas and R put row numbers first, under no heading.
    free = [k for k, heading in enumerate(headings) if k or heading or not any(headings)]
    if len(free) < 3:
        raise InputError("A row needs two nodes and their difference. Save the columns i, j, difference.")
    places: dict[str, int] = {}
    for role, known in _ROLE_WORDS.items():
        claims = [k for k in free if _role(headings[k]) == role]
        # An exact heading wins, as “offset” does over “offset_err”.
        claims = [k for k in claims if set(words(headings[k])) <= set(known.split())] or claims
        if len(claims) == 1:
            places[role] = claims[0]
            free.remove(claims[0])
    two_state = [k for k in free if says(headings[k], TWO_STATE_WORDS)]
    if "difference" not in places and len(two_state) == 1:
        places["difference"] = free.pop(free.index(two_state[0]))
    # networkx and Gephi call the sign of an edge its weight. No true weight is negative.
    if "difference" not in places and "weight" in places:
        weights = values(places["weight"])
        if (np.abs(weights) == 1).all() and (weights < 0).any():
            places["difference"] = places.pop("weight")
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
    headings = [column.heading for column in table.columns]
    if has_row_numbers(table):
        headings = ["", *map(str, range(len(headings) - 1))]  # As pandas would head them.
    places = _places(headings, lambda k: table.numbers([table.columns[k]], missing=True))
    roles = {place: role for role, place in places.items()}
    return [roles.get(place, UNUSED) for place in range(len(table.columns))]


def _word_layout(head: list[TextRow], header: bool | None) -> TableLayout | None:
    """Of a table of two nodes and a word such as “opposite” or TRUE, which need hold no number."""
    if len(head) < 2 or any(len(row.cells) != 3 for row in head):
        return None
    cells, headings = [cell_at(row, 2) for row in head], [cell.strip() for cell in head[0].cells]
    if not two_state_words(cells[1:]):
        return None
    if header is None:
        # The row “from, to, same” heads the others, but “a, b, same” names nodes that recur.
        recurs = any(cell_at(row, k) in headings[:2] for row in head[1:] for k in (0, 1))
        header = not two_state_words(cells) or (all(map(_is_node_heading, headings[:2])) and not recurs)
    header_row = head[0].number if header else None
    return TableLayout(
        headings if header else [""] * 3, [False] * 3, header_row, head[header].number, ".", None, ()
    )


def _is_worded(path: Path) -> bool:
    with open_rows(path, of_words=True) as source:
        return _word_layout(take_rows(source.rows, 10_000), None) is not None


class _MeasurementTable(TableKind):
    def read(self, path: Path, columns: str | None) -> Table:
        with reading(path, _KIND), open_rows(path, of_words=True) as source:
            head = take_rows(source.rows, 10_000)
            if layout := _word_layout(head, header_in(columns)):
                return BodyReader(source, layout).read(
                    head[bool(layout.header_row) :], f"Reading {path.name}"
                )
        table = super().read(path, columns)
        if header_in(columns) is not None or not starts_like_header(table):
            return table
        with suppress(InputError):  # The roles that a user gives may settle that doubt.
            if has_row_numbers(table):
                return table
        if is_header := is_odd_first_edge(table):
            table = super().read(path, header_entry(True))
        note = (
            f"Row {table.header_row or table.rows[0]} counts 0, 1, 2, and is read as "
            f"{'the header' if is_header else 'a measurement'}. "
            "If it is not, head the columns i, j, difference."
        )
        return replace(table, notes=(*table.notes, note))


TABLE = _MeasurementTable(
    {"i": "Node i", "j": "Node j", "difference": "Difference", "weight": "Weight", UNUSED: "Not used"},
    UNUSED, _is_node_heading, _suggest_roles, edges=True,
)  # fmt: skip


def from_table(table: Table, roles: Roles, m: int | None, unit: Unit | None) -> Measurements:
    columns = TABLE.singles(table, roles, "i", "j", "difference")
    i, j, names = _nodes(table, columns["i"], columns["j"])
    states = read_states(table, columns["difference"], i, j, m, unit)
    weights = table.numbers([columns["weight"]])[:, 0] if "weight" in columns else None
    left_out = {"compare a node with itself": i == j, "have the sign 0": states.y < 0}
    if (i == j).all():
        raise InputError(
            f"Row {table.rows[0]} compares “{names[i[0]]}” with itself, and no row joins two nodes. "
            "Give at least one measurement between two nodes."
        )
    if weights is not None:
        refuse(table, weights, weights < 0, "as its weight. Make weights 0 or more.")
        left_out["weigh 0"] = weights == 0
    kept = ~np.any(list(left_out.values()), axis=0)
    if not kept.any():
        raise InputError("Every weight or sign is 0. Give at least one measurement that is not.")
    notes = [_how_read(columns, states, int(kept.sum()), m is not None), *table.notes, *states.notes]
    notes += [
        f"Rows that {reason} are left out: {name_rows(table, chosen)}."
        for reason, chosen in left_out.items()
        if chosen.any()
    ]
    if unused := [each for each in table.columns if each not in columns.values()]:
        notes.append(f"Not used: {listed(unused)}.")
    return Measurements(
        i[kept], j[kept], states.y[kept], states.m, None if weights is None else weights[kept], names,
        states.unit, states.values[kept], table.rows[kept], tuple(notes), states.codes,
    )  # fmt: skip


def _how_read(columns: dict[str, Column], states: States, count: int, is_m_set: bool) -> str:
    named = {role: f"“{each.heading or f'column {each.position + 1}'}”" for role, each in columns.items()}
    if states.unit != "states":
        scale = f"in {states.unit}" + f", rounded to {states.m:,} states" * is_m_set
    elif states.m == 2 and columns["difference"].first_word is None:
        same, opposite = (str(code).replace("-", "−") for code in states.codes or (0, 1))
        scale = f"mod 2, where {same} is the same state and {opposite} the opposite"
    else:
        scale = f"mod {states.m:,}"
    if "weight" in named:
        scale += f", weighted by {named['weight']}"
    return f"Read {count:,} differences from {named['difference']} as {named['i']} − {named['j']}, {scale}."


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
    names = sorted(set(plain.values()), key=lambda name: (natural_key(name), name))
    number = {name: k for k, name in enumerate(names)}
    i, j = (np.fromiter((number[plain[text]] for text in texts), np.int32, len(texts)) for texts in cells)
    return i, j, names
