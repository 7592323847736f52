"""The content of a PLY or PCD file with its positions and normals turned, and all else as it was."""

import io
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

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
    reflects,
    through_records,
    turn_in_place,
    turned_line,
    with_words,
)

_PLY_INTEGER = re.compile(
    rb"(?im)^(\s*property\s+)u?(?:char|short|int\d*)(?=\s+(?:n|normal_)?[xyz]\s*$)",
)
_PER_CORNER = {"vertex_indices": 1, "vertex_index": 1, "texcoord": 2}
"""The lists of a face that follow its corners, and how many values they hold for each."""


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
    while (
        pairs
        and not (_triples(pairs[-1][0]) or _corner_lists(pairs[-1][0], rotation))
        and pairs[-1][0] == pairs[-1][1]
    ):
        pairs.pop()
    for stored, widened in pairs:
        part, offset = _binary(content, offset, order, stored, widened, rotation)
        parts.append(part)
    return b"".join([*parts, memoryview(content)[offset:]])


def turned_pcd(path: Path, rotation: Floats) -> bytes:
    """A compressed file becomes a binary one."""
    with open_bytes(path) as file:
        form, points = pcd.read_pcd_header(file)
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


def _corner_lists(element: ply.Element, rotation: Floats | Matrix) -> list[int]:
    """The properties that a reflection reorders: the corners of faces, and lists that follow them."""
    if element.name not in ("face", "tristrips") or not reflects(rotation):
        return []
    return [
        k for k, field in enumerate(element.properties) if field.length_code and field.name in _PER_CORNER
    ]


def _rewound(element: ply.Element, place: int, values: Sequence[Any]) -> list[Any]:
    if element.name == "tristrips":
        return _rewound_strips(values)
    width = _PER_CORNER[element.properties[place].name]
    corners = [values[k : k + width] for k in range(0, len(values), width)]
    return [value for corner in corners[:1] + corners[:0:-1] for value in corner]


def _rewound_strips(indices: Sequence[Any]) -> list[Any]:
    """A strip's triangles alternate in winding, so repeating its first corner reverses them all."""
    rewound = []
    for before, index in pairwise([-1, *indices]):
        rewound += [index] * (2 if int(before) < 0 <= int(index) else 1)
    return rewound


def _text(lines: Iterator[str], elements: list[ply.Element], rows: Matrix) -> Iterator[str]:
    for element in elements:
        yield from through_records(lines, element.size, _line_turner(element, rows))
    yield from lines


def _line_turner(element: ply.Element, rows: Matrix) -> Callable[[str], str]:
    triples, lists = _triples(element), _corner_lists(element, rows)
    if not triples and not lists:
        return str
    if not any(field.length_code for field in element.properties):
        return lambda line: turned_line(line, triples, rows)

    def turned_past_lists(line: str) -> str:
        places = element.places(line.split())
        line = turned_line(line, [[places[k] for k in triple] for triple in triples], rows)
        return with_words(line, lambda words: rewound(words, places))

    def rewound(words: list[str], places: list[int]) -> list[str]:
        for k in reversed(lists):
            values = _rewound(element, k, words[places[k] + 1 : places[k + 1]])
            words[places[k] : places[k + 1]] = [str(len(values)), *values]
        return words

    return turned_past_lists


def _binary(
    content: bytes, offset: int, order: str, stored: ply.Element, widened: ply.Element, rotation: Floats
) -> tuple[bytes, int]:
    """One element's records, and where they end in `content`."""
    triples, lists = _triples(stored), _corner_lists(stored, rotation)
    # Rewound strips grow, so they do not fit their records.
    records = (
        None if lists and stored.name == "tristrips" else ply.even_records(content, offset, order, stored)
    )
    output = io.BytesIO()
    if records is None:
        for _ in paced(ACTIVITY, range(stored.size)):
            record, offset = ply.read_record(content, offset, order, stored)
            for i, j, k in triples:
                record[i], record[j], record[k] = (rotation @ [record[i], record[j], record[k]]).tolist()
            for k in lists:
                record[k] = _rewound(stored, k, record[k])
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
        for k in lists:
            part[str(k)] = part[str(k)][:, _rewound(stored, k, range(part[str(k)].shape[1]))]
        output.write(part.tobytes())
    return output.getvalue(), offset + records.nbytes
