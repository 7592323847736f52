"""Recovery thresholds for aligning differences, and their error measures (Chen & Candès, 2018)."""

import math
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Floats, Ints


class Threshold(NamedTuple):
    value: float
    formula: str


class NearestShift(NamedTuple):
    kl_min: float
    shift: int


BASIN = 0.5
"""PPM succeeds from any start with ‖z − x‖ < 0.5‖x‖."""


def corruption_threshold(n: int, m: int, observed: float = 1) -> Threshold:
    """The π₀ above which PPM is exact for large n, with a fraction p of the pairs measured.

    The bound for fixed m falls as m grows, but under 1/√(np) the signal's eigenvalue is lost in the noise.
    """
    partners, p = n * observed, "p" if observed < 1 else ""
    fixed_m = Threshold(2 * math.sqrt(math.log(n) / (m * partners)), f"2√(ln n / mn{p})")
    return max(fixed_m, Threshold(1 / math.sqrt(partners), "1/√(np)" if p else "1/√n"))


def kl_threshold(n: int, observed: float = 1) -> Threshold:
    """For large n and fixed m, PPM is exact above this KL_min, and no method is below it."""
    return Threshold(4 * math.log(n) / (n * observed), "4 ln n / np" if observed < 1 else "4 ln n / n")


def corruption_limit(n: int, m: int, observed: float = 1) -> float:
    """The π₀ at which KL_min = π₀ ln(1 + mπ₀/(1 − π₀)) meets its threshold, by bisection."""
    wanted, low, high = kl_threshold(n, observed).value, 0.0, 1.0
    for _ in range(40):
        pi0 = (low + high) / 2
        low, high = (pi0, high) if pi0 * math.log1p(m * pi0 / (1 - pi0)) < wanted else (low, pi0)
    return high


def nearest_shift(p0: Floats) -> NearestShift:
    """The least KL(P₀ ‖ Pₗ) over 0 < l < m, where Pₗ(y) = P₀(y − l). It is infinite if no Pₗ covers P₀."""

    def against_shifts(values: Floats) -> Floats:
        return np.fft.irfft(np.fft.rfft(p0) * np.fft.rfft(values).conj(), len(p0))

    expected = against_shifts(np.log(np.where(p0 > 0, p0, 1)))
    uncovered = against_shifts((p0 == 0).astype(float)) > 1e-12
    divergences = np.where(uncovered, np.inf, np.maximum(expected[0] - expected, 0))[1:]
    # Rounding gives a tie, as between all shifts under random corruption, to the smallest shift.
    shift = int(divergences.round(11).argmin())
    return NearestShift(float(divergences[shift]), shift + 1)


def distance_to_truth(weights: Floats, truth: Ints, offset: int) -> float:
    """‖z − x‖ / ‖x‖, where x has a 1 at each true state plus `offset`."""
    n, m = weights.shape
    on_truth = weights[np.arange(n), (truth + offset) % m].sum(dtype=float)
    return math.sqrt(max(np.square(weights).sum(dtype=float) - 2 * on_truth + n, 0) / n)


def best_offset(states: Ints, truth: Ints, m: int) -> int:
    """The global offset by which most states exceed the truth."""
    return int(np.bincount((states - truth) % m).argmax())


def misclassified(states: Ints, truth: Ints, m: int) -> int:
    """The number of wrong states, up to the global offset."""
    return int(np.count_nonzero((states - truth - best_offset(states, truth, m)) % m))
