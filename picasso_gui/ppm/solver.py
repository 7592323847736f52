"""The one iteration loop. Applications differ in operator, projection and start.

Projections onto feasible weights, row by row along the last axis.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints

Weights = Floats
"""A row a variable; the last axis runs over its states."""
Operator = Callable[[Weights], Weights]
Projection = Callable[[Weights, float], Weights]
"""Maps (L z, μ) to feasible weights. μ is passed apart so that μ = ∞ never multiplies anything."""


class Stop(StrEnum):
    CONVERGED = "converged"
    OSCILLATING = "oscillating"
    STEP_LIMIT = "step limit"


@dataclass(frozen=True)
class Step:
    number: int
    product: Weights
    """L z of the step before, not yet scaled by μ."""
    mu: float
    weights: Weights
    stop: Stop | None
    """Set on the last step only."""
    evidence: Weights | None = None
    """Of a soft step: its product before the echo is taken off."""


def iterate(
    operator: Operator,
    project: Projection,
    start: Weights,
    mu: float = np.inf,
    *,
    growth: float = 1.0,
    max_steps: int = 100,
    tolerance: float = 1e-4,
) -> Iterator[Step]:
    """Yield z ← Project(μ L z), from step 1, until it stops changing (Chen & Candès, 2018)."""
    earlier, current = None, start
    for number in range(1, max_steps + 1):
        progress.report("Iterating")
        product = operator(current)
        following = project(product, mu)
        stop = None
        if np.abs(following - current).max() <= tolerance:
            stop = Stop.CONVERGED
        elif earlier is not None and np.abs(following - earlier).max() <= tolerance / 100:
            stop = Stop.OSCILLATING
        elif number == max_steps:
            stop = Stop.STEP_LIMIT
        yield Step(number, product, mu, following, stop)
        if stop:
            return
        earlier, current, mu = current, following, mu * growth


def one_hot(states: Ints, m: int) -> Weights:
    weights = np.zeros((*states.shape, m), np.float32)
    np.put_along_axis(weights, states[..., None], 1, axis=-1)
    return weights


def onto_simplex(scores: Weights, mu: float) -> Weights:
    """The nearest point to μ·scores with entries ≥ 0 that sum to 1; a corner when μ = ∞."""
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
