"""PPM over the turns of shapes, where each block of L is circulant.

The chance that a shape's pose is right: a logistic model of its votes and of how it fits the set.

The weights were fitted to chairs, beds, monitors, teeth and animals: in every pose, in sets of 2 to 50, under
heavy noise and under wrong up axes. Sofas, toilets and jets were held out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.shapes.scores import PairScores, cube_overlaps, volumes_of
from picasso_gui.ppm.shapes.shape import common_turn, thinned, turns_about, wrapped
from picasso_gui.ppm.solver import Stop, Weights, iterate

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


LEAD_WEIGHT = 0.73
_BIAS, _OWN_WEIGHT, _SET_WEIGHT = -3.97, 3.43, 3.5
_SIDE_WEIGHT = -5  # Not fitted: a shape of the other side is wrong, and an even split leaves no right side.
_SIDE, _JURY = 16, 20
_TOLERANCE = 0.05  # A pair agrees e times less for each such share of its best pose's gain that it misses.
_REACH, _PROBES = 0.25, 12  # The neighbourhoods in which thickness is measured, in RMS radii.
_SHARP, _BLURRED = 0.135, 0.155  # The thickness of clean sets at most, and under noise of about 0.2.
_BLUR_WEIGHT = -1.05  # Chosen on all seven sets under noise. Heavier noise shows in the votes.


def confidence(lead: Floats, evidence: Floats) -> Floats:
    """`lead` is the shape's lead in the votes, as a share; `evidence` is in log odds."""
    chance: Floats = 1 / (1 + np.exp(-LEAD_WEIGHT * np.sqrt(lead) - evidence))
    return chance


def blur_of(clouds: Sequence[Floats]) -> float:
    """From 0 to 1: how much thicker the surfaces are than clean ones, by local principal components.

    Noise hides the details that tell front from back, and shapes without them only agree the better.
    """
    thickness: list[float] = []
    for k in thinned(np.arange(len(clouds)), _JURY):
        points = thinned(clouds[k], 1000)
        weights = softmax(-cdist(thinned(points, _PROBES), points, "sqeuclidean") / (2 * _REACH**2), axis=1)
        means = (weights @ points)[:, None]
        covariances = (points.T * weights[:, None]) @ points - means.mT * means
        thickness.extend(np.sqrt(np.abs(np.linalg.eigvalsh(covariances)[:, 0])))
    return float(np.interp(np.quantile(thickness, 0.25), [_SHARP, _BLURRED], [0, 1]))


def evidence(
    clouds: Sequence[Floats], rotations: Floats, other_side: Bools, blur: float, model_odds: float
) -> Floats:
    """Covers what votes about one axis cannot: another side or up axis, or a set with no common pose."""
    agreement = _agreement([thinned(cloud, 1500) for cloud in clouds], rotations)
    log_odds: Floats = _BIAS + _OWN_WEIGHT * agreement + _SET_WEIGHT * agreement.mean()
    log_odds += _SIDE_WEIGHT * (other_side + other_side.mean()) + _BLUR_WEIGHT * blur
    # The pose model must be right too, so the odds against the two add up.
    both: Floats = -np.logaddexp(-log_odds, -model_odds)
    return both


def _agreement(clouds: Sequence[Floats], rotations: Floats) -> Floats:
    """The share of a jury that each shape fits as well now as after any quarter turns or reflection."""
    jury = thinned(np.arange(len(clouds)), _JURY)
    # Rival poses are symmetries of the grid, so bring the set square to it.
    x, y = np.concatenate([rotations[k, :2] @ clouds[k].T for k in jury], axis=1)
    askew = np.arctan2(2 * x @ y, x @ x - y @ y) / 2
    volumes = volumes_of(clouds, turns_about("z", np.array([-askew])) @ rotations, _SIDE)
    overlaps = cube_overlaps(volumes, volumes[jury])
    best = overlaps.max(0)
    missed = (best - overlaps[0]) / np.maximum(best - overlaps.mean(0), 0.02)
    shares: Floats = np.mean(
        np.exp(-missed / _TOLERANCE), 1, float, where=np.arange(len(clouds))[:, None] != jury
    )
    return shares
