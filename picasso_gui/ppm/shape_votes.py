"""PPM over the turns of shapes, where each block of L is circulant."""

from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.shape_poses import common_turn, wrapped
from picasso_gui.ppm.shape_scores import PairScores
from picasso_gui.ppm.solver import Stop, Weights, iterate, one_hot, onto_simplex

_STARTS = 12
_INERTIA = 0.35  # The share of the votes needed to turn one shape of a set that is otherwise aligned.


class Run(NamedTuple):
    states: list[Ints]
    """The heaviest state of each shape, step by step."""
    agreement: float
    stop: Stop | None


def product(votes: Complexes, weights: Weights) -> Weights:
    """L z for (starts, n, states) weights. Harmonics do not mix. A shape may span several rows of `votes`."""
    rows = weights.reshape(len(weights), votes.shape[2], -1)
    series = np.ascontiguousarray(np.fft.rfft(rows).T)
    return np.fft.irfft((votes @ series).T, norm="forward").reshape(len(weights), -1, weights.shape[2])


def best_run(votes: Complexes, allowed: Bools, random: np.random.Generator) -> Run:
    """PPM from several random starts at once; the one that ends with the largest zᵀ L z."""

    def operator(weights: Weights) -> Weights:
        # Each shape also has a small vote for itself, or two shapes would swap headings for ever.
        return product(votes, weights) + weights / len(allowed)

    def project(scores: Weights, mu: float) -> Weights:
        return onto_simplex(np.where(allowed, scores, -np.inf), mu)

    start = project(random.random((_STARTS, *allowed.shape), np.float32), 2)
    history = []
    for step in iterate(operator, project, start, 1, growth=1.15, max_steps=60):
        history.append(step.weights.argmax(-1))
        if len(history) > 20 and all(np.array_equal(history[-1], each) for each in history[-6:]):
            break
    corners = one_hot(history[-1], allowed.shape[1])
    agreement = (corners * product(votes, corners)).sum((1, 2))
    best = agreement.argmax()
    states = [each[best] for each in history]
    # The loop's own verdict is that of the worst start.
    settled = len(states) > 1 and np.array_equal(states[-1], states[-2])
    return Run(states, agreement[best], Stop.CONVERGED if settled else step.stop)


def cast_votes(scores: PairScores, states: Ints) -> Weights:
    """L z with each shape at its state, as (n, states) votes for each further turn from there."""
    m = scores.states
    votes = product(scores.votes, one_hot(states[None], m))[0]
    return np.take_along_axis(votes, (states[:, None] + np.arange(m)) % m, 1)


def lead_share(votes: Weights, support: Floats) -> Floats:
    """The lead of staying over the best rival turn, as a share of the votes that the others cast."""
    _, lead = rivals(votes, np.zeros(len(votes), np.intp))
    share: Floats = np.clip(lead / support, 0, 1)
    return share


def rivals(votes: Weights, states: Ints) -> tuple[Ints, Floats]:
    """Each shape's best other state, and the lead over it. States within 1/16 of a turn are not rivals."""
    m = votes.shape[1]
    near = (np.arange(m) - states[:, None] + m // 16) % m <= m // 8
    others = np.where(near, -np.inf, votes)
    return others.argmax(1), votes.max(1, where=near, initial=-np.inf) - others.max(1)


def refined(fit: Complexes | None, angles: Floats, free: Bools) -> Floats:
    """Damped Newton steps on the Fourier series of the scores, for angles between the states."""
    if fit is None:
        return angles
    harmonics = np.arange(len(fit))[:, None]
    for _ in progress.track("Refining angles", range(15)):
        phases = np.exp(1j * harmonics * angles).astype(np.complex64)
        terms = phases * (fit @ phases.conj()[..., None])[..., 0]
        slope, bend = -(harmonics * terms.imag).sum(0), (harmonics**2 * terms.real).sum(0)
        angles = angles + free * np.clip(0.6 * slope / np.maximum(bend, 1e-3), -0.03, 0.03)
    return angles


def least_moved(scores: PairScores, angles: Floats, upright: Bools) -> tuple[Floats, Weights]:
    """The alignment at the heading that most of the `upright` shapes have in their files, and its prior.

    If most files agree, a file's own heading is evidence too, and stronger the more of them do. The prior is
    that evidence, as (n, states) votes, for the shapes that would turn without it.
    """
    angles = wrapped(angles - common_turn(angles[upright]))
    m, prior = scores.states, np.zeros((len(angles), scores.states), np.float32)
    unmoved = upright & (np.abs(angles) < np.radians(2))
    if unmoved.sum() <= max(len(angles) / 2, 2):
        return angles, prior
    # Look-alikes vouch for each other both ways round, so PPM starts again halfway between the solver's turns
    # and none. Only for quarter and half turns, though: the solver is seldom wrong about one that is askew.
    found, agreeing = scores.nearest_states(angles), unmoved
    doubted = upright & (np.abs(wrapped(4 * angles)) < np.radians(4 * 10))
    weights: Weights = (one_hot(found[None], m) + one_hot(np.where(doubted, 0, found)[None], m)) / 2
    for _ in progress.track("Weighing the files' headings", range(6)):
        prior[:, 0] = _INERTIA * (2 * agreeing.mean() - 1) * scores.support * upright
        states = np.where(unmoved, 0, (product(scores.votes, weights)[0] + prior).argmax(1))
        weights, agreeing = one_hot(states[None], m), upright & (states == 0)
    kept = agreeing & (np.abs(angles) > np.pi / 8)
    prior[~kept] = 0
    return np.where(unmoved | kept, 0, angles), prior
