"""The `Mesh` that every reader returns, and its cleaning, triangulation, sampling and rotation."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files.reading import require_at_most
from picasso_gui.notes import count_of, join_names, join_ranges
from picasso_gui.progress import iter_yielding_gil

MAX_VERTICES = 60_000_000
MAX_FACES = 20_000_000
_MAX_CONCAVE_CORNERS = 5000
"""A concave face with more corners than this is refused, because triangulating it would be too slow."""
# This many points are sampled from a mesh's surface. The number is set by hand; `python -m benchmarks shapes`
# measures the alignment of ModelNet shapes.
_SAMPLES = 3000
# This many lines of text, or corners of faces, are handled between two progress reports.
BATCH, _CHUNK_CORNERS = 4000, 60_000
_FACES_NAMED = 100  # A note names at most this many faces.
ACTIVITY, ROTATING = "Reading a mesh", "Rotating a shape"
CUT_SHORT = "The file is cut short. Save or copy it again."
Matrix = list[list[float]]


class Mesh(NamedTuple):
    """A mesh or point cloud as a file gives it.

    `polygons` holds blocks of vertex indices, each of shape (faces, corners), and is empty for a cloud. If
    the points come from a table, `rows` holds their row numbers there.
    """

    vertices: Floats
    polygons: list[Ints]
    notes: tuple[str, ...] = ()
    rows: Ints | None = None


def require_mesh_size(vertices: int, faces: int) -> None:
    require_at_most(vertices, MAX_VERTICES, "vertices")
    require_at_most(faces, MAX_FACES, "faces")


def require_vertices(indices: Ints, count: int) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= count):
        raise InputError("A face refers to a vertex that does not exist. Export the shape again.")


def clean_mesh(mesh: Mesh) -> Mesh:
    """Drop points that are not finite, and faces with fewer than three corners, and note them."""
    require_mesh_size(len(mesh.vertices), sum(map(len, mesh.polygons)))
    blocks = [block for block in mesh.polygons if len(block)]
    mesh = mesh._replace(polygons=[block for block in blocks if block.shape[1] > 2])
    for block in mesh.polygons:
        require_vertices(block, len(mesh.vertices))
    if short := [block for block in blocks if block.shape[1] <= 2]:
        mesh = mesh._replace(notes=(*mesh.notes, _faces_note(short, "fewer than three corners")))
    if not np.isfinite(mesh.vertices).all():
        mesh = _drop_missing_points(mesh)
    if len(mesh.vertices) < 3:
        raise InputError("There are fewer than three points with coordinates. Export the shape again.")
    if not mesh.polygons and (mesh.vertices == mesh.vertices[0]).all():
        raise InputError("All the points are in one place. Export the shape again.")
    return mesh


def _drop_missing_points(mesh: Mesh) -> Mesh:
    """Drop non-finite points, and the faces that use them.

    A cloud may lose most of its points, as depth cameras write many NaN. A mesh must keep over half its
    faces.
    """
    is_finite = np.asarray(np.isfinite(mesh.vertices).all(axis=1))
    unit, numbers = ("number", np.arange(1, len(is_finite) + 1)) if mesh.rows is None else ("row", mesh.rows)
    missing = numbers[~is_finite]
    named = join_ranges(map(int, iter_yielding_gil(ACTIVITY, missing)))
    count = count_of(len(missing), "point")
    notes = [f"{count} with a missing or infinite coordinate left out: {unit} {named}."]
    is_complete = [is_finite[block].all(axis=1) for block in mesh.polygons]
    kept = [block[keep] for block, keep in zip(mesh.polygons, is_complete, strict=True) if keep.any()]
    lost = [block[~keep] for block, keep in zip(mesh.polygons, is_complete, strict=True) if not keep.all()]
    if lost:
        if sum(map(len, lost)) >= sum(map(len, kept)):
            raise InputError("Half of the faces or more have a corner that is not finite. Export it again.")
        notes.append(_faces_note(lost, "such a corner"))
    renumbered = np.cumsum(is_finite) - 1
    return Mesh(mesh.vertices[is_finite], [renumbered[block] for block in kept], (*mesh.notes, *notes))


def _faces_note(blocks: list[Ints], reason: str) -> str:
    """Return a note on dropped faces.

    Each face is named by its vertex numbers, from 1, because the blocks do not keep the file's order of
    faces.
    """
    count, faces = sum(map(len, blocks)), islice(chain.from_iterable(blocks), _FACES_NAMED)
    named = join_names([f"({join_names([corner + 1 for corner in face.tolist()], ' ')})" for face in faces])
    more = ", …" if count > _FACES_NAMED else ""
    return f"{count_of(count, 'face')} with {reason} left out, on the points {named}{more}."


def group_by_corners(polygons: Iterable[Sequence[int]]) -> list[Ints]:
    """Stack polygons with the same number of corners into (faces, corners) blocks."""
    return [np.array(list(same), np.int64) for _, same in groupby(sorted(polygons, key=len), len)]


def triangulate(vertices: Floats, polygons: list[Ints]) -> Ints:
    """Return triangles that cover the `polygons`, which come in (faces, corners) blocks."""
    triangles: list[Ints] = [np.empty((0, 3), np.int64)]
    for block in polygons:
        for part in _chunks(block):
            triangles.append(part if part.shape[1] == 3 else _split_polygons(vertices, part))
    return np.concatenate(triangles, dtype=np.int64)


def strip_triangles(strip: Ints) -> Ints:
    """Split a triangle strip, reversing every second triangle so that all face the same way."""
    triangles = np.stack([strip[:-2], strip[1:-1], strip[2:]], axis=1)
    triangles[1::2] = triangles[1::2, ::-1]
    return triangles


def sample_surface(vertices: Floats, faces: Ints) -> Floats:
    """Sample points uniformly over the triangles' area. Every call gives the same points."""
    areas = [np.linalg.norm(_normals(vertices[part]), axis=-1) for part in _chunks(faces)]
    total = np.concatenate(areas).cumsum()
    if not 0 < total[-1] < np.inf:
        raise InputError("The faces have no area. Export the shape again.")
    rng = np.random.default_rng(0)
    # Stratified sampling covers the surface more evenly: one point is drawn from each of many equal areas.
    quantiles = (rng.permutation(_SAMPLES) + rng.random(_SAMPLES)) / _SAMPLES
    chosen = vertices[faces[np.searchsorted(total, quantiles * total[-1])]]
    return np.asarray(np.einsum("pc,pcx->px", rng.dirichlet(np.ones(3), _SAMPLES), chosen))


def _chunks(faces: Ints) -> Iterator[Ints]:
    step = max(1, _CHUNK_CORNERS // faces.shape[1])
    for start in range(0, len(faces), step):
        progress.report("Sampling a surface")
        yield faces[start : start + step]


def _normals(triangles: Floats) -> Floats:
    """Return each triangle's normal, with a length of twice its area."""
    a, b, c = np.moveaxis(triangles, -2, 0)
    return np.cross(b - a, c - a)


def _split_polygons(vertices: Floats, polygons: Ints) -> Ints:
    """Split each polygon into a fan, or by ear clipping if a triangle of the fan faces backwards."""
    fans = polygons[:, [(0, k - 1, k) for k in range(2, polygons.shape[1])]]
    normals = _normals(vertices[fans])
    facing = normals.sum(axis=1)
    for k in np.flatnonzero((np.einsum("ptx,px->pt", normals, facing) < 0).any(axis=1)):
        fans[k] = _clip_ears(vertices, polygons[k], facing[k])
    return fans.reshape(-1, 3)


def _clip_ears(vertices: Floats, polygon: Ints, facing: Floats) -> list[Ints]:
    """Triangulate by cutting off convex corners that contain no other corner (Meisters, 1975)."""
    require_at_most(len(polygon), _MAX_CONCAVE_CORNERS, "corners in one concave face")
    axis = int(abs(facing).argmax())
    flat = vertices[polygon, axis - 2] + 1j * np.sign(facing[axis]) * vertices[polygon, axis - 1]
    remaining, ears, misses = np.arange(len(polygon)), [], 0
    while len(remaining) > 2:
        progress.report("Sampling a surface")
        ear, others = flat[remaining[:3], None], flat[remaining[3:]]
        edges = (ear[[1, 2, 0]] - ear).conj()
        inside = ((edges * (others - ear)).imag >= 0).all(axis=0) & (others != ear).all(axis=0)
        is_convex = (edges[0, 0] * (ear[2, 0] - ear[0, 0])).imag >= 0
        # A face that crosses itself may have no ear.
        if (is_convex and not inside.any()) or misses > len(remaining):
            ears.append(polygon[remaining[:3]])
            remaining, misses = np.concatenate([remaining[2:], remaining[:1]]), 0
        else:
            remaining, misses = np.concatenate([remaining[1:], remaining[:1]]), misses + 1
    return ears


def reflects(rotation: Floats | Matrix) -> bool:
    return bool(np.linalg.det(rotation) < 0)


def rotate_in_place(vectors: NDArray[Any], rotation: Floats) -> None:
    for start in iter_yielding_gil(ROTATING, range(0, len(vectors), 8 * BATCH)):
        part = vectors[start : start + 8 * BATCH]
        with np.errstate(invalid="ignore"):  # A missing point may be infinite, and stays missing.
            part[:] = (part.reshape(-1, 3) @ rotation.T).reshape(part.shape)
