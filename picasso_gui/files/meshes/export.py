"""Aligned copies of the user's shape files, each in its own format and units.

The content of a table or NumPy file of points, with the points and their normals turned.
"""

import codecs
import csv
import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.arrays import StoredArray, open_arrays
from picasso_gui.files.meshes import NORMALS, TEXTURE_SUFFIXES, ArrayShape, gltf, reported_as, rotate_files
from picasso_gui.files.meshes.point_tables import are_normals, coordinate_columns, normal_columns
from picasso_gui.files.meshes.rotate_files import ACTIVITY, turn_in_place, turned_pcd, turned_ply
from picasso_gui.files.output_folders import CopiedContent, write_together
from picasso_gui.files.reading import paced, path_as_text, reading, text_as_path
from picasso_gui.files.tables import read_table
from picasso_gui.files.tables.cells import open_rows
from picasso_gui.ppm.shapes.shape import Shape

Turns = Sequence[tuple[ArrayShape, Floats]]


def turned_table(path: Path, rotation: Floats) -> bytes:
    """A point or normal with a missing value stays as it is."""
    table = read_table(path)
    coordinates = coordinate_columns(table)
    columns = coordinates + normal_columns(table, coordinates)
    values = np.array(table.numbers(columns, missing=True))
    turn_in_place(values, rotation)
    content, done, last = io.BytesIO(), 0, 0
    with open_rows(path) as source, io.TextIOWrapper(content, "utf-8", newline="") as text:
        writer = csv.writer(text, delimiter=source.separator, lineterminator="\n")
        for number, cells in paced(ACTIVITY, source.rows):
            text.write("\n" * (number - last - 1))  # An empty row is what sets a title apart from a header.
            last = number
            if done < len(values) and number == table.rows[done]:
                if len(cells) > 1:  # A lone cell counts the points of a scan.
                    cells.extend([""] * (table.columns[-1].position + 1 - len(cells)))
                for column, value in zip(columns, values[done].tolist(), strict=True):
                    if not math.isnan(value):
                        cells[column.position] = repr(value).replace(".", table.decimal_mark)
                done += 1
            writer.writerow(cells)
        text.flush()
        copy = content.getvalue()
    # Excel takes a CSV for UTF-8 only if it starts with a byte order mark.
    return codecs.BOM_UTF8 + copy if path.suffix.lower() == ".csv" and not copy.isascii() else copy


def turned_arrays(path: Path, turns: Turns) -> bytes:
    """Clouds that are not among `turns` stay as they are. Other arrays are copied without being parsed."""
    with open_arrays(path) as stored:
        changed = dict(_changed(stored, turns))
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if not is_archive:
            return _turned(*changed[stored[0].name]).getvalue()
        content = io.BytesIO()
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(content, "w") as new:
            for member in paced(ACTIVITY, old.infolist()):
                entry = zipfile.ZipInfo(member.filename, member.date_time)
                entry.compress_type = member.compress_type
                change = changed.get(member.filename.removesuffix(".npy"))
                array = _turned(*change) if change else old.open(member)
                with array, new.open(entry, "w", force_zip64=True) as copy:
                    copy.writelines(paced(ACTIVITY, iter(partial(array.read, 2**19), b"")))
    return content.getvalue()


def _changed(stored: list[StoredArray], turns: Turns) -> Iterator[tuple[str, tuple[StoredArray, Turns]]]:
    """Each array that turns, by name, with its turns. Normals turn with the points that they match."""
    by_name = {array.name: array for array in stored}
    by_key: dict[str, list[tuple[ArrayShape, Floats]]] = {}
    for turn in turns:
        by_key.setdefault(turn[0].key, []).append(turn)
    for key, own in by_key.items():
        yield key, (by_name[key], own)
        for array in stored if len(by_key) == 1 else []:
            if NORMALS.fullmatch(array.name) and array.shape == by_name[key].shape:
                yield array.name, (array, own)


def _turned(stored: StoredArray, turns: Turns) -> io.BytesIO:
    array = stored.read()
    if array.dtype.kind != "f" or array.dtype.itemsize < 4:
        array = array.astype(float)
    for shape, rotation in turns:
        cloud = array.squeeze()[shape.index]
        turn_in_place(cloud if are_normals(cloud[:, 3:]) else cloud[:, :3], rotation)
    content = io.BytesIO()
    np.save(content, array)
    content.seek(0)
    return content


# Only materials, buffers and pictures are followed, so that a mesh cannot draw a private file into an export.
_PICTURE = rf'(.+?(?:{"|".join(map(re.escape, TEXTURE_SUFFIXES))}))(?=["\s]|$)'
_TEXTURE_FILE = re.compile(r'(?i)^(\s*(?:comment|obj_info)\s+TextureFile\s+"?)' + _PICTURE)
_LIBRARY = re.compile(r'(?i)(\s+"?)([^\s"#].*?\.mtl)(?=["\s]|$)')
_TEXTURE = re.compile(
    r"(?i)^(\s*(?:map_\w+|bump|disp|decal|refl|norm)\s+"
    r'(?:-(?:imfchan|type|colorspace)\s+\S+\s+|-\w+\s+(?:(?:[-+.\d][-+.\de]*|on|off)\s+)+)*"?)' + _PICTURE
)


def save_aligned(shapes: Sequence[Shape], rotations: ArrayLike, folder: str | Path) -> list[Path]:
    """Write each shape's file into `folder`, turned as `points @ rotation.T`, and return the new files.

    If any copy would replace an original, a material or a texture, nothing is written.
    """
    return write_together(Path(folder).expanduser(), aligned_copies(shapes, rotations), inputs=[])


def aligned_copies(shapes: Sequence[Shape], rotations: ArrayLike) -> Iterator[tuple[str, bytes]]:
    """The name and content of each copy, and of the materials and textures that go beside them.

    Shapes from one NumPy file share one copy. A shape with no file becomes an OBJ.
    """
    names = _Names()
    groups = _by_file(shapes, _checked(rotations, shapes))
    for done, turns in enumerate(groups):
        shape, rotation = turns[0]
        with reported_as(f"Turning {shape.name}", done / len(groups)):
            if path := shape.path:
                name, content = (
                    names.new(path.name),
                    CopiedContent.of(path, _turned_export(path, turns, names)),
                )
                copy: tuple[str, bytes] = name, content
            else:
                copy = names.new(re.sub(r"[^\w -]", "_", shape.name) + ".obj"), _as_obj(shape, rotation)
        yield copy
        yield from names.companions()
    if names.missing:
        lines = ["The shapes name these materials or textures, which were not found:", *names.missing]
        yield names.new("missing.txt"), rotate_files.encoded(f"{line}\n" for line in lines)


def _checked(rotations: ArrayLike, shapes: Sequence[Shape]) -> Floats:
    if not all(isinstance(shape, Shape) for shape in shapes):
        raise InputError("Plain arrays have no files to copy. Give the shapes from load_shapes.")
    matrices = np.asarray(rotations, float)
    if matrices.shape != (len(shapes), 3, 3):
        raise InputError(f"Give a 3×3 rotation for each of the {len(shapes):,} shapes, not {matrices.shape}.")
    is_rigid = np.allclose(matrices @ matrices.swapaxes(1, 2), np.eye(3), atol=1e-3)
    if not is_rigid:
        raise InputError("Some matrices stretch their shapes. Give rotations or reflections only.")
    return matrices


def _by_file(shapes: Sequence[Shape], rotations: Floats) -> list[list[tuple[Shape, Floats]]]:
    """The turns of each copy. A shape that is listed twice gets two copies."""
    groups: dict[object, list[tuple[Shape, Floats]]] = {}
    seen: Counter[object] = Counter()
    for k, (shape, rotation) in enumerate(zip(shapes, rotations, strict=True)):
        group: object = k
        if isinstance(shape, ArrayShape) and shape.path:
            seen[place := (shape.path, shape.key, shape.index)] += 1
            group = shape.path, seen[place]
        groups.setdefault(group, []).append((shape, rotation))
    return list(groups.values())


def _turned_export(path: Path, turns: list[tuple[Shape, Floats]], names: "_Names") -> bytes | bytearray:
    if clouds := [(shape, rotation) for shape, rotation in turns if isinstance(shape, ArrayShape)]:
        return turned_arrays(path, clouds)
    suffix, folder, rotation = path.suffix.lower(), path.parent, turns[0][1]
    with reading(path, f"a valid {suffix} file"):
        match suffix:
            case ".obj":
                return rotate_files.turned_obj(
                    path, rotation, lambda line: names.relinked(line, _LIBRARY, folder)
                )
            case ".ply":
                return turned_ply(path, rotation, lambda line: names.relinked(line, _TEXTURE_FILE, folder))
            case ".glb" | ".gltf":
                return rotate_files.turned_gltf(path, rotation, lambda uri: names.relinked_uri(uri, folder))
            case ".off":
                return rotate_files.turned_off(path, rotation)
            case ".stl":
                return rotate_files.turned_stl(path, rotation)
            case ".pcd":
                return turned_pcd(path, rotation)
        return turned_table(path, rotation)


def _as_obj(shape: Shape, rotation: Floats) -> bytes:
    vertices = (shape.points if shape.vertices is None else shape.vertices) @ rotation.T
    faces = np.empty((0, 3), int) if shape.faces is None else shape.faces + 1
    faces = faces[:, [0, 2, 1]] if rotate_files.reflects(rotation) else faces
    rows = chain((("v", row) for row in vertices), (("f", row) for row in faces))
    return rotate_files.encoded("{} {} {} {}\n".format(kind, *row.tolist()) for kind, row in rows)


def _find(written: str, folders: Sequence[Path]) -> Path:
    """A mesh from another machine may name a file by that machine's path, letter case or Windows-1252."""
    text = written.replace("\\", "/")
    spellings = text, text.encode(errors="surrogateescape").decode("cp1252", "replace")
    places = [folder / text_as_path(spelling) for spelling in spellings for folder in folders]
    names = {place.name.casefold() for place in places}
    near = chain.from_iterable(folder.glob("*") for folder in [*(place.parent for place in places), *folders])
    alike = (file for file in near if file.name.casefold() in names)
    return next(filter(Path.is_file, chain(places, alike)), places[0])


class _Names:
    """One flat folder's names, distinct even where letter case is ignored, and the files still to copy."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._linked: dict[tuple[Path, Path | None], str] = {}
        self.missing: list[str] = []
        self._waiting: list[tuple[str, Path, Path]] = []

    def new(self, wanted: str) -> str:
        name, stem, suffix = wanted, Path(wanted).stem, Path(wanted).suffix
        while name.casefold() in self._uses:
            self._uses[wanted.casefold()] += 1
            name = f"{stem}-{self._uses[wanted.casefold()]}{suffix}"
        self._uses[name.casefold()] = 1
        return name

    def relinked(self, line: str, reference: re.Pattern[str], *folders: Path) -> str:
        """The line, with each file that it names in one of `folders` replaced by the name of its copy."""
        return reference.sub(lambda found: found[1] + self._link(found[2], folders), line)

    def relinked_uri(self, uri: str, folder: Path) -> str:
        """Embedded data and web addresses stay as they are."""
        is_file = not re.match(r"(?i)data:|https?:", uri)
        if is_file and (uri.lower().endswith(TEXTURE_SUFFIXES) or gltf.is_own_buffer(uri)):
            name = self._link(gltf.file_name(uri), [folder])
            return uri if name == uri else quote(name, errors="surrogateescape")
        return uri

    def _link(self, written: str, folders: Sequence[Path]) -> str:
        """A missing file takes a name too, or its mesh would pick up another's material."""
        path = _find(written, folders)
        key = path.parent.resolve() / path.name, folders[0] if path.suffix.lower() == ".mtl" else None
        if key not in self._linked:
            self._linked[key] = self.new(path.name.replace(":", "_"))
            if path.is_file():
                self._waiting.append((self._linked[key], path, folders[0]))
            else:
                self.missing.append(written)
        return path_as_text(self._linked[key])

    def companions(self) -> Iterator[tuple[str, bytes]]:
        while self._waiting:
            name, path, mesh_folder = self._waiting.pop()
            try:
                if path.suffix.lower() == ".mtl":
                    # Programs differ on whether a texture's path starts at the material or at the mesh.
                    lines, folders = rotate_files.text_lines(path), (path.parent, mesh_folder)
                    content = rotate_files.encoded(self.relinked(line, _TEXTURE, *folders) for line in lines)
                else:
                    content = path.read_bytes()
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}. Make it readable, or move it away.") from error
            yield name, CopiedContent.of(path, content)
