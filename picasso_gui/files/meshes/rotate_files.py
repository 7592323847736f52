"""An OBJ, OFF, STL or glTF file with its positions and normals turned, and all else as it was.

A reflection would turn faces inside out, so it also reverses their corners. glTF readers do that themselves.

The content of a PLY or PCD file with its positions and normals turned, and all else as it was.
"""

import io
import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats
from picasso_gui.files.meshes import ply_pcd
from picasso_gui.files.meshes.gltf import Gltf
from picasso_gui.files.meshes.off_obj_stl import (
    BATCH,
    OFF_KEYWORD,
    STL_FACE,
    batches,
    binary_stl_faces,
    open_bytes,
    text_encoding,
)
from picasso_gui.files.reading import paced

ACTIVITY = "Turning a shape"
VECTORS = (("x", "y", "z"), ("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z"))
"""The names under which files keep what turns with a shape."""
Matrix = list[list[float]]


def text_lines(path: Path) -> Iterator[str]:
    """Line ends and one-byte encodings come through `encoded` unchanged. UTF-16 becomes UTF-8."""
    with path.open(encoding=text_encoding(path), errors="surrogateescape", newline="") as file:
        yield from file


def encoded(lines: Iterable[str]) -> bytes:
    content = io.BytesIO()
    for part in batches(lines):
        content.write("".join(part).encode(errors="surrogateescape"))
    return content.getvalue()


def turn_in_place(vectors: NDArray[Any], rotation: Floats) -> None:
    for start in paced(ACTIVITY, range(0, len(vectors), 8 * BATCH)):
        part = vectors[start : start + 8 * BATCH]
        with np.errstate(invalid="ignore"):  # A missing point may be infinite, and stays missing.
            part[:] = (part.reshape(-1, 3) @ rotation.T).reshape(part.shape)


def turned_line(line: str, triples: Iterable[Sequence[int]], rows: Matrix) -> str:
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


def reflects(rotation: Floats | Matrix) -> bool:
    return bool(np.linalg.det(rotation) < 0)


def with_words(line: str, change: Callable[[list[str]], list[str]]) -> str:
    """The line with its words changed, and its comment and line end as they were."""
    data = line.partition("#")[0].rstrip()
    return " ".join(change(data.split())) + line[len(data) :]


def through_records(lines: Iterator[str], count: int, change: Callable[[str], str]) -> Iterator[str]:
    """Change the next `count` lines that hold data, passing on the comments among them."""
    while count and (line := next(lines, "")):
        if line.partition("#")[0].strip():
            count -= 1
            line = change(line)
        yield line


def turned_obj(path: Path, rotation: Floats, relink: Callable[[str], str]) -> bytes:
    """`relink` rewrites each line that names material files."""
    rewind = reflects(rotation)

    def turned(lines: Iterator[str], rows: Matrix) -> Iterator[str]:
        for line in lines:
            start = line.lstrip()
            is_face = rewind and start.startswith(("f ", "f\t"))
            if is_face or start.startswith(("v ", "v\t", "vn ", "vn\t")):
                while (data := line.partition("#")[0].rstrip()).endswith("\\"):
                    line = f"{data[:-1]} {next(lines, '')}"
                if is_face:
                    line = with_words(line, lambda words: words[:2] + words[:1:-1])
                else:
                    line = turned_line(line, [(1, 2, 3)], rows)
            elif start.startswith("mtllib"):
                line = relink(line)
            yield line

    return encoded(turned(text_lines(path), rotation.tolist()))


def turned_off(path: Path, rotation: Floats) -> bytes:
    def turned(lines: Iterator[str], rows: Matrix) -> Iterator[str]:
        header = ""
        while not (counts := OFF_KEYWORD.sub("", header).split()):
            yield (line := next(lines))
            header += line.partition("#")[0].strip()
        keyword = OFF_KEYWORD.match(header)
        triples = [(0, 1, 2), (3, 4, 5)] if keyword and keyword["normals"] else [(0, 1, 2)]
        yield from through_records(lines, int(counts[0]), lambda line: turned_line(line, triples, rows))
        if reflects(rotation):
            yield from through_records(lines, int(counts[1]), lambda line: with_words(line, rewound))
        yield from lines

    def rewound(words: list[str]) -> list[str]:
        end = 1 + int(words[0])
        return words[:2] + words[2:end][::-1] + words[end:]

    return encoded(turned(text_lines(path), rotation.tolist()))


def turned_stl(path: Path, rotation: Floats) -> bytes | bytearray:
    if (count := binary_stl_faces(path)) is None:
        places, rows = {"vertex": [(1, 2, 3)], "facet ": [(2, 3, 4)]}, rotation.tolist()
        starts = ((line, line.lstrip()[:6].lower().replace("\t", " ")) for line in text_lines(path))
        lines = (turned_line(line, places[s], rows) if s in places else line for line, s in starts)
        return encoded(_rewound_facets(lines) if reflects(rotation) else lines)
    content = bytearray(path.read_bytes())
    faces = np.frombuffer(content, STL_FACE, count, offset=84)
    turn_in_place(faces["normal"], rotation)
    turn_in_place(faces["corners"], rotation)
    if reflects(rotation):
        faces["corners"] = faces["corners"][:, [0, 2, 1]]
    return content


def _rewound_facets(lines: Iterable[str]) -> Iterator[str]:
    corners: list[str] = []
    for line in lines:
        if line.lstrip()[:6].lower() == "vertex":
            corners.append(line)
        elif line.strip():
            yield from [*corners[:1], *corners[:0:-1], line]
            corners = []
    yield from corners


def turned_gltf(path: Path, rotation: Floats, relink: Callable[[str], str]) -> bytes:
    """Each root node gets a parent that holds the turn; scenes may share roots, but nodes not parents.

    `relink` rewrites the URI of each buffer and image.
    """
    gltf = Gltf(path)
    tree = gltf.tree
    for resource in [*tree.get("buffers", []), *tree.get("images", [])]:
        if "uri" in resource:
            resource["uri"] = relink(resource["uri"])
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
    if gltf.chunks is None:
        return text
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4s3I4s", b"glTF", 2, 20 + len(text) + len(gltf.chunks), len(text), b"JSON")
    return b"".join([header, text, gltf.chunks])


_PLY_INTEGER = re.compile(
    rb"(?im)^(\s*property\s+)u?(?:char|short|int\d*)(?=\s+(?:n|normal_)?[xyz]\s*$)",
)
_PER_CORNER = {"vertex_indices": 1, "vertex_index": 1, "texcoord": 2}
"""The lists of a face that follow its corners, and how many values they hold for each."""


def turned_ply(path: Path, rotation: Floats, relink: Callable[[str], str]) -> bytes:
    """`relink` rewrites each line of the header. Integer coordinates become doubles, to hold fractions."""
    with open_bytes(path) as file:
        order, elements = ply_pcd.read_header(file)
        header = _PLY_INTEGER.sub(rb"\1double", _read_so_far(file))
        header = encoded(relink(line.decode(errors="surrogateescape")) for line in io.BytesIO(header))
        if not order:
            return header + _rest_as_text(file, elements, rotation)
        content = file.read()
    parts, offset = [header], 0
    pairs = list(zip(elements, ply_pcd.read_header(io.BytesIO(header))[1], strict=True))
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
        form, points = ply_pcd.read_pcd_header(file)
        header = re.sub(rb"(?im)^(\s*data\s+binary)_compressed", rb"\1", _read_so_far(file))
        if form == "ascii":
            return header + _rest_as_text(file, [points], rotation)
        return (
            header + _binary(ply_pcd.binary_records(file, form, points), 0, "<", points, points, rotation)[0]
        )


def _read_so_far(file: BinaryIO) -> bytes:
    size = file.tell()
    file.seek(0)
    return file.read(size)


def _rest_as_text(file: BinaryIO, elements: list[ply_pcd.Element], rotation: Floats) -> bytes:
    with io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as lines:
        return encoded(_text(lines, elements, rotation.tolist()))


def _triples(element: ply_pcd.Element) -> list[list[int]]:
    places = {field.name: k for k, field in enumerate(element.properties) if not field.length_code}
    return [[places[name] for name in names] for names in VECTORS if places.keys() >= set(names)]


def _corner_lists(element: ply_pcd.Element, rotation: Floats | Matrix) -> list[int]:
    """The properties that a reflection reorders: the corners of faces, and lists that follow them."""
    if element.name not in ("face", "tristrips") or not reflects(rotation):
        return []
    return [
        k for k, field in enumerate(element.properties) if field.length_code and field.name in _PER_CORNER
    ]


def _rewound(element: ply_pcd.Element, place: int, values: Sequence[Any]) -> list[Any]:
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


def _text(lines: Iterator[str], elements: list[ply_pcd.Element], rows: Matrix) -> Iterator[str]:
    for element in elements:
        yield from through_records(lines, element.size, _line_turner(element, rows))
    yield from lines


def _line_turner(element: ply_pcd.Element, rows: Matrix) -> Callable[[str], str]:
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
    content: bytes,
    offset: int,
    order: str,
    stored: ply_pcd.Element,
    widened: ply_pcd.Element,
    rotation: Floats,
) -> tuple[bytes, int]:
    """One element's records, and where they end in `content`."""
    triples, lists = _triples(stored), _corner_lists(stored, rotation)
    # Rewound strips grow, so they do not fit their records.
    records = (
        None if lists and stored.name == "tristrips" else ply_pcd.even_records(content, offset, order, stored)
    )
    output = io.BytesIO()
    if records is None:
        for _ in paced(ACTIVITY, range(stored.size)):
            record, offset = ply_pcd.read_record(content, offset, order, stored)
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
