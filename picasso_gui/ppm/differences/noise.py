"""Noise distributions P₀ over 0 … m−1, and measurements simulated with them.

The noise, as estimated from what a set of states leaves unexplained.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.ppm.differences.operators import PAIRS_AT_ONCE, Differences, centred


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


_AT_ONCE = 2**16
_EVIDENCE = 4.0
"""The log-likelihood that a spread must gain over plain corruption."""
_REACH = 3.5
"""In spreads: farther than this, a measurement disagrees."""
_FINE_STEPS = np.geomspace(0.8, 1.25, 9)


@dataclass(frozen=True)
class Noise:
    """A share of the errors follow exp(−z²/2σ²) for |z| ≤ m/2, and the others are uniform."""

    m: int
    clean: float
    """π₀, the share that is not uniform."""
    spread: float
    """σ, in states. It is 0 under random corruption."""

    @cached_property
    def chances(self) -> Floats:
        """P₀: the chance of each error 0 … m−1."""
        chances: Floats = self.clean * _bells(self.m, np.array([self.spread]))[0] + (1 - self.clean) / self.m
        return chances

    @cached_property
    def scores(self) -> Floats:
        """log P₀, less its value for an outlier."""
        return np.asarray(np.log(self.chances * self.m / (1 - self.clean)).astype(np.float32))

    @property
    def reach(self) -> int:
        """The largest error that the spread explains."""
        return int(_REACH * self.spread)


class Fit(NamedTuple):
    noise: Noise
    """With a cautious clean share, which suits further steps."""
    clean: float
    """The clean share if the states are right."""
    likelihood: float
    """The log-likelihood of the states, for comparing them with others."""
    residuals: Ints


def fit_noise(measured: Differences, states: Ints, pieces: int = 1, every: int = 1) -> Fit:
    """The likeliest noise given the states, from every so many measurements."""
    sample = measured.thinned(every)
    m, residuals = measured.m, sample.residuals(states)
    counts = np.zeros(m)
    for first in progress.track("Estimating the noise", range(0, len(residuals), _AT_ONCE)):
        part = slice(first, first + _AT_ONCE)
        counts += np.bincount(residuals[part], None if sample.weights is None else sample.weights[part], m)
    telling = counts * len(residuals) / counts.sum()
    # The states can satisfy the measurements of a spanning tree whatever the noise.
    free = (measured.n - pieces) / every
    telling[0] += 1 - np.clip(telling[0] - max(telling[1], telling[-1]), 0, free)
    noise = _likeliest(telling, _coarse_spreads(m))
    if noise.spread:
        noise = _likeliest(telling, noise.spread * _FINE_STEPS)
    clean = float(counts @ -np.expm1(-noise.scores) / counts.sum())
    # Likewise, least squares absorb a part of the spread.
    absorbed = min(free / (clean * len(residuals) + 1), 0.6)
    widened = Noise(m, noise.clean, noise.spread / math.sqrt(1 - absorbed))
    return Fit(widened, clean, float(counts @ np.log(noise.chances)), residuals)


@cache
def _coarse_spreads(m: int) -> Floats:
    return np.append(0, np.geomspace(0.25, m / 3, 24) if m > 3 else [])


def _likeliest(counts: Floats, spreads: Floats) -> Noise:
    """Maximum likelihood: for each of the spreads, a bisection for the clean share."""
    m, seen = len(counts), np.flatnonzero(counts)
    counts, lifts = counts[seen], m * _bells(m, spreads)[:, seen] - 1
    logit, step = np.zeros((len(spreads), 1)), math.log(counts.sum() + 1) / 2 + 1
    for _ in range(18):
        clean = 1 / (1 + np.exp(-logit))
        logit += step * np.sign((lifts / (1 + clean * lifts)) @ counts)[:, None]
        step /= 2
    best = np.argmax(np.log1p(clean * lifts) @ counts - _EVIDENCE * (spreads > 0))
    return Noise(m, float(clean[best, 0]), float(spreads[best]))


def _bells(m: int, spreads: Floats) -> Floats:
    distances = centred(np.arange(m), m) / np.maximum(spreads, 1e-3)[:, None]
    heights = np.exp(-np.minimum(distances**2 / 2, 100))
    bells: Floats = heights / heights.sum(axis=1, keepdims=True)
    return bells
