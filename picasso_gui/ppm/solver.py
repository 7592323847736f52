"""The one iteration loop. Applications differ in operator, projection and start.

Projections onto feasible weights, row by row along the last axis.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats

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
