"""A rigid object's points in 3D, from affine views with gaps and wrong matches (Tomasi & Kanade, 1992)."""

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.ppm.matching_pairs import squared

ROUNDS = 12
RIGID_MISS = 0.015
"""The most that a rigid object's median squared miss may be, times its number of landmarks."""


def rigid_structure(views: Complexes, seen: Bools, mean: Complexes) -> tuple[Floats, Floats] | None:
    """Orthonormal columns that span x, y, z and 1, and each point's squared miss. None if it is not rigid.

    `views` is (frames, landmarks), laid over `mean`, with estimates where they are not seen.
    """
    n, m = seen.shape
    freedom = 1 - (8 * n + 3 * m - 12) / (2 * seen.sum())
    if freedom < 0.25:
        return None
    flat = np.linalg.qr(np.stack([np.ones(m), mean.real, mean.imag], 1))[0]
    # Rare landmarks may be clutter, whose scatter would pass for depth.
    share = seen.mean(0) ** 2
    parallax = (views - weighted_fit(flat, views, np.tile(share, (n, 1))) @ flat.T) * share
    depth = np.linalg.eigh((parallax.conj().T @ parallax).real)[1][:, -1]
    structure, weights = np.column_stack([flat, depth]), seen + 1e-4
    for _ in progress.track("Fitting a rigid object", range(ROUNDS)):
        cameras = weighted_fit(structure, views, weights)
        axes = np.concatenate([cameras.real, cameras.imag])
        rest = views - cameras[:, :1] * structure[:, 0]
        both = np.concatenate([rest.real, rest.imag])
        structure[:, 1:] = weighted_fit(axes[:, 1:], both.T, np.tile(weights.T, 2)).real
        misses = squared(views - cameras @ structure.T)
        usual = np.median(misses[seen]) + 1e-12
        structure, weights = np.linalg.qr(structure)[0], seen / (1 + misses / (4 * usual)) + 1e-6
    return (structure, misses / freedom) if usual / freedom * seen.sum(1).max() < RIGID_MISS else None


def weighted_fit(design: Floats, rows: Complexes, weights: Floats) -> Complexes:
    """For each of `rows`, its least-squares coefficients on the columns of `design`."""
    size = design.shape[1]
    normal = (weights @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)).reshape(
        -1, size, size
    )
    solved = np.linalg.solve(normal + 1e-9 * np.eye(size), ((weights * rows) @ design)[..., None])
    return solved[..., 0]
