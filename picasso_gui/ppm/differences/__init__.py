"""Joint alignment from pairwise differences (Chen & Candès, 2018).

This file holds `align_differences` and its driver, `align_validated`. The steps are in:

- measurements.py: the input checks, and the matrix L.
- published.py: the method as published, with its start.
- spectral_start.py: the default method's start, and the Lanczos eigensolver.
- onsager_steps.py: soft steps, with the Onsager correction.
- hard_steps.py: hard steps, for many states.
- noise.py: fitting and simulating the noise.
- graphs.py: merging groups by vote, and Laplacian solvers.
- angles.py and least_squares.py: `align_angles`, and least-squares angles on thin graphs.
- confidence.py: the confidence in states and in angles.

Published, soft and hard steps all run on `iterate` in ppm/solver.py.

Terms used in this package:

- The variables and the measurements between them form a graph. A *piece* is a connected component of it.
- A graph is *well connected* if many short paths join any two variables. Chains and grids are *thin* instead.
- A measurement is a *vote* for the state, or the offset between two groups, that would satisfy it.
- An inlier is a measurement with a small error. `clean` is their fraction, and `spread` their error's σ.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.notes import join_ranges
from picasso_gui.ppm.differences.confidence import (
    angle_confidence,
    bootstrap_stability,
    scale_by_stability,
    vote_confidence,
)
from picasso_gui.ppm.differences.graphs import MeasurementGraph, merge_by_votes, mixes_fast
from picasso_gui.ppm.differences.hard_steps import VoteIndex, hard_steps
from picasso_gui.ppm.differences.least_squares import AngleFit, AngleMeasurements, multistart_fits
from picasso_gui.ppm.differences.measurements import FEW_STATES, Differences, check_measurements
from picasso_gui.ppm.differences.noise import Noise, NoiseFit, fit_noise, state_tolerance
from picasso_gui.ppm.differences.onsager_steps import soft_steps
from picasso_gui.ppm.differences.published import published_run
from picasso_gui.ppm.differences.spectral_start import top_eigenvector
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.solver import SolverStep, Stop, Weights

SEPARATE_PIECES = "No measurement joins the pieces, so states in different pieces cannot be compared."

# Set by hand. `python -m benchmarks differences` measures the default method on simulated graphs.
MOST_STEPS = 100
_CLEAR_SIGNAL = 3.0
"""A `TopEigenvector.signal` above this is a clear signal, and a lower one is faint. Pure noise gives 2."""
_SOFT_DEGREE, _SOFT_BUDGET = 50, 3e7
"""When soft steps are tried on a faint signal although m is large.

The mean degree must be above `_SOFT_DEGREE`, and states × measurements at most `_SOFT_BUDGET`.
"""
_CONFIRMED = 0.85
"""A run that assumes an inlier fraction is accepted only if its result has over this multiple of it."""
_KEPT_WEIGHTS = 4e6
"""Steps for display are stored, not recomputed, if variables × states × steps is at most this (48 MB)."""
_REPAIRS, _PIECE_REPAIRS, _PATIENCE = 30, 4, 4
"""Limits on the rounds of `_repair_by_votes`.

The limit is `_REPAIRS`, or `_PIECE_REPAIRS` for many compact components. The repair also stops after
`_PATIENCE` rounds in a row that hardly raise the likelihood.
"""
_TINY, _SMALL_PIECE, _MANY_PIECES = 200, 5000, 10
"""Size thresholds for choosing a solver.

A graph of at most `_TINY` measurements is never treated as well connected. Connected components of fewer than
`_SMALL_PIECE` measurements are solved in one batch, if there are more than `_MANY_PIECES` of them.
"""
_AS_ANGLES = range(_TINY, 50_000)
"""A thin graph is fitted as angles if its number of measurements is in this range. More would be slow.
"""


@dataclass(frozen=True, eq=False)
class Alignment:
    """The result of `align_differences`.

    Attributes
    ----------
    states : ndarray of shape (n,)
        Differences fix the states only up to an offset in each piece (connected component), so the first
        variable of each piece gets state 0.
    confidence : ndarray of shape (n,)
        The probability that each state is right to within ``m // 100``, relative to most of its piece. It
        is 0 for an unmeasured variable.
    disagreeing : ndarray of int
        The positions in the input of the measurements whose residual is more than 3.5σ.
    agreement : float
        The fraction of the measurements that agree with the states.
    noise : Noise
        The estimated noise: `clean` is the fraction of inliers, and `spread` their σ in states.
    pieces : int
        The number of connected components of the graph of measurements.
    piece_of : ndarray of shape (n,)
        Each variable's piece. States in different pieces cannot be compared.
    unmeasured : ndarray of int
        The variables with no measurement. Each is a piece.
    stop : Stop
        Why the iteration ended.
    steps : int
        The most iterations that any piece took, or 0 if none was needed.
    notes : tuple of str
        Whether there are several pieces, and which measurements were left out.
    """

    states: Ints
    confidence: Floats
    disagreeing: Ints
    agreement: float
    noise: Noise
    pieces: int
    piece_of: Ints
    unmeasured: Ints
    stop: Stop
    steps: int
    notes: tuple[str, ...] = ()


class _Solution(NamedTuple):
    states: Ints
    stop: Stop
    steps: int
    confidence: Floats | float = np.nan
    """Each variable's confidence. It is NaN unless the solver computes it, as soft steps and angle fits do.
    """
    stability: Floats | float = 1
    """The fraction of bootstrap runs that recover each state, or 1 if no bootstrap was run."""


_Steps = Callable[[int], Iterable[SolverStep]]
"""A function from a step limit to the steps of a run. Every call yields the same steps."""


def align_differences(
    i: ArrayLike,
    j: ArrayLike,
    y: ArrayLike,
    m: int,
    method: Literal["best", "paper"] = "best",
    weights: ArrayLike | None = None,
    *,
    seed: int = 0,
) -> Alignment:
    """Find states in 0 … m−1 from measurements of their differences, many of which may be wrong.

    Parameters
    ----------
    i, j : array_like of int
        The two variables of each measurement, numbered from 0. A pair may be given in either direction, and
        repeatedly. Entries with i = j are left out.
    y : array_like of int
        ``y[e]`` measures ``x[i[e]] - x[j[e]]`` mod `m`. It lies between −m and m.
    m : int
        The number of states, from 2 to 65,536.
    method : {"best", "paper"}, default "best"
        "best" estimates the noise as it goes. "paper" is the published algorithm for random corruption.
    weights : array_like of float, optional
        A measurement of twice the median weight counts as two. A weight of 0 leaves it out.
    seed : int, default 0
        Fixes the random choices.

    Returns
    -------
    Alignment
        The states, their confidence and the estimated noise.

    Raises
    ------
    InputError
        If the input is malformed, or too large for the memory.

    References
    ----------
    Chen, Y. and Candès, E. J. (2018). The projected power method: an efficient algorithm for joint alignment
    from pairwise differences. Communications on Pure and Applied Mathematics, 71(8).

    Perry, A., Wein, A. S., Bandeira, A. S. and Moitra, A. (2018). Message-passing algorithms for
    synchronization problems over compact groups. Communications on Pure and Applied Mathematics, 71(11).

    Examples
    --------
    >>> align_differences(i=[1, 2, 2], j=[0, 1, 0], y=[3, 4, 2], m=5).states.tolist()
    [0, 3, 2]
    """
    if method not in ("best", "paper"):
        raise InputError(f"method must be “best” or “paper”, not {method!r}.")
    measured, used = check_measurements(i, j, y, m, weights, paper=method == "paper")
    result = align_validated(measured, method, seed, is_well_connected(measured, np.random.default_rng(seed)))
    disagreeing = result.disagreeing if used.all() else np.flatnonzero(used)[result.disagreeing]
    return replace(result, disagreeing=disagreeing, notes=piece_notes(result.pieces, used))


def align_validated(
    measured: Differences,
    method: Literal["best", "paper"],
    seed: int,
    well_connected: bool,
    states_only: bool = False,
) -> Alignment:
    """Align measurements that have been validated. `well_connected` is their result in `is_well_connected`.

    `states_only` gives the same states sooner, with a confidence that must not be used.

    The default method has these stages, which follow in this order below:

    1. A well-connected graph needs only a spectral start and soft or hard steps (`_spectral_run`).
    2. On any other graph, `merge_by_votes` exactly solves each component whose measurements all agree.
    3. Each remaining component, or batch of small ones, goes to a suitable solver (`_solve_part`).
    4. The noise and the confidence are estimated from the final states (`_assess`).
    """
    rng, everything = np.random.default_rng(seed), np.arange(measured.n)
    states: Ints = np.zeros(measured.n, np.int32)
    piece_of: Ints = np.zeros(measured.n, np.int32)
    solved: list[tuple[Ints, _Solution]]
    if method == "paper":
        if not well_connected:
            piece_of = MeasurementGraph.of(measured).piece_of
        run = published_run(measured, piece_of, seed)
        solved = [(everything, _run_to_end(partial(run.steps, measured, run.start)))]
    elif well_connected:
        solved = [(everything, _solve_spectral(measured, rng))]
    else:
        states, piece_of = merge_by_votes(measured, states, rng)
        part_of = _pool_small_pieces(measured, piece_of)
        inconsistent = np.unique(part_of[measured.i[measured.residuals(states) != 0]])
        solved = []
        for variables, part in measured.parts(part_of, inconsistent):
            # A bootstrap draws from `rng`, so only the last can be skipped without changing any state.
            bootstrap = not states_only or len(solved) < len(inconsistent) - 1
            solution = _solve_part(part, states[variables], piece_of[variables], rng, bootstrap)
            solved.append((variables, solution))
    return _assess(measured, states, piece_of, solved)


def _spectral_run(
    measured: Differences, rng: np.random.Generator, start: Weights | None = None, keep: bool = False
) -> tuple[_Steps, _Solution | None]:
    """Return the steps from the spectral start or from `start`, and their result if they have been run.

    The spectral start sees only one frequency, at which heavy random corruption looks like Gaussian noise. So
    if the signal is faint, a second run takes soft steps that assume random corruption, and the run with the
    higher likelihood is returned. With `keep`, the steps of both runs are stored for replay.
    """
    m, spectral = measured.m, top_eigenvector(measured, rng)
    if start is None and not _is_soft(measured):
        steps = _steps_from(measured, spectral.states(m), rng)
    else:
        steps = _steps_from(measured, spectral.weights(m) if start is None else start, rng)
    affordable = measured.mean_degree > _SOFT_DEGREE and m * len(measured.y) <= _SOFT_BUDGET
    if (
        measured.noise is not None
        or spectral.signal > _CLEAR_SIGNAL
        or not (_is_soft(measured) or affordable)
    ):
        return steps, None

    def evaluate(run: _Steps) -> tuple[_Steps, _Solution, NoiseFit]:
        # Compare complete runs, so that the caller's step limit cannot change which run is chosen.
        stored = cache(lambda limit: list(run(limit))) if keep else run
        return stored, (result := _run_to_end(stored)), fit_noise(measured, result.states)

    steps, solution, fit = evaluate(steps)
    if _is_soft(measured) and not fit.noise.spread and fit.noise.clean**2 * measured.mean_degree > 1:
        return steps, solution
    assumed = Noise(m, min(spectral.strength / measured.mean_degree**0.5, 0.9), 0)
    start = spectral.weights(m) if start is None else start
    corrupted = replace(measured, noise=assumed.probabilities)
    rival_steps, rival, rival_fit = evaluate(partial(soft_steps, corrupted, start))
    # Steps that assume a signal find a weak one even in pure noise, so require most of the assumed strength.
    if rival_fit.clean > _CONFIRMED * assumed.clean and rival_fit.likelihood > fit.likelihood:
        return rival_steps, rival
    return steps, solution


def _solve_spectral(measured: Differences, rng: np.random.Generator) -> _Solution:
    steps, solution = _spectral_run(measured, rng)
    return solution or _run_to_end(steps)


def _solve_part(
    part: Differences, guess: Ints, piece_of: Ints, rng: np.random.Generator, bootstrap: bool
) -> _Solution:
    """Solve one connected component, or a batch of small ones, with the solver that suits the graph.

    `guess` holds the states from `merge_by_votes`. If `bootstrap` is false, the stability is not estimated.
    """
    pieces = len(np.unique(piece_of))
    if pieces == 1 and is_well_connected(part, rng):
        return _solve_spectral(part, rng)
    if has_many_compact_pieces(part, piece_of):
        return _repair_compact_pieces(part, guess, piece_of, rng)
    if state_tolerance(part.m) and len(part.y) in _AS_ANGLES and MeasurementGraph.of(part).is_narrow():
        # Integer states cannot divide a cycle's error evenly along the cycle, so fit angles and round them.
        fits = angle_fits(angles := AngleMeasurements.of(part), part, rng)
        states = np.rint(fits[0].angles * part.m / (2 * np.pi)).astype(np.int32) % part.m
        return _Solution(states, fits[0].stop, fits[0].rounds, angle_confidence(angles, fits, rng))
    solution = _repair_by_votes(part, guess, pieces, rng)
    if not bootstrap:
        return solution
    stability = bootstrap_stability(part, solution.states, piece_of, _solve_from_random_guess, rng)
    return solution._replace(stability=stability)


def _repair_by_votes(
    measured: Differences, guess: Ints, pieces: int, rng: np.random.Generator, rounds: int = _REPAIRS
) -> _Solution:
    """Alternate soft or hard steps with `merge_by_votes`, and return the likeliest result.

    Steps move one variable at a time, so they cannot correct a region that is offset as a whole. Merging can.
    """
    best = _solve_spectral(measured, rng) if pieces == 1 else _run_to_end(_steps_from(measured, guess, rng))
    if pieces == 1 and is_well_connected(measured, rng):
        return best
    fit, stalled, tried = fit_noise(measured, best.states, pieces), 0, None
    for _ in range(rounds):
        # Soft steps are deterministic, so skip them if merging gave the same guess as last time.
        if tried is None or not (_is_soft(measured) and np.array_equal(guess, tried)):
            rival, tried = _run_to_end(_steps_from(measured, guess, rng)), guess
            rival_fit = fit_noise(measured, rival.states, pieces)
        stalled = 0 if rival_fit.likelihood > fit.likelihood + 1e-3 * len(measured.y) else stalled + 1
        if rival_fit.likelihood > fit.likelihood:
            best, fit = rival, rival_fit
        if stalled == _PATIENCE:
            break
        guess, _ = merge_by_votes(measured, best.states, rng, 2 * fit.noise.max_inlier_error + 1)
    # If several solutions are equally likely, as on a ring with one outlier, taking each variable's likeliest
    # state can mix them. The merged guess is then better.
    if not fit.noise.max_inlier_error and fit_noise(measured, guess, pieces).likelihood > fit.likelihood:
        return _Solution(guess, best.stop, best.steps)
    return best


def _repair_compact_pieces(
    measured: Differences, guess: Ints, piece_of: Ints, rng: np.random.Generator
) -> _Solution:
    """Take steps on many compact components, then run `_repair_by_votes` on the doubtful ones only.

    A component is doubtful if one of its variables disagrees with at least half of its measurements, as
    happens when a few variables are offset from the rest. `has_many_compact_pieces` defines "compact".
    """
    best = _run_to_end(_steps_from(measured, guess, rng))
    wrong = _disagreeing(fit_noise(measured, best.states, len(np.unique(piece_of))))
    disagrees = 2 * measured.subproblem(np.arange(measured.n), wrong).degrees >= measured.degrees
    if not len(suspects := np.unique(piece_of[disagrees])):
        return best
    ((variables, part),) = measured.parts(np.isin(piece_of, suspects).astype(np.int32), np.ones(1, np.int32))
    states = best.states.copy()
    states[variables] = _repair_by_votes(part, states[variables], len(suspects), rng, _PIECE_REPAIRS).states
    return _Solution(states, best.stop, best.steps)


def _assess(
    measured: Differences, states: Ints, piece_of: Ints, solved: list[tuple[Ints, _Solution]]
) -> Alignment:
    """Build the result: write each solution into `states`, and estimate the noise and the confidence.

    `solved` pairs the indices of some variables with the solution for those variables.
    """
    confidence, stability = np.full(measured.n, np.nan), np.ones(measured.n)
    for variables, solution in solved:
        states[variables] = solution.states
        confidence[variables], stability[variables] = solution.confidence, solution.stability
    _, firsts = np.unique(piece_of, return_index=True)
    states = (states - states[firsts][piece_of]) % measured.m
    fit = fit_noise(measured, states, len(firsts))
    if (unknown := np.isnan(confidence)).any():
        confidence[unknown] = vote_confidence(VoteIndex(measured), states, fit, len(firsts))[unknown]
    disagreeing = _disagreeing(fit)
    return Alignment(
        states=states,
        confidence=np.where(measured.degrees > 0, scale_by_stability(measured, confidence, stability), 0),
        disagreeing=disagreeing,
        agreement=1 - len(disagreeing) / len(measured.y),
        noise=replace(fit.noise, clean=min(fit.clean, 1 - 1e-9)),
        pieces=len(firsts),
        piece_of=piece_of,
        unmeasured=np.flatnonzero(measured.degrees == 0),
        stop=next((each.stop for _, each in solved if each.stop != Stop.CONVERGED), Stop.CONVERGED),
        steps=max((each.steps for _, each in solved), default=0),
    )


def _steps_from(measured: Differences, start: NDArray[Any], rng: np.random.Generator) -> _Steps:
    """Choose soft or hard steps. `start` holds a row of weights, or one state, per variable."""
    if _is_soft(measured):
        return partial(soft_steps, measured, start if start.ndim == 2 else one_hot(start, measured.m))
    states = start.argmax(axis=1) if start.ndim == 2 else start
    return partial(hard_steps, measured, states, int(rng.integers(2**32)))


def _run_to_end(steps: _Steps) -> _Solution:
    (last,) = deque(steps(MOST_STEPS), maxlen=1)
    assert last.stop
    states = last.weights if last.kind == "hard" else last.weights.argmax(axis=1).astype(np.int32)
    # The weights give a confidence only after soft steps, and only if the run was not abandoned early.
    if last.kind != "soft" or (last.stop == Stop.STEP_LIMIT and last.number < MOST_STEPS):
        return _Solution(states, last.stop, last.number)
    m = last.weights.shape[1]
    near = (states[:, None] + np.arange(-state_tolerance(m), state_tolerance(m) + 1)) % m
    mass = np.take_along_axis(last.weights, near, axis=1).sum(axis=1)
    return _Solution(states, last.stop, last.number, np.minimum(mass, 1))


def default_steps(
    measured: Differences, rng: np.random.Generator, start: Weights | None = None, max_steps: int = MOST_STEPS
) -> Iterator[SolverStep]:
    """Yield the default method's iterates on a well-connected graph, for display.

    Soft steps use `measured.noise` if it is set. Hard steps always estimate the noise, and their states
    are converted to one-hot weights.
    """
    keep = measured.n * measured.m * max(max_steps, MOST_STEPS) <= _KEPT_WEIGHTS
    for step in _spectral_run(measured, rng, start, keep)[0](max_steps):
        yield one_hot_step(step.number, step.weights, measured.m, step.stop) if step.kind == "hard" else step


def one_hot_step(number: int, states: Ints, m: int, stop: Stop | None) -> SolverStep:
    """Make a hard step for display, whose product and weights are both the one-hot form of `states`."""
    corners = one_hot(states, m)
    return SolverStep(number, corners, 1.0, corners, stop, "hard")


def angle_fits(angles: AngleMeasurements, rounded: Differences, rng: np.random.Generator) -> list[AngleFit]:
    """Fit angles from several starts, and return the fits with the likeliest first.

    `rounded` holds the same measurements as integer states. PPM on those gives a start that resists outliers.
    """
    radians = 2 * np.pi / rounded.m
    return multistart_fits(angles, lambda: _solve_from_random_guess(rounded, rng) * radians, rng)


def _solve_from_random_guess(measured: Differences, rng: np.random.Generator) -> Ints:
    guess, piece_of = merge_by_votes(measured, rng.integers(measured.m, size=measured.n), rng)
    return _repair_by_votes(measured, guess, int(piece_of.max()) + 1, rng).states


def is_well_connected(measured: Differences, rng: np.random.Generator) -> bool:
    """Test whether many short paths join any two variables, which power steps rely on."""
    return len(measured.y) > _TINY and mixes_fast(measured, rng)


def _is_soft(measured: Differences) -> bool:
    """Whether to take soft steps rather than hard ones.

    Soft steps cost m operations per measurement. That is worthwhile if m is small, or if m is below 100 and a
    variable has at least m measurements on average.
    """
    m = measured.m
    return m <= FEW_STATES or (m <= measured.mean_degree and not state_tolerance(m))


def has_many_compact_pieces(measured: Differences, piece_of: Ints) -> bool:
    """Whether the graph has many connected components and all of them are compact.

    In a compact component, each variable is measured against more than half of the variables, so there is no
    bottleneck.
    """
    if len(np.unique(piece_of)) <= _MANY_PIECES:
        return False
    partners = MeasurementGraph.of(measured).matrix(np.ones(len(measured.y))).tocsr()
    return bool((2 * np.diff((partners + partners.T).indptr) > np.bincount(piece_of)[piece_of]).all())


def _pool_small_pieces(measured: Differences, piece_of: Ints) -> Ints:
    """Label the variables by the subproblem in which they will be solved.

    Each connected component is its own subproblem, but if there are many small ones, they all get the label
    −1. Solving them in one batch is faster, and no measurement joins them.
    """
    sizes = np.bincount(piece_of[measured.i], minlength=piece_of.max() + 1)
    small = (sizes > 0) & (sizes < _SMALL_PIECE)
    return np.where(small[piece_of], -1, piece_of) if small.sum() > _MANY_PIECES else piece_of


def _disagreeing(fit: NoiseFit) -> Ints:
    """Return the positions of the measurements whose residuals are too large for an inlier."""
    m, limit = fit.noise.m, fit.noise.max_inlier_error
    return np.flatnonzero((fit.residuals > limit) & (fit.residuals < m - limit))


def piece_notes(pieces: int, used: Bools) -> tuple[str, ...]:
    """Return notes for the user about separate components, and about the measurements not marked `used`."""
    notes = [SEPARATE_PIECES] if pieces > 1 else []
    if not used.all():
        places = join_ranges(np.flatnonzero(~used).tolist())
        notes.append(f"Measurements of weight 0, or of a variable with itself, are left out: {places}.")
    return tuple(notes)
