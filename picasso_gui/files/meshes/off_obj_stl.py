"""Vertices and polygons from OFF, OBJ and STL files, and what the readers of all meshes share.

trimesh parses text in single calls that hold the GIL too long on a large mesh.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files.reading import paced, require_at_most, require_few_lines, stack_rows, yield_gil
from picasso_gui.files.tables.cells import read_chunk, read_lines
from picasso_gui.notes import counted

MAX_VERTICES = 60_000_000
MAX_FACES = 20_000_000
BATCH = 4000
ACTIVITY = "Reading a mesh"
CUT_SHORT = "The file is cut short. Save or copy it again."
STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
OFF_KEYWORD = re.compile(r"^(ST)?C?(?P<normals>N)?OFF", re.IGNORECASE)
"""ModelNet runs the counts on from the keyword, as in OFF700 664 0."""
_OBJ_VERTEX = re.compile(r"\n[ \t]*+(v[ \t]++[^\s#].*)")
_OBJ_FACE = re.compile(r"\n[ \t]*+f[ \t]++([^\s#][^\n#]*)")
_OBJ_NO_FACE = re.compile(r"\n[ \t]*+(l|curv|surf)[ \t]")


class Mesh(NamedTuple):
    """`polygons` come in (faces, corners) blocks. `rows` gives the row of each vertex of a table."""

    vertices: Floats
    polygons: list[Ints]
    notes: tuple[str, ...] = ()
    rows: Ints | None = None


def require_mesh_size(vertices: int, faces: int) -> None:
    require_at_most(vertices, MAX_VERTICES, "vertices")
    require_at_most(faces, MAX_FACES, "faces")


def text_encoding(path: Path) -> str:
    """A mesh starts in ASCII, as JSON does, so its first four bytes tell UTF-16 from the one-byte encodings.

    Those differ only in comments and names, so all of them pass as UTF-8.
    """
    with path.open("rb") as file:
        return json.detect_encoding(file.read(4))


def open_bytes(path: Path) -> BinaryIO:
    """For formats whose header is text, and whose data may not be. Text is given in lines of UTF-8."""
    encoding = text_encoding(path)
    with path.open("rb") as file:
        start = file.read(4096)
    if encoding.startswith("utf-8") and (b"\n" in start or b"ascii" not in start):
        return path.open("rb")
    return io.BytesIO(path.read_text(encoding, "surrogateescape").encode(errors="surrogateescape"))


def surplus_notes(text: Iterator[str]) -> tuple[str, ...]:
    """`text` is what follows the records that a header declares."""
    count = sum(map(len, batches(text)))
    return (
        (f"The file ends in {counted(count, 'line')} beyond its header's counts, left out.",) if count else ()
    )


def content_lines(file: TextIO) -> Iterator[str]:
    return (content for line in read_lines(file) if (content := line.partition("#")[0].strip()))


def batches(text: Iterable[str], count: int | None = None) -> Iterator[list[str]]:
    """The next `count` lines, or all of them, in parts that parse in a few milliseconds."""
    wanted, done = islice(text, count), 0
    while part := list(islice(wanted, BATCH)):
        yield_gil(ACTIVITY)
        done += len(part)
        yield part
    if count is not None and done < count:
        raise InputError(CUT_SHORT)


def parse_vertices(parts: Iterable[list[str]], columns: Sequence[int]) -> Floats:
    blocks: list[Floats] = [np.loadtxt(part, usecols=columns, ndmin=2) for part in parts if part]
    return stack_rows(blocks, 3, ACTIVITY)


def parse_faces(parts: Iterable[list[str]]) -> list[Ints]:
    """Lines that give a number of corners and then the corners."""
    blocks = []
    for part in parts:
        rows = [line.split() for line in part]
        if any(len(row) <= int(row[0]) for row in rows):
            raise InputError("A face is cut short. Save or copy the file again.")
        blocks += in_blocks([list(map(int, row[1 : int(row[0]) + 1])) for row in rows])
    return blocks


def in_blocks(polygons: Iterable[Sequence[int]]) -> list[Ints]:
    return [np.array(list(same), np.int64) for _, same in groupby(sorted(polygons, key=len), len)]


def read_off(path: Path) -> Mesh:
    with _open_text(path) as file:
        text = content_lines(file)
        counts = OFF_KEYWORD.sub("", next(text, "")) or next(text, "")
        vertices, faces = map(int, counts.split()[:2])
        require_mesh_size(vertices, faces)
        points = parse_vertices(batches(text, vertices), (0, 1, 2))
        return Mesh(points, parse_faces(batches(text, faces)), surplus_notes(text))


def read_obj(path: Path) -> Mesh:
    require_few_lines(path, rb"v[ \t]", MAX_VERTICES, "vertices")
    require_few_lines(path, rb"f[ \t]", MAX_FACES, "faces")
    points: list[Floats] = []
    faces, vertex_count, face_count, others = [], 0, 0, 0
    with _open_text(path) as file:
        for text in paced(ACTIVITY, _obj_passages(file)):
            vertex_lines, face_lines = _OBJ_VERTEX.findall(text), _OBJ_FACE.findall(text)
            faces += _like_faces(face_lines) or in_blocks(_obj_polygons(text, vertex_count))
            vertex_count, face_count = vertex_count + len(vertex_lines), face_count + len(face_lines)
            require_mesh_size(vertex_count, face_count)
            if vertex_lines:
                points.append(np.loadtxt(vertex_lines, usecols=(1, 2, 3), ndmin=2))
            if "l" in text or "u" in text:  # Far quicker than the search, and seldom true among numbers.
                others += len(_OBJ_NO_FACE.findall(text))
    note = f"Lines, curves and free-form surfaces are left out: {others:,} in all."
    return Mesh(stack_rows(points, 3, ACTIVITY), faces, (note,) if others else ())


def _obj_passages(file: TextIO) -> Iterator[str]:
    """Each starts with a line break, and has its continued lines joined."""
    while text := read_chunk(file):
        while text.rstrip().endswith("\\") and (line := next(read_lines(file), "")):
            text += line
        if "\\" in text:
            text = "\n".join(_join_continued(content_lines(io.StringIO(text))))
        yield "\n" + text


def _like_faces(face_lines: list[str]) -> list[Ints]:
    """One block, if the faces have equally many corners and count them from the start of the file."""
    if not face_lines:
        return []
    text = "\n".join(face_lines)
    try:
        block = np.loadtxt(re.sub(r"/\S*", "", text).split("\n"), np.int64, ndmin=2)
    except ValueError:
        return []
    return [block - 1] if block.shape[1] > 2 and block.min() > 0 else []


def _obj_polygons(text: str, vertex_count: int) -> Iterator[list[int]]:
    for line in text.split("\n") if "f" in text else ():
        keyword, *corners = line.partition("#")[0].split() or [""]
        if keyword == "v" and corners:
            vertex_count += 1
        elif keyword == "f":
            numbers = [int(corner.partition("/")[0]) for corner in corners]
            yield [k - 1 if k >= 0 else vertex_count + k for k in numbers]


def binary_stl_faces(path: Path) -> int | None:
    """How many faces the header declares, or None if the file is text."""
    with path.open("rb") as file:
        start = file.read(512)
    count, text = int.from_bytes(start[80:84], "little"), start.decode(text_encoding(path), "replace")
    # Binary files may start with "solid" too, but their count of faces holds a zero byte.
    is_binary = "\0" in text or "solid" not in text.lower() or _stl_room(path) == count
    return count if is_binary else None


def _stl_room(path: Path) -> float:
    """How many binary faces the file's size allows."""
    return (path.stat().st_size - 84) / STL_FACE.itemsize


def read_stl(path: Path) -> Mesh:
    notes: tuple[str, ...] = ()
    if (count := binary_stl_faces(path)) is not None:
        if _stl_room(path) < count:
            raise InputError("This is not an STL file, or it is cut short. Save or copy it again.")
        if surplus := int(_stl_room(path)) - count:
            notes = (f"The file ends in {counted(surplus, 'face')} beyond its header's count, left out.",)
        require_mesh_size(0, count)
        corners = np.fromfile(path, STL_FACE, count, offset=84)["corners"].reshape(-1, 3)
        vertices = stack_rows([*np.array_split(corners, 1 + count // BATCH)], 3, ACTIVITY)
    else:
        require_few_lines(path, rb"(?i:facet)", MAX_FACES, "faces")
        with _open_text(path) as file:
            vertices = parse_vertices(batches(_stl_corners(content_lines(file))), (1, 2, 3))
    return Mesh(vertices, [np.arange(len(vertices)).reshape(-1, 3)], notes)


def _open_text(path: Path) -> TextIO:
    """Only comments and names, which are not used, can hold anything but ASCII."""
    return path.open(encoding=text_encoding(path), errors="replace")


def _join_continued(text: Iterator[str]) -> Iterator[str]:
    for line in text:
        while line.endswith("\\") and line.startswith(("v", "f")):
            line = f"{line[:-1]} {next(text, '')}"
        yield line


def _stl_corners(text: Iterator[str]) -> Iterator[str]:
    line = ""
    for line in text:
        if line.startswith(("vertex", "VERTEX")):
            yield line
    if not line.lower().replace(" ", "").startswith("endsolid"):
        raise InputError(CUT_SHORT)
