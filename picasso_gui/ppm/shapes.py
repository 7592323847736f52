"""Joint shape alignment: PPM finds the turn about the up axis that makes each shape agree with the rest."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.shape_poses import Up, standardise, turns_about, wrapped
from picasso_gui.ppm.shape_scores import ANGLES, HARMONICS, STATES, PairScores, score_pairs
from picasso_gui.ppm.solver import Stop, Weights, iterate

_STARTS = 12
_SAME_PEAK = STATES // 16  # States this near are one answer, not rivals.


class Stage(StrEnum):
    ALL_TURNS = "all turns"
    QUARTER_TURNS = "half and quarter turns"
    REFINED = "refined"


@dataclass(frozen=True, eq=False)
class Estimate:
    """One iterate. Its angles are only fixed up to a turn of the whole set."""

    stage: Stage
    step: int
    angles: Floats
    confidence: Floats
    stop: Stop | None


@dataclass(frozen=True, eq=False)
class ShapeAlignment:
    rotations: Floats
    """(n, 3, 3). Shape k is aligned by `points @ rotations[k].T`; the first shape stays put."""
    angles: Floats
    """The same turns in radians, anticlockwise about the up axis."""
    confidence: Floats
    """From 0 to 1: by how much of the other shapes' vote each turn beats its best rival."""
    stop: Stop


def align_shapes(shapes: Iterable[ArrayLike], up: Up = "z") -> ShapeAlignment:
    """Turn shapes of one kind about the axis `up` until they face the same way.

    `shapes` holds Shapes or (points, 3) arrays, in any units and positions.
    """
    if isinstance(shapes, str | PathLike) or not isinstance(shapes, Iterable):
        raise InputError("Give a list of shapes. To read a folder or an .npz file, use load_shapes(path).")
    clouds = [
        standardise(shape, up, getattr(shape, "name", f"shape {index}"))[0]
        for index, shape in enumerate(progress.track("Centring shapes", list(shapes)))
    ]
    last = deque(estimates(clouds), maxlen=1).pop()
    assert last.stop
    angles = wrapped(last.angles - last.angles[0])
    return ShapeAlignment(turns_about(up, angles), angles, last.confidence, last.stop)


def estimates(clouds: Sequence[Floats], seed: int = 0) -> Iterator[Estimate]:
    """Each iterate that turns a shape; the last is the result. `clouds` are in the standard pose."""
    if len(clouds) < 2:
        raise InputError(f"Alignment needs at least 2 shapes, and there are {len(clouds)}. Add more.")
    scores, random = score_pairs(clouds), np.random.default_rng(seed)
    run = _best_run(scores, np.ones((len(clouds), STATES), np.bool_), random)
    for step, states in enumerate(progress.track("Weighing the votes", run.states), 1):
        if step == 1 or (states != run.states[step - 2]).any():
            yield Estimate(Stage.ALL_TURNS, step, ANGLES[states], _confidence(scores, states), None)
    # Edges line up early, which can leave a group of look-alikes sideways or backwards together.
    square = (np.arange(STATES) - run.states[-1][:, None]) % (STATES // 4) == 0
    run = max(run, _best_run(scores, square, random), key=lambda each: each.agreement)
    angles, sure = ANGLES[run.states[-1]], _confidence(scores, run.states[-1])
    yield Estimate(Stage.QUARTER_TURNS, len(run.states), angles, sure, None)
    yield Estimate(Stage.REFINED, len(run.states), _refined(scores.fit, angles), sure, run.stop)


def _confidence(scores: PairScores, states: Ints) -> Floats:
    """The lead of each shape's state over its best rival, as a share of the votes that the others cast."""
    votes = _product(scores.votes, one_hot(states[None], STATES))[0]
    near = (np.arange(STATES) - states[:, None] + _SAME_PEAK) % STATES <= 2 * _SAME_PEAK
    lead = votes.max(1, where=near, initial=-np.inf) - votes.max(1, where=~near, initial=-np.inf)
    share: Floats = np.clip(lead / scores.support, 0, 1)
    return share


class _Run(NamedTuple):
    states: list[Ints]
    """The heaviest state of each shape, step by step."""
    agreement: float
    stop: Stop | None


def _best_run(scores: PairScores, allowed: Bools, random: np.random.Generator) -> _Run:
    """PPM from several random starts at once; the one that ends with the largest zᵀ L z."""

    def operator(weights: Weights) -> Weights:
        # Each shape also has a small vote for itself, or two shapes would swap headings for ever.
        return _product(scores.votes, weights) + weights / len(allowed)

    def project(product: Weights, mu: float) -> Weights:
        return onto_simplex(np.where(allowed, product, -np.inf), mu)

    start = project(random.random((_STARTS, *allowed.shape), np.float32), 2)
    history = []
    for step in iterate(operator, project, start, 1, growth=1.15, max_steps=60):
        history.append(step.weights.argmax(-1))
    corners = one_hot(history[-1], STATES)
    agreement = (corners * _product(scores.votes, corners)).sum((1, 2))
    best = agreement.argmax()
    states = [each[best] for each in history]
    # The loop's own verdict is that of the worst start.
    settled = len(states) > 1 and np.array_equal(states[-1], states[-2])
    return _Run(states, agreement[best], Stop.CONVERGED if settled else step.stop)


def _product(votes: Complexes, weights: Weights) -> Weights:
    """L z for (starts, n, states) weights. Each block of L is circulant, so harmonics do not mix."""
    series = np.ascontiguousarray(np.fft.rfft(weights).T)
    return np.fft.irfft((votes @ series).T, norm="forward")


def _refined(fit: Complexes, angles: Floats) -> Floats:
    """Damped Newton steps on the Fourier series of the scores, for angles between the states."""
    harmonics = HARMONICS[:, None]
    for _ in progress.track("Refining angles", range(15)):
        phases = np.exp(1j * harmonics * angles).astype(np.complex64)
        terms = phases * (fit @ phases.conj()[..., None])[..., 0]
        slope, bend = -(harmonics * terms.imag).sum(0), (harmonics**2 * terms.real).sum(0)
        angles = angles + np.clip(0.6 * slope / np.maximum(bend, 1e-3), -0.03, 0.03)
    return angles
