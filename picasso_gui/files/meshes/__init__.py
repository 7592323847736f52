"""Sets of shapes, from a folder of meshes and point clouds or from NumPy arrays of points.

Which arrays of a NumPy file are point clouds, and what the clouds are called.

A mesh or cloud without the points and faces that cannot be used, and notes that name them.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files import arrays
from picasso_gui.files.arrays import StoredArray, describe_arrays, open_arrays
from picasso_gui.files.meshes import gltf, off_obj_stl, point_tables
from picasso_gui.files.meshes.gltf import read_gltf
from picasso_gui.files.meshes.off_obj_stl import ACTIVITY, Mesh, require_mesh_size
from picasso_gui.files.meshes.ply_pcd import read_pcd, read_ply
from picasso_gui.files.meshes.point_tables import is_attribute
from picasso_gui.files.meshes.surfaces import require_vertices, sample_surface, triangulate
from picasso_gui.files.reading import (
    FolderListing,
    list_folder,
    natural_key,
    normalise_name,
    paced,
    reading,
    require_at_most,
)
from picasso_gui.notes import counted, listed, of_file, of_files, ranges
from picasso_gui.ppm.shapes.shape import Shape

MAX_SHAPES = 10_000
NORMALS = re.compile(r"(vertex_?)?normals?", re.IGNORECASE)
_NO_POINTS = re.compile(rf"{NORMALS.pattern}|(vertex_?)?(colou?rs?|rgb)|faces|triangles", re.IGNORECASE)


def count_clouds(array: StoredArray, width: int = 3) -> int:
    """Of a (points, width) or (shapes, points, width) array, with any axes of length 1; else 0."""
    axes = [length for length in array.shape if length != 1]
    if not array.is_numeric or len(array.shape) < 2 or len(axes) > 3 or axes[-1:] != [width]:
        return 0
    return math.prod(axes[:-2])


def find_clouds(stored: list[StoredArray], stem: str) -> tuple[dict[StoredArray, list[str]], list[str]]:
    """The arrays to read, with a name for each of their clouds, and a note on the other arrays."""
    by_key = {array.name.lower(): array for array in stored}
    candidates = (
        [by_key["points"]] if "points" in by_key else sorted(stored, key=lambda a: natural_key(a.name))
    )
    if len(candidates) == 1:
        candidates[0].refuse_objects()
    width = 3 if any(map(count_clouds, candidates)) else 6
    counts = {array: count for array in candidates if (count := count_clouds(array, width))}
    counts = {
        array: count for array, count in counts.items() if not _NO_POINTS.fullmatch(array.name)
    } or counts
    if not counts or (len(counts) > 1 and set(counts.values()) != {1}):
        raise InputError(
            f"Found {describe_arrays(stored)}. Save a (shapes, points, 3) array under the key “points”."
        )
    require_at_most(sum(counts.values()), MAX_SHAPES, "shapes")
    for array, count in counts.items():
        require_mesh_size(math.prod(array.shape) // (width * count), 0)
    used = set(counts)
    if len(counts) > 1:
        clouds = {array: [array.name] for array in counts}
    else:
        [(array, count)] = counts.items()
        is_stack = count != 1 or (len(array.shape) == 3 and array.shape[::2] == (1, 3))
        names = [f"{stem} {k}" for k in range(count)] if is_stack else [stem]
        given = by_key.get("names")
        if is_stack and given and given.dtype.kind in "US" and math.prod(given.shape) == count:
            names = [_text(name) for name in given.read().ravel().tolist()]
            used.add(given)
        clouds = {array: names}
    others = [array for array in stored if array not in used]
    notes = ["Left out, as they are normals or colours: columns 4–6."] * (width == 6)
    return clouds, notes + [f"Arrays that are left out: {listed(others)}."] * bool(others)


def points_of(cloud: NDArray[Any]) -> Floats:
    """Normals or colours may follow the coordinates."""
    rows = np.atleast_2d(cloud)
    if rows.shape[1] > 3 and not is_attribute(rows[:, 3:].astype(float)):
        raise InputError("Columns 4–6 are neither normals nor colours. Save only x, y and z.")
    return rows[:, :3].astype(float)


def _text(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name


_FACES_NAMED = 100


def cleaned(mesh: Mesh) -> Mesh:
    """All of its vertices are finite, and all of its polygons have three corners or more."""
    require_mesh_size(len(mesh.vertices), sum(map(len, mesh.polygons)))
    blocks = [block for block in mesh.polygons if len(block)]
    mesh = mesh._replace(polygons=[block for block in blocks if block.shape[1] > 2])
    for block in mesh.polygons:
        require_vertices(block, len(mesh.vertices))
    if short := [block for block in blocks if block.shape[1] <= 2]:
        mesh = mesh._replace(notes=(*mesh.notes, _faces_note(short, "fewer than three corners")))
    if not np.isfinite(mesh.vertices).all():
        mesh = _without_holes(mesh)
    if len(mesh.vertices) < 3:
        raise InputError("There are fewer than three points with coordinates. Export the shape again.")
    if not mesh.polygons and (mesh.vertices == mesh.vertices[0]).all():
        raise InputError("All the points are in one place. Export the shape again.")
    return mesh


def _without_holes(mesh: Mesh) -> Mesh:
    """Depth cameras write NaN wherever they saw nothing, which may be most of a cloud, but not of a mesh."""
    is_finite = np.asarray(np.isfinite(mesh.vertices).all(axis=1))
    unit, numbers = ("number", np.arange(1, len(is_finite) + 1)) if mesh.rows is None else ("row", mesh.rows)
    holes = numbers[~is_finite]
    named = ranges(map(int, paced(ACTIVITY, holes)))
    notes = [
        f"{counted(len(holes), 'point')} with a missing or infinite coordinate left out: {unit} {named}."
    ]
    is_whole = [is_finite[block].all(axis=1) for block in mesh.polygons]
    kept = [block[whole] for block, whole in zip(mesh.polygons, is_whole, strict=True) if whole.any()]
    lost = [block[~whole] for block, whole in zip(mesh.polygons, is_whole, strict=True) if not whole.all()]
    if lost:
        if sum(map(len, lost)) >= sum(map(len, kept)):
            raise InputError("Half of the faces or more have a corner that is not finite. Export it again.")
        notes.append(_faces_note(lost, "such a corner"))
    renumbered = np.cumsum(is_finite) - 1
    return Mesh(mesh.vertices[is_finite], [renumbered[block] for block in kept], (*mesh.notes, *notes))


def _faces_note(blocks: list[Ints], fault: str) -> str:
    """Faces are named by their corners, counted from 1, since blocks do not keep the file's order."""
    count, faces = sum(map(len, blocks)), islice(chain.from_iterable(blocks), _FACES_NAMED)
    named = listed([f"({listed([corner + 1 for corner in face.tolist()], ' ')})" for face in faces])
    more = ", …" if count > _FACES_NAMED else ""
    return f"{counted(count, 'face')} with {fault} left out, on the points {named}{more}."


_READERS: dict[str, Callable[[Path], Mesh]] = {
    ".off": off_obj_stl.read_off,
    ".obj": off_obj_stl.read_obj,
    ".ply": read_ply,
    ".stl": off_obj_stl.read_stl,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".pcd": read_pcd,
}
SUFFIXES = (*_READERS, *point_tables.SUFFIXES, *arrays.SUFFIXES)
TEXTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".bmp", ".tga", ".tif", ".tiff", ".gif", ".webp", ".avif", ".dds", ".exr"),
    *(".hdr", ".psd", ".pbm", ".pgm", ".ppm", ".ktx", ".ktx2"),
)
# The files that each format may refer to. They are part of a shape, so no note calls them unread.
_COMPANIONS = {
    ".obj": (".mtl",),
    ".mtl": TEXTURE_SUFFIXES,
    ".ply": TEXTURE_SUFFIXES,
    ".gltf": (*gltf.BUFFER_SUFFIXES, *TEXTURE_SUFFIXES),
}


@dataclass(frozen=True, eq=False, repr=False)
class ArrayShape(Shape):
    """A cloud from a NumPy file, which may hold many: `array.squeeze()[index]` of the one named `key`."""

    key: str = ""
    index: tuple[int, ...] = ()


class ShapeSet(list[Shape]):
    """Shapes, with `notes` on all that was left out or guessed.

    `skipped` holds those of the notes that tell of a whole file or cloud that could not be used.
    """

    def __init__(self, shapes: Iterable[Shape] = ()) -> None:
        super().__init__(shapes)
        self.skipped: list[str] = []
        self._notes: list[str] = []

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.skipped, *self._notes)

    def add_notes(self, notes: Iterable[str]) -> None:
        self._notes += notes


def load_shapes(path: str | Path) -> ShapeSet:
    """Read a folder of shapes in natural name order, or one file. Coordinates stay as they are stored."""
    path = Path(path).expanduser()
    shapes = ShapeSet()
    if path.is_dir():
        _add_folder(shapes, path)
    else:
        shapes.add_notes(of_file(normalise_name(path.name), _add_file(shapes, path)))
    if not shapes:
        raise InputError(f"No shape in {path.resolve().name} can be used. " + " ".join(shapes.skipped[:3]))
    return shapes


def _add_folder(shapes: ShapeSet, folder: Path) -> None:
    whole, listing = folder.resolve(), list_folder(folder)
    if not (files := _shape_files(listing)):
        advice = f"{whole} has no shape files ({', '.join(SUFFIXES)}). Choose the folder that holds them."
        raise InputError(
            " ".join([advice, *(shorten(note, 300, placeholder=" …") for note in listing.notes(()))])
        )
    require_at_most(len(files), MAX_SHAPES, f"shapes in {whole.name}")
    read = []
    for done, file in enumerate(files):
        with reported_as(f"Reading {file.name}", done / len(files)):
            try:
                read.append((normalise_name(file.name), _add_file(shapes, file)))
            except InputError as error:
                shapes.skipped.append(str(error))
    shapes.add_notes(of_files(read) + listing.notes([*files, *_companions(listing)]))


def _shape_files(listing: FolderListing) -> list[Path]:
    """Beside other shapes, a .csv or .txt more often holds labels, poses or a shape's landmarks."""
    stems = {file.stem for file in listing.files if file.suffix.lower() in SUFFIXES}

    def is_shape(file: Path) -> bool:
        if file.suffix.lower() not in point_tables.GENERAL_SUFFIXES:
            return file.suffix.lower() in SUFFIXES
        return not stems or (file.stem not in stems and point_tables.heads_coordinates(file))

    return list(filter(is_shape, listing.files))


def _companions(listing: FolderListing) -> Iterator[Path]:
    """Materials, textures and buffers, and subfolders that hold nothing else."""
    present = {file.suffix.lower() for file in listing.files}
    suffixes = {suffix for owner in present for suffix in _COMPANIONS.get(owner, ())}
    yield from (file for file in listing.files if file.suffix.lower() in suffixes)
    for folder in listing.subfolders if suffixes else ():
        with suppress(OSError):
            if all(file.suffix.lower() in suffixes for file in folder.iterdir()):
                yield folder


def reported_as(activity: str, share_done: float) -> AbstractContextManager[None]:
    """Show the folder's progress whenever a file's reader reports its own."""
    progress.report(activity, share_done)
    outside = copy_context()
    return progress.watched_by(lambda *_: outside.run(progress.report, activity, share_done))


def _add_file(shapes: ShapeSet, path: Path) -> Iterable[str]:
    """Returns the notes on the file as a whole."""
    suffix = path.suffix.lower()
    if suffix in arrays.SUFFIXES:
        with open_arrays(path) as stored:
            return _add_arrays(shapes, stored, path)
    is_table = suffix in (*point_tables.SUFFIXES, *point_tables.GENERAL_SUFFIXES)
    mesh = point_tables.read_cloud(path) if is_table else None
    with reading(path, f"a valid {suffix} file"):
        if mesh is None:
            if suffix not in _READERS:
                raise InputError(f"Shapes are read from {', '.join(SUFFIXES)}. Export it as one of these.")
            require_memory(4 * path.stat().st_size, "This mesh", "Simplify it.")
            mesh = _READERS[suffix](path)
        mesh = cleaned(mesh)
        shapes.append(_shape(normalise_name(path.stem), mesh, path))
    return mesh.notes


def _add_arrays(shapes: ShapeSet, stored: list[StoredArray], path: Path) -> Iterable[str]:
    clouds, notes = find_clouds(stored, normalise_name(path.stem))
    require_at_most(len(shapes) + sum(map(len, clouds.values())), MAX_SHAPES, "shapes")
    for array, names in clouds.items():
        values = array.read().squeeze()
        for k, name in enumerate(names):
            progress.report(f"Reading {path.name}")
            index, place = (k,) if values.ndim == 3 else (), f"{normalise_name(path.name)}, “{name}”"
            try:
                mesh = cleaned(Mesh(points_of(values[index]), []))
            except InputError as error:
                shapes.skipped.append(f"{place}: {error}")
                continue
            shapes.append(ArrayShape(name, mesh.vertices, path=path, key=array.name, index=index))
            shapes.add_notes(of_file(place, mesh.notes))
    return notes


def _shape(name: str, mesh: Mesh, path: Path) -> Shape:
    if not mesh.polygons:
        return Shape(name=name, points=mesh.vertices, path=path)
    faces = triangulate(mesh.vertices, mesh.polygons)
    points = sample_surface(mesh.vertices, faces)
    return Shape(name=name, points=points, vertices=mesh.vertices, faces=faces, path=path)
