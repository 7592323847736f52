"""Noise distributions P₀ over 0 … m−1, and measurements simulated with them."""

import math
from collections.abc import Callable

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.ppm.operators import PAIRS_AT_ONCE, Differences


def corruption(m: int, pi0: float) -> Floats:
    """No error with probability π₀, and otherwise a uniform one."""
    p0 = np.full(m, (1 - pi0) / m)
    p0[0] += pi0
    return p0


def modified_gaussian(m: int, sigma: float) -> Floats:
    """P₀(z) ∝ exp(−z²/2σ²), with z taken the short way round the circle."""
    errors = np.arange(m)
    heights: Floats = np.exp(-0.5 * (np.minimum(errors, m - errors) / sigma) ** 2)
    return heights / float(heights.sum())


def stretched(heights: Floats, m: int) -> Floats:
    """The P₀ over m states whose shape round the circle is that of `heights`."""
    if len(heights) != m:
        # Each bar is centred on its error, so the circle starts half-way through the first.
        halves = np.roll(np.repeat(heights, 2), -1)
        edges = (np.arange(m + 1) - 0.5) / m
        mass = np.append(0, np.cumsum(halves))
        below = np.interp(edges % 1, np.linspace(0, 1, len(mass)), mass) + mass[-1] * np.floor(edges)
        heights = np.diff(below).clip(0)
    p0: Floats = heights / heights.sum()
    return p0


def random_corruption(
    truth: Ints, m: int, pi0: float, rng: np.random.Generator, observed: float = 1
) -> Differences:
    """The true difference with probability π₀, else a uniform draw."""

    def corrupted(clean: Ints) -> Ints:
        return np.where(rng.random(len(clean)) < pi0, clean, rng.integers(m, size=len(clean)))

    return _measure(truth, m, observed, corrupted, rng)


def with_noise(truth: Ints, p0: Floats, rng: np.random.Generator, observed: float = 1) -> Differences:
    """y = xᵢ − xⱼ + η mod m, with η drawn from P₀."""
    m = len(p0)
    return _measure(truth, m, observed, lambda clean: (clean + rng.choice(m, len(clean), p=p0)) % m, rng)


def _measure(
    truth: Ints, m: int, observed: float, spoil: Callable[[Ints], Ints], rng: np.random.Generator
) -> Differences:
    """Each pair i > j with probability `observed`, row by row. Unobserved pairs cost no time."""
    n = len(truth)
    pairs = n * (n - 1) // 2
    room = min(pairs, math.ceil(pairs * observed + 10 * math.sqrt(pairs * observed) + 10))
    i, j, y = np.empty((3, room), np.int32)
    count, last = 0, -1
    while last < pairs - 1 and count < room:
        progress.report("Measuring", count / room)
        size = min(PAIRS_AT_ONCE // 2, room - count)
        places = last + np.cumsum(rng.geometric(observed, size) if observed < 1 else np.ones(size, int))
        last, places = int(places[-1]), places[places < pairs]
        rows = ((1 + np.sqrt(1 + 8.0 * places)) / 2).astype(np.int64)
        batch = slice(count, count := count + len(places))
        i[batch], j[batch] = rows, places - rows * (rows - 1) // 2
        y[batch] = spoil((truth[i[batch]] - truth[j[batch]]) % m)
    return Differences(i[:count], j[:count], y[:count], n, m)
