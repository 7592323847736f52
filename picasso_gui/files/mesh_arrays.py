"""Which arrays of a NumPy file are point clouds, and what the clouds are called."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.arrays import StoredArray, listing
from picasso_gui.files.mesh_formats import require_mesh_size
from picasso_gui.files.mesh_tables import is_attribute
from picasso_gui.files.reading import natural, require_at_most
from picasso_gui.notes import listed

MAX_SHAPES = 10_000
NORMALS = re.compile(r"(vertex_?)?normals?", re.IGNORECASE)
_NO_POINTS = re.compile(rf"{NORMALS.pattern}|(vertex_?)?(colou?rs?|rgb)|faces|triangles", re.IGNORECASE)


def count_clouds(array: StoredArray, width: int = 3) -> int:
    """Of a (points, width) or (shapes, points, width) array, with any axes of length 1; else 0."""
    axes = [length for length in array.shape if length != 1]
    if not array.is_numeric or len(array.shape) < 2 or len(axes) > 3 or axes[-1:] != [width]:
        return 0
    return math.prod(axes[:-2])


def find_clouds(stored: list[StoredArray], stem: str) -> tuple[dict[StoredArray, list[str]], list[str]]:
    """The arrays to read, with a name for each of their clouds, and a note on the other arrays."""
    by_key = {array.name.lower(): array for array in stored}
    candidates = [by_key["points"]] if "points" in by_key else sorted(stored, key=lambda a: natural(a.name))
    if len(candidates) == 1:
        candidates[0].refuse_objects()
    width = 3 if any(map(count_clouds, candidates)) else 6
    counts = {array: count for array in candidates if (count := count_clouds(array, width))}
    counts = {
        array: count for array, count in counts.items() if not _NO_POINTS.fullmatch(array.name)
    } or counts
    if not counts or (len(counts) > 1 and set(counts.values()) != {1}):
        raise InputError(f"Found {listing(stored)}. Save a (shapes, points, 3) array under the key “points”.")
    require_at_most(sum(counts.values()), MAX_SHAPES, "shapes")
    for array, count in counts.items():
        require_mesh_size(math.prod(array.shape) // (width * count), 0)
    used = set(counts)
    if len(counts) > 1:
        clouds = {array: [array.name] for array in counts}
    else:
        [(array, count)] = counts.items()
        is_stack = count != 1 or (len(array.shape) == 3 and array.shape[::2] == (1, 3))
        names = [f"{stem} {k}" for k in range(count)] if is_stack else [stem]
        given = by_key.get("names")
        if is_stack and given and given.dtype.kind in "US" and math.prod(given.shape) == count:
            names = [_text(name) for name in given.read().ravel().tolist()]
            used.add(given)
        clouds = {array: names}
    others = [array for array in stored if array not in used]
    notes = ["Left out, as they are normals or colours: columns 4–6."] * (width == 6)
    return clouds, notes + [f"Arrays that are left out: {listed(others)}."] * bool(others)


def points_of(cloud: NDArray[Any]) -> Floats:
    """Normals or colours may follow the coordinates."""
    rows = np.atleast_2d(cloud)
    if rows.shape[1] > 3 and not is_attribute(rows[:, 3:].astype(float)):
        raise InputError("Columns 4–6 are neither normals nor colours. Save only x, y and z.")
    return rows[:, :3].astype(float)


def _text(name: str | bytes) -> str:
    return name.decode(errors="replace") if isinstance(name, bytes) else name
