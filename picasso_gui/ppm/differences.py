"""Joint alignment from pairwise differences (Chen & Candès, 2018)."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.ppm.graphs import merge_by_votes, mixes_fast
from picasso_gui.ppm.operators import Differences, memory_needed, modulo
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.solver import Step, Stop, Weights, iterate
from picasso_gui.ppm.spectral import low_rank, phase_start

PAPER_MU = 10.0
"""In units of 1/σ₂(L)."""
_REPAIRS = 30
_PATIENCE = 4


@dataclass(frozen=True, eq=False)
class Alignment:
    states: Ints
    """Differences fix the states only up to an offset in each piece, so its first variable gets state 0."""
    stop: Stop
    steps: int
    """The most that any piece took."""
    pieces: int
    """The number of sets of variables with no measurement between them. Only states in one piece compare."""
    piece_of: Ints
    # Arriving next, with `align_differences(..., weights=None)`: confidence (Floats, a variable),
    # disagreeing (Ints, positions in the input), noise (.clean share, .spread in states, .chances(m)),
    # unmeasured (Ints, variables).
    agreement: float
    """The share of the measurements that the states satisfy exactly."""


class _Solution(NamedTuple):
    states: Ints
    stop: Stop
    steps: int


def align_differences(
    i: ArrayLike,
    j: ArrayLike,
    y: ArrayLike,
    m: int,
    method: Literal["best", "paper"] = "best",
    *,
    seed: int = 0,
) -> Alignment:
    """Find states x in 0 … m−1 from measurements y[e] ≈ x[i[e]] − x[j[e]] mod m, of which many may be wrong.

    A pair may be given once, in either direction, or repeatedly. `method="paper"` is the published algorithm.
    """
    if method not in ("best", "paper"):
        raise InputError(f"method must be “best” or “paper”, not {method!r}.")
    measured = _checked(i, j, y, m)
    rng = np.random.default_rng(seed)
    states: Ints = np.zeros(measured.n, np.int32)
    piece_of: Ints = np.zeros(measured.n, np.int32)
    solved = []
    if mixes_fast(measured, rng):
        solved.append(_published(measured, rng) if method == "paper" else _from_phases(measured, rng)[0])
        states = solved[0].states
    else:
        states, piece_of = merge_by_votes(measured, states, rng)
        unsettled = measured.i if method == "paper" else measured.i[measured.residuals(states) != 0]
        for variables, piece in _pieces(measured, piece_of, np.unique(piece_of[unsettled])):
            guess = states[variables]
            solved.append(_published(piece, rng) if method == "paper" else _repaired(piece, guess, rng))
            states[variables] = solved[-1].states
    _, firsts = np.unique(piece_of, return_index=True)
    states = (states - states[firsts][piece_of]) % measured.m
    stop = next((each.stop for each in solved if each.stop != Stop.CONVERGED), Stop.CONVERGED)
    steps = max((each.steps for each in solved), default=0)
    return Alignment(states, stop, steps, len(firsts), piece_of, measured.agreement(states))


def published_steps(measured: Differences, start: Weights, mu: float, max_steps: int = 100) -> Iterator[Step]:
    """Every iterate of the published method. `low_rank` gives its start and σ₂; μ = PAPER_MU/σ₂."""
    return iterate(measured.times, onto_simplex, start, mu, max_steps=max_steps, tolerance=0.01)


def default_steps(
    measured: Differences, rng: np.random.Generator, start: Weights | None = None, max_steps: int = 100
) -> Iterator[Step]:
    """Every iterate of the default method on a connected graph, from its own start or a given one.

    It uses `measured.noise` if that is set, and otherwise estimates the noise.
    """
    start = phase_start(measured, rng)[0] if start is None else start
    return published_steps(measured, start, PAPER_MU / low_rank(measured, rng).sigma2, max_steps)


def _published(measured: Differences, rng: np.random.Generator) -> _Solution:
    column, sigma2 = low_rank(measured, rng)
    mu = PAPER_MU / sigma2
    return _finish(iterate(measured.times, onto_simplex, onto_simplex(column, mu), mu))


def _from_phases(measured: Differences, rng: np.random.Generator) -> tuple[_Solution, float]:
    start, eigenvalue = phase_start(measured, rng)
    mu = PAPER_MU / eigenvalue
    solution = _settle(measured, start, mu)
    # Noise alone gives an eigenvalue of twice this, and an agreement less than this above chance.
    noise = float(measured.degrees.mean()) ** -0.5
    if eigenvalue < 2.5 * noise and measured.agreement(solution.states) < 1 / measured.m + noise:
        # The signal may be lost at one frequency, yet show in all of them together.
        solution = _better(measured, solution, _published(measured, rng))
    return solution, mu


def _repaired(measured: Differences, guess: Ints, rng: np.random.Generator) -> _Solution:
    """PPM moves one variable at a time, so it can leave whole regions offset. Merging moves regions."""
    best, mu = _from_phases(measured, rng)
    in_vain = 0
    for _ in range(_REPAIRS):
        rival = _settle(measured, one_hot(guess, measured.m), mu)
        in_vain = 0 if _better(measured, best, rival) is rival else in_vain + 1
        best = best if in_vain else rival
        if in_vain == _PATIENCE:
            break
        guess, _ = merge_by_votes(measured, best.states, rng)
    return best


def _better(measured: Differences, *solutions: _Solution) -> _Solution:
    return max(solutions, key=lambda solution: measured.agreement(solution.states))


def _settle(measured: Differences, start: Weights, mu: float) -> _Solution:
    """PPM with each row of L divided by its degree, so that one μ suits every variable."""

    def times(weights: Weights) -> Weights:
        # Half a vote for staying put settles ties, which otherwise swap back and forth.
        return (measured.times(weights) + weights / 2) / measured.degrees[:, None]

    return _finish(iterate(times, onto_simplex, start, mu, growth=1.1, tolerance=0.02))


def _finish(steps: Iterator[Step]) -> _Solution:
    (last,) = deque(steps, maxlen=1)
    assert last.stop
    return _Solution(last.weights.argmax(axis=1).astype(np.int32), last.stop, last.number)


def _pieces(measured: Differences, piece_of: Ints, wanted: Ints) -> Iterator[tuple[Ints, Differences]]:
    def members(labels: Ints) -> Iterator[Ints]:
        order = np.argsort(labels, kind="stable")
        for start, end in np.searchsorted(labels[order], [wanted, wanted + 1]).T:
            yield order[start:end]

    for variables, pairs in zip(members(piece_of), members(piece_of[measured.i]), strict=True):
        yield variables, measured.restricted(variables, pairs)


def _checked(i: ArrayLike, j: ArrayLike, y: ArrayLike, m: int) -> Differences:
    if not isinstance(m, int | np.integer) or m < 2:
        raise InputError(f"m is the number of states, so it must be an integer of at least 2, not {m!r}.")
    i, j, y, m = _whole("i", i), _whole("j", j), _whole("y", y), int(m)
    if not len(i) == len(j) == len(y):
        raise InputError(f"i, j and y must be equally long, but hold {len(i)}, {len(j)} and {len(y)} values.")
    distinct = i != j
    if not distinct.any():
        raise InputError("There is nothing to align. Give at least one measurement between two variables.")
    if (lowest := min(i.min(), j.min())) < 0:
        raise InputError(f"i and j number the variables from 0, so they cannot hold {lowest}.")
    if (extreme := max(int(y.min()), int(y.max()), key=abs)) not in range(-m, m + 1):
        raise InputError(f"y holds {extreme}, but {m} states cannot differ by that. Check m, or pass y % m.")
    n = int(max(i.max(), j.max())) + 1
    job, remedy = (
        f"Aligning {n:,} variables of {m:,} states",
        "Number them without gaps, or use fewer states.",
    )
    require_memory(memory_needed(n, m, len(y)), job, remedy)
    if n * m >= 2**31:
        raise InputError(f"{job} is past the limit of 2³¹ weights. {remedy}")
    kept = slice(None) if distinct.all() else distinct
    i, j, y = (values[kept].astype(np.int32) for values in (i, j, y))
    return Differences(i, j, modulo(y, m), n, m)


def _whole(name: str, given: ArrayLike) -> Ints:
    try:
        values = np.asarray(given)
    except ValueError:
        values = np.asarray(None)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a flat list of numbers, one for each measurement.")
    if values.dtype.kind == "f" and (broken := ~np.isfinite(values) | (values != np.round(values))).any():
        where = broken.argmax()
        raise InputError(f"{name}[{where}] is {values[where]}. Round it to a whole number, or leave it out.")
    return values
