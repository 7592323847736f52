"""Projections of scores onto feasible weights, row by row along the last axis."""

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.ppm.solver import Weights


def one_hot(states: Ints, m: int) -> Weights:
    weights = np.zeros((*states.shape, m), np.float32)
    np.put_along_axis(weights, states[..., None], 1, axis=-1)
    return weights


def onto_simplex(scores: Weights, mu: float) -> Weights:
    """Project each row of μ·scores onto the simplex: the nearest row with entries ≥ 0 that sum to 1.

    With μ = ∞ the result is one-hot, with its 1 at the largest score.
    """
    m = scores.shape[-1]
    if mu > 1e30:
        return one_hot(scores.argmax(-1), m)
    # A scaled score more than 1 below its row's largest projects to 0, so clipping it is harmless and avoids
    # overflow with a huge μ. Clip at 2, because clipping at 1 would leave a rounding error in place of 0.
    gaps = scores - scores.max(-1, keepdims=True)
    scaled = np.maximum(gaps, -2 / max(mu, 1e-30)) * float(mu)
    sums = np.cumsum(np.sort(scaled)[..., ::-1], axis=-1)
    threshold = ((sums - 1) / np.arange(1, m + 1, dtype=sums.dtype)).max(-1, keepdims=True)
    weights: Weights = np.maximum(scaled - threshold, 0)
    return weights
