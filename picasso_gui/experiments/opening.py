"""Which panel a file or folder belongs to.

How a panel's table was read, and what is wrong with it, for a person to see before it is used.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from picasso_gui.errors import InputError
from picasso_gui.experiments.presets import load_preset
from picasso_gui.experiments.shapes.journal import is_shapes_journal, journal_values
from picasso_gui.files import arrays, journal, landmarks, measurements, meshes, pictures, scans
from picasso_gui.files.collections import features, image_sources
from picasso_gui.files.landmarks import point_tables as landmark_formats
from picasso_gui.files.meshes import count_clouds, point_tables
from picasso_gui.files.reading import list_folder, reading
from picasso_gui.files.tables import Table
from picasso_gui.files.tables.cells import TextRow, open_rows, take_rows
from picasso_gui.files.tables.roles import UNUSED, Roles, TableKind, header_in

_TAKE_ITEMS = ("search", "label")
_MOST_TRIED = 5
"""A folder of point clouds may hold thousands of files, each of which could be a scan."""


def destination(path: Path, current: str | None = None) -> tuple[str, dict[str, object]]:
    """The panel that opens `path`, and its values. Features stay in the current panel if it takes them."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = "/" if path.is_dir() else path.suffix.lower()
    if suffix == ".json":
        panel, parameters = load_preset(path)
        return panel, dict(parameters)
    if suffix == journal.SUFFIX:
        return ("shapes", journal_values(path)) if is_shapes_journal(path) else ("label", {"session": path})
    # A picture, or the landmarks of one face, stands for its folder.
    if suffix in pictures.SUFFIXES or (suffix == ".pts" and landmarks.holds_landmarks(path)):
        return destination(path.absolute().parent, current)
    if scans.holds_scan(path):
        panel = "dixon"
    elif landmarks.holds_landmarks(path):
        panel = "matching"
    elif suffix == "/":
        panel = _for_folder(path)
    elif suffix in arrays.SUFFIXES:
        panel = _for_arrays(path)
    elif measurements.holds_measurements(path, by_shape=current not in _TAKE_ITEMS):
        panel = "ppm"
    else:
        panel = "shapes" if suffix in meshes.SUFFIXES else "search"
    return current if current in _TAKE_ITEMS and panel == "search" else panel, {"data": path}


def _for_folder(folder: Path) -> str:
    """Meshes come first, as their textures are pictures."""
    files = list_folder(folder).files
    suffixes = {file.suffix.lower() for file in files}
    if suffixes & set(meshes.SUFFIXES) - set(arrays.SUFFIXES):
        return "shapes"
    if image_sources.list_pictures(folder)[0]:
        return "label"
    if (folder / "features.npz").is_file():
        return "search"
    possible_scans = [file for file in files if file.suffix.lower() in scans.SUFFIXES]
    if any(map(scans.holds_scan, possible_scans[:_MOST_TRIED])):
        return "dixon"
    table_count = sum(file.suffix.lower() in point_tables.GENERAL_SUFFIXES for file in files)
    if suffixes & set(arrays.SUFFIXES) or table_count > 1:
        return "shapes"
    raise InputError(
        f"{folder} holds no pictures, features, shapes, landmarks or scan. Choose the folder that does."
    )


def _for_arrays(path: Path) -> str:
    with arrays.open_arrays(path) as stored:
        if any(array.name.lower() == "features" for array in stored):
            return "search"
        clouds = [array for array in stored if count_clouds(array)]
        if len(clouds) > 1 or any(len(array.shape) > 2 and array.shape[1:] != (1, 3) for array in clouds):
            return "shapes"
        return "label" if any(map(image_sources.is_stack, stored)) else "search"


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
    head: list[TextRow]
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
        return self.kind.format_roles(self.table, self.roles, self.header)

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
            head = take_rows(source.rows, 10_000, at_least=12)[:_MOST_ROWS]
        table = kind.read(path, columns)
        roles = kind.roles_of(table, columns)
    except InputError as error:
        undecided = [kind.default_role] * len(table.columns) if table else []
        return Preview(panel, header_in(columns), head, table, undecided, str(error))
    return Preview(panel, header_in(columns), head, table, roles, "").checked(parameters)
