"""Vertices and triangles from PLY files, text or binary."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError
from picasso_gui.files import mesh_formats
from picasso_gui.files.mesh_formats import NO_FACES, Mesh, batches, parse_faces, parse_vertices, triangles

_CODES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"int64": "q", "uint64": "Q", "float": "f", "float32": "f", "double": "d", "float64": "d"},
}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    """`length_code` is the type of a list's length, and is empty for a single value."""

    name: str
    code: str
    length_code: str


class _Element(NamedTuple):
    name: str
    size: int
    properties: list[_Property]

    def position(self, *names: str) -> int:
        for k, field in enumerate(self.properties):
            if field.name in names:
                return k
        raise InputError(f"The {self.name} records have no “{names[0]}”. Export the shape again.")

    @property
    def corners(self) -> int:
        return self.position("vertex_indices", "vertex_index")


def read_ply(path: Path) -> Mesh:
    with path.open("rb") as file:
        order, elements = _read_header(file)
        sizes = {element.name: element.size for element in elements}
        mesh_formats.require_mesh_size(sizes.get("vertex", 0), sizes.get("face", 0))
        while elements and elements[-1].name not in ("vertex", "face"):
            elements.pop()
        return _read_binary(file.read(), order, elements) if order else _read_text(file, elements)


def _read_header(file: BinaryIO) -> tuple[str, list[_Element]]:
    order = ""
    elements: list[_Element] = []
    for _ in range(10_000):
        match file.readline(4096).decode(errors="replace").lower().split():
            case ["format", name, _]:
                order = _BYTE_ORDERS[name]
            case ["element", name, size]:
                elements.append(_Element(name, int(size), []))
            case ["property", "list", length, kind, name]:
                elements[-1].properties.append(_Property(name, _CODES[kind], _CODES[length]))
            case ["property", kind, name]:
                elements[-1].properties.append(_Property(name, _CODES[kind], ""))
            case ["end_header"]:
                return order, [element for element in elements if element.size]
    raise InputError("This is not a PLY file, or its header is cut short. Save or copy it again.")


def _read_text(file: BinaryIO, elements: list[_Element]) -> Mesh:
    mesh: Mesh = np.empty((0, 3)), NO_FACES
    with io.TextIOWrapper(file, "utf-8") as stream:
        text = mesh_formats.content_lines(stream)
        for element in elements:
            parts = batches(text, element.size)
            if element.name == "vertex":
                mesh = parse_vertices(parts, [element.position(axis) for axis in "xyz"]), mesh[1]
            elif element.name == "face":
                mesh = mesh[0], parse_faces(parts, element.corners)
            else:
                sum(map(len, parts))
    return mesh


def _read_binary(content: bytes, order: str, elements: list[_Element]) -> Mesh:
    points, faces, offset = [np.empty((0, 3))], [NO_FACES], 0
    for element in elements:
        for records in _runs(content, offset, order, element):
            offset += records.nbytes
            if element.name == "vertex":
                points.append(np.column_stack([records[str(element.position(axis))] for axis in "xyz"]))
            elif element.name == "face":
                faces.append(_fans(records[str(element.corners)]))
    return np.concatenate(points), np.concatenate(faces)


def _runs(content: bytes, offset: int, order: str, element: _Element) -> Iterator[np.ndarray]:
    """Records in runs whose lists are equally long, so that each run is one structured array."""
    left, reach = element.size, 64
    while left > 0:
        progress.report("Reading a mesh")
        record = _record_type(content, offset, order, element)
        count = min(left, reach, max(1, (len(content) - offset) // record.itemsize))
        records = np.frombuffer(content, record, count, offset)
        for name in record.names or ():
            if name.startswith("length"):
                records = records[: (records[name] != records[name][0]).argmax() or None]
        yield records
        left, offset, reach = left - len(records), offset + records.nbytes, min(4 * len(records), 50_000)


def _record_type(content: bytes, offset: int, order: str, element: _Element) -> np.dtype[np.void]:
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for k, (_, code, length_code) in enumerate(element.properties):
        shape = ()
        if length_code:
            shape = struct.unpack_from(order + length_code, content, offset)
            fields.append((f"length {k}", order + length_code, ()))
        fields.append((str(k), order + code, shape))
        offset += struct.calcsize(f"{order}{length_code}{shape[0] if shape else 1}{code}")
    return np.dtype(fields)


def _fans(polygons: Ints) -> Ints:
    return polygons[:, triangles([range(polygons.shape[1])])].reshape(-1, 3).astype(np.int64)
