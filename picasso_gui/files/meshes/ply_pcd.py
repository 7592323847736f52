"""Read PLY and PCD files, text or binary, and write rotated copies that keep all other properties.

The Point Cloud Library's PCD records are laid out like a PLY's vertices, so the two share their code.
"""

import io
import math
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.meshes.mesh import (
    ACTIVITY,
    BATCH,
    CUT_SHORT,
    ROTATING,
    Matrix,
    Mesh,
    group_by_corners,
    reflects,
    require_mesh_size,
    rotate_in_place,
    strip_triangles,
)
from picasso_gui.files.meshes.text import (
    content_lines,
    edit_records,
    edit_tokens,
    encode_lines,
    line_batches,
    parse_faces,
    parse_vertices,
    rotate_line,
    text_encoding,
    trailing_data_notes,
)
from picasso_gui.files.reading import require_at_most
from picasso_gui.progress import iter_yielding_gil, yield_gil

_TYPE_NAMES = {"b": "char int8", "h": "short int16", "i": "int int32", "q": "int64"}
_TYPE_NAMES |= {"B": "uchar uint8", "H": "ushort uint16", "I": "uint uint32", "Q": "uint64"}
_TYPE_NAMES |= {"f": "float float32", "d": "double float64"}
_CODES = {name: code for code, names in _TYPE_NAMES.items() for name in names.split()}
_BYTE_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_SURFACES = ("face", "tristrips")
_NOT_GEOMETRY = ("camera", "material")
_PCD_KINDS = {"f": "float", "i": "int", "u": "uint"}
_MAX_PCD_VALUES = 100_000
_PLY_INTEGER = re.compile(rb"(?im)^(\s*property\s+)u?(?:char|short|int\d*)(?=\s+(?:n|normal_)?[xyz]\s*$)")
_VECTORS = (("x", "y", "z"), ("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
"""The names of the properties that rotate with a shape."""
_PER_CORNER = {"vertex_indices": 1, "vertex_index": 1, "texcoord": 2}
"""The list properties of a face that have values for each corner, with the number of values per corner."""


class _Property(NamedTuple):
    """A field of a record.

    `code` is the `struct` format of its values. If the field is a list, `length_code` is the format of the
    list's length; otherwise it is empty.
    """

    name: str
    code: str
    length_code: str


class _Element(NamedTuple):
    """A section of the file, such as the vertices or the faces, with `size` records of the same fields."""

    name: str
    size: int
    properties: list[_Property]

    def position(self, *names: str) -> int:
        for k, field in enumerate(self.properties):
            if field.name in names:
                return k
        raise InputError(f"The {self.name} records have no “{names[0]}”. Export the shape again.")

    @property
    def geometry(self) -> list[int]:
        """The positions of the properties that hold coordinates or corners."""
        if self.name == "vertex":
            return [self.position(axis) for axis in "xyz"]
        return [self.position("vertex_indices", "vertex_index")] if self.name in _SURFACES else []

    def places(self, tokens: list[str]) -> list[int]:
        """Return where each property starts among a text record's tokens, and where the last one ends."""
        places = [0]
        for field in self.properties:
            places.append(places[-1] + 1 + (int(tokens[places[-1]]) if field.length_code else 0))
        return places


def read_ply(path: Path) -> Mesh:
    with _open_bytes(path) as file:
        order, elements = _read_header(file)
        sizes = {element.name: element.size for element in elements}
        require_mesh_size(sizes.get("vertex", 0), sizes.get("face", 0))
        mesh = _read_binary(file.read(), order, elements) if order else _read_text(file, elements)
    unread = [element for element in elements if not element.geometry and element.name not in _NOT_GEOMETRY]
    notes = [f"Its “{element.name}” records are left out: {element.size:,} in all." for element in unread]
    return mesh._replace(notes=(*notes, *mesh.notes))


def read_pcd(path: Path) -> Mesh:
    with _open_bytes(path) as file:
        form, points = _read_pcd_header(file)
        if form == "ascii":
            return _read_text(file, [points])
        return _read_binary(_binary_records(file, form, points), "<", [points])


def rotate_ply(path: Path, rotation: Floats, relink: Callable[[str], str]) -> bytes:
    """Return a rotated copy, with integer coordinates as doubles. `relink` rewrites each header line."""
    with _open_bytes(path) as file:
        order, elements = _read_header(file)
        header = _PLY_INTEGER.sub(rb"\1double", _read_so_far(file))
        header = encode_lines(relink(line.decode(errors="surrogateescape")) for line in io.BytesIO(header))
        if not order:
            return header + _rotate_text(file, elements, rotation)
        content = file.read()
    parts, offset = [header], 0
    pairs = list(zip(elements, _read_header(io.BytesIO(header))[1], strict=True))
    while pairs:  # Trailing elements that do not change are copied without being parsed.
        stored, widened = pairs[-1]
        if stored != widened or _vector_positions(stored) or _corner_lists(stored, rotation):
            break
        pairs.pop()
    for stored, widened in pairs:
        part, offset = _rotate_binary(content, offset, order, stored, widened, rotation)
        parts.append(part)
    return b"".join([*parts, memoryview(content)[offset:]])


def rotate_pcd(path: Path, rotation: Floats) -> bytes:
    """Return a rotated copy. A compressed file becomes an uncompressed binary one."""
    with _open_bytes(path) as file:
        form, points = _read_pcd_header(file)
        header = re.sub(rb"(?im)^(\s*data\s+binary)_compressed", rb"\1", _read_so_far(file))
        if form == "ascii":
            return header + _rotate_text(file, [points], rotation)
        content = _binary_records(file, form, points)
        return header + _rotate_binary(content, 0, "<", points, points, rotation)[0]


def _open_bytes(path: Path) -> BinaryIO:
    """Open a file whose header is text and whose data may be binary.

    A text file in UTF-16, or with carriage returns alone as line ends, is converted to plain UTF-8 first.
    """
    encoding = text_encoding(path)
    with path.open("rb") as file:
        start = file.read(4096)
    if encoding.startswith("utf-8") and (b"\n" in start or b"ascii" not in start):
        return path.open("rb")
    return io.BytesIO(path.read_text(encoding, "surrogateescape").encode(errors="surrogateescape"))


def _header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """Yield the tokens of each line, in lower case."""
    lines = (file.readline(4096).decode("utf-8-sig", "replace") for _ in range(10_000))
    return filter(None, (line.lower().split() for line in lines))


def _read_header(file: BinaryIO) -> tuple[str, list[_Element]]:
    """Return a PLY file's byte order, which is empty for text, and its elements."""
    order = ""
    elements: list[_Element] = []
    for tokens in _header_lines(file):
        match tokens:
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


def _read_pcd_header(file: BinaryIO) -> tuple[str, _Element]:
    """Return the form of the data, and its records. A field of n values becomes n properties."""
    header: dict[str, list[str]] = {}
    for tokens in _header_lines(file):
        header[tokens[0]] = tokens[1:]
        if tokens[0] == "data":
            break
    else:
        raise InputError("This is not a PCD file, or its header is cut short. Save or copy it again.")
    if (form := header["data"][0]) not in ("ascii", "binary", "binary_compressed"):
        raise InputError(f"Its data are stored as “{form}”, which is not read. Save it as binary or ascii.")
    counts = list(map(int, header.get("count", ["1"] * len(header["fields"]))))
    require_at_most(sum(counts), _MAX_PCD_VALUES, "values for each point")
    properties = []
    fields = zip(header["fields"], header["type"], header["size"], counts, strict=True)
    for name, kind, width, count in fields:
        if name in ("x", "y", "z") and kind != "f":
            raise InputError("Its coordinates are stored as integers. Save it with floats.")
        properties += [_Property(name, _CODES[f"{_PCD_KINDS[kind]}{8 * int(width)}"], "")] * count
    sides = ("points",) if "points" in header else ("width", "height")
    size = math.prod(int(header[side][0]) for side in sides)
    require_mesh_size(size, 0)
    return form, _Element("vertex", size, properties)


def _up_to_last_geometry(elements: list[_Element]) -> list[_Element]:
    return elements[: max((k + 1 for k, element in enumerate(elements) if element.geometry), default=0)]


def _read_text(file: BinaryIO, elements: list[_Element]) -> Mesh:
    vertices: Floats = np.empty((0, 3))
    polygons = []
    with io.TextIOWrapper(file, "utf-8", "replace") as stream:
        text = content_lines(stream)
        for element in (needed := _up_to_last_geometry(elements)):
            parts, geometry = line_batches(text, element.size), element.geometry
            if element.name == "vertex":
                if any(field.length_code for field in element.properties[: max(geometry)]):
                    parts, geometry = _geometry_only(parts, element), [0, 1, 2]
                vertices = parse_vertices(parts, geometry)
            elif geometry:
                blocks = parse_faces(_geometry_only(parts, element) if geometry[0] else parts)
                polygons += _polygons(element, blocks)
            else:
                sum(map(len, parts))  # This skips the element's lines.
        return Mesh(vertices, polygons, trailing_data_notes(text) if needed == elements else ())


def _geometry_only(parts: Iterable[list[str]], element: _Element) -> Iterator[list[str]]:
    """Strip the other properties from each line, since a list shifts every column after it."""
    geometry = element.geometry

    def shortened(tokens: list[str]) -> str:
        places = element.places(tokens)
        return " ".join(word for k in geometry for word in tokens[places[k] : places[k + 1]])

    return ([shortened(line.split()) for line in part] for part in parts)


def _polygons(element: _Element, blocks: list[Ints]) -> list[Ints]:
    """Return faces as they are, and split triangle strips, in which an index of −1 starts a new strip."""
    if element.name == "face":
        return blocks
    rows = (row for block in blocks for row in block)
    strips = (strip for row in rows for strip in np.split(row, np.flatnonzero(row < 0)))
    triangles = [strip_triangles(strip[strip >= 0]) for strip in iter_yielding_gil(ACTIVITY, strips)]
    return [np.concatenate(triangles)]


def _read_binary(content: bytes, order: str, elements: list[_Element]) -> Mesh:
    vertices: Floats = np.empty((0, 3))
    polygons, offset = [], 0
    for element in _up_to_last_geometry(elements):
        records, geometry = _uniform_records(content, offset, order, element), element.geometry
        if records is None:
            blocks, offset = _ragged_blocks(content, offset, order, element)
        else:
            offset += records.nbytes
            columns = [records[str(k)] for k in geometry]
            blocks = [np.stack(columns, 1, dtype=float)] if element.name == "vertex" else columns
        if element.name == "vertex":
            vertices = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        elif geometry:
            polygons += _polygons(element, blocks)
    return Mesh(vertices, polygons)


def _uniform_records(content: bytes, offset: int, order: str, element: _Element) -> np.ndarray | None:
    """Return the records as one structured array, or None if their lists differ in length."""
    first, end = _read_record(content, offset, order, element)
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for k, (_, code, length_code) in enumerate(element.properties):
        if length_code:
            fields.append((f"length {k}", order + length_code, ()))
        fields.append((str(k), order + code, (len(first[k]),) if length_code else ()))
    if offset + element.size * (end - offset) > len(content):
        if any(field.length_code for field in element.properties):
            return None
        raise InputError(CUT_SHORT)
    records = np.frombuffer(content, np.dtype(fields), element.size, offset)
    lengths = [records[name] for name, _, _ in fields if name.startswith("length")]
    return records if all((length == length[0]).all() for length in lengths) else None


def _ragged_blocks(
    content: bytes, offset: int, order: str, element: _Element
) -> tuple[list[np.ndarray], int]:
    """Read the geometry of records whose lists differ in length. Return it, and the offset after it."""
    blocks: list[np.ndarray] = []
    geometry = element.geometry
    for start in range(0, element.size, BATCH):
        progress.report(ACTIVITY)
        records = []
        for _ in range(min(BATCH, element.size - start)):
            record, offset = _read_record(content, offset, order, element)
            records.append(record)
        if element.name == "vertex":
            blocks.append(np.array([[record[k][0] for k in geometry] for record in records], float))
        elif geometry:
            blocks += group_by_corners(record[geometry[0]] for record in records)
    return blocks, offset


def _read_record(content: bytes, offset: int, order: str, element: _Element) -> tuple[list[Any], int]:
    """Return a tuple of values for each property, and the offset after the record."""
    record = []
    for _, code, length_code in element.properties:
        length = 1
        if length_code:
            [length] = struct.unpack_from(order + length_code, content, offset)
            offset += struct.calcsize(order + length_code)
        record.append(struct.unpack_from(f"{order}{length}{code}", content, offset))
        offset += length * struct.calcsize(order + code)
    return record, offset


def _binary_records(file: BinaryIO, form: str, points: _Element) -> bytes:
    """Return the binary data of a PCD file, ordered by point. A compressed file orders them by field."""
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
    """Decompress LZF, where a control byte starts up to 32 literal bytes or a copy of earlier output."""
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
            # A copy that is longer than its distance overlaps its own output, and so repeats.
            output += (output[start : start + length] * (1 + length // distance))[:length]
    if len(output) != size:
        raise InputError(CUT_SHORT)
    return output


def _read_so_far(file: BinaryIO) -> bytes:
    size = file.tell()
    file.seek(0)
    return file.read(size)


def _vector_positions(element: _Element) -> list[list[int]]:
    places = {field.name: k for k, field in enumerate(element.properties) if not field.length_code}
    return [[places[name] for name in names] for names in _VECTORS if places.keys() >= set(names)]


def _corner_lists(element: _Element, rotation: Floats | Matrix) -> list[int]:
    """Return the properties that a reflection reorders: the faces' corners, and the per-corner lists."""
    if element.name not in _SURFACES or not reflects(rotation):
        return []
    return [k for k, each in enumerate(element.properties) if each.length_code and each.name in _PER_CORNER]


def _reverse_corners(element: _Element, place: int, values: Sequence[Any]) -> list[Any]:
    if element.name == "tristrips":
        return _reverse_strips(values)
    width = _PER_CORNER[element.properties[place].name]
    corners = [values[k : k + width] for k in range(0, len(values), width)]
    return [value for corner in corners[:1] + corners[:0:-1] for value in corner]


def _reverse_strips(indices: Sequence[Any]) -> list[Any]:
    """Flip the triangles of each strip by repeating its first index.

    The triangles of a strip alternate in orientation, so one degenerate triangle at the start flips them all.
    """
    result = []
    for before, index in pairwise([-1, *indices]):
        result += [index, index] if int(before) < 0 <= int(index) else [index]
    return result


def _rotate_text(file: BinaryIO, elements: list[_Element], rotation: Floats) -> bytes:
    """Rotate the text records in the rest of `file`."""
    with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as lines:
        rows = rotation.tolist()
        records = (edit_records(lines, each.size, _line_rotator(each, rows)) for each in elements)
        return encode_lines(chain(chain.from_iterable(records), lines))


def _line_rotator(element: _Element, rows: Matrix) -> Callable[[str], str]:
    """Return a function that rotates one text record of `element`."""
    triples, lists = _vector_positions(element), _corner_lists(element, rows)
    if not triples and not lists:
        return str
    if not any(field.length_code for field in element.properties):
        return lambda line: rotate_line(line, triples, rows)

    def rotate_with_lists(line: str) -> str:
        places = element.places(line.split())
        line = rotate_line(line, [[places[k] for k in triple] for triple in triples], rows)
        return edit_tokens(line, lambda tokens: reverse_face(tokens, places))

    def reverse_face(tokens: list[str], places: list[int]) -> list[str]:
        for k in reversed(lists):
            values = _reverse_corners(element, k, tokens[places[k] + 1 : places[k + 1]])
            tokens[places[k] : places[k + 1]] = [str(len(values)), *values]
        return tokens

    return rotate_with_lists


def _rotate_binary(
    content: bytes,
    offset: int,
    order: str,
    stored: _Element,
    widened: _Element,
    rotation: Floats,
) -> tuple[bytes, int]:
    """Return one element's rotated records, and the offset in `content` after the original records.

    `stored` describes the original records. `widened` describes the new ones, in which integer coordinates
    have become doubles.
    """
    triples, lists = _vector_positions(stored), _corner_lists(stored, rotation)
    is_growing = lists and stored.name == "tristrips"  # Flipping a strip makes its record longer.
    records = None if is_growing else _uniform_records(content, offset, order, stored)
    output = io.BytesIO()
    if records is None:
        for _ in iter_yielding_gil(ROTATING, range(stored.size)):
            record, offset = _read_record(content, offset, order, stored)
            for i, j, k in triples:
                record[i], record[j], record[k] = (rotation @ [record[i], record[j], record[k]]).tolist()
            for k in lists:
                record[k] = _reverse_corners(stored, k, record[k])
            for (_, code, length_code), values in zip(widened.properties, record, strict=True):
                length = [len(values)] if length_code else []
                output.write(struct.pack(f"{order}{length_code}{len(values)}{code}", *length, *values))
        return output.getvalue(), offset
    types = {name: records.dtype[name] for name in records.dtype.names or ()}
    types |= {str(k): np.dtype(order + p.code) for k, p in enumerate(widened.properties) if not p.length_code}
    for start in iter_yielding_gil(ROTATING, range(0, len(records), 8 * BATCH)):
        part = records[start : start + 8 * BATCH].astype(list(types.items()))
        for triple in triples:
            vectors = np.stack([part[str(k)] for k in triple], 1, dtype=float)
            rotate_in_place(vectors, rotation)
            for k, values in zip(triple, vectors.T, strict=True):
                part[str(k)] = values
        for k in lists:
            part[str(k)] = part[str(k)][:, _reverse_corners(stored, k, range(part[str(k)].shape[1]))]
        output.write(part.tobytes())
    return output.getvalue(), offset + records.nbytes
