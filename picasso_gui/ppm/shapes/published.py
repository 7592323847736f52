"""The published cost (Chen & Candès, 2018): the mean squared distance to the nearest point, at 32 angles.

That mean is one shape's density times the other's squared distance transform. On a cylindrical grid it is
a correlation over the angle, so no pair needs a search for neighbours.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats
from picasso_gui.errors import require_memory
from picasso_gui.ppm.shapes.scores import (
    ANGLES,
    STATES,
    PairScores,
    batches,
    curves_of,
    described,
    front_series,
)

_RINGS, _LEVELS, _VOXELS = 24, 40, 48


def published_scores(clouds: Sequence[Floats]) -> PairScores:
    n = len(clouds)
    require_memory(500 * n**2 + 600_000 * n, f"Aligning {n:,} shapes", "Align fewer at a time.")
    reach = max(float(np.linalg.norm(cloud, axis=1).max()) for cloud in clouds)
    densities, distances = np.empty((2, STATES // 2 + 1, n, _RINGS * _LEVELS), np.complex64)
    for k, cloud in enumerate(progress.track("Describing shapes", clouds)):
        densities[:, k] = _series(_density(cloud / reach)) * STATES
        distances[:, k] = _series(_squared_distances(cloud / reach)) * reach**2
    costs = np.empty((STATES // 2, n, n), np.float32)
    for batch in progress.track("Scoring pairs", batches(n)):
        there = densities[:, batch].conj() @ distances.mT
        back = distances[:, batch].conj() @ densities.mT
        costs[:, batch] = curves_of(there + back)[::2] / 2
    costs[:, range(n), range(n)] = 0
    votes = np.empty((STATES // 4 + 1, n, n), np.complex64)
    support = np.maximum(np.ptp(costs, axis=0).sum(1), 1e-9)
    for batch in progress.track("Scoring pairs", batches(n)):
        votes[:, batch] = np.fft.rfft(-costs[:, batch] / support.mean(), axis=0, norm="forward")
    votes[0] = 0
    return PairScores(
        votes, None, support / support.mean(), described(front_series, clouds), lambda i, j: costs[:, i, j]
    )


def _series(grid: Floats) -> Complexes:
    return np.fft.rfft(grid.reshape(STATES, -1), axis=0, norm="forward")


def _density(cloud: Floats) -> Floats:
    """Each point in the unit ball, shared among its eight nearest nodes of [angle, ring, level]."""
    x, y, z = cloud.T.astype(np.float64)
    places = np.array(
        [np.arctan2(y, x) / ANGLES[1], np.hypot(x, y) * (_RINGS - 1), (z + 1) / 2 * (_LEVELS - 1)]
    )
    below, beyond = np.divmod(places, 1)
    density = np.zeros(STATES * _RINGS * _LEVELS)
    for corner in np.array(list(product((0, 1), repeat=3)))[..., None]:
        nodes = np.ravel_multi_index(
            tuple(below.astype(np.intp) + corner), (STATES, _RINGS, _LEVELS), ("wrap", "clip", "clip")
        )
        density += np.bincount(nodes, np.where(corner, beyond, 1 - beyond).prod(0), len(density))
    return density / len(cloud)


def _squared_distances(cloud: Floats) -> Floats:
    """From each node to the cloud. The transform names a near point, and the distance to it is exact."""
    from scipy.ndimage import distance_transform_edt

    def voxels(points: Floats) -> tuple[np.ndarray, ...]:
        return tuple(np.clip((points.T + 1) / 2 * _VOXELS, 0, _VOXELS - 1).astype(np.intp))

    owners = np.full((_VOXELS,) * 3, -1)
    owners[voxels(cloud)] = np.arange(len(cloud))
    nearest = owners[tuple(distance_transform_edt(owners < 0, return_distances=False, return_indices=True))]
    angle, ring, level = np.meshgrid(
        ANGLES, np.linspace(0, 1, _RINGS), np.linspace(-1, 1, _LEVELS), indexing="ij"
    )
    nodes = np.stack([ring * np.cos(angle), ring * np.sin(angle), level], -1).reshape(-1, 3)
    squares: Floats = np.square(nodes - cloud[nearest[voxels(nodes)]]).sum(1)
    return squares
