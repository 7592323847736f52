"""Sets of shapes, from a folder of meshes and point clouds or from NumPy arrays of points."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten

from picasso_gui import progress
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files import arrays, gltf, mesh_formats, mesh_tables
from picasso_gui.files.arrays import StoredArray, open_arrays
from picasso_gui.files.gltf_scene import read_gltf
from picasso_gui.files.mesh_arrays import MAX_SHAPES, find_clouds, points_of
from picasso_gui.files.mesh_cleaning import cleaned
from picasso_gui.files.mesh_formats import Mesh
from picasso_gui.files.pcd import read_pcd
from picasso_gui.files.ply import read_ply
from picasso_gui.files.reading import Listing, list_folder, readable, reading, require_at_most
from picasso_gui.files.surfaces import sample_surface, triangulate
from picasso_gui.notes import of_file, of_files
from picasso_gui.ppm.shape import Shape

_READERS: dict[str, Callable[[Path], Mesh]] = {
    ".off": mesh_formats.read_off,
    ".obj": mesh_formats.read_obj,
    ".ply": read_ply,
    ".stl": mesh_formats.read_stl,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".pcd": read_pcd,
}
SUFFIXES = (*_READERS, *mesh_tables.SUFFIXES, *arrays.SUFFIXES)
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
        shapes.add_notes(of_file(readable(path.name), _add_file(shapes, path)))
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
                read.append((readable(file.name), _add_file(shapes, file)))
            except InputError as error:
                shapes.skipped.append(str(error))
    shapes.add_notes(of_files(read) + listing.notes([*files, *_companions(listing)]))


def _shape_files(listing: Listing) -> list[Path]:
    """Beside other shapes, a .csv or .txt more often holds labels, poses or a shape's landmarks."""
    stems = {file.stem for file in listing.files if file.suffix.lower() in SUFFIXES}

    def is_shape(file: Path) -> bool:
        if file.suffix.lower() not in mesh_tables.GENERAL_SUFFIXES:
            return file.suffix.lower() in SUFFIXES
        return not stems or (file.stem not in stems and mesh_tables.heads_coordinates(file))

    return list(filter(is_shape, listing.files))


def _companions(listing: Listing) -> Iterator[Path]:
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
    is_table = suffix in (*mesh_tables.SUFFIXES, *mesh_tables.GENERAL_SUFFIXES)
    mesh = mesh_tables.read_cloud(path) if is_table else None
    with reading(path, f"a valid {suffix} file"):
        if mesh is None:
            if suffix not in _READERS:
                raise InputError(f"Shapes are read from {', '.join(SUFFIXES)}. Export it as one of these.")
            require_memory(4 * path.stat().st_size, "This mesh", "Simplify it.")
            mesh = _READERS[suffix](path)
        mesh = cleaned(mesh)
        shapes.append(_shape(readable(path.stem), mesh, path))
    return mesh.notes


def _add_arrays(shapes: ShapeSet, stored: list[StoredArray], path: Path) -> Iterable[str]:
    clouds, notes = find_clouds(stored, readable(path.stem))
    require_at_most(len(shapes) + sum(map(len, clouds.values())), MAX_SHAPES, "shapes")
    for array, names in clouds.items():
        values = array.read().squeeze()
        for k, name in enumerate(names):
            progress.report(f"Reading {path.name}")
            index, place = (k,) if values.ndim == 3 else (), f"{readable(path.name)}, “{name}”"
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
