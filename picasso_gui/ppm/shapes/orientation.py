"""Shapes at any rotation: principal axes to start from, and refinement about every axis to end with.

Which of its six axes is up in each shape: PPM over 6 axes × 32 turns.

Which shapes are mirror images of the rest: PPM with two states, left and right.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.shapes.answers import followed
from picasso_gui.ppm.shapes.scores import (
    ANGLES,
    CUBE,
    batches,
    curves_of,
    described,
    plumped,
    score_pairs,
    trust_of,
    upside_down,
    volume_series,
    volumes_of,
)
from picasso_gui.ppm.shapes.shape import (
    AXES,
    AXIS_NAMES,
    PoseModel,
    degrees_apart,
    rotated,
    squared,
    thinned,
    turns_about,
)
from picasso_gui.ppm.shapes.votes import best_run, refined
from picasso_gui.ppm.solver import Weights, iterate

_SIDE, _STEPS = 20, 6
_OVERSHOOT = 1.5  # Unlike shapes overlap only in part, so a plain Gauss-Newton step falls short.
_SEARCH = [
    np.concatenate([turns_about(axis, np.radians(degrees)) for axis in AXIS_NAMES])
    for degrees in (range(-42, 48, 6),) * 2 + (range(-6, 7, 2),) * 2 + (range(-3, 4),)
]
"""The turns that each round of the search for flat faces tries, from coarse to fine."""
_BINS, _BINS_PER_RADIUS = 80, 12
# A set is boxy if this share of its boxes agree within 10°: furniture has 0.6 or more, teeth 0.18.
_BOXY = 0.3
_SNAP_DEGREES = 30
_BOX_JURY = 50
_INERTIA = 0.05  # The share of the votes needed to turn a shape again. Chosen on ModelNet.


def principal_axes(clouds: Sequence[Floats]) -> Floats:
    """The rotations that take each centred cloud's longest axis to z, and its shortest to x."""
    axes = np.linalg.eigh(np.array([cloud.T @ cloud for cloud in clouds], float)).eigenvectors.mT
    rotations: Floats = axes * np.sign(np.linalg.det(axes))[:, None, None]
    return rotations


def refined_freely(clouds: Sequence[Floats], rotations: Floats, axes: Floats) -> Floats:
    """Rough `rotations`, refined about every axis. `axes` are the principal axes, of the same handedness."""
    rotations = _polished(clouds, rotations)
    if (square := _boxed(clouds, rotations, axes)) is None:
        return rotations
    # Any of the set's three axes may be up, and straight edges tell turns apart about each.
    for axis in AXES[[1, 2, 0]]:
        square = axis.T @ _turned(rotated(clouds, axis @ square)) @ axis @ square
    return square


def _turned(clouds: Sequence[Floats]) -> Floats:
    """The turns about z with which PPM goes on from shapes that nearly agree."""
    scores, unturned = score_pairs(clouds), np.zeros(len(clouds), np.intp)
    prior = np.zeros((len(clouds), scores.states), np.float32)
    prior[:, 0] = _INERTIA * scores.support
    angles = ANGLES[followed(scores, unturned, unturned > 0, prior)]
    return turns_about("z", squared(refined(scores.fit, angles, unturned == 0)))


def _polished(clouds: Sequence[Floats], rotations: Floats) -> Floats:
    """Gauss-Newton steps (Lucas and Kanade, 1981) that turn each volume towards those most like it."""
    from scipy.spatial.transform import Rotation

    n, places = len(clouds), np.arange(_SIDE, dtype=np.float32) - (_SIDE - 1) / 2
    x, y, z = np.meshgrid(places, places, places, indexing="ij", sparse=True)
    slope = (np.eye(_SIDE, k=1, dtype=np.float32) - np.eye(_SIDE, k=-1, dtype=np.float32)) / 2
    for _ in progress.track("Refining rotations", range(_STEPS)):
        volumes = volumes_of(clouds, rotations, _SIDE)
        rows = volumes.reshape(n, -1)
        trust = trust_of(rows @ rows.T)
        residuals = trust / trust.sum(1, keepdims=True) @ rows - rows
        dx = (slope @ volumes.reshape(n, _SIDE, -1)).reshape(volumes.shape)
        dy, dz = slope @ volumes, volumes @ slope.T
        jacobians = np.stack([z * dy - y * dz, x * dz - z * dx, y * dx - x * dy], 1).reshape(n, 3, -1)
        turns = np.linalg.solve(jacobians @ jacobians.mT + 0.05 * np.eye(3), jacobians @ residuals[..., None])
        # The others move too, so two shapes that took whole steps would pass each other.
        rotations = Rotation.from_rotvec(_OVERSHOOT * (n - 1) / n * turns[..., 0]).as_matrix() @ rotations
    return rotations


def _boxed(clouds: Sequence[Floats], rotations: Floats, axes: Floats) -> Floats | None:
    """If most shapes have flat faces that nearly agree, the rotations that make those faces parallel.

    Overlap alone tilts a tall sofa to cover a deep one.
    """
    jury = thinned(np.arange(len(axes)), _BOX_JURY)
    box = cache(lambda k: _box(clouds[k], axes[k]))

    def nearest(shapes: Ints, usual: Floats) -> tuple[Floats, Floats]:
        """[shape, way to name its box's axes, one of `usual`] in degrees, and those boxes."""
        boxes = CUBE @ np.array([box(k) for k in progress.track("Finding flat faces", shapes)])[:, None]
        return degrees_apart(rotations[shapes, None] @ boxes.mT, usual).reshape(
            len(shapes), len(CUBE), -1
        ), boxes

    offsets = np.array([rotations[k] @ box(k).T for k in jury])
    apart = nearest(jury, offsets)[0].min(1)
    usual = np.minimum(apart, 20).sum(0).argmin()
    if (apart[:, usual] < 10).sum() - 1 < _BOXY * (len(jury) - 1):
        return None
    degrees, boxes = nearest(everyone := np.arange(len(axes)), offsets[usual])
    is_near = degrees.min(1, keepdims=True) < _SNAP_DEGREES
    square: Floats = np.where(
        is_near, boxes[everyone, degrees[..., 0].argmin(1)], offsets[usual].T @ rotations
    )
    return square


def _box(cloud: Floats, axes: Floats) -> Floats:
    """The axes along which the points pile up most sharply, as they do on flat faces."""
    points = thinned(cloud, 1500).T
    for turns in _SEARCH:
        tried = turns @ axes
        heights = tried.reshape(-1, 3).astype(np.float32) @ points
        bins = np.clip(heights * _BINS_PER_RADIUS + _BINS / 2, 0, _BINS - 1).astype(np.intp)
        counts = np.bincount(
            (bins + _BINS * np.arange(len(bins))[:, None]).ravel(), minlength=_BINS * len(bins)
        )
        axes = tried[np.square(np.diff(np.sqrt(counts.reshape(-1, 3, _BINS)))).sum((1, 2)).argmax()]
    return axes


_TURNS = 32
_JURY = 64  # Shapes solved jointly. The others are matched to them, so time grows only with n.
_SHARPNESS = 40
_STRETCH = 0.8  # With less, deep sofas lie on their backs to match tall ones. Chosen on ModelNet.
_CLEAR = 0.05  # A smaller difference in overlap may come from the grid alone.


def find_ups(clouds: Sequence[Floats], random: np.random.Generator) -> Ints:
    """An index into AXES for each shape. Up and down are told apart only by what most files have."""
    order = random.permutation(len(clouds))
    jury, others = np.sort(order[:_JURY]), order[_JURY:]
    series = six_ways([clouds[k] for k in jury])
    states = best_run(_votes(series), np.ones((len(jury), 6 * _TURNS), np.bool_), random).states[-1]
    axes = np.empty(len(clouds), np.intp)
    axes[jury] = states // _TURNS
    turns = np.fft.rfft(one_hot(states % _TURNS, _TURNS)).T
    aligned: Complexes = series[:, 6 * np.arange(len(jury)) + axes[jury]] * turns[..., None]
    quarters = (states - np.bincount(states).argmax()) % (_TURNS // 4) == 0
    if quarters.mean() > 0.5:
        axes[jury], aligned = _best_of_three(series, [clouds[k] for k in jury], states)
    for batch in progress.track("Finding up axes", batches(len(others))):
        axes[others[batch]] = _fits(six_ways([clouds[k] for k in others[batch]]), aligned).max(0).argmax(1)
    return axes if np.bincount(axes).argmax() < 3 else (axes + 3) % 6


def _fits(series: Complexes, aligned: Complexes, *, same_shapes: bool = False) -> Floats:
    """[turn, shape, axis]: a soft maximum of the overlaps with the aligned shapes."""
    votes = np.exp(_SHARPNESS * curves_of(series.conj() @ aligned.mT))
    if same_shapes:
        votes *= 1 - np.eye(aligned.shape[1], dtype=np.float32).repeat(6, 0)
    fits: Floats = np.log(votes.sum(2)).reshape(_TURNS, -1, 6) / _SHARPNESS
    return fits


def _best_of_three(series: Complexes, clouds: Sequence[Floats], states: Ints) -> tuple[Ints, Complexes]:
    """Shapes square to their files' axes agree about any of three. Take the one that suits the rest, or z."""
    usual = np.bincount(states).argmax()
    turns = turns_about("z", (states - usual) % _TURNS * (2 * np.pi / _TURNS))
    rotations = AXES[usual // _TURNS].T @ turns @ AXES[states // _TURNS]
    ways = six_ways(rotated(clouds, rotations))
    curves = np.array([_fits(series, ways[:, axis::6], same_shapes=True) for axis in range(3)])
    fits = curves.max(1)
    # A shape keeps the common axis unless another is clearly better.
    fits[range(3), :, range(3)] += _CLEAR * np.mean(states == usual)
    best = fits.max(2) - np.median(fits.max(2), axis=1, keepdims=True)
    missed = np.maximum(best.max(0) - best - _CLEAR, 0).sum(1)
    # About an axis that is not up, many shapes would be tilted by one step to match a slope.
    tilted = np.isin(curves.max(3).argmax(1), [1, _TURNS - 1]).sum(1)
    # Files that differ in heading share only their true up axis. A small lead may be the solver's errors.
    shared = np.array([np.bincount(each.argmax(1)).max() for each in fits])
    behind = np.maximum(shared.max() - shared - len(clouds) / 10, 0)
    axis = (missed + _CLEAR * (tilted / 2 + 2 * behind + [0, 1, 1])).argmin()
    return fits[axis].argmax(1), ways[:, axis::6]


def other_ups(first: Floats, second: Floats) -> Floats:
    """For each axis of `second` but z, the rotation with that axis up that best matches it to `first`."""
    series = six_ways([first.astype(np.float32), second.astype(np.float32)])
    overlap = curves_of(series[:, 7:].conj() @ series[:, 0, :, None])[..., 0]
    return turns_about("z", overlap.argmax(0) * (2 * np.pi / _TURNS)) @ AXES[1:]


def six_ways(clouds: Sequence[Floats], *, plump: bool = True) -> Complexes:
    """(harmonic, shape × axis, ring × level)."""
    clouds = [plumped(cloud, _STRETCH, keep_up=False) for cloud in clouds] if plump else clouds
    ways = [cloud @ axis.T for cloud in clouds for axis in AXES[:3].astype(np.float32)]
    series = described(volume_series, ways)[: _TURNS // 2 + 1].reshape(_TURNS // 2 + 1, len(clouds), 3, -1)
    return np.concatenate([series, upside_down(series)], axis=2).reshape(len(series), 6 * len(clouds), -1)


def best_overlaps(series: Complexes, others: Complexes, *, mirrored: bool = False) -> Floats:
    """[shape, z, y or x up, other shape, its axis]: the overlap at the best turn, from `six_ways`."""
    rows = series.reshape(len(series), -1, 6, series.shape[2])[:, :, :3].reshape(
        len(series), -1, series.shape[2]
    )
    # A reflection in a vertical plane conjugates a series.
    overlaps: Floats = curves_of((rows if mirrored else rows.conj()) @ others.mT).max(0)
    return overlaps.reshape(-1, 3, others.shape[1] // 6, 6)


def _votes(series: Complexes) -> Complexes:
    n = series.shape[1] // 6
    overlap = curves_of(series.conj() @ series.mT).reshape(_TURNS, n, 6, n, 6)
    progress.report("Finding up axes")
    similarity = overlap.max(0).max(1).max(2)
    votes = np.exp(_SHARPNESS * (overlap - similarity[:, None, :, None]))
    votes -= votes.mean(0).mean(1).mean(2)[:, None, :, None]
    votes *= trust_of(similarity)[:, None, :, None]
    progress.report("Finding up axes")
    return np.fft.rfft(votes.reshape(_TURNS, 6 * n, 6 * n), axis=0, norm="forward")


_JURY_SIDES, _SAMPLE = 32, 8
# Mean overlap gained by reflecting a shape. Teeth gain 0.05 to 0.09, and nearly all furniture under 0.012.
_WORTH_REFLECTING, _WORTH_OFFERING = 0.012, 0.03


def find_sides(clouds: Sequence[Floats], model: PoseModel) -> Bools:
    """Which shapes to reflect. The commoner side stays, and so does a shape that is its own mirror image."""
    order = np.random.default_rng(0).permutation(len(clouds))
    leads = np.empty(len(clouds))
    leads[order] = _leads([clouds[k] for k in order], model, _JURY_SIDES)
    is_one_sided = np.median(np.abs(leads)) > _WORTH_OFFERING
    balance = np.sign(leads) * (is_one_sided | (np.abs(leads) > _WORTH_REFLECTING))
    # In a tie, the first shape stays.
    kept = np.sign(balance.sum()) or balance[np.abs(balance).argmax()]
    sides: Bools = balance * kept < 0
    return sides


def looks_two_sided(clouds: Sequence[Floats], suspects: Sequence[int]) -> bool:
    """Whether a sample's shapes are clearly one-sided, and they or the `suspects` differ in side."""
    sample = np.random.default_rng(0).permutation(len(clouds))[:_SAMPLE].tolist()
    leads = _leads([clouds[k] for k in dict.fromkeys([*sample, *suspects])], "unknown", len(sample))
    return bool(min(np.median(np.abs(leads)), leads.max(), -leads.min()) > _WORTH_OFFERING)


def _leads(clouds: Sequence[Floats], model: PoseModel, jurors: int) -> Floats:
    """How much better each shape fits the first `jurors` as one side than as the other."""
    clouds, m = [thinned(cloud, 2000) for cloud in clouds], min(jurors, len(clouds))
    clouds = rotated(clouds, principal_axes(clouds)) if model == "unknown" else clouds
    jury, rows = six_ways(clouds[:m], plump=False), []
    for batch in progress.track("Comparing sides", [slice(0), *batches(len(clouds) - m)]):
        series = six_ways(some, plump=False) if (some := clouds[m:][batch]) else jury
        both = np.array([best_overlaps(series, jury, mirrored=each) for each in (False, True)])
        axis = AXIS_NAMES.index(model) if model in AXIS_NAMES else None
        like, unlike = both.max((2, 4)) if axis is None else both[:, :, axis, :, axis]
        rows.append(like - unlike)
    gains = np.concatenate(rows)
    np.fill_diagonal(gains[:m], 0)
    among = (gains[:m] + gains[:m].T) / 2

    def operator(weights: Weights) -> Weights:
        # Each shape's small vote for itself keeps a pair from swapping sides for ever.
        votes: Weights = among @ weights + np.abs(among).mean() * weights
        return votes

    start = one_hot((np.linalg.eigh(among).eigenvectors[:, -1] < 0).astype(np.intp), 2)
    *_, last = iterate(operator, lambda votes, _: one_hot(votes.argmax(-1), 2), start)
    leads: Floats = gains @ (last.weights @ [1, -1]) / (m - (np.arange(len(gains)) < m))
    return leads
