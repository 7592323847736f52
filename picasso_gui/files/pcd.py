"""Points from the Point Cloud Library's PCD files, whose records are laid out like a PLY's vertices."""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from picasso_gui.errors import InputError, require_memory
from picasso_gui.files import ply
from picasso_gui.files.mesh_formats import ACTIVITY, CUT_SHORT, Mesh, open_bytes, require_mesh_size
from picasso_gui.files.reading import give_way, require_at_most

_KINDS = {"f": "float", "i": "int", "u": "uint"}
_MAX_VALUES = 100_000


def read_pcd(path: Path) -> Mesh:
    with open_bytes(path) as file:
        form, points = read_pcd_header(file)
        if form == "ascii":
            return ply.read_text(file, [points])
        return ply.read_binary(binary_records(file, form, points), "<", [points])


def read_pcd_header(file: BinaryIO) -> tuple[str, ply.Element]:
    """The form of the data, and its records. A field of several values gives a property for each."""
    header: dict[str, list[str]] = {}
    for words in ply.header_lines(file):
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
        properties += [ply.Property(name, ply.CODES[f"{_KINDS[kind]}{8 * int(width)}"], "")] * count
    size = (
        int(header["points"][0]) if "points" in header else int(header["width"][0]) * int(header["height"][0])
    )
    require_mesh_size(size, 0)
    return form, ply.Element("vertex", size, properties)


def binary_records(file: BinaryIO, form: str, points: ply.Element) -> bytes:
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
        give_way(ACTIVITY)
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
