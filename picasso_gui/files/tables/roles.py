"""The roles that a user gives columns, such as “id=name, 3-9=unused”. See docs/formats/tables.md.

The words of a column's heading, by which readers suggest its role.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.reading import reading
from picasso_gui.files.tables import SUFFIXES, Column, Table, read_table
from picasso_gui.files.tables.cells import require_few_rows

UNUSED = "unused"
Roles = list[str]
"""One for each of a table's columns."""
_HEADER = {"header=yes": True, "header=no": False}
_NUMBERS = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")


@dataclass(frozen=True, eq=False)
class TableKind:
    """How one sort of table is read, and what its columns can be."""

    roles: Mapping[str, str]
    """The word that the window shows for each."""
    default_role: str
    """The role of most columns. Only this one and “unused” can be given to several."""
    is_label: Callable[[str], bool]
    suggest: Callable[[Table], Roles]
    """Raises InputError where the table is ambiguous."""
    edges: bool = False
    most_items: int | None = None

    def read(self, path: Path, columns: str | None) -> Table:
        if self.most_items:
            with reading(path, "a table"):
                require_few_rows(path, self.most_items, "items")
        return read_table(path, self.is_label, header_in(columns), edges=self.edges)

    def is_single(self, role: str) -> bool:
        return role not in (self.default_role, UNUSED)

    def roles_of(self, table: Table, columns: str | None) -> Roles:
        """The roles that `columns` gives, and for the other columns those suggested."""
        given: dict[int, str] = {}
        rest = None
        for entry in _entries(columns):
            if _header_key(entry) in _HEADER:
                continue
            which, _, role = (part.strip() for part in entry.rpartition("="))
            if not which or (role := role.lower()) not in self.roles:
                raise InputError(
                    f"“{entry[:40]}” gives no column a role. Write a heading or number, “=” and one of "
                    f"{', '.join(self.roles)}."
                )
            if which == "*":
                rest = role
            else:
                given |= dict.fromkeys(_places(table, which), role)
        others = [rest] * len(table.columns) if rest else self._suggest_beside(table, set(given.values()))
        return [given.get(k, role) for k, role in enumerate(others)]

    def _suggest_beside(self, table: Table, given: set[str]) -> Roles:
        try:
            suggested = self.suggest(table)
        except InputError:
            if not given:
                raise
            suggested = [self.default_role] * len(table.columns)
        return [UNUSED if role in given and self.is_single(role) else role for role in suggested]

    def singles(self, table: Table, roles: Roles, *needed: str) -> dict[str, Column]:
        """The column of each role that only one can have."""
        found: dict[str, Column] = {}
        for column, role in zip(table.columns, roles, strict=True):
            if self.is_single(role) and found.setdefault(role, column) is not column:
                raise InputError(f"Both {found[role]} and {column} have the role “{role}”. Give it to one.")
        if missing := [role for role in needed if role not in found]:
            raise InputError(f"No column has the role “{missing[0]}”. Give it to one.")
        return found

    def format_roles(self, table: Table, roles: Roles, header: bool | None) -> str:
        """The text that gives these roles. It uses headings where it can, which outlast a reordering."""
        counts = Counter(column.heading.casefold() for column in table.columns)

        def name(column: Column) -> str:
            heading = column.heading
            is_plain = re.fullmatch(r"[^\W\d][\w .-]*", heading) and counts[heading.casefold()] == 1
            return heading if is_plain else str(column.position + 1)

        entries = [header_entry(header)] * (header is not None)
        for role, pairs in groupby(zip(table.columns, roles, strict=True), lambda pair: pair[1]):
            run = [column for column, _ in pairs]
            if role != self.default_role:
                span = [f"{run[0].position + 1}-{run[-1].position + 1}"]
                entries += [f"{which}={role}" for which in (span if len(run) > 8 else map(name, run))]
        return ", ".join([*entries, f"*={self.default_role}"])


def is_table(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (*SUFFIXES, "") and path.is_file()


def header_in(columns: str | None) -> bool | None:
    """Whether `columns` says that there is a header; None if it does not say."""
    return next((_HEADER[key] for key in map(_header_key, _entries(columns)) if key in _HEADER), None)


def header_entry(header: bool | None) -> str:
    return next((entry for entry, value in _HEADER.items() if value is header), "")


def _header_key(entry: str) -> str:
    return entry.replace(" ", "").lower()


def _entries(columns: str | None) -> list[str]:
    if not isinstance(columns, str | None):
        raise InputError(f"columns should be text such as “id=name, 3-9=unused”, not {columns!r:.60}.")
    entries = map(str.strip, (columns or "").split(","))
    return [entry for entry in entries if entry.lower() not in ("", "auto")]


def _places(table: Table, which: str) -> list[int]:
    if numbers := _NUMBERS.fullmatch(which):
        span = range(int(numbers[1]) - 1, int(numbers[2] or numbers[1]))
        places = [k for k, column in enumerate(table.columns) if column.position in span]
    else:
        heading = which.casefold()
        places = [k for k, column in enumerate(table.columns) if column.heading.casefold() == heading]
    if not places:
        raise InputError(f"There is no column “{which[:40]}”. Choose the roles of the columns again.")
    return places


@lru_cache(maxsize=4096)
def words(heading: str) -> tuple[str, ...]:
    """In lower case, and split at signs, digits and capitals: “noseX_2” has nose, x and 2."""
    return tuple(re.findall(r"[^\W\d_]+|\d+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def says(heading: str, known: str) -> bool:
    """Whether the heading has one of the words in `known`, which has spaces between them."""
    return not set(words(heading)).isdisjoint(known.split())
