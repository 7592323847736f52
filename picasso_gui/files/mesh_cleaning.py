"""A mesh or cloud without the points and faces that cannot be used, and notes that name them."""

from itertools import chain, islice

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError
from picasso_gui.files.mesh_formats import ACTIVITY, Mesh, require_mesh_size
from picasso_gui.files.reading import paced
from picasso_gui.files.surfaces import require_vertices
from picasso_gui.notes import counted, listed, ranges

_FACES_NAMED = 100


def cleaned(mesh: Mesh) -> Mesh:
    """All of its vertices are finite, and all of its polygons have three corners or more."""
    require_mesh_size(len(mesh.vertices), sum(map(len, mesh.polygons)))
    blocks = [block for block in mesh.polygons if len(block)]
    mesh = mesh._replace(polygons=[block for block in blocks if block.shape[1] > 2])
    for block in mesh.polygons:
        require_vertices(block, len(mesh.vertices))
    if short := [block for block in blocks if block.shape[1] <= 2]:
        mesh = mesh._replace(notes=(*mesh.notes, _faces_note(short, "fewer than three corners")))
    if not np.isfinite(mesh.vertices).all():
        mesh = _without_holes(mesh)
    if len(mesh.vertices) < 3:
        raise InputError("There are fewer than three points with coordinates. Export the shape again.")
    if not mesh.polygons and (mesh.vertices == mesh.vertices[0]).all():
        raise InputError("All the points are in one place. Export the shape again.")
    return mesh


def _without_holes(mesh: Mesh) -> Mesh:
    """Depth cameras write NaN wherever they saw nothing, which may be most of a cloud, but not of a mesh."""
    is_finite = np.asarray(np.isfinite(mesh.vertices).all(axis=1))
    unit, numbers = ("number", np.arange(1, len(is_finite) + 1)) if mesh.rows is None else ("row", mesh.rows)
    holes = numbers[~is_finite]
    named = ranges(map(int, paced(ACTIVITY, holes)))
    notes = [
        f"{counted(len(holes), 'point')} with a missing or infinite coordinate left out: {unit} {named}."
    ]
    is_whole = [is_finite[block].all(axis=1) for block in mesh.polygons]
    kept = [block[whole] for block, whole in zip(mesh.polygons, is_whole, strict=True) if whole.any()]
    lost = [block[~whole] for block, whole in zip(mesh.polygons, is_whole, strict=True) if not whole.all()]
    if lost:
        if sum(map(len, lost)) >= sum(map(len, kept)):
            raise InputError("Half of the faces or more have a corner that is not finite. Export it again.")
        notes.append(_faces_note(lost, "such a corner"))
    renumbered = np.cumsum(is_finite) - 1
    return Mesh(mesh.vertices[is_finite], [renumbered[block] for block in kept], (*mesh.notes, *notes))


def _faces_note(blocks: list[Ints], fault: str) -> str:
    """Faces are named by their corners, counted from 1, since blocks do not keep the file's order."""
    count, faces = sum(map(len, blocks)), islice(chain.from_iterable(blocks), _FACES_NAMED)
    named = listed([f"({listed([corner + 1 for corner in face.tolist()], ' ')})" for face in faces])
    more = ", …" if count > _FACES_NAMED else ""
    return f"{counted(count, 'face')} with {fault} left out, on the points {named}{more}."
