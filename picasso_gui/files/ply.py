"""Vertices and polygons from PLY files, text or binary."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError
from picasso_gui.files import mesh_formats
from picasso_gui.files.mesh_formats import Mesh, batches, in_blocks, parse_faces, parse_vertices

_TYPE_NAMES = {
    "b": "char int8",
    "B": "uchar uint8",
    "h": "short int16",
    "H": "ushort uint16",
    "i": "int int32",
    "I": "uint uint32",
    "q": "int64",
    "Q": "uint64",
    "f": "float float32",
    "d": "double float64",
}
_CODES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split()}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    """`length_code` is the type of a list's length, and is empty for a single value."""

    name: str
    code: str
    length_code: str


class Element(NamedTuple):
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
        order, elements = read_header(file)
        sizes = {element.name: element.size for element in elements}
        mesh_formats.require_mesh_size(sizes.get("vertex", 0), sizes.get("face", 0))
        while elements and elements[-1].name not in ("vertex", "face"):
            elements.pop()
        return _read_binary(file.read(), order, elements) if order else _read_text(file, elements)


def read_header(file: BinaryIO) -> tuple[str, list[Element]]:
    order = ""
    elements: list[Element] = []
    for _ in range(10_000):
        match file.readline(4096).decode(errors="replace").lower().split():
            case ["format", name, _]:
                order = _BYTE_ORDERS[name]
            case ["element", name, size]:
                elements.append(Element(name, int(size), []))
            case ["property", "list", length, kind, name]:
                elements[-1].properties.append(_Property(name, _CODES[kind], _CODES[length]))
            case ["property", kind, name]:
                elements[-1].properties.append(_Property(name, _CODES[kind], ""))
            case ["end_header"]:
                return order, [element for element in elements if element.size]
    raise InputError("This is not a PLY file, or its header is cut short. Save or copy it again.")


def _read_text(file: BinaryIO, elements: list[Element]) -> Mesh:
    mesh: Mesh = np.empty((0, 3)), []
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


def _read_binary(content: bytes, order: str, elements: list[Element]) -> Mesh:
    vertices, offset = np.empty((0, 3)), 0
    faces: list[Ints] = []
    for element in elements:
        records = even_records(content, offset, order, element)
        if records is None:
            faces, offset = _uneven_faces(content, offset, order, element)
            continue
        offset += records.nbytes
        if element.name == "vertex":
            vertices = np.stack([records[str(element.position(axis))] for axis in "xyz"], 1, dtype=float)
        elif element.name == "face":
            faces = [records[str(element.corners)]]
    return vertices, faces


def even_records(content: bytes, offset: int, order: str, element: Element) -> np.ndarray | None:
    """The records as one array, unless their lists differ in length."""
    first, end = read_record(content, offset, order, element)
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for k, (_, code, length_code) in enumerate(element.properties):
        if length_code:
            fields.append((f"length {k}", order + length_code, ()))
        fields.append((str(k), order + code, (len(first[k]),) if length_code else ()))
    if element.name == "face" and offset + element.size * (end - offset) > len(content):
        return None
    records = np.frombuffer(content, np.dtype(fields), element.size, offset)
    lengths = [records[name] for name, _, _ in fields if name.startswith("length")]
    return records if all((length == length[0]).all() for length in lengths) else None


def _uneven_faces(content: bytes, offset: int, order: str, element: Element) -> tuple[list[Ints], int]:
    blocks, corners = [], element.corners
    for start in range(0, element.size, mesh_formats.BATCH):
        progress.report(mesh_formats.ACTIVITY)
        polygons = []
        for _ in range(min(mesh_formats.BATCH, element.size - start)):
            record, offset = read_record(content, offset, order, element)
            polygons.append(record[corners])
        blocks += in_blocks(polygons)
    return blocks, offset


def read_record(content: bytes, offset: int, order: str, element: Element) -> tuple[list[Any], int]:
    """A tuple for each property, and where the record ends."""
    record = []
    for _, code, length_code in element.properties:
        length = 1
        if length_code:
            [length] = struct.unpack_from(order + length_code, content, offset)
            offset += struct.calcsize(order + length_code)
        record.append(struct.unpack_from(f"{order}{length}{code}", content, offset))
        offset += length * struct.calcsize(order + code)
    return record, offset
