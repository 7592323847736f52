"""From a mesh's polygons to triangles, and from triangles to points."""

from collections.abc import Iterator

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files.reading import require_at_most

SAMPLES = 3000
MAX_CONCAVE_CORNERS = 5000
_CHUNK_CORNERS = 60_000


def require_vertices(indices: Ints, count: int) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= count):
        raise InputError("A face refers to a vertex that does not exist. Export the shape again.")


def triangulate(vertices: Floats, polygons: list[Ints]) -> Ints:
    """Triangles that cover the `polygons`, which come in (faces, corners) blocks."""
    triangles: list[Ints] = [np.empty((0, 3), np.int64)]
    for block in polygons:
        for part in _chunks(block):
            triangles.append(part if part.shape[1] == 3 else _split(vertices, part))
    return np.concatenate(triangles, dtype=np.int64)


def strip_triangles(strip: Ints) -> Ints:
    """Every other triangle is reversed, so that all face the same way."""
    triangles = np.stack([strip[:-2], strip[1:-1], strip[2:]], axis=1)
    triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def sample_surface(vertices: Floats, faces: Ints) -> Floats:
    """Points spread over the triangles in proportion to their areas, the same at every call."""
    areas = [np.linalg.norm(_normals(vertices[part]), axis=-1) for part in _chunks(faces)]
    total = np.concatenate(areas).cumsum()
    if not 0 < total[-1] < np.inf:
        raise InputError("The faces have no area. Export the shape again.")
    rng = np.random.default_rng(0)
    # One draw from each equal share of the area is more even than independent draws.
    shares = (rng.permutation(SAMPLES) + rng.random(SAMPLES)) / SAMPLES
    chosen = vertices[faces[np.searchsorted(total, shares * total[-1])]]
    points: Floats = np.einsum("pc,pcx->px", rng.dirichlet(np.ones(3), SAMPLES), chosen)
    return points


def _chunks(faces: Ints) -> Iterator[Ints]:
    step = max(1, _CHUNK_CORNERS // faces.shape[1])
    for start in range(0, len(faces), step):
        progress.report("Sampling a surface")
        yield faces[start : start + step]


def _normals(triangles: Floats) -> Floats:
    """Each is twice as long as its triangle's area."""
    a, b, c = np.moveaxis(triangles, -2, 0)
    return np.cross(b - a, c - a)


def _split(vertices: Floats, polygons: Ints) -> Ints:
    """A fan from the first corner covers a polygon unless one of its triangles faces backwards."""
    fans = polygons[:, [(0, k - 1, k) for k in range(2, polygons.shape[1])]]
    normals = _normals(vertices[fans])
    facing = normals.sum(axis=1)
    for k in np.flatnonzero((np.einsum("ptx,px->pt", normals, facing) < 0).any(axis=1)):
        fans[k] = _clip_ears(vertices, polygons[k], facing[k])
    return fans.reshape(-1, 3)


def _clip_ears(vertices: Floats, polygon: Ints, facing: Floats) -> list[Ints]:
    """Cut off, one by one, convex corners that hold no other corner (Meisters, 1975)."""
    require_at_most(len(polygon), MAX_CONCAVE_CORNERS, "corners in one concave face")
    axis = int(abs(facing).argmax())
    flat = vertices[polygon, axis - 2] + 1j * np.sign(facing[axis]) * vertices[polygon, axis - 1]
    left, ears, misses = np.arange(len(polygon)), [], 0
    while len(left) > 2:
        progress.report("Sampling a surface")
        ear, others = flat[left[:3], None], flat[left[3:]]
        edges = (ear[[1, 2, 0]] - ear).conj()
        inside = ((edges * (others - ear)).imag >= 0).all(axis=0) & (others != ear).all(axis=0)
        is_convex = (edges[0, 0] * (ear[2, 0] - ear[0, 0])).imag >= 0
        # A face that crosses itself may have no ear.
        if (is_convex and not inside.any()) or misses > len(left):
            ears.append(polygon[left[:3]])
            left, misses = np.concatenate([left[2:], left[:1]]), 0
        else:
            left, misses = np.concatenate([left[1:], left[:1]]), misses + 1
    return ears
