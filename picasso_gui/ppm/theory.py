"""What the theorems promise, and the error that they speak of (Chen & Candès, 2018)."""

import math
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Ints


class Threshold(NamedTuple):
    value: float
    formula: str


def corruption_threshold(n: int, m: int) -> Threshold:
    """The π₀ above which PPM is exact for large n, with every pair measured.

    The bound for fixed m falls as m grows, but under 1/√n the signal's eigenvalue is lost in the noise.
    """
    fixed_m = Threshold(2 * math.sqrt(math.log(n) / (m * n)), "2√(ln n / mn)")
    return max(fixed_m, Threshold(1 / math.sqrt(n), "1/√n"))


def best_offset(states: Ints, truth: Ints, m: int) -> int:
    """The global offset by which most states exceed the truth."""
    return int(np.bincount((states - truth) % m).argmax())


def misclassified(states: Ints, truth: Ints, m: int) -> int:
    """The number of wrong states, up to the global offset."""
    return int(np.count_nonzero((states - truth - best_offset(states, truth, m)) % m))
