"""Joint alignment from pairwise differences (Chen & Candès, 2018)."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.ppm.checks import FEW_STATES, checked
from picasso_gui.ppm.fitting import Fit, Noise, fit_noise
from picasso_gui.ppm.graphs import merge_by_votes, mixes_fast
from picasso_gui.ppm.hard import Climb, Votes, confidence, hard_steps, leeway
from picasso_gui.ppm.operators import Differences
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.soft import soft_steps
from picasso_gui.ppm.solver import Step, Stop, Weights, iterate
from picasso_gui.ppm.spectral import Phases, low_rank, phases
from picasso_gui.ppm.steadiness import steadiness, tempered

PAPER_MU = 10.0
"""In units of 1/σ₂(L)."""
_CLEAR_SIGNAL = 3.0
_SOFT_BUDGET = 3e7
"""States × measurements, up to which a faint signal is worth soft steps at any m."""
_MOST_STEPS = 100
_KEPT_WEIGHTS = 4e6
"""Variables × states × steps, up to which steps are kept rather than taken again: 48 MB a run."""
_REPAIRS = 30
_PATIENCE = 4
_TINY, _SMALL_PIECE = 200, 5000
"""In measurements."""
_MANY_PIECES = 10


@dataclass(frozen=True, eq=False)
class Alignment:
    states: Ints
    """Differences fix the states only up to an offset in each piece, so its first variable gets state 0."""
    confidence: Floats
    """The chance that each state is right beside most of its piece (to within m // 100); 0 if unmeasured."""
    disagreeing: Ints
    """The positions in the input of the measurements that miss the states by more than `noise.reach`."""
    agreement: float
    """The share of the measurements that do not."""
    noise: Noise
    pieces: int
    """The number of sets of variables with no measurement between them. Only states in one piece compare."""
    piece_of: Ints
    unmeasured: Ints
    """The variables with no measurement. Each is a piece."""
    stop: Stop
    steps: int
    """The most that any piece took."""


_Run = Callable[[int], Iterable[Step | Climb]]
"""Gives the same steps each time, up to a limit."""


class _Solution(NamedTuple):
    states: Ints
    confidence: Floats | None
    """Only soft steps give it on the way."""
    stop: Stop
    steps: int
    replay: _Run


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
    """Find states x in 0 … m−1 from measurements y[e] ≈ x[i[e]] − x[j[e]] mod m, of which many may be wrong.

    A pair may be given once, in either direction, or repeatedly. A measurement of twice the median weight
    counts as two. `method="paper"` is the published algorithm for random corruption.
    """
    if method not in ("best", "paper"):
        raise InputError(f"method must be “best” or “paper”, not {method!r}.")
    measured, counted = checked(i, j, y, m, weights, paper=method == "paper")
    rng = np.random.default_rng(seed)
    states: Ints = np.zeros(measured.n, np.int32)
    piece_of: Ints = np.zeros(measured.n, np.int32)
    steady = np.ones(measured.n)
    solved: list[tuple[Ints, _Solution]] = []
    if _steps_suffice(measured, rng):
        solve = _published if method == "paper" else _from_spectrum
        solved.append((np.arange(measured.n), solve(measured, rng)))
    else:
        states, piece_of = merge_by_votes(measured, states, rng)
        jobs = piece_of if method == "paper" else _pooled(measured, piece_of)
        unsettled = measured.i if method == "paper" else measured.i[measured.residuals(states) != 0]
        for variables, part in _parts(measured, jobs, np.unique(jobs[unsettled])):
            guess, pieces = states[variables], len(np.unique(piece_of[variables]))
            solution = _published(part, rng) if method == "paper" else _repaired(part, guess, pieces, rng)
            solved.append((variables, solution))
            if method == "best" and not (pieces == 1 and _steps_suffice(part, rng)):
                steady[variables] = steadiness(part, solution.states, piece_of[variables], _afresh, rng)
    sure = np.full(measured.n, np.nan)
    for variables, solution in solved:
        states[variables] = solution.states
        sure[variables] = np.nan if solution.confidence is None else solution.confidence
    _, firsts = np.unique(piece_of, return_index=True)
    states = (states - states[firsts][piece_of]) % measured.m
    fit = fit_noise(measured, states, len(firsts))
    if np.isnan(sure).any():
        sure = np.where(np.isnan(sure), confidence(Votes(measured), states, fit, len(firsts)), sure)
    disagreeing = _beyond_reach(fit)
    return Alignment(
        states=states,
        confidence=np.where(measured.degrees > 0, tempered(measured, sure, steady), 0),
        disagreeing=disagreeing if counted.all() else np.flatnonzero(counted)[disagreeing],
        agreement=1 - len(disagreeing) / len(measured.y),
        noise=replace(fit.noise, clean=min(fit.clean, 1 - 1e-9)),
        pieces=len(firsts),
        piece_of=piece_of,
        unmeasured=np.flatnonzero(measured.degrees == 0),
        stop=next((each.stop for _, each in solved if each.stop != Stop.CONVERGED), Stop.CONVERGED),
        steps=max((each.steps for _, each in solved), default=0),
    )


def published_steps(measured: Differences, start: Weights, mu: float, max_steps: int = 100) -> Iterator[Step]:
    """Every iterate of the published method. `low_rank` gives its start and σ₂; μ = PAPER_MU/σ₂."""
    # The start is within about 10/n of the centre, so a coarser tolerance would stop there.
    return iterate(measured.times, onto_simplex, start, mu, max_steps=max_steps, tolerance=0.1 / measured.n)


def default_steps(
    measured: Differences, rng: np.random.Generator, start: Weights | None = None, max_steps: int = 100
) -> Iterator[Step]:
    """Every iterate of the default method on a well-connected graph, from its own start or a given one.

    Soft steps use `measured.noise` if it is set. Hard steps, for many states, always estimate the noise,
    and give the corners of the simplex as both product and weights.
    """

    def finish(run: _Run) -> _Solution:
        is_small = measured.n * measured.m * max(max_steps, _MOST_STEPS) <= _KEPT_WEIGHTS
        return _finish(cache(lambda limit: list(run(limit))) if is_small else run)

    found = phases(measured, rng)
    run = _run_from(measured, _start_of(measured, found) if start is None else start, rng)
    if _is_faint(measured, found):
        # Whole runs are compared, so that a step limit only cuts the same run short.
        run = _or_rival(measured, found, finish(run), start, finish).replay
    for step in run(max_steps):
        if isinstance(step, Climb):
            corners = one_hot(step.states, measured.m)
            yield Step(step.number, corners, 1.0, corners, step.stop)
        else:
            yield step


def _published(measured: Differences, rng: np.random.Generator) -> _Solution:
    column, sigma2, _ = low_rank(measured, rng)
    mu = PAPER_MU / sigma2
    start = onto_simplex(column, mu)
    return _finish(partial(published_steps, measured, start, mu))._replace(confidence=None)


def _steps_suffice(measured: Differences, rng: np.random.Generator) -> bool:
    """Steps count on many short paths between any two variables."""
    return len(measured.y) > _TINY and mixes_fast(measured, rng)


def _is_soft(measured: Differences) -> bool:
    """Soft steps cost m a measurement, which pays where there are few states, or many votes for each."""
    return measured.m <= FEW_STATES or (measured.m <= measured.mean_degree and not leeway(measured.m))


def _from_spectrum(measured: Differences, rng: np.random.Generator) -> _Solution:
    found = phases(measured, rng)
    solution = _settle(measured, _start_of(measured, found), rng)
    return _or_rival(measured, found, solution, None, _finish) if _is_faint(measured, found) else solution


def _start_of(measured: Differences, found: Phases) -> Weights | Ints:
    return found.weights(measured.m) if _is_soft(measured) else found.states(measured.m)


def _is_faint(measured: Differences, found: Phases) -> bool:
    """Whether the noise may be misjudged, and a second run is affordable."""
    fits_budget = measured.mean_degree > 50 and measured.m * len(measured.y) <= _SOFT_BUDGET
    return measured.noise is None and found.signal <= _CLEAR_SIGNAL and (_is_soft(measured) or fits_budget)


def _or_rival(
    measured: Differences,
    found: Phases,
    solution: _Solution,
    given: Weights | None,
    finish: Callable[[_Run], _Solution],
) -> _Solution:
    fit, m = fit_noise(measured, solution.states), measured.m
    if _is_soft(measured) and not fit.noise.spread and fit.noise.clean**2 * measured.mean_degree > 1:
        return solution
    # At one frequency, faint corruption passes for smooth noise. If it is not, all frequencies carry signal.
    corruption = Noise(m, min(found.strength / measured.mean_degree**0.5, 0.9), 0)
    start = found.weights(m) if given is None else given
    rival = finish(partial(soft_steps, replace(measured, noise=corruption.chances), start))
    rival_fit = fit_noise(measured, rival.states)
    # Steps that are promised a signal find a weak one even in pure noise.
    is_real = rival_fit.clean > 0.85 * corruption.clean
    return rival if is_real and rival_fit.likelihood > fit.likelihood else solution


def _settle(measured: Differences, start: Weights | Ints, rng: np.random.Generator) -> _Solution:
    return _finish(_run_from(measured, start, rng))


def _run_from(measured: Differences, start: Weights | Ints, rng: np.random.Generator) -> _Run:
    """The default steps from weights, or from a state a variable."""
    rows: Any = start
    if _is_soft(measured):
        return partial(soft_steps, measured, rows if rows.ndim == 2 else one_hot(rows, measured.m))
    states = rows.argmax(axis=1) if rows.ndim == 2 else rows
    return partial(hard_steps, measured, states, int(rng.integers(2**32)))


def _repaired(measured: Differences, guess: Ints, pieces: int, rng: np.random.Generator) -> _Solution:
    """Steps move one variable at a time, so they can leave whole regions offset. Merging moves regions."""
    best = _from_spectrum(measured, rng) if pieces == 1 else _settle(measured, guess, rng)
    if pieces == 1 and _steps_suffice(measured, rng):
        return best
    fit, in_vain = fit_noise(measured, best.states, pieces), 0
    for _ in range(_REPAIRS):
        rival = _settle(measured, guess, rng)
        rival_fit = fit_noise(measured, rival.states, pieces)
        in_vain = 0 if rival_fit.likelihood > fit.likelihood + 1e-3 * len(measured.y) else in_vain + 1
        if rival_fit.likelihood > fit.likelihood:
            best, fit = rival, rival_fit
        if in_vain == _PATIENCE:
            break
        guess, _ = merge_by_votes(measured, best.states, rng, 2 * fit.noise.reach + 1)
    # Where answers tie, as on a ring with one outlier, each variable's likeliest state can mix them.
    if not fit.noise.reach and fit_noise(measured, guess, pieces).likelihood > fit.likelihood:
        return best._replace(states=guess, confidence=None)
    return best


def _afresh(measured: Differences, rng: np.random.Generator) -> Ints:
    guess, piece_of = merge_by_votes(measured, rng.integers(measured.m, size=measured.n), rng)
    return _repaired(measured, guess, int(piece_of.max()) + 1, rng).states


def _finish(run: _Run) -> _Solution:
    (last,) = deque(run(_MOST_STEPS), maxlen=1)
    assert last.stop
    if isinstance(last, Climb):
        return _Solution(last.states, None, last.stop, last.number, run)
    states = last.weights.argmax(axis=1).astype(np.int32)
    m = last.weights.shape[1]
    near = (states[:, None] + np.arange(-leeway(m), leeway(m) + 1)) % m
    sure = np.take_along_axis(last.weights, near, axis=1).sum(axis=1)
    return _Solution(states, np.minimum(sure, 1), last.stop, last.number, run)


def _beyond_reach(fit: Fit) -> Ints:
    m, reach = fit.noise.m, fit.noise.reach
    return np.flatnonzero((fit.residuals > reach) & (fit.residuals < m - reach))


def _pooled(measured: Differences, piece_of: Ints) -> Ints:
    """A job for each piece, but one for all small pieces if they are many: steps never mix them anyway."""
    sizes = np.bincount(piece_of[measured.i], minlength=piece_of.max() + 1)
    small = (sizes > 0) & (sizes < _SMALL_PIECE)
    return np.where(small[piece_of], -1, piece_of) if small.sum() > _MANY_PIECES else piece_of


def _parts(measured: Differences, job_of: Ints, wanted: Ints) -> Iterator[tuple[Ints, Differences]]:
    def members(labels: Ints) -> Iterator[Ints]:
        order = np.argsort(labels, kind="stable")
        for start, end in np.searchsorted(labels[order], [wanted, wanted + 1]).T:
            yield order[start:end]

    for variables, pairs in zip(members(job_of), members(job_of[measured.i]), strict=True):
        yield variables, measured.restricted(variables, pairs)
