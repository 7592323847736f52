"""Shapes on a Cartesian grid, where they can be compared and turned about any axis."""

from collections.abc import Sequence
from itertools import permutations, product

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.ppm.shape_scores import blur, histogram

_SIGNED = np.array(
    [
        np.diag(signs)[list(order)]
        for order in permutations(range(3))
        for signs in product((1.0, -1), repeat=3)
    ]
)
CUBE = _SIGNED[np.linalg.det(_SIGNED) > 0]
"""The 24 rotations of a cube, the identity first."""


def volumes_of(clouds: Sequence[Floats], rotations: Floats, side: int) -> Floats:
    """[shape, x, y, z]: the root of the blurred density of each rotated cloud, of unit norm."""
    turns, smooth = rotations.astype(np.float32), blur(side, side)
    counts = np.stack(
        [histogram((turn[::-1] @ cloud.T).T, side, side) for cloud, turn in zip(clouds, turns, strict=True)]
    )
    density = smooth @ (smooth @ counts @ smooth).reshape(len(clouds), side, -1)
    volumes: Floats = np.sqrt(density / density.sum((1, 2), keepdims=True)).reshape(counts.shape)
    return volumes


def cube_overlaps(volumes: Floats, others: Floats) -> Floats:
    """[symmetry, volume, other], for a cube's 48 rotations and reflections, the identity first."""
    rows = volumes.reshape(len(volumes), -1)
    overlaps = []
    for order in permutations((1, 2, 3)):
        turned = np.ascontiguousarray(others.transpose(0, *order))
        for x, y, z in product((1, -1), repeat=3):
            overlaps.append(rows @ turned[:, ::x, ::y, ::z].reshape(len(others), -1).T)
    return np.array(overlaps)
