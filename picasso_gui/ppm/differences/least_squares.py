"""Least squares on unrounded angles, with outliers rejected by leave-one-out tests.

On a thin graph a false measurement bends a long cycle a little everywhere, so its own residual stays small.
What shows it is how far it lies from what all the other measurements predict.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.differences.graphs import Factorised, Graph
from picasso_gui.ppm.differences.operators import Differences
from picasso_gui.ppm.solver import Stop

LEAST_SPREAD = 1e-7
"""In radians. Any less is rounding error."""
_RESOLUTIONS = np.outer([math.radians(1), 0.01, math.tau / 1000], [1, 0.1, 0.01]).ravel()
"""The steps to which people round degrees, radians and turns."""
_FINEST_RESOLUTION = math.radians(0.001)
"""Covers more decimals, six significant digits and single precision."""
_SPREADS = np.geomspace(LEAST_SPREAD, 2, 50)
_SPREAD_SAMPLE = 1500
"""About this many measurements choose among those."""
_PROBES = 32
"""Simulated sets of errors. They give each residual's standard deviation to about 12%."""
_UNCHECKED = 1e-10
"""A redundancy below this is rounding error: the measurement is on no cycle."""
TOLERANCE = math.tau / 100
_GROSS = 100
"""A miss within the tolerance is an outlier only past this many standard deviations. KITTI 05 reaches 25."""
_PEAK = 0.375
"""The density of Student's t₄ at 0."""
_MOST_ROUNDS = 20
_RESTART_BUDGET = 12_000
"""Measurements to fit again from random starts where there are outliers, in at most 6 rounds."""


def wrapped(angles: Floats) -> Floats:
    """The same angles between −π and π."""
    nearest: Floats = angles - math.tau * np.rint(angles / math.tau)
    return nearest


def _resolution(y: Floats) -> float:
    fitting = (step for step in _RESOLUTIONS if np.abs(wrapped(y / step * math.tau)).max() < 1e-3)
    return float(max(fitting, default=_FINEST_RESOLUTION))


@dataclass(frozen=True, eq=False)
class Angles:
    """y[e] ≈ x[i[e]] − x[j[e]] in radians. An inlier's variance is spread² / weights[e]."""

    graph: Graph
    y: Floats
    weights: Floats
    resolution: float
    """The step to which y was rounded. Cycles of rounded values often close exactly by chance."""

    @classmethod
    def of(cls, rounded: Differences, radians: Floats | None = None) -> Self:
        """The same measurements as angles, or with the values that they had before they were rounded."""
        graph, state = Graph(rounded.i, rounded.j, rounded.n), math.tau / rounded.m
        weights = np.ones(len(rounded.y)) if rounded.weights is None else rounded.weights.astype(float)
        if radians is None:
            return cls(graph, rounded.y * state, weights, state)
        return cls(graph, radians, weights, _resolution(radians))

    def residuals(self, angles: Floats) -> Floats:
        return wrapped(self.y - self.graph.differences(angles))

    @property
    def rounding(self) -> float:
        """About the standard deviation of the error that rounding adds, whatever the weight."""
        return 0.3 * self.resolution

    @cached_property
    def kinds(self) -> Ints:
        """1 between consecutive variables, else 0. A path's steps fail more rarely than its loop closures."""
        kinds: Ints = (np.abs(self.graph.i - self.graph.j) == 1).astype(np.intp)
        return kinds

    def by_kind(self, chosen: Bools) -> Floats:
        return np.bincount(self.kinds, chosen, 2).astype(float)


class AngleFit(NamedTuple):
    angles: Floats
    kept: Bools
    """The inliers. They span every piece."""
    checked: Bools
    """The measurements that the other inliers predict."""
    misses: Floats
    """How far each lies from that prediction."""
    prior_odds: Floats
    """The log-odds that a measurement of its kind is an inlier."""
    odds: Floats
    """The same, given its miss."""
    spread: float
    evidence: float
    """The log-probability of the measurements and `kept`, over that of pure noise."""
    system: Factorised
    rounds: int = 0
    stop: Stop = Stop.STEP_LIMIT


def rival_fits(
    measured: Angles, robust_start: Callable[[], Floats], rng: np.random.Generator
) -> list[AngleFit]:
    """Fits from several starts, the likeliest first. Most starts are needed only if there are outliers."""
    graph, count = measured.graph, len(measured.y)

    def from_forest(costs: Floats) -> AngleFit:
        return _refined(measured, np.zeros(graph.n), graph.spanning_forest(costs), rng)

    def from_angles(start: Floats) -> AngleFit:
        misses = np.abs(measured.residuals(start))
        near = misses <= max(3 * float(np.median(misses)), TOLERANCE / 4)
        return _refined(measured, start, near | graph.spanning_forest(misses), rng)

    fits = [
        _refined(measured, _chordal_start(measured), np.ones(count, bool), rng),
        from_forest(np.abs(graph.i - graph.j) + rng.random(count)),  # Along the path, if they are in order.
    ]
    if not all(fit.kept.all() for fit in fits) or fits[0].spread > TOLERANCE:
        # Two, so that a good fit can be confirmed.
        fits += [from_angles(robust_start()) for _ in range(2)]
        for _ in range(min(_RESTART_BUDGET // count, 6)):
            leader = max(fits, key=lambda fit: fit.evidence)
            fits.append(from_forest(rng.gumbel(size=count) - leader.prior_odds - 2 * leader.kept))
    return sorted(fits, key=lambda fit: -fit.evidence)


def _chordal_start(measured: Angles) -> Floats:
    """Least squares over complex numbers of any length, which has no local optima."""
    graph = measured.graph
    ties = np.zeros(graph.n, complex)
    ties[graph.firsts] = 1
    return np.angle(Factorised(graph, measured.weights, np.exp(1j * measured.y)).factors.solve(ties))


def _refined(measured: Angles, angles: Floats, kept: Bools, rng: np.random.Generator) -> AngleFit:
    """Fit the inliers, test every measurement against the rest, and repeat until the inliers settle."""
    errors = rng.standard_normal((len(kept), _PROBES)) / np.sqrt(measured.weights)[:, None]
    seen = set()
    for rounds in range(1, _MOST_ROUNDS + 1):
        seen.add(kept.tobytes())
        fit = _fit(measured, angles, kept, errors)._replace(rounds=rounds)
        angles, kept = fit.angles, _inliers(measured, fit)
        if kept.tobytes() in seen:
            return fit._replace(stop=Stop.CONVERGED)
    return fit


def _fit(measured: Angles, angles: Floats, kept: Bools, errors: Floats) -> AngleFit:
    graph, weights = measured.graph, measured.weights
    system = Factorised(graph, weights * kept)
    for _ in range(_MOST_ROUNDS):  # One step is exact, unless it takes a residual past half a turn.
        moves = system.fit(measured.residuals(angles))
        angles = angles + moves
        if np.abs(moves).max() < LEAST_SPREAD:
            break
    residuals = measured.residuals(angles)
    # The variance of each residual at a spread of 1, by simulation: the inverse Laplacian is too large.
    variances = np.square(errors - graph.differences(system.fit(errors))).mean(axis=1)
    redundancy = np.where(kept, np.minimum(weights * variances, 1), 1)
    checked = redundancy > _UNCHECKED
    redundancy = np.maximum(redundancy, _UNCHECKED)
    misses, scales = residuals / redundancy, np.sqrt(np.maximum(variances, 1e-30)) / redundancy
    inliers, outliers = measured.by_kind(kept), measured.by_kind(~kept)
    # The floor gives a chance to those that a start has left out untested.
    prior_odds = np.log(np.maximum((inliers + 0.5) / (outliers + 0.5), 1))[measured.kinds]
    spread = _likeliest_spread(misses[checked], scales[checked], redundancy[checked], measured.resolution)
    odds = prior_odds + checked * np.log(_lift(misses, spread * scales))
    by_rounding = 4 * measured.rounding * np.maximum(scales, 1 / np.sqrt(redundancy))
    is_slight = np.abs(misses) < np.minimum(TOLERANCE, np.maximum(_GROSS * spread * scales, by_rounding))
    odds = np.where(is_slight, np.maximum(odds, 1), odds)
    cycles = int(kept.sum()) - graph.n + len(graph.firsts)
    squares = float(weights[kept] @ residuals[kept] ** 2)
    spread = math.sqrt(squares / cycles) if cycles else 0
    variance = max(spread, measured.rounding) ** 2 if cycles else 1
    evidence = (
        (np.log(weights[kept]).sum() - system.log_determinant() - squares / variance) / 2
        + cycles * math.log(math.tau / variance) / 2
        + sum(map(_log_beta, inliers + 0.5, outliers + 0.5))
    )
    return AngleFit(angles, kept, checked, misses, prior_odds, odds, spread, float(evidence), system)


def _inliers(measured: Angles, fit: AngleFit) -> Bools:
    """One outlier makes its neighbours look wrong too, so only the worse half of the suspects go at once."""
    suspects = fit.kept & fit.checked & (fit.odds < 0)
    kept: Bools = fit.kept | (fit.odds > 0)
    if suspects.any():
        kept &= ~(suspects & (fit.odds <= np.median(fit.odds[suspects])))
        kept |= measured.graph.spanning_forest(np.where(kept, -np.inf, -fit.odds))
    return kept


def _likeliest_spread(misses: Floats, scales: Floats, redundancy: Floats, resolution: float) -> float:
    """Among uniform outliers. Measurements in series share one miss, and one unit of redundancy."""
    some = slice(None, None, 1 + len(misses) // _SPREAD_SAMPLE)
    widths = _SPREADS[:, None] * scales[some]
    # No rounded value has a density above 1 / resolution.
    lifts = _lift(misses[some], widths) * widths / np.hypot(widths, _PEAK * resolution)
    likelihoods = [np.log(clean * lifts + 1 - clean) @ redundancy[some] for clean in (0.2, 0.6, 0.9, 0.99)]
    return float(_SPREADS[np.max(likelihoods, axis=0).argmax()])


def _lift(misses: Floats, scales: Floats) -> Floats:
    """An inlier's density over an outlier's. Real errors have long tails, so it is Student's t₄."""
    base = 1 + np.square(misses / scales) / 4
    lift: Floats = _PEAK * math.tau / (scales * base * base * np.sqrt(base))
    # A miss that may be a whole turn tells nothing.
    return np.where(scales > 2, 1, lift)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
