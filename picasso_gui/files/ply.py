"""Vertices and polygons from PLY files, text or binary."""

import io
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files import mesh_formats
from picasso_gui.files.mesh_formats import Mesh, batches, in_blocks, parse_faces, parse_vertices
from picasso_gui.files.reading import paced
from picasso_gui.files.surfaces import strip_triangles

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
CODES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split()}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_SURFACES = ("face", "tristrips")
_NOT_GEOMETRY = ("camera", "material")


class Property(NamedTuple):
    """`length_code` is the type of a list's length, and is empty for a single value."""

    name: str
    code: str
    length_code: str


class Element(NamedTuple):
    name: str
    size: int
    properties: list[Property]

    def position(self, *names: str) -> int:
        for k, field in enumerate(self.properties):
            if field.name in names:
                return k
        raise InputError(f"The {self.name} records have no “{names[0]}”. Export the shape again.")

    @property
    def wanted(self) -> list[int]:
        """The properties that give the geometry."""
        if self.name == "vertex":
            return [self.position(axis) for axis in "xyz"]
        return [self.position("vertex_indices", "vertex_index")] if self.name in _SURFACES else []

    def places(self, words: list[str]) -> list[int]:
        """Where each property starts among the words of a text record, and where the last one ends."""
        places = [0]
        for field in self.properties:
            places.append(places[-1] + 1 + (int(words[places[-1]]) if field.length_code else 0))
        return places


def read_ply(path: Path) -> Mesh:
    with mesh_formats.open_bytes(path) as file:
        order, elements = read_header(file)
        sizes = {element.name: element.size for element in elements}
        mesh_formats.require_mesh_size(sizes.get("vertex", 0), sizes.get("face", 0))
        mesh = read_binary(file.read(), order, elements) if order else read_text(file, elements)
    unread = [element for element in elements if not element.wanted and element.name not in _NOT_GEOMETRY]
    notes = [f"Its “{element.name}” records are left out: {element.size:,} in all." for element in unread]
    return mesh._replace(notes=(*notes, *mesh.notes))


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each line, in lower case."""
    lines = (file.readline(4096).decode("utf-8-sig", "replace") for _ in range(10_000))
    return filter(None, (line.lower().split() for line in lines))


def read_header(file: BinaryIO) -> tuple[str, list[Element]]:
    order = ""
    elements: list[Element] = []
    for words in header_lines(file):
        match words:
            case ["format", name, _]:
                order = _BYTE_ORDERS[name]
            case ["element", name, size]:
                elements.append(Element(name, int(size), []))
            case ["property", "list", length, kind, name]:
                elements[-1].properties.append(Property(name, CODES[kind], CODES[length]))
            case ["property", kind, name]:
                elements[-1].properties.append(Property(name, CODES[kind], ""))
            case ["end_header"]:
                return order, [element for element in elements if element.size]
    raise InputError("This is not a PLY file, or its header is cut short. Save or copy it again.")


def _needed(elements: list[Element]) -> list[Element]:
    """Up to the last one that gives geometry."""
    return elements[: max((k + 1 for k, element in enumerate(elements) if element.wanted), default=0)]


def read_text(file: BinaryIO, elements: list[Element]) -> Mesh:
    vertices: Floats = np.empty((0, 3))
    polygons = []
    with io.TextIOWrapper(file, "utf-8", "replace") as stream:
        text = mesh_formats.content_lines(stream)
        for element in (needed := _needed(elements)):
            parts, wanted = batches(text, element.size), element.wanted
            if element.name == "vertex":
                if any(field.length_code for field in element.properties[: max(wanted)]):
                    parts, wanted = _only_wanted(parts, element), [0, 1, 2]
                vertices = parse_vertices(parts, wanted)
            elif wanted:
                blocks = parse_faces(_only_wanted(parts, element) if wanted[0] else parts)
                polygons += _polygons(element, blocks)
            else:
                sum(map(len, parts))
        return Mesh(vertices, polygons, mesh_formats.surplus_notes(text) if needed == elements else ())


def _only_wanted(parts: Iterable[list[str]], element: Element) -> Iterator[list[str]]:
    """The lines without their other properties, since a list shifts all that follows it."""
    wanted = element.wanted

    def shortened(words: list[str]) -> str:
        places = element.places(words)
        return " ".join(word for k in wanted for word in words[places[k] : places[k + 1]])

    return ([shortened(line.split()) for line in part] for part in parts)


def _polygons(element: Element, blocks: list[Ints]) -> list[Ints]:
    """Triangle strips become triangles. An index of −1 starts a new strip."""
    if element.name == "face":
        return blocks
    rows = (row for block in blocks for row in block)
    strips = (strip for row in rows for strip in np.split(row, np.flatnonzero(row < 0)))
    triangles = [strip_triangles(strip[strip >= 0]) for strip in paced(mesh_formats.ACTIVITY, strips)]
    return [np.concatenate(triangles)]


def read_binary(content: bytes, order: str, elements: list[Element]) -> Mesh:
    vertices: Floats = np.empty((0, 3))
    polygons, offset = [], 0
    for element in _needed(elements):
        records, wanted = even_records(content, offset, order, element), element.wanted
        if records is None:
            blocks, offset = _uneven_blocks(content, offset, order, element)
        else:
            offset += records.nbytes
            columns = [records[str(k)] for k in wanted]
            blocks = [np.stack(columns, 1, dtype=float)] if element.name == "vertex" else columns
        if element.name == "vertex":
            vertices = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        elif wanted:
            polygons += _polygons(element, blocks)
    return Mesh(vertices, polygons)


def even_records(content: bytes, offset: int, order: str, element: Element) -> np.ndarray | None:
    """The records as one array, unless their lists differ in length."""
    first, end = read_record(content, offset, order, element)
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for k, (_, code, length_code) in enumerate(element.properties):
        if length_code:
            fields.append((f"length {k}", order + length_code, ()))
        fields.append((str(k), order + code, (len(first[k]),) if length_code else ()))
    if offset + element.size * (end - offset) > len(content):
        if any(field.length_code for field in element.properties):
            return None
        raise InputError(mesh_formats.CUT_SHORT)
    records = np.frombuffer(content, np.dtype(fields), element.size, offset)
    lengths = [records[name] for name, _, _ in fields if name.startswith("length")]
    return records if all((length == length[0]).all() for length in lengths) else None


def _uneven_blocks(content: bytes, offset: int, order: str, element: Element) -> tuple[list[np.ndarray], int]:
    """The wanted values of records whose lists differ in length, and where those end."""
    blocks: list[np.ndarray] = []
    wanted = element.wanted
    for start in range(0, element.size, mesh_formats.BATCH):
        progress.report(mesh_formats.ACTIVITY)
        records = []
        for _ in range(min(mesh_formats.BATCH, element.size - start)):
            record, offset = read_record(content, offset, order, element)
            records.append(record)
        if element.name == "vertex":
            blocks.append(np.array([[record[k][0] for k in wanted] for record in records], float))
        elif wanted:
            blocks += in_blocks(record[wanted[0]] for record in records)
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
