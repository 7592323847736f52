"""PPM over the shapes' angles, where each block of L is circulant, and the confidence in its result.

The confidence is a logistic model of a shape's lead in the votes and of how well it fits the set.
"""

from collections.abc import Sequence
from itertools import permutations, product
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.shapes.cylindrical_scores import PairScores, cartesian_volumes
from picasso_gui.ppm.shapes.shape import common_angle, rotations_about, subsample, wrap_angles
from picasso_gui.ppm.solver import Stop, Weights, iterate

# Tuning values of PPM, set by hand.
_STARTS = 12  # Random starts that run side by side.
_MU_GROWTH, _MAX_STEPS = 1.15, 60  # The scaling μ starts at 1 and grows by this factor at each step.
_NEWTON_STEPS, _DAMPING, _MAX_CHANGE = 15, 0.6, 0.03  # These refine the angles; the change is in radians.
_FILE_HEADING_PRIOR = 0.35  # The fraction of the votes needed to rotate one shape of an aligned set.

# Weights of the confidence, fitted to chairs, beds, monitors, teeth and animals: in every pose, in sets of 2
# to 50, under heavy noise and under wrong up axes. Sofas, toilets and jets were held out.
LEAD_WEIGHT = 0.73  # Multiplies the square root of the relative lead in the votes.
_BIAS, _OWN_WEIGHT, _SET_WEIGHT = -3.97, 3.43, 3.5  # The intercept, and the weights of `_pose_agreement`.
_SIDE_WEIGHT = -5  # Set by hand: a shape of the other side is wrong, and an even split has no correct side.
_NOISE_WEIGHT = -1.05  # Multiplies `surface_noise`. Chosen on all seven sets under noise.
_GRID_SIDE, _SAMPLE = 16, 20  # Each shape is compared on a grid of this side with this many others.
_TOLERANCE = 0.05  # Agreement falls by a factor of e when a pair misses this fraction of its best gain.
_PATCH_RADIUS, _PROBES = 0.25, 12  # Thickness is measured in this many patches; the radius is in RMS radii.
_SHARP, _BLURRED = 0.135, 0.155  # The largest thickness of clean sets, and that under noise of about 0.2.


class PpmRun(NamedTuple):
    """The history of PPM from one start. `agreement` is its final zᵀ L z."""

    states: list[Ints]
    """The state with the largest weight for each shape, at each step."""
    agreement: float
    stop: Stop | None


def multiply_votes(votes: Complexes, weights: Weights) -> Weights:
    """Return L z for (starts, n, states) weights, one harmonic at a time.

    A shape spans several rows of `votes` if it has several possible up axes.
    """
    rows = weights.reshape(len(weights), votes.shape[2], -1)
    series = np.ascontiguousarray(np.fft.rfft(rows).T)
    return np.fft.irfft((votes @ series).T, norm="forward").reshape(len(weights), -1, weights.shape[2])


def best_run(votes: Complexes, allowed: Bools, random: np.random.Generator) -> PpmRun:
    """Run PPM from several random starts at once, and return the run with the largest final zᵀ L z."""

    def operator(weights: Weights) -> Weights:
        # A small vote for its own state keeps two shapes from swapping headings for ever.
        return multiply_votes(votes, weights) + weights / len(allowed)

    def project(scores: Weights, mu: float) -> Weights:
        return onto_simplex(np.where(allowed, scores, -np.inf), mu)

    start = project(random.random((_STARTS, *allowed.shape), np.float32), 2)
    history = []
    for step in iterate(operator, project, start, 1, growth=_MU_GROWTH, max_steps=_MAX_STEPS):
        history.append(step.weights.argmax(-1))
        if len(history) > 20 and all(np.array_equal(history[-1], each) for each in history[-6:]):
            break
    corners = one_hot(history[-1], allowed.shape[1])
    agreement = (corners * multiply_votes(votes, corners)).sum((1, 2))
    best = agreement.argmax()
    states = [each[best] for each in history]
    # `step.stop` describes the slowest start, so test the best one for convergence separately.
    has_converged = len(states) > 1 and np.array_equal(states[-1], states[-2])
    return PpmRun(states, agreement[best], Stop.CONVERGED if has_converged else step.stop)


def cast_votes(scores: PairScores, states: Ints) -> Weights:
    """Return L z with each shape at its state, as (n, states) votes for each further rotation."""
    m = scores.states
    votes = multiply_votes(scores.votes, one_hot(states[None], m))[0]
    return np.take_along_axis(votes, (states[:, None] + np.arange(m)) % m, 1)


def relative_lead(votes: Weights, support: Floats) -> Floats:
    """Return the lead of staying over the best rival angle, as a fraction of `support`."""
    _, lead = best_rivals(votes, np.zeros(len(votes), np.intp))
    return np.asarray(np.clip(lead / support, 0, 1))


def best_rivals(votes: Weights, states: Ints) -> tuple[Ints, Floats]:
    """Return each shape's best state more than 22.5° away, and its own state's lead over that."""
    m = votes.shape[1]
    near = (np.arange(m) - states[:, None] + m // 16) % m <= m // 8
    others = np.where(near, -np.inf, votes)
    return others.argmax(1), votes.max(1, where=near, initial=-np.inf) - others.max(1)


def refine_angles(fit: Complexes | None, angles: Floats, free: Bools) -> Floats:
    """Move the `free` angles between the states, by damped Newton steps on the series `fit`."""
    if fit is None:
        return angles
    harmonics = np.arange(len(fit))[:, None]
    for _ in progress.track("Refining angles", range(_NEWTON_STEPS)):
        phases = np.exp(1j * harmonics * angles).astype(np.complex64)
        terms = phases * (fit @ phases.conj()[..., None])[..., 0]
        slope, curvature = -(harmonics * terms.imag).sum(0), (harmonics**2 * terms.real).sum(0)
        change = np.clip(_DAMPING * slope / np.maximum(curvature, 1e-3), -_MAX_CHANGE, _MAX_CHANGE)
        angles = angles + np.where(free, change, 0)
    return angles


def keep_file_headings(scores: PairScores, angles: Floats, upright: Bools) -> tuple[Floats, Weights]:
    """Rotate the set to the heading that most `upright` shapes have in their files.

    If most files agree, a file's own heading is evidence too, and the stronger the more of them do. Returns
    the angles, and that evidence as (n, states) prior votes for the shapes that would rotate without it.
    """
    angles = wrap_angles(angles - common_angle(angles[upright]))
    m, prior = scores.states, np.zeros((len(angles), scores.states), np.float32)
    unmoved = upright & (np.abs(angles) < np.radians(2))
    if unmoved.sum() <= max(len(angles) / 2, 2):
        return angles, prior
    # Similar shapes support each other even when all are backwards, so restart PPM halfway between the
    # solver's angles and zero. Do so only near quarter turns, since other angles are seldom wrong.
    found, agreeing = scores.nearest_states(angles), unmoved
    doubted = upright & (np.abs(wrap_angles(4 * angles)) < np.radians(4 * 10))
    weights: Weights = (one_hot(found[None], m) + one_hot(np.where(doubted, 0, found)[None], m)) / 2
    for _ in progress.track("Weighing the files' headings", range(6)):
        prior[:, 0] = _FILE_HEADING_PRIOR * (2 * agreeing.mean() - 1) * scores.support * upright
        states = np.where(unmoved, 0, (multiply_votes(scores.votes, weights)[0] + prior).argmax(1))
        weights, agreeing = one_hot(states[None], m), upright & (states == 0)
    kept = agreeing & (np.abs(angles) > np.pi / 8)
    prior[~kept] = 0
    return np.where(unmoved | kept, 0, angles), prior


def shape_confidence(lead: Floats, log_odds: Floats) -> Floats:
    """Return the probability of a correct pose, from `relative_lead` and `fit_log_odds`."""
    return np.asarray(1 / (1 + np.exp(-LEAD_WEIGHT * np.sqrt(lead) - log_odds)))


def fit_log_odds(
    clouds: Sequence[Floats], rotations: Floats, other_side: Bools, noise: float, model_odds: float
) -> Floats:
    """Return the log odds that each shape is correct, judged by its fit to the set.

    This detects what votes about one axis cannot: a wrong side or up axis, or a set with no common pose.
    """
    agreement = _pose_agreement([subsample(cloud, 1500) for cloud in clouds], rotations)
    log_odds: Floats = _BIAS + _OWN_WEIGHT * agreement + _SET_WEIGHT * agreement.mean()
    log_odds += _SIDE_WEIGHT * (other_side + other_side.mean()) + _NOISE_WEIGHT * noise
    # The pose model must be correct too, so the odds against the two are added.
    return np.asarray(-np.logaddexp(-log_odds, -model_odds))


def surface_noise(clouds: Sequence[Floats]) -> float:
    """Rate from 0 to 1 how much thicker the surfaces are than clean ones, by local PCA.

    Noise hides the details that tell front from back, so noisy shapes agree well even when they are wrong.
    """
    thickness: list[float] = []
    for k in subsample(np.arange(len(clouds)), _SAMPLE):
        points = subsample(clouds[k], 1000)
        squares = cdist(subsample(points, _PROBES), points, "sqeuclidean")
        weights = softmax(-squares / (2 * _PATCH_RADIUS**2), axis=1)
        means = (weights @ points)[:, None]
        covariances = (points.T * weights[:, None]) @ points - means.mT * means
        thickness.extend(np.sqrt(np.abs(np.linalg.eigvalsh(covariances)[:, 0])))
    return float(np.interp(np.quantile(thickness, 0.25), [_SHARP, _BLURRED], [0, 1]))


def _pose_agreement(clouds: Sequence[Floats], rotations: Floats) -> Floats:
    """Return the fraction of a sample that each shape fits as well as after any cube symmetry."""
    sample = subsample(np.arange(len(clouds)), _SAMPLE)
    # The rival poses are symmetries of the grid, so first align the set's main direction with the grid.
    x, y = np.concatenate([rotations[k, :2] @ clouds[k].T for k in sample], axis=1)
    heading = np.arctan2(2 * x @ y, x @ x - y @ y) / 2
    volumes = cartesian_volumes(clouds, rotations_about("z", np.array([-heading])) @ rotations, _GRID_SIDE)
    overlaps = _cube_overlaps(volumes, volumes[sample])
    best = overlaps.max(0)
    missed = (best - overlaps[0]) / np.maximum(best - overlaps.mean(0), 0.02)
    is_other = np.arange(len(clouds))[:, None] != sample
    return np.asarray(np.mean(np.exp(-missed / _TOLERANCE), 1, float, where=is_other))


def _cube_overlaps(volumes: Floats, others: Floats) -> Floats:
    """Return [symmetry, volume, other] overlaps for a cube's 48 symmetries, the identity first."""
    rows = volumes.reshape(len(volumes), -1)
    overlaps = []
    for order in permutations((1, 2, 3)):
        turned = np.ascontiguousarray(others.transpose(0, *order))
        for x, y, z in product((1, -1), repeat=3):
            overlaps.append(rows @ turned[:, ::x, ::y, ::z].reshape(len(others), -1).T)
    return np.array(overlaps)
