"""The content of a mesh file with its positions and normals turned, and all else as it was."""

import io
import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats
from picasso_gui.files import ply
from picasso_gui.files.mesh_formats import BATCH, OFF_KEYWORD, STL_FACE, batches, binary_stl_faces
from picasso_gui.files.reading import paced

ACTIVITY = "Turning a shape"
VECTORS = (("x", "y", "z"), ("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
"""The names under which files keep what turns with a shape."""
_PLY_INTEGER = re.compile(
    rb"(?im)^(\s*property\s+)u?(?:char|short|int\d*)(?=\s+(?:n|normal_)?[xyz]\s*$)",
)
_Matrix = list[list[float]]


def text_lines(path: Path) -> Iterator[str]:
    """Line ends, and names in any encoding, come through `encoded` unchanged."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        yield from file


def encoded(lines: Iterable[str]) -> bytes:
    content = io.BytesIO()
    for part in batches(lines):
        content.write("".join(part).encode(errors="surrogateescape"))
    return content.getvalue()


def turn_in_place(vectors: NDArray[Any], rotation: Floats) -> None:
    for start in paced(ACTIVITY, range(0, len(vectors), 8 * BATCH)):
        part = vectors[start : start + 8 * BATCH]
        part[:] = (part.reshape(-1, 3) @ rotation.T).reshape(part.shape)


def _turned_line(line: str, triples: Iterable[Sequence[int]], rows: _Matrix) -> str:
    """Each triple gives the places of a vector's words. `repr` keeps every digit."""
    data = line.partition("#")[0].rstrip()
    words = data.split()
    for i, j, k in triples:
        try:
            x, y, z = float(words[i]), float(words[j]), float(words[k])
        except (ValueError, IndexError):  # Exporters write all sorts for a normal that does not exist.
            continue
        words[i], words[j], words[k] = [repr(a * x + b * y + c * z) for a, b, c in rows]
    return " ".join(words) + line[len(data) :]


def _through_records(lines: Iterator[str], count: int, change: Callable[[str], str]) -> Iterator[str]:
    """Change the next `count` lines that hold data, passing on the comments among them."""
    while count and (line := next(lines, "")):
        if line.partition("#")[0].strip():
            count -= 1
            line = change(line)
        yield line


def turned_obj(path: Path, rotation: Floats, relink: Callable[[str], str]) -> bytes:
    """`relink` rewrites each line that names material files."""

    def turned(lines: Iterator[str], rows: _Matrix) -> Iterator[str]:
        for line in lines:
            start = line.lstrip()
            if start.startswith(("v ", "v\t", "vn ", "vn\t")):
                while (data := line.partition("#")[0].rstrip()).endswith("\\"):
                    line = f"{data[:-1]} {next(lines, '')}"
                line = _turned_line(line, [(1, 2, 3)], rows)
            elif start.startswith("mtllib"):
                line = relink(line)
            yield line

    return encoded(turned(text_lines(path), rotation.tolist()))


def turned_off(path: Path, rotation: Floats) -> bytes:
    def turned(lines: Iterator[str], rows: _Matrix) -> Iterator[str]:
        header = ""
        while not (counts := OFF_KEYWORD.sub("", header).split()):
            yield (line := next(lines))
            header += line.partition("#")[0].strip()
        keyword = OFF_KEYWORD.match(header)
        triples = [(0, 1, 2), (3, 4, 5)] if keyword and keyword["normals"] else [(0, 1, 2)]
        yield from _through_records(lines, int(counts[0]), lambda line: _turned_line(line, triples, rows))
        yield from lines

    return encoded(turned(text_lines(path), rotation.tolist()))


def turned_stl(path: Path, rotation: Floats) -> bytes | bytearray:
    if (count := binary_stl_faces(path)) is None:
        places, rows = {"vertex": [(1, 2, 3)], "facet ": [(2, 3, 4)]}, rotation.tolist()
        starts = ((line, line.lstrip()[:6].lower().replace("\t", " ")) for line in text_lines(path))
        return encoded(_turned_line(line, places[s], rows) if s in places else line for line, s in starts)
    content = bytearray(path.read_bytes())
    faces = np.frombuffer(content, STL_FACE, count, offset=84)
    turn_in_place(faces["normal"], rotation)
    turn_in_place(faces["corners"], rotation)
    return content


def turned_glb(path: Path, rotation: Floats) -> bytes:
    """Each root node gets a parent that holds the turn; scenes may share roots, but nodes not parents."""
    content = memoryview(path.read_bytes())
    end = 20 + int.from_bytes(content[12:16], "little")
    tree = json.loads(bytes(content[20:end]))
    matrix = np.eye(4)
    matrix[:3, :3] = rotation
    parents: dict[int, int] = {}
    for scene in tree["scenes"]:
        for k, root in enumerate(scene.get("nodes", [])):
            if root not in parents:
                parents[root] = len(tree["nodes"])
                tree["nodes"].append({"children": [root], "matrix": matrix.ravel("F").tolist()})
            scene["nodes"][k] = parents[root]
    text = json.dumps(tree, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    sizes = struct.pack("<II", 20 + len(text) + len(content) - end, len(text))
    return b"".join([content[:8], sizes, b"JSON", text, content[end:]])


def turned_ply(path: Path, rotation: Floats) -> bytes:
    """Coordinates stored as integers become doubles, since turned ones are not whole."""
    with path.open("rb") as file:
        order, elements = ply.read_header(file)
        size = file.tell()
        file.seek(0)
        header = _PLY_INTEGER.sub(rb"\1double", file.read(size))
        if not order:
            lines = islice(text_lines(path), header.count(b"\n"), None)
            return header + encoded(_ply_text(lines, elements, rotation.tolist()))
        content = file.read()
    parts, offset = [header], 0
    pairs = list(zip(elements, ply.read_header(io.BytesIO(header))[1], strict=True))
    while pairs and not _triples(pairs[-1][0]) and pairs[-1][0] == pairs[-1][1]:
        pairs.pop()
    for stored, widened in pairs:
        part, offset = _ply_binary(content, offset, order, stored, widened, rotation)
        parts.append(part)
    return b"".join([*parts, memoryview(content)[offset:]])


def _triples(element: ply.Element) -> list[list[int]]:
    places = {field.name: k for k, field in enumerate(element.properties) if not field.length_code}
    return [[places[name] for name in names] for names in VECTORS if places.keys() >= set(names)]


def _ply_text(lines: Iterator[str], elements: list[ply.Element], rows: _Matrix) -> Iterator[str]:
    for element in elements:
        yield from _through_records(lines, element.size, _ply_line_turner(element, rows))
    yield from lines


def _ply_line_turner(element: ply.Element, rows: _Matrix) -> Callable[[str], str]:
    triples = _triples(element)
    if not triples:
        return str
    if not any(field.length_code for field in element.properties):
        return lambda line: _turned_line(line, triples, rows)

    def turned_past_lists(line: str) -> str:
        words, places = line.split(), [0]
        for field in element.properties:
            places.append(places[-1] + 1 + (int(words[places[-1]]) if field.length_code else 0))
        return _turned_line(line, [[places[k] for k in triple] for triple in triples], rows)

    return turned_past_lists


def _ply_binary(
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
            turned = rotation @ np.stack([part[str(k)] for k in triple])
            for k, values in zip(triple, turned, strict=True):
                part[str(k)] = values
        output.write(part.tobytes())
    return output.getvalue(), offset + records.nbytes
