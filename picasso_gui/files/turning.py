"""An OBJ, OFF, STL or glTF file with its positions and normals turned, and all else as it was.

A reflection would turn faces inside out, so it also reverses their corners. glTF readers do that themselves.
"""

import io
import json
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats
from picasso_gui.files.gltf import Gltf
from picasso_gui.files.mesh_formats import (
    BATCH,
    OFF_KEYWORD,
    STL_FACE,
    batches,
    binary_stl_faces,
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
