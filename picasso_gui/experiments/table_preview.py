"""How a panel's table was read, and what is wrong with it, for a person to see before it is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from picasso_gui.errors import InputError
from picasso_gui.files import landmark_formats, measurements
from picasso_gui.files.collections import features
from picasso_gui.files.reading import reading
from picasso_gui.files.tables import Table
from picasso_gui.files.tables.cells import Row, batch, open_rows
from picasso_gui.files.tables.roles import UNUSED, Roles, TableKind, header_in

_MOST_ROWS = 100
_Use = Callable[[Table, Roles, Any], object]
_FEATURES: tuple[TableKind, _Use] = (
    features.TABLE,
    lambda table, roles, _: features.collection_from_table(table, roles),
)
_USES: dict[str, tuple[TableKind, _Use]] = {
    "search": _FEATURES,
    "label": _FEATURES,
    "ppm": (measurements.TABLE, lambda table, roles, p: measurements.from_table(table, roles, p.m, p.unit)),
    "matching": (landmark_formats.TABLE, lambda table, roles, _: landmark_formats.frames_of(table, roles)),
}


@dataclass(frozen=True, eq=False)
class Preview:
    panel: str
    header: bool | None
    head: list[Row]
    """The file's first rows as they are written, with any title."""
    table: Table | None
    """None if the file could not be read."""
    roles: Roles
    fault: str
    notes: tuple[str, ...] = ()
    """What a run would say of the table with these roles."""

    @property
    def kind(self) -> TableKind:
        return _USES[self.panel][0]

    @property
    def columns(self) -> str:
        """The value of the parameter that reads the table in this way."""
        assert self.table
        return self.kind.spell(self.table, self.roles, self.header)

    def assigned(self, places: list[int], role: str) -> "Preview":
        """A role that only one column can have goes to the first, and leaves the column that had it."""
        single = self.kind.is_single(role)
        roles = [UNUSED if single and had == role else had for had in self.roles]
        for place in places[:1] if single else places:
            roles[place] = role
        return replace(self, roles=roles)

    def checked(self, parameters: object) -> "Preview":
        """With the fault that a run would meet."""
        if self.table is None:
            return self
        try:
            used = _USES[self.panel][1](self.table, self.roles, parameters)
        except InputError as error:
            return replace(self, fault=str(error), notes=self.table.notes)
        return replace(self, fault="", notes=getattr(used, "notes", self.table.notes))


def preview(panel: str, path: Path, columns: str | None, parameters: object) -> Preview:
    kind, head, table = _USES[panel][0], [], None
    try:
        with reading(path, "a table"), open_rows(path) as source:
            head = batch(source.rows, 10_000, at_least=12)[:_MOST_ROWS]
        table = kind.read(path, columns)
        roles = kind.roles_of(table, columns)
    except InputError as error:
        undecided = [kind.rest] * len(table.columns) if table else []
        return Preview(panel, header_in(columns), head, table, undecided, str(error))
    return Preview(panel, header_in(columns), head, table, roles, "").checked(parameters)
