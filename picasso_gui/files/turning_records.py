"""The content of a PLY or PCD file with its positions and normals turned, and all else as it was."""

import io
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.files import pcd, ply
from picasso_gui.files.mesh_formats import BATCH, open_bytes
from picasso_gui.files.reading import paced
from picasso_gui.files.turning import (
    ACTIVITY,
    VECTORS,
    Matrix,
    encoded,
    through_records,
    turn_in_place,
    turned_line,
)

_PLY_INTEGER = re.compile(
    rb"(?im)^(\s*property\s+)u?(?:char|short|int\d*)(?=\s+(?:n|normal_)?[xyz]\s*$)",
)


def turned_ply(path: Path, rotation: Floats, relink: Callable[[str], str]) -> bytes:
    """`relink` rewrites each line of the header. Integer coordinates become doubles, to hold fractions."""
    with open_bytes(path) as file:
        order, elements = ply.read_header(file)
        header = _PLY_INTEGER.sub(rb"\1double", _read_so_far(file))
        header = encoded(relink(line.decode(errors="surrogateescape")) for line in io.BytesIO(header))
        if not order:
            return header + _rest_as_text(file, elements, rotation)
        content = file.read()
    parts, offset = [header], 0
    pairs = list(zip(elements, ply.read_header(io.BytesIO(header))[1], strict=True))
    while pairs and not _triples(pairs[-1][0]) and pairs[-1][0] == pairs[-1][1]:
        pairs.pop()
    for stored, widened in pairs:
        part, offset = _binary(content, offset, order, stored, widened, rotation)
        parts.append(part)
    return b"".join([*parts, memoryview(content)[offset:]])


def turned_pcd(path: Path, rotation: Floats) -> bytes:
    """A compressed file becomes a binary one."""
    with open_bytes(path) as file:
        form, points = pcd.read_header(file)
        header = re.sub(rb"(?im)^(\s*data\s+binary)_compressed", rb"\1", _read_so_far(file))
        if form == "ascii":
            return header + _rest_as_text(file, [points], rotation)
        return header + _binary(pcd.binary_records(file, form, points), 0, "<", points, points, rotation)[0]


def _read_so_far(file: BinaryIO) -> bytes:
    size = file.tell()
    file.seek(0)
    return file.read(size)


def _rest_as_text(file: BinaryIO, elements: list[ply.Element], rotation: Floats) -> bytes:
    with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as lines:
        return encoded(_text(lines, elements, rotation.tolist()))


def _triples(element: ply.Element) -> list[list[int]]:
    places = {field.name: k for k, field in enumerate(element.properties) if not field.length_code}
    return [[places[name] for name in names] for names in VECTORS if places.keys() >= set(names)]


def _text(lines: Iterator[str], elements: list[ply.Element], rows: Matrix) -> Iterator[str]:
    for element in elements:
        yield from through_records(lines, element.size, _line_turner(element, rows))
    yield from lines


def _line_turner(element: ply.Element, rows: Matrix) -> Callable[[str], str]:
    triples = _triples(element)
    if not triples:
        return str
    if not any(field.length_code for field in element.properties):
        return lambda line: turned_line(line, triples, rows)

    def turned_past_lists(line: str) -> str:
        places = element.places(line.split())
        return turned_line(line, [[places[k] for k in triple] for triple in triples], rows)

    return turned_past_lists


def _binary(
    content: bytes, offset: int, order: str, stored: ply.Element, widened: ply.Element, rotation: Floats
) -> tuple[bytes, int]:
    """One element's records, and where they end in `content`."""
    triples = _triples(stored)
    records = ply.even_records(content, offset, order, stored)
    output = io.BytesIO()
    if records is None:
        for _ in paced(ACTIVITY, range(stored.size)):
            record, offset = ply.read_record(content, offset, order, stored)
            for i, j, k in triples:
                record[i], record[j], record[k] = (rotation @ [record[i], record[j], record[k]]).tolist()
            for (_, code, length_code), values in zip(widened.properties, record, strict=True):
                length = [len(values)] if length_code else []
                output.write(struct.pack(f"{order}{length_code}{len(values)}{code}", *length, *values))
        return output.getvalue(), offset
    types = {name: records.dtype[name] for name in records.dtype.names or ()}
    types |= {str(k): np.dtype(order + p.code) for k, p in enumerate(widened.properties) if not p.length_code}
    for start in paced(ACTIVITY, range(0, len(records), 8 * BATCH)):
        part = records[start : start + 8 * BATCH].astype(list(types.items()))
        for triple in triples:
            vectors = np.stack([part[str(k)] for k in triple], 1, dtype=float)
            turn_in_place(vectors, rotation)
            for k, values in zip(triple, vectors.T, strict=True):
                part[str(k)] = values
        output.write(part.tobytes())
    return output.getvalue(), offset + records.nbytes
