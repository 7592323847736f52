"""Least squares on unrounded angles, with outliers rejected by leave-one-out tests.

On a thin graph a false measurement bends a long cycle a little everywhere, so its own residual stays small.
It is detected by its distance from what all the other measurements predict.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.differences.graphs import FactorisedLaplacian, MeasurementGraph
from picasso_gui.ppm.differences.measurements import Differences
from picasso_gui.ppm.solver import Stop

LEAST_SPREAD = 1e-7
"""In radians. A smaller spread is rounding error."""

# These were set by hand, unless they name their data.
_TOLERANCE = math.tau / 100
_GROSS = 100
"""A residual under the tolerance is an outlier only past this many deviations. KITTI 05 reaches 25."""
_SPREADS, _SPREAD_SAMPLE = np.geomspace(LEAST_SPREAD, 2, 50), 1500
"""The candidate spreads, and about how many measurements are used to choose one."""
_PROBES = 32
"""The number of simulated sets of errors. They give each residual's standard deviation to about 12%."""
_MOST_ROUNDS = 20
_RESTART_BUDGET, _MOST_RESTARTS = 12_000, 6
"""If there are outliers, random starts fit this many measurements in all, in at most this many runs."""
_RESOLUTIONS = np.outer([math.radians(1), 0.01, math.tau / 1000], [1, 0.1, 0.01]).ravel()
"""The steps to which people round degrees, radians and turns."""
_FINEST_RESOLUTION = math.radians(0.001)
"""The step assumed for values with more decimals, six significant digits or single precision."""
_LEAST_REDUNDANCY = 1e-10
"""A redundancy below this is rounding error: the measurement is on no cycle."""
_PEAK = 0.375
"""The density of Student's t₄ at 0."""


def wrap_angles(angles: Floats) -> Floats:
    """The same angles between −π and π."""
    nearest: Floats = angles - math.tau * np.rint(angles / math.tau)
    return nearest


@dataclass(frozen=True, eq=False)
class AngleMeasurements:
    """y[e] ≈ x[i[e]] − x[j[e]] in radians. An inlier's variance is spread² / weights[e]."""

    graph: MeasurementGraph
    y: Floats
    weights: Floats
    resolution: float
    """The step to which y was rounded. Cycles of rounded values often close exactly by chance."""

    @classmethod
    def of(cls, rounded: Differences, radians: Floats | None = None) -> Self:
        """Convert measurements to angles, using their unrounded values `radians` if those are given."""
        graph, state = MeasurementGraph.of(rounded), math.tau / rounded.m
        weights = np.ones(len(rounded.y)) if rounded.weights is None else rounded.weights.astype(float)
        if radians is None:
            return cls(graph, rounded.y * state, weights, state)
        return cls(graph, radians, weights, _resolution(radians))

    def residuals(self, angles: Floats) -> Floats:
        return wrap_angles(self.y - self.graph.differences(angles))

    @property
    def rounding(self) -> float:
        """The approximate standard deviation of the rounding error, which does not depend on the weight."""
        return 0.3 * self.resolution

    @cached_property
    def is_consecutive(self) -> Ints:
        """1 between consecutive variables, else 0. These steps fail more rarely than loop closures."""
        is_consecutive: Ints = (np.abs(self.graph.i - self.graph.j) == 1).astype(np.intp)
        return is_consecutive

    def count_by_kind(self, chosen: Bools) -> Floats:
        """Count the chosen measurements among the loop closures and among the consecutive steps."""
        return np.bincount(self.is_consecutive, chosen, 2).astype(float)


class AngleFit(NamedTuple):
    angles: Floats
    kept: Bools
    """The inliers. They span every piece."""
    predicted: Bools
    """The measurements that the other inliers predict."""
    loo_errors: Floats
    """The leave-one-out residual: each measurement's distance from that prediction."""
    prior_odds: Floats
    """The log-odds that a measurement of its kind is an inlier."""
    odds: Floats
    """The posterior log-odds of an inlier, given its leave-one-out residual."""
    spread: float
    evidence: float
    """The log-probability of the measurements and `kept`, over that of pure noise."""
    system: FactorisedLaplacian
    rounds: int = 0
    stop: Stop = Stop.STEP_LIMIT


def multistart_fits(
    measured: AngleMeasurements, robust_start: Callable[[], Floats], rng: np.random.Generator
) -> list[AngleFit]:
    """Fits from several starts, the likeliest first. Most starts are needed only if there are outliers."""
    graph, count = measured.graph, len(measured.y)

    def from_forest(costs: Floats) -> AngleFit:
        return _fit_robustly(measured, np.zeros(graph.n), graph.spanning_forest(costs), rng)

    def from_angles(start: Floats) -> AngleFit:
        errors = np.abs(measured.residuals(start))
        near = errors <= max(3 * float(np.median(errors)), _TOLERANCE / 4)
        return _fit_robustly(measured, start, near | graph.spanning_forest(errors), rng)

    fits = [
        _fit_robustly(measured, _chordal_start(measured), np.ones(count, bool), rng),
        # The second start follows the path, if the variables are numbered along it.
        from_forest(np.abs(graph.i - graph.j) + rng.random(count)),
    ]
    if not all(fit.kept.all() for fit in fits) or fits[0].spread > _TOLERANCE:
        # Use two robust starts, so that one can confirm the other.
        fits += [from_angles(robust_start()) for _ in range(2)]
        for _ in range(min(_RESTART_BUDGET // count, _MOST_RESTARTS)):
            best = max(fits, key=lambda fit: fit.evidence)
            fits.append(from_forest(rng.gumbel(size=count) - best.prior_odds - 2 * best.kept))
    return sorted(fits, key=lambda fit: -fit.evidence)


def _chordal_start(measured: AngleMeasurements) -> Floats:
    """Chordal relaxation: least squares over complex numbers of any length, which has no local optima."""
    graph = measured.graph
    anchors = np.zeros(graph.n, complex)
    anchors[graph.firsts] = 1
    laplacian = FactorisedLaplacian(graph, measured.weights, np.exp(1j * measured.y))
    return np.angle(laplacian.factors.solve(anchors))


def _fit_robustly(
    measured: AngleMeasurements, angles: Floats, kept: Bools, rng: np.random.Generator
) -> AngleFit:
    """Alternate fitting the inliers and testing each measurement, until a set of inliers recurs."""
    probes = rng.standard_normal((len(kept), _PROBES)) / np.sqrt(measured.weights)[:, None]
    seen = set()
    for rounds in range(1, _MOST_ROUNDS + 1):
        seen.add(kept.tobytes())
        fit = _fit(measured, angles, kept, probes)._replace(rounds=rounds)
        angles, kept = fit.angles, _inliers(measured, fit)
        if kept.tobytes() in seen:
            return fit._replace(stop=Stop.CONVERGED)
    return fit


def _fit(measured: AngleMeasurements, angles: Floats, kept: Bools, probes: Floats) -> AngleFit:
    graph, weights = measured.graph, measured.weights
    system = FactorisedLaplacian(graph, weights * kept)
    for _ in range(_MOST_ROUNDS):  # One step is exact, unless it takes a residual past half a turn.
        moves = system.fit(measured.residuals(angles))
        angles = angles + moves
        if np.abs(moves).max() < LEAST_SPREAD:
            break
    residuals = measured.residuals(angles)
    # Simulate each residual's variance at a spread of 1, because the inverse Laplacian is too large.
    variances = np.square(probes - graph.differences(system.fit(probes))).mean(axis=1)
    redundancy = np.where(kept, np.minimum(weights * variances, 1), 1)
    predicted = redundancy > _LEAST_REDUNDANCY
    redundancy = np.maximum(redundancy, _LEAST_REDUNDANCY)
    errors, scales = residuals / redundancy, np.sqrt(np.maximum(variances, 1e-30)) / redundancy
    inliers, outliers = measured.count_by_kind(kept), measured.count_by_kind(~kept)
    # Floor the odds at 1, so that measurements that a start left out untested can return.
    prior_odds = np.log(np.maximum((inliers + 0.5) / (outliers + 0.5), 1))[measured.is_consecutive]
    tested = errors[predicted], scales[predicted], redundancy[predicted]
    spread = _likeliest_spread(*tested, measured.resolution)
    odds = prior_odds + predicted * np.log(_inlier_ratio(errors, spread * scales))
    by_rounding = 4 * measured.rounding * np.maximum(scales, 1 / np.sqrt(redundancy))
    is_slight = np.abs(errors) < np.minimum(_TOLERANCE, np.maximum(_GROSS * spread * scales, by_rounding))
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
    return AngleFit(angles, kept, predicted, errors, prior_odds, odds, spread, float(evidence), system)


def _inliers(measured: AngleMeasurements, fit: AngleFit) -> Bools:
    """Drop only the worse half of the suspects, because an outlier makes its neighbours look wrong too."""
    suspects = fit.kept & fit.predicted & (fit.odds < 0)
    kept: Bools = fit.kept | (fit.odds > 0)
    if suspects.any():
        kept &= ~(suspects & (fit.odds <= np.median(fit.odds[suspects])))
        kept |= measured.graph.spanning_forest(np.where(kept, -np.inf, -fit.odds))
    return kept


def _likeliest_spread(errors: Floats, scales: Floats, redundancy: Floats, resolution: float) -> float:
    """Fit the inliers' spread, allowing for uniform outliers.

    Measurements in series share one residual, so each is weighted by its redundancy.
    """
    sample = slice(None, None, 1 + len(errors) // _SPREAD_SAMPLE)
    widths = _SPREADS[:, None] * scales[sample]
    # No rounded value has a density above 1 / resolution.
    ratios = _inlier_ratio(errors[sample], widths) * widths / np.hypot(widths, _PEAK * resolution)
    likelihoods = [np.log(clean * ratios + 1 - clean) @ redundancy[sample] for clean in (0.2, 0.6, 0.9, 0.99)]
    return float(_SPREADS[np.max(likelihoods, axis=0).argmax()])


def _inlier_ratio(errors: Floats, scales: Floats) -> Floats:
    """An inlier's density divided by an outlier's. Real errors have long tails, so it is Student's t₄."""
    base = 1 + np.square(errors / scales) / 4
    ratio: Floats = _PEAK * math.tau / (scales * base * base * np.sqrt(base))
    # A residual whose uncertainty spans the circle carries no information.
    return np.where(scales > 2, 1, ratio)


def _resolution(y: Floats) -> float:
    """Detect the step to which the values were rounded."""
    fitting = (step for step in _RESOLUTIONS if np.abs(wrap_angles(y / step * math.tau)).max() < 1e-3)
    return float(max(fitting, default=_FINEST_RESOLUTION))


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
