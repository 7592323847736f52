"""Projections of scores onto feasible weights, row by row along the last axis."""

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.ppm.solver import Weights


def one_hot(states: Ints, m: int) -> Weights:
    weights = np.zeros((*states.shape, m), np.float32)
    np.put_along_axis(weights, states[..., None], 1, axis=-1)
    return weights


def onto_simplex(scores: Weights, mu: float) -> Weights:
    """Simplex projection: the nearest point to μ·scores with entries ≥ 0 that sum to 1.

    With μ = ∞ it is the corner of the largest score.
    """
    m = scores.shape[-1]
    if mu > 1e30:
        return one_hot(scores.argmax(-1), m)
    # Entries more than 1 below the largest end at 0 anyway, so clipping them keeps a huge μ in range.
    # Clipping at 1 itself would leave a rounding error in place of 0.
    gaps = scores - scores.max(-1, keepdims=True)
    scaled = np.maximum(gaps, -2 / max(mu, 1e-30)) * float(mu)
    sums = np.cumsum(np.sort(scaled)[..., ::-1], axis=-1)
    threshold = ((sums - 1) / np.arange(1, m + 1, dtype=sums.dtype)).max(-1, keepdims=True)
    weights: Weights = np.maximum(scaled - threshold, 0)
    return weights
