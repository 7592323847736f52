"""Vertices and polygons from PLY files, text or binary.

Points from the Point Cloud Library's PCD files, whose records are laid out like a PLY's vertices.
"""

import io
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.meshes import off_obj_stl
from picasso_gui.files.meshes.off_obj_stl import (
    ACTIVITY,
    CUT_SHORT,
    Mesh,
    batches,
    in_blocks,
    open_bytes,
    parse_faces,
    parse_vertices,
    require_mesh_size,
)
from picasso_gui.files.meshes.surfaces import strip_triangles
from picasso_gui.files.reading import paced, require_at_most, yield_gil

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
    with off_obj_stl.open_bytes(path) as file:
        order, elements = read_header(file)
        sizes = {element.name: element.size for element in elements}
        off_obj_stl.require_mesh_size(sizes.get("vertex", 0), sizes.get("face", 0))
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
        text = off_obj_stl.content_lines(stream)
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
        return Mesh(vertices, polygons, off_obj_stl.surplus_notes(text) if needed == elements else ())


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
    triangles = [strip_triangles(strip[strip >= 0]) for strip in paced(off_obj_stl.ACTIVITY, strips)]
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
        raise InputError(off_obj_stl.CUT_SHORT)
    records = np.frombuffer(content, np.dtype(fields), element.size, offset)
    lengths = [records[name] for name, _, _ in fields if name.startswith("length")]
    return records if all((length == length[0]).all() for length in lengths) else None


def _uneven_blocks(content: bytes, offset: int, order: str, element: Element) -> tuple[list[np.ndarray], int]:
    """The wanted values of records whose lists differ in length, and where those end."""
    blocks: list[np.ndarray] = []
    wanted = element.wanted
    for start in range(0, element.size, off_obj_stl.BATCH):
        progress.report(off_obj_stl.ACTIVITY)
        records = []
        for _ in range(min(off_obj_stl.BATCH, element.size - start)):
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


_KINDS = {"f": "float", "i": "int", "u": "uint"}
_MAX_VALUES = 100_000


def read_pcd(path: Path) -> Mesh:
    with open_bytes(path) as file:
        form, points = read_pcd_header(file)
        if form == "ascii":
            return read_text(file, [points])
        return read_binary(binary_records(file, form, points), "<", [points])


def read_pcd_header(file: BinaryIO) -> tuple[str, Element]:
    """The form of the data, and its records. A field of several values gives a property for each."""
    header: dict[str, list[str]] = {}
    for words in header_lines(file):
        header[words[0]] = words[1:]
        if words[0] == "data":
            break
    else:
        raise InputError("This is not a PCD file, or its header is cut short. Save or copy it again.")
    if (form := header["data"][0]) not in ("ascii", "binary", "binary_compressed"):
        raise InputError(f"Its data are stored as “{form}”, which is not read. Save it as binary or ascii.")
    counts = list(map(int, header.get("count", ["1"] * len(header["fields"]))))
    require_at_most(sum(counts), _MAX_VALUES, "values for each point")
    properties = []
    for name, kind, width, count in zip(
        header["fields"], header["type"], header["size"], counts, strict=True
    ):
        if name in ("x", "y", "z") and kind != "f":
            raise InputError("Its coordinates are stored as integers. Save it with floats.")
        properties += [Property(name, CODES[f"{_KINDS[kind]}{8 * int(width)}"], "")] * count
    size = (
        int(header["points"][0]) if "points" in header else int(header["width"][0]) * int(header["height"][0])
    )
    require_mesh_size(size, 0)
    return form, Element("vertex", size, properties)


def binary_records(file: BinaryIO, form: str, points: Element) -> bytes:
    """Point after point, although a compressed file holds field after field."""
    if form == "binary":
        return file.read()
    widths: dict[str, int] = {}
    for field in points.properties:
        widths[field.name] = widths.get(field.name, 0) + struct.calcsize("<" + field.code)
    packed, size = struct.unpack("<II", file.read(8))
    require_memory(3 * size, "This cloud", "Save a part of it.")
    content = np.frombuffer(_lzf_decompress(file.read(packed), size), np.uint8)
    if size != points.size * sum(widths.values()):
        raise InputError("The header does not match the compressed data. Save it as binary or ascii.")
    fields = np.split(content, points.size * np.cumsum(list(widths.values()))[:-1])
    return np.hstack([field.reshape(points.size, -1) for field in fields]).tobytes()


def _lzf_decompress(packed: bytes, size: int) -> bytearray:
    """Each control byte starts up to 32 literal bytes, or a copy of earlier output."""
    output, place = bytearray(), 0
    while place < len(packed) and len(output) < size:
        yield_gil(ACTIVITY)
        pause = min(place + 2**14, len(packed))
        while place < pause:
            control, place = packed[place], place + 1
            if control < 32:
                output += packed[place : place + control + 1]
                place += control + 1
                continue
            length = (control >> 5) + 2
            if length == 9:
                length, place = length + packed[place], place + 1
            distance, place = ((control & 31) << 8) + packed[place] + 1, place + 1
            if (start := len(output) - distance) < 0:
                raise InputError("The compressed data are damaged. Save or copy the file again.")
            # A copy that is longer than its distance repeats itself.
            output += (output[start : start + length] * (1 + length // distance))[:length]
    if len(output) != size:
        raise InputError(CUT_SHORT)
    return output
