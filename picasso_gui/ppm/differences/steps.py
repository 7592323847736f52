"""The projected power method for differences, as published (Chen & Candès, 2018).

Soft steps, for few states: approximate message passing (Perry, Wein, Bandeira & Moitra, 2018).

Hard steps, for many states: one state a variable, so the cost does not depend on m.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import erf

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.ppm.differences.graphs import Graph, fit_iteratively
from picasso_gui.ppm.differences.noise import Fit, Noise, fit_noise
from picasso_gui.ppm.differences.operators import Differences, blurred, centred, low_rank, modulo
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Step, Stop, Weights, iterate

PAPER_MU = 10.0
"""In units of 1/σ₂(L)."""
GAUSSIAN_MU = 20.0
"""In units of 1/σₘ(L)."""


class PublishedRun(NamedTuple):
    column: Weights
    """The start, before it is scaled by μ and projected."""
    mu: float
    """That of the most strongly measured piece."""
    scales: Floats
    """Each variable's own μ over that one, as a column."""

    @property
    def start(self) -> Weights:
        return onto_simplex(self.column, self.mu)

    def steps(self, measured: Differences, start: Weights, max_steps: int) -> Iterator[Step]:
        def times(weights: Weights) -> Weights:
            return self.scales * measured.times(weights)

        # The start is within about 10/n of the centre, so a coarser tolerance would stop there.
        return iterate(times, onto_simplex, start, self.mu, max_steps=max_steps, tolerance=0.1 / measured.n)


def published_run(
    measured: Differences,
    piece_of: Ints,
    seed: int,
    *,
    gaussian: bool = False,
    factor: float | None = None,
) -> PublishedRun:
    """Each piece gets a start and a μ of its own: a column of L is zero outside one piece."""
    rng = np.random.default_rng([seed, 1])  # Apart from the draws of a simulation with this seed.
    column, sigmas = np.zeros((measured.n, measured.m), np.float32), np.zeros((measured.n, 1))
    parts = measured.parts(piece_of, np.unique(piece_of[measured.i])) if piece_of.any() else None
    for variables, part in parts or [(np.arange(measured.n), measured)]:
        column[variables], sigma2, sigma_m = low_rank(part, rng, tolerance=0 if gaussian else 1e-4)
        sigmas[variables] = sigma_m if gaussian else sigma2
    largest = float(sigmas.max())
    scales = (largest / np.where(sigmas > 0, sigmas, largest)).astype(np.float32)
    return PublishedRun(
        scales * column, (factor or (GAUSSIAN_MU if gaussian else PAPER_MU)) / largest, scales
    )


_DOUBT = 1e-3
"""The share of uniform noise that any P₀ is given, so that no one measurement rules a state out."""
_SETTLED = 0.02
_SAMPLE = 2**16
_UNDAMPED = 12
_UNSURE = 0.4
"""Sureness is a row's mean ‖z‖² − 1/m. Simulated runs that found the states ended above 0.8."""
_FADED = 0.5
"""The share of its sureness at step 4 under which a run is given up. Simulated late successes kept 0.6."""
_KEPT = 0.3
"""The share of its old scores that a variable keeps after the undamped steps, which can swing on grids."""


def soft_steps(measured: Differences, weights: Weights, max_steps: int = 100) -> Iterator[Step]:
    """z ← softmax(Σⱼ log(P₀ ∗ zⱼ) − echo), where each row of z is the posterior of a state.

    The echo (the Onsager term) is what a variable told its partners a step ago, coming back.
    P₀ is estimated as the steps go, unless it is known.
    """
    m, sent, scores = measured.m, None, None
    sureness: list[float] = []
    squares = measured.sum_of_squares()[:, None]
    every = max(len(measured.y) // _SAMPLE, 1)

    @lru_cache(maxsize=2)  # The likeliest states settle, or swing, long before the weights do.
    def noise_given(states: bytes) -> Noise:
        return fit_noise(measured, np.frombuffer(states, np.intp), every=every).noise

    for number in range(1, max_steps + 1):
        progress.report("Iterating")
        chances = measured.noise
        if chances is None:
            noise = noise_given(weights.argmax(axis=1).tobytes())
            # A poor start shows no signal, and steps that expect none wipe it out.
            faintest = min(measured.mean_degree**-0.5, 0.1) if number < _UNDAMPED else 0
            chances = replace(noise, clean=max(noise.clean, faintest)).chances
        gains = np.fft.rfft((1 - _DOUBT) * chances + _DOUBT / m).conj().astype(np.complex64)
        to_i, to_j = blurred(weights, gains)
        told = np.log(to_i)
        product = evidence = measured.passed_on(told, told if to_j is to_i else np.log(to_j))
        openness = 1 - (np.abs(np.fft.rfft(weights)) ** 2).mean(axis=0)
        if sent is not None:
            echo = squares * np.fft.irfft(np.fft.rfft(sent) * (gains.conj() * openness), m)
            product = (evidence - echo).astype(np.float32, copy=False)
        scores = product if scores is None or number < _UNDAMPED else _KEPT * scores + (1 - _KEPT) * product
        earlier, weights, sent = weights, _softmax(scores), told
        settled = _settled(earlier, weights, number)
        sureness.append(float(np.square(weights).sum(axis=1).mean()) - 1 / m)
        is_last = number == max_steps or _is_hopeless(sureness, m)
        stop = Stop.CONVERGED if settled else Stop.STEP_LIMIT if is_last else None
        yield Step(number, scores, 1.0, weights, stop, evidence)
        if stop:
            return


def _settled(earlier: Weights, weights: Weights, number: int) -> bool:
    """Whether little changed, for the size of the weights: a faint start changes little, yet grows."""
    change = np.abs(weights - earlier)
    small = _SETTLED * float((weights.max(axis=1) - weights.min(axis=1)).mean()) + 1e-6
    return bool(change.max() <= small or (number > _UNDAMPED and change.sum(axis=1).mean() <= small / 10))


def _is_hopeless(sureness: list[float], m: int) -> bool:
    """Whether unsure weights have faded, or have long failed to grow. They would wander for ever."""
    if len(sureness) <= _UNDAMPED or sureness[-1] > _UNSURE:
        return False
    is_late = len(sureness) > _UNDAMPED + 2 * m  # With many states, a signal can take hold late.
    return sureness[-1] < sureness[3] * (1 if is_late else _FADED)


def _softmax(scores: Floats) -> Weights:
    # The floor keeps clear of subnormal numbers, which are slow.
    odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
    weights: Weights = odds / odds.sum(axis=1, keepdims=True)
    return weights


_VOTES_AT_ONCE = 2**16
_MOVING = 0.8
"""The share of variables free to jump in a step. If all were, partners could swap for ever."""
_SMOOTHING_STEPS = 25


class Climb(NamedTuple):
    number: int
    states: Ints
    stop: Stop | None


class Votes:
    """The measurements by variable. Each is a vote for the state that would satisfy it."""

    def __init__(self, measured: Differences) -> None:
        self.measured = measured
        counts = np.zeros(measured.n, np.int64)
        for variable, *_ in measured.both_ways():
            counts += np.bincount(variable, minlength=measured.n)
        self._starts = np.append(0, np.cumsum(counts))
        self._partners, self._shifts = np.empty((2, self._starts[-1]), np.int32)
        self._weights = np.empty(self._starts[-1], np.float32)
        free = self._starts[:-1].copy()
        for variable, partner, shift, weights in measured.both_ways():
            owners, order = _sorted(variable)
            counts = np.bincount(owners, minlength=measured.n)
            places = (free - np.cumsum(counts) + counts)[owners] + np.arange(len(order))
            free += counts
            progress.report("Reading the measurements")
            self._partners[places], self._shifts[places] = partner[order], shift[order]
            self._weights[places] = weights[order]

    def rivals(self, states: Ints, noise: Noise) -> tuple[Ints, Floats, Floats]:
        """For each variable: the best jump to a distant state, its score there, and its present score."""
        jumps, (theirs, own) = np.zeros_like(states), np.zeros((2, len(states)))
        voted = np.flatnonzero(np.diff(self._starts))
        cuts = np.flatnonzero(np.diff(self._starts[voted] // _VOTES_AT_ONCE, prepend=-1))
        for first, last in progress.track("Iterating", list(pairwise([*cuts, len(voted)]))):
            block = voted[first:last]
            jumps[block], theirs[block], own[block] = self._rivals_of(block, states, noise)
        return jumps, theirs, own

    def _rivals_of(self, block: Ints, states: Ints, noise: Noise) -> tuple[Ints, Floats, Floats]:
        m, radius = noise.m, round(1.5 * noise.spread)
        part = slice(self._starts[block[0]], self._starts[block[-1] + 1])
        starts = self._starts[block] - part.start
        owners = np.repeat(np.arange(len(block)), self._starts[block + 1] - self._starts[block])
        votes = centred(states[self._partners[part]] - self._shifts[part] - states[block][owners], m)
        keys, order = _sorted(owners * 2 * m + votes + m)
        votes, weights = votes[order], self._weights[part][order]
        low, high = np.searchsorted(keys, keys - radius), np.searchsorted(keys, keys + radius, "right")
        mass, moment = (np.append(0, np.cumsum(each, dtype=float)) for each in (weights, weights * votes))
        support = np.where(np.abs(votes) > 2 * radius, mass[high] - mass[low], 0)
        most = np.maximum.reduceat(support, starts)
        best = np.maximum.reduceat(np.where(support == most[owners], np.arange(len(keys)), 0), starts)
        means = (moment[high[best]] - moment[low[best]]) / np.maximum(most, 1e-30)
        jumps = np.rint(np.where(most > 0, means, 0)).astype(np.int32)
        # Errors run from −m to m, and the scores are symmetric.
        theirs, own = (
            np.add.reduceat(weights * noise.scores[np.abs(errors)], starts)
            for errors in (votes - jumps[owners], votes)
        )
        return jumps, np.where(most > 0, theirs, -np.inf), own


def hard_steps(measured: Differences, states: Ints, seed: int, max_steps: int) -> Iterator[Climb]:
    """Estimate the noise, let variables jump to a likelier state, then slide them all by least squares.

    Errors in the states look like spread, so a rough start is treated leniently, and less so each step.
    """
    votes, rng, best, idle = Votes(measured), np.random.default_rng(seed), -np.inf, 0
    fit = fit_noise(measured, states)
    for number in range(1, max_steps + 1):
        jumps, theirs, own = votes.rivals(states, fit.noise)
        gaining = theirs > own + 1e-3
        states = modulo(states + jumps * (gaining & (rng.random(len(states)) < _MOVING)), measured.m)
        if fit.noise.spread:
            states = modulo(states + _slides(measured, fit.noise, measured.residuals(states)), measured.m)
        exact, fit = not (fit.noise.spread or gaining.any()), fit_noise(measured, states)
        idle = 0 if fit.likelihood > best + 1e-3 * measured.n else idle + 1
        best = max(best, fit.likelihood)
        stop = Stop.CONVERGED if exact or idle == 3 else Stop.STEP_LIMIT if number == max_steps else None
        yield Climb(number, states, stop)
        if stop:
            return


def vote_confidence(votes: Votes, states: Ints, fit: Fit, pieces: int) -> Floats:
    """The share of each variable's posterior that is near its state, were all the others right."""
    measured, noise = votes.measured, fit.noise
    _, theirs, own = votes.rivals(states, noise)
    trust = _trust(measured, noise, fit.residuals)
    support = np.bincount(measured.i, trust, measured.n) + np.bincount(measured.j, trust, measured.n)
    # Partners err too, which on a random graph costs as much as one measurement.
    error = noise.spread / np.sqrt(np.maximum(support - 1, 0.5))
    choices = np.log(np.maximum(noise.m / np.maximum(2.5 * error, 1), 2))
    elsewhere = np.logaddexp(theirs, np.log(np.expm1(choices)))
    near = erf((leeway(noise.m) + 0.5) / np.maximum(np.sqrt(2) * error, 1e-9))
    # Free choices find some pattern in any noise. Doubt one that explains less than it takes to write down.
    mean_likelihood = 2 * fit.likelihood / measured.degrees.sum()
    explained = (mean_likelihood + np.log(noise.m)) * len(measured.y) / (measured.n - pieces)
    shortfall = max(choices[measured.degrees > 0].mean() - explained, 0)
    shares: Floats = near * np.exp(own - np.logaddexp(own, elsewhere) - 2 * shortfall)
    return shares


def leeway(m: int) -> int:
    """How far off a state may be and count as right for its confidence: 1% of the circle."""
    return m // 100


def _trust(measured: Differences, noise: Noise, residuals: Ints) -> Floats:
    """Each measurement's weight, times the chance that it is no outlier."""
    inlier: Floats = -np.expm1(-noise.scores)[residuals]
    return inlier if measured.weights is None else inlier * measured.weights


def _slides(measured: Differences, noise: Noise, residuals: Ints) -> Ints:
    """The moves that best absorb the inliers' residuals: conjugate gradients on the graph's Laplacian."""
    trust = _trust(measured, noise, residuals)
    kept = np.flatnonzero(trust > 1e-3 * trust.mean())
    graph, misses = Graph(measured.i, measured.j, measured.n).only(kept), centred(residuals[kept], measured.m)
    moves = fit_iteratively(graph, trust[kept].astype(float), misses.astype(float), _SMOOTHING_STEPS)
    # Any common offset fits as well, so take the one that loses least in rounding.
    offset = np.angle(np.exp(2j * np.pi * moves).sum()) / (2 * np.pi)
    rounded: Ints = np.rint(moves - offset).astype(np.int32)
    return rounded


def _sorted(keys: Ints) -> tuple[Ints, Ints]:
    """Keys ≥ 0 in order, and that order. Sorting them with their places attached beats argsort."""
    bits = len(keys).bit_length()
    packed = np.sort(keys.astype(np.int64) << bits | np.arange(len(keys)))
    return packed >> bits, packed & (2**bits - 1)
