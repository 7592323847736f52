"""Aligned copies of the user's shape files, each in its own format and units."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files import gltf, turning
from picasso_gui.files.meshes import TEXTURE_SUFFIXES, ArrayShape, reported_as
from picasso_gui.files.output_folders import Copy, write_together
from picasso_gui.files.reading import path_as_text, reading, text_as_path
from picasso_gui.files.turning_clouds import turned_arrays, turned_table
from picasso_gui.files.turning_records import turned_pcd, turned_ply
from picasso_gui.ppm.shape import Shape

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
                name, content = names.new(path.name), Copy.of(path, _turned(path, turns, names))
                copy: tuple[str, bytes] = name, content
            else:
                copy = names.new(re.sub(r"[^\w -]", "_", shape.name) + ".obj"), _as_obj(shape, rotation)
        yield copy
        yield from names.companions()
    if names.missing:
        lines = ["The shapes name these materials or textures, which were not found:", *names.missing]
        yield names.new("missing.txt"), turning.encoded(f"{line}\n" for line in lines)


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


def _turned(path: Path, turns: list[tuple[Shape, Floats]], names: "_Names") -> bytes | bytearray:
    if clouds := [(shape, rotation) for shape, rotation in turns if isinstance(shape, ArrayShape)]:
        return turned_arrays(path, clouds)
    suffix, folder, rotation = path.suffix.lower(), path.parent, turns[0][1]
    with reading(path, f"a valid {suffix} file"):
        match suffix:
            case ".obj":
                return turning.turned_obj(path, rotation, lambda line: names.relinked(line, _LIBRARY, folder))
            case ".ply":
                return turned_ply(path, rotation, lambda line: names.relinked(line, _TEXTURE_FILE, folder))
            case ".glb" | ".gltf":
                return turning.turned_gltf(path, rotation, lambda uri: names.relinked_uri(uri, folder))
            case ".off":
                return turning.turned_off(path, rotation)
            case ".stl":
                return turning.turned_stl(path, rotation)
            case ".pcd":
                return turned_pcd(path, rotation)
        return turned_table(path, rotation)


def _as_obj(shape: Shape, rotation: Floats) -> bytes:
    vertices = (shape.points if shape.vertices is None else shape.vertices) @ rotation.T
    faces = np.empty((0, 3), int) if shape.faces is None else shape.faces + 1
    faces = faces[:, [0, 2, 1]] if turning.reflects(rotation) else faces
    rows = chain((("v", row) for row in vertices), (("f", row) for row in faces))
    return turning.encoded("{} {} {} {}\n".format(kind, *row.tolist()) for kind, row in rows)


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
                    lines, folders = turning.text_lines(path), (path.parent, mesh_folder)
                    content = turning.encoded(self.relinked(line, _TEXTURE, *folders) for line in lines)
                else:
                    content = path.read_bytes()
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}. Make it readable, or move it away.") from error
            yield name, Copy.of(path, content)
