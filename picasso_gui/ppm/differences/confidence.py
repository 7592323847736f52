"""Doubt about whole regions. On a thin graph every variable can fit its partners and still be far off.

The chance that each angle is right, from samples of what else the measurements allow.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.differences.graphs import Factorised, Graph
from picasso_gui.ppm.differences.least_squares import LEAST_SPREAD, AngleFit, Angles
from picasso_gui.ppm.differences.noise import fit_noise
from picasso_gui.ppm.differences.operators import Differences, centred
from picasso_gui.ppm.differences.steps import leeway

_BUDGET = 40_000
"""Measurements to solve again, in 2 to 8 rounds."""


def steadiness(
    measured: Differences,
    states: Ints,
    piece_of: Ints,
    solve: Callable[[Differences, np.random.Generator], Ints],
    rng: np.random.Generator,
) -> Floats:
    """How often each state is found again from measurements simulated with the fitted noise (a bootstrap)."""
    m, count = measured.m, len(measured.y)
    _, piece_of = np.unique(piece_of, return_inverse=True)
    fit = fit_noise(measured, states, int(piece_of.max()) + 1)
    # The noise's own clean share is too cautious to simulate with.
    chances = replace(fit.noise, clean=min(fit.clean, 1)).chances
    found = []
    for _ in range(min(max(_BUDGET // count, 2), 8)):
        errors = rng.choice(m, count, p=chances)
        y = (states[measured.i] - states[measured.j] + errors) % m
        again = solve(replace(measured, y=y.astype(measured.y.dtype)), rng)
        found.append(with_the_most((again - states) % m, piece_of, m))
    shares: Floats = np.mean(found, axis=0)
    return shares


def tempered(measured: Differences, sure: Floats, steady: Floats) -> Floats:
    """Confidence, scaled down where its neighbourhood is less steady. One variable's count is noisy."""
    if steady.min() == 1:
        return sure
    neighbour_sum, degrees = measured.neighbour_sum(), np.maximum(measured.degrees, 1e-30)
    claimed = sure
    for _ in range(4):
        claimed, steady = ((each + neighbour_sum(each) / degrees) / 2 for each in (claimed, steady))
    scaled: Floats = sure * np.minimum(steady / np.maximum(claimed, 1e-30), 1)
    return scaled


def with_the_most(offsets: Ints, piece_of: Ints, m: int) -> Bools:
    """Whether each offset is within the leeway of the one that suits most of its piece."""
    keys = piece_of.astype(np.int64) * 3 * m + m + offsets
    around = np.sort(np.concatenate([keys - m, keys, keys + m]))
    support = np.searchsorted(around, keys + leeway(m), "right") - np.searchsorted(around, keys - leeway(m))
    leaders = np.lexsort((support, piece_of))[np.cumsum(np.bincount(piece_of)) - 1]
    near: Bools = np.abs(centred((offsets - offsets[leaders][piece_of]) % m, m)) <= leeway(m)
    # Where no two agree, the leader is arbitrary.
    return near & (support[leaders] > 1)[piece_of]


_STATES = 3600
"""Offsets are compared in tenths of a degree."""
_BUDGET_CONFIDENCE = 150_000
"""Samples × variables, for 16 to 200 samples."""
_MARGIN = 1.1
"""Widens the errors, as the surest results are those whose spread came out low. Chosen on simulated paths."""
_USUAL_SPREAD = math.radians(1.5)
"""The median of the spread's half-Cauchy prior, which matters only with few cycles. It was not tuned."""
_EXACT = 1e-3
"""The prior weight of spreads so small that the measurements are as good as exact. It was not tuned."""
_SPREADS = np.geomspace(LEAST_SPREAD, math.pi, 1000)
_TEMPERATURE = 3.0
"""Divides the fits' evidence, which trusts the Gaussian model too far. It was not tuned."""


def angle_confidence(measured: Angles, fits: list[AngleFit], rng: np.random.Generator) -> Floats:
    """How often a sampled angle is within 1% of a turn of the first fit's, beside most of its piece."""
    graph, best = measured.graph, fits[0]
    count = min(max(_BUDGET_CONFIDENCE // graph.n, 16), 200)
    # If no other start comes near the best fit, the search has probably missed still better ones.
    # The factor was chosen on simulated grids with 30% outliers.
    temperature = max(_TEMPERATURE, 2 * (best.evidence - fits[1].evidence))
    fits = list({round(fit.evidence, 3): fit for fit in fits}.values())
    shares = softmax(np.array([fit.evidence for fit in fits]) / temperature)
    right = np.zeros(graph.n)
    for fit, samples in zip(fits, rng.multinomial(count, shares), strict=True):
        groups = graph.only(fit.kept & fit.checked).piece_of
        between = Graph(groups[graph.i], groups[graph.j], int(groups.max()) + 1)
        for spread in _MARGIN * _spreads(measured, fit, samples, rng):
            offsets = fit.angles - best.angles + fit.system.fit(_errors(measured, fit, spread, rng))
            offsets += _other_culprits(measured, fit, between, rng)[groups]
            states = np.rint(offsets * _STATES / math.tau).astype(np.int64) % _STATES
            right += with_the_most(states, graph.piece_of, _STATES)
    # Given the choice of outliers, some cycles close even in pure noise, whose evidence is 0.
    is_real = 1.0 if best.kept.all() else float(expit(best.evidence / _TEMPERATURE))
    return is_real * right / count


def _spreads(measured: Angles, fit: AngleFit, count: int, rng: np.random.Generator) -> Floats:
    """Draws from the spread's posterior. Only cycles show the spread, and a few may close well by chance."""
    cycles = int(fit.kept.sum()) - measured.graph.n + len(measured.graph.firsts)
    squares = cycles * fit.spread**2 + (measured.rounding**2 if cycles else 0)
    ratios = _SPREADS / _USUAL_SPREAD
    prior = ratios / (1 + ratios**2)
    if cycles:
        # Against luck: a small spread takes several cycles that close well, or one that closes exactly.
        prior = prior * ratios**2 / (1 + ratios**2) + _EXACT
    log_likelihood = -cycles * np.log(_SPREADS) - squares / (2 * _SPREADS**2)
    # Stratified draws cover the posterior more evenly than independent ones.
    shares = np.cumsum(softmax(np.log(prior) + log_likelihood))
    return np.interp((np.arange(count) + rng.random()) / max(count, 1), shares, _SPREADS)


def _errors(measured: Angles, fit: AngleFit, spread: float, rng: np.random.Generator) -> Floats:
    """Small errors, which add up along a path, and outliers that the tests may have let through."""
    count = len(measured.y)
    rates = measured.by_kind(~fit.kept) / np.maximum(measured.by_kind(fit.checked), 1)
    is_outlier = rng.random(count) < np.where(fit.checked, expit(-fit.odds), rates[measured.kinds])
    gross = np.where(fit.checked, -fit.misses, rng.uniform(-math.pi, math.pi, count))
    errors: Floats = rng.normal(0, spread, count) / np.sqrt(measured.weights) + is_outlier * gross
    return errors


def _other_culprits(measured: Angles, fit: AngleFit, between: Graph, rng: np.random.Generator) -> Floats:
    """Moves of the groups that cycles of inliers hold together, if other measurements are to blame.

    Where a cycle fails to close, any measurement on it that no other cycle confirms could be the outlier.
    """
    joins = np.flatnonzero(between.i != between.j)
    if fit.kept[joins].all():
        return np.zeros(between.n)
    graph = between.only(joins)
    # With Gumbel noise, each is left out in proportion to its odds of being an outlier.
    forest = graph.spanning_forest(rng.gumbel(size=len(joins)) - fit.prior_odds[joins])
    return Factorised(graph, forest.astype(float)).fit(measured.residuals(fit.angles)[joins])
