"""Sets of shapes, from a folder of meshes and point clouds or from NumPy arrays of points."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files import arrays, mesh_formats
from picasso_gui.files.arrays import StoredArray, listing, open_arrays
from picasso_gui.files.mesh_formats import Mesh
from picasso_gui.files.ply import read_ply
from picasso_gui.files.reading import natural, readable, reading, require_at_most
from picasso_gui.files.surfaces import sample_surface, triangulate
from picasso_gui.files.tables import Column, Table, read_table
from picasso_gui.ppm.shape import Shape

_READERS: dict[str, Callable[[Path], Mesh]] = {
    ".off": mesh_formats.read_off,
    ".obj": mesh_formats.read_obj,
    ".ply": read_ply,
    ".stl": mesh_formats.read_stl,
    ".glb": mesh_formats.read_glb,
}
SUFFIXES = (*_READERS, ".xyz", *arrays.SUFFIXES)
MAX_SHAPES = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class ArrayShape(Shape):
    """A cloud from a NumPy file, which may hold many: `array[index]` of the array named `key`."""

    key: str = ""
    index: tuple[int, ...] = ()


class ShapeSet(list[Shape]):
    """Shapes, with a message in `skipped` for each file or array that could not be used."""

    def __init__(self, shapes: Iterable[Shape] = ()) -> None:
        super().__init__(shapes)
        self.skipped: list[str] = []


def load_shapes(path: str | Path) -> ShapeSet:
    """Read a folder of shapes in natural name order, or one file. Coordinates stay as they are stored."""
    path = Path(path).expanduser()
    shapes = ShapeSet()
    if path.is_dir():
        _add_folder(shapes, path)
    else:
        _add_file(shapes, path)
    if not shapes:
        raise InputError(f"No shape in {path.resolve().name} can be used. " + " ".join(shapes.skipped[:3]))
    return shapes


def _add_folder(shapes: ShapeSet, folder: Path) -> None:
    whole = folder.resolve()
    try:
        files = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from error
    if not files:
        raise InputError(
            f"{whole} has no shape files ({', '.join(SUFFIXES)}). Choose the folder that holds them."
        )
    require_at_most(len(files), MAX_SHAPES, f"shapes in {whole.name}")
    for done, file in enumerate(sorted(files, key=lambda file: (natural(file.stem), file.name))):
        with reported_as(f"Reading {file.name}", done / len(files)):
            try:
                _add_file(shapes, file)
            except InputError as error:
                shapes.skipped.append(str(error))


def reported_as(activity: str, share_done: float) -> AbstractContextManager[None]:
    """Show the folder's progress whenever a file's reader reports its own."""
    progress.report(activity, share_done)
    outside = copy_context()
    return progress.watched_by(lambda *_: outside.run(progress.report, activity, share_done))


def _add_file(shapes: ShapeSet, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in arrays.SUFFIXES:
        with open_arrays(path) as stored:
            _add_arrays(shapes, stored, path)
        return
    table = read_table(path) if suffix == ".xyz" else None
    with reading(path, f"a valid {suffix} file"):
        if table:
            mesh: Mesh = table.numbers(coordinate_columns(table)), []
        elif suffix in _READERS:
            require_memory(4 * path.stat().st_size, "This mesh", "Simplify it.")
            mesh = _READERS[suffix](path)
        else:
            raise InputError(f"Shapes are read from {', '.join(SUFFIXES)}. Export it as one of these.")
        shapes.append(_shape(readable(path.stem), *mesh, path))


def coordinate_columns(table: Table) -> list[Column]:
    columns = [column for column in table.columns if column.is_numeric]
    if len(columns) < 3:
        raise InputError("There are fewer than three columns of numbers. Give x, y and z in each row.")
    named = {column.heading.lower().lstrip("/"): column for column in columns}
    return [named[axis] for axis in "xyz"] if named.keys() >= set("xyz") else columns[:3]


def _add_arrays(shapes: ShapeSet, stored: list[StoredArray], path: Path) -> None:
    by_key = {array.name.lower(): array for array in stored}
    candidates = [by_key["points"]] if "points" in by_key else sorted(stored, key=lambda a: natural(a.name))
    clouds = [a for a in candidates if a.is_numeric and len(a.shape) in (2, 3) and a.shape[-1] == 3]
    if len(candidates) == 1:
        candidates[0].refuse_objects()
    if not clouds or (len(clouds) > 1 and any(len(array.shape) == 3 for array in clouds)):
        raise InputError(f"Found {listing(stored)}. Save a (shapes, points, 3) array under the key “points”.")
    for array in clouds:
        is_stack = len(array.shape) == 3
        require_at_most(len(shapes) + (array.shape[0] if is_stack else 1), MAX_SHAPES, "shapes")
        mesh_formats.require_mesh_size(array.shape[-2], 0)
        names = _stack_names(by_key.get("names"), array.shape[0], path) if is_stack else []
        stack = array.read() if is_stack else array.read()[None]
        for k, name in enumerate(
            names if is_stack else [array.name if len(clouds) > 1 else readable(path.stem)]
        ):
            progress.report(f"Reading {path.name}")
            try:
                points = _shape(name, stack[k].astype(float), [], path).points
                index = (k,) if is_stack else ()
                shapes.append(ArrayShape(name, points, path=path, key=array.name, index=index))
            except InputError as error:
                shapes.skipped.append(f"{path.name}, “{name}”: {error}")


def _stack_names(names: StoredArray | None, count: int, path: Path) -> list[str]:
    if names and names.shape == (count,) and names.dtype.kind == "U":
        return [str(name) for name in names.read()]
    return [f"{readable(path.stem)} {k}" for k in range(count)]


def _shape(name: str, vertices: Floats, polygons: list[Ints], path: Path) -> Shape:
    mesh_formats.require_mesh_size(len(vertices), sum(map(len, polygons)))
    if len(vertices) < 3:
        raise InputError("There are fewer than three points. Export the shape again.")
    if not np.isfinite(vertices).all():
        raise InputError("Some coordinates are not finite numbers. Remove those points.")
    faces = triangulate(vertices, [block for block in polygons if block.shape[1] > 2])
    if not len(faces):
        if (vertices == vertices[0]).all():
            raise InputError("All the points are in one place. Export the shape again.")
        return Shape(name=name, points=vertices, path=path)
    return Shape(name=name, points=sample_surface(vertices, faces), vertices=vertices, faces=faces, path=path)
