"""Joint alignment from pairwise differences (Chen & Candès, 2018)."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.notes import ranges
from picasso_gui.ppm.differences.checks import FEW_STATES, checked
from picasso_gui.ppm.differences.confidence import angle_confidence, steadiness, tempered
from picasso_gui.ppm.differences.graphs import Graph, merge_by_votes, mixes_fast
from picasso_gui.ppm.differences.least_squares import AngleFit, Angles, rival_fits
from picasso_gui.ppm.differences.noise import Fit, Noise, fit_noise
from picasso_gui.ppm.differences.operators import Differences, Phases, phases
from picasso_gui.ppm.differences.steps import (
    Climb,
    Votes,
    hard_steps,
    leeway,
    published_run,
    soft_steps,
    vote_confidence,
)
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.solver import Step, Stop, Weights

SEPARATE_PIECES = "No measurement joins the pieces, so states in different pieces cannot be compared."
_CLEAR_SIGNAL = 3.0
_SOFT_BUDGET = 3e7
"""States × measurements, up to which a faint signal is worth soft steps at any m."""
MOST_STEPS = 100
_KEPT_WEIGHTS = 4e6
"""Variables × states × steps, up to which steps are kept rather than taken again: 48 MB a run."""
_REPAIRS, _PIECE_REPAIRS = 30, 4
_PATIENCE = 4
_TINY, _SMALL_PIECE = 200, 5000
"""In measurements."""
_MANY_PIECES = 10
_AS_ANGLES = range(_TINY, 50_000)
"""The numbers of measurements for which a thin graph is finished as angles, in a few seconds at most."""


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
    notes: tuple[str, ...] = ()


_Run = Callable[[int], Iterable[Step | Climb]]
"""Gives the same steps each time, up to a limit."""


class _Solution(NamedTuple):
    states: Ints
    confidence: Floats | None
    """Only soft steps give it on the way."""
    stop: Stop
    steps: int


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
    result = aligned(measured, method, seed, steps_suffice(measured, np.random.default_rng(seed)))
    disagreeing = result.disagreeing if counted.all() else np.flatnonzero(counted)[result.disagreeing]
    return replace(result, disagreeing=disagreeing, notes=piece_notes(result.pieces, counted))


def piece_notes(pieces: int, counted: Bools) -> tuple[str, ...]:
    notes = []
    if pieces > 1:
        notes.append(SEPARATE_PIECES)
    if not counted.all():
        places = ranges(np.flatnonzero(~counted).tolist())
        notes.append(f"Measurements of weight 0, or of a variable with itself, are left out: {places}.")
    return tuple(notes)


def aligned(
    measured: Differences, method: Literal["best", "paper"], seed: int, is_well_connected: bool
) -> Alignment:
    """`align_differences` for measurements that are already checked, and tried with `steps_suffice`."""
    rng, everything = np.random.default_rng(seed), np.arange(measured.n)
    states: Ints = np.zeros(measured.n, np.int32)
    piece_of: Ints = np.zeros(measured.n, np.int32)
    steady = np.ones(measured.n)
    solved: list[tuple[Ints, _Solution]] = []
    if method == "paper":
        if not is_well_connected:
            piece_of = Graph(measured.i, measured.j, measured.n).piece_of
        solved.append((everything, _published(measured, piece_of, seed)))
    elif is_well_connected:
        solved.append((everything, _from_spectrum(measured, rng)))
    else:
        states, piece_of = merge_by_votes(measured, states, rng)
        jobs, unsettled = _pooled(measured, piece_of), measured.i[measured.residuals(states) != 0]
        for variables, part in measured.parts(jobs, np.unique(jobs[unsettled])):
            solution, steady[variables] = _solve_part(part, states[variables], piece_of[variables], rng)
            solved.append((variables, solution))
    sure = np.full(measured.n, np.nan)
    for variables, solution in solved:
        states[variables] = solution.states
        sure[variables] = np.nan if solution.confidence is None else solution.confidence
    _, firsts = np.unique(piece_of, return_index=True)
    states = (states - states[firsts][piece_of]) % measured.m
    fit = fit_noise(measured, states, len(firsts))
    if np.isnan(sure).any():
        sure = np.where(np.isnan(sure), vote_confidence(Votes(measured), states, fit, len(firsts)), sure)
    disagreeing = _beyond_reach(fit)
    return Alignment(
        states=states,
        confidence=np.where(measured.degrees > 0, tempered(measured, sure, steady), 0),
        disagreeing=disagreeing,
        agreement=1 - len(disagreeing) / len(measured.y),
        noise=replace(fit.noise, clean=min(fit.clean, 1 - 1e-9)),
        pieces=len(firsts),
        piece_of=piece_of,
        unmeasured=np.flatnonzero(measured.degrees == 0),
        stop=next((each.stop for _, each in solved if each.stop != Stop.CONVERGED), Stop.CONVERGED),
        steps=max((each.steps for _, each in solved), default=0),
    )


def default_steps(
    measured: Differences, rng: np.random.Generator, start: Weights | None = None, max_steps: int = 100
) -> Iterator[Step]:
    """Every iterate of the default method on a well-connected graph, from its own start or a given one.

    Soft steps use `measured.noise` if it is set. Hard steps, for many states, always estimate the noise,
    and give the corners of the simplex as both product and weights.
    """
    kept: dict[_Run, _Run] = {}

    def finish(run: _Run) -> _Solution:
        is_small = measured.n * measured.m * max(max_steps, MOST_STEPS) <= _KEPT_WEIGHTS
        kept[run] = cache(lambda limit: list(run(limit))) if is_small else run
        return _finish(kept[run])

    chosen = _default_run(measured, rng, start, finish)
    for step in kept.get(chosen, chosen)(max_steps):
        if isinstance(step, Climb):
            corners = one_hot(step.states, measured.m)
            yield Step(step.number, corners, 1.0, corners, step.stop)
        else:
            yield step


def _published(measured: Differences, piece_of: Ints, seed: int) -> _Solution:
    run = published_run(measured, piece_of, seed)
    return _finish(partial(run.steps, measured, run.start))._replace(confidence=None)


def steps_suffice(measured: Differences, rng: np.random.Generator) -> bool:
    """Steps count on many short paths between any two variables."""
    return len(measured.y) > _TINY and mixes_fast(measured, rng)


def _is_soft(measured: Differences) -> bool:
    """Soft steps cost m a measurement, which pays where there are few states, or many votes for each."""
    return measured.m <= FEW_STATES or (measured.m <= measured.mean_degree and not leeway(measured.m))


def _default_run(
    measured: Differences,
    rng: np.random.Generator,
    start: Weights | None,
    finish: Callable[[_Run], _Solution],
) -> _Run:
    """The default method on a well-connected graph. `finish` takes a run to its end, to compare it."""
    found = phases(measured, rng)
    run = _run_from(measured, _start_of(measured, found) if start is None else start, rng)
    # Whole runs are compared, so that a step limit only cuts the same run short.
    return _or_rival(measured, found, run, start, finish) if _is_faint(measured, found) else run


def _from_spectrum(measured: Differences, rng: np.random.Generator) -> _Solution:
    finish = cache(_finish)
    return finish(_default_run(measured, rng, None, finish))


def _start_of(measured: Differences, found: Phases) -> Weights | Ints:
    return found.weights(measured.m) if _is_soft(measured) else found.states(measured.m)


def _is_faint(measured: Differences, found: Phases) -> bool:
    """Whether the noise may be misjudged, and a second run is affordable."""
    fits_budget = measured.mean_degree > 50 and measured.m * len(measured.y) <= _SOFT_BUDGET
    return measured.noise is None and found.signal <= _CLEAR_SIGNAL and (_is_soft(measured) or fits_budget)


def _or_rival(
    measured: Differences,
    found: Phases,
    run: _Run,
    given: Weights | None,
    finish: Callable[[_Run], _Solution],
) -> _Run:
    fit, m = fit_noise(measured, finish(run).states), measured.m
    if _is_soft(measured) and not fit.noise.spread and fit.noise.clean**2 * measured.mean_degree > 1:
        return run
    # At one frequency, faint corruption passes for smooth noise. If it is not, all frequencies carry signal.
    corruption = Noise(m, min(found.strength / measured.mean_degree**0.5, 0.9), 0)
    start = found.weights(m) if given is None else given
    rival = partial(soft_steps, replace(measured, noise=corruption.chances), start)
    rival_fit = fit_noise(measured, finish(rival).states)
    # Steps that are promised a signal find a weak one even in pure noise.
    is_real = rival_fit.clean > 0.85 * corruption.clean
    return rival if is_real and rival_fit.likelihood > fit.likelihood else run


def _settle(measured: Differences, start: Weights | Ints, rng: np.random.Generator) -> _Solution:
    return _finish(_run_from(measured, start, rng))


def _run_from(measured: Differences, start: Weights | Ints, rng: np.random.Generator) -> _Run:
    """The default steps from weights, or from a state a variable."""
    rows: Any = start
    if _is_soft(measured):
        return partial(soft_steps, measured, rows if rows.ndim == 2 else one_hot(rows, measured.m))
    states = rows.argmax(axis=1) if rows.ndim == 2 else rows
    return partial(hard_steps, measured, states, int(rng.integers(2**32)))


def _repaired(
    measured: Differences, guess: Ints, pieces: int, rng: np.random.Generator, rounds: int = _REPAIRS
) -> _Solution:
    """Steps move one variable at a time, so they can leave whole regions offset. Merging moves regions."""
    best = _from_spectrum(measured, rng) if pieces == 1 else _settle(measured, guess, rng)
    if pieces == 1 and steps_suffice(measured, rng):
        return best
    fit, in_vain = fit_noise(measured, best.states, pieces), 0
    for _ in range(rounds):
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


def _solve_part(
    part: Differences, guess: Ints, piece_of: Ints, rng: np.random.Generator
) -> tuple[_Solution, Floats | float]:
    """One piece or many small ones, and each state's steadiness, if its confidence needs that."""
    pieces = len(np.unique(piece_of))
    if pieces == 1 and steps_suffice(part, rng):
        return _from_spectrum(part, rng), 1
    if has_many_compact_pieces(part, piece_of):
        return _repaired_where_needed(part, guess, piece_of, rng), 1
    if leeway(part.m) and len(part.y) in _AS_ANGLES and Graph(part.i, part.j, part.n).is_narrow():
        return _as_angles(part, rng), 1
    solution = _repaired(part, guess, pieces, rng)
    return solution, steadiness(part, solution.states, piece_of, _afresh, rng)


def has_many_compact_pieces(measured: Differences, piece_of: Ints) -> bool:
    """In a compact piece each variable has over half the others as partners, so there is no bottleneck."""
    if len(np.unique(piece_of)) <= _MANY_PIECES:
        return False
    partners = Graph(measured.i, measured.j, measured.n).matrix(np.ones(len(measured.y))).tocsr()
    return bool((2 * np.diff((partners + partners.T).indptr) > np.bincount(piece_of)[piece_of]).all())


def _repaired_where_needed(
    measured: Differences, guess: Ints, piece_of: Ints, rng: np.random.Generator
) -> _Solution:
    """In a compact piece, an offset region leaves some variable at odds with many of its partners."""
    best = _settle(measured, guess, rng)
    wrong = _beyond_reach(fit_noise(measured, best.states, len(np.unique(piece_of))))
    at_odds = 2 * measured.restricted(np.arange(measured.n), wrong).degrees >= measured.degrees
    if not len(suspects := np.unique(piece_of[at_odds])):
        return best
    ((variables, part),) = measured.parts(np.isin(piece_of, suspects).astype(np.int32), np.ones(1, np.int32))
    states = best.states.copy()
    states[variables] = _repaired(part, states[variables], len(suspects), rng, _PIECE_REPAIRS).states
    return best._replace(states=states, confidence=None)


def angle_fits(angles: Angles, rounded: Differences, rng: np.random.Generator) -> list[AngleFit]:
    """`rival_fits`, with PPM on the rounded values as the start that withstands outliers."""
    return rival_fits(angles, lambda: _afresh(rounded, rng) * (2 * np.pi / rounded.m), rng)


def _as_angles(measured: Differences, rng: np.random.Generator) -> _Solution:
    """Whole states cannot spread a cycle's error thinly along it, so fit on the circle and round."""
    fits = angle_fits(angles := Angles.of(measured), measured, rng)
    states = np.rint(fits[0].angles * measured.m / (2 * np.pi)).astype(np.int32) % measured.m
    return _Solution(states, angle_confidence(angles, fits, rng), fits[0].stop, fits[0].rounds)


def _afresh(measured: Differences, rng: np.random.Generator) -> Ints:
    guess, piece_of = merge_by_votes(measured, rng.integers(measured.m, size=measured.n), rng)
    return _repaired(measured, guess, int(piece_of.max()) + 1, rng).states


def _finish(run: _Run) -> _Solution:
    (last,) = deque(run(MOST_STEPS), maxlen=1)
    assert last.stop
    if isinstance(last, Climb):
        return _Solution(last.states, None, last.stop, last.number)
    states = last.weights.argmax(axis=1).astype(np.int32)
    if last.stop == Stop.STEP_LIMIT and last.number < MOST_STEPS:
        return _Solution(states, None, last.stop, last.number)  # Weights that were given up are no posterior.
    m = last.weights.shape[1]
    near = (states[:, None] + np.arange(-leeway(m), leeway(m) + 1)) % m
    sure = np.take_along_axis(last.weights, near, axis=1).sum(axis=1)
    return _Solution(states, np.minimum(sure, 1), last.stop, last.number)


def _beyond_reach(fit: Fit) -> Ints:
    m, reach = fit.noise.m, fit.noise.reach
    return np.flatnonzero((fit.residuals > reach) & (fit.residuals < m - reach))


def _pooled(measured: Differences, piece_of: Ints) -> Ints:
    """A job for each piece, but one for all small pieces if they are many: steps never mix them anyway."""
    sizes = np.bincount(piece_of[measured.i], minlength=piece_of.max() + 1)
    small = (sizes > 0) & (sizes < _SMALL_PIECE)
    return np.where(small[piece_of], -1, piece_of) if small.sum() > _MANY_PIECES else piece_of
