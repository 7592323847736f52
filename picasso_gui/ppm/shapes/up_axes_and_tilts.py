"""Bring shapes that share no up axis to a common one.

`find_up_axes` runs PPM over 6 axes × 32 angles. Shapes at any rotation start from their `principal_axes`,
and end with `refine_tilts` about every axis.
"""

from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.shapes.answers import propagate_answers
from picasso_gui.ppm.shapes.cylindrical_scores import (
    ANGLES,
    batches,
    cartesian_volumes,
    curves_from_series,
    describe_in_batches,
    flip_series,
    neighbour_weights,
    score_pairs,
    volume_series,
    whiten,
)
from picasso_gui.ppm.shapes.shape import (
    AXES,
    AXIS_NAMES,
    degrees_apart,
    rotate_clouds,
    rotations_about,
    snap_to_quarter_turns,
    subsample,
)
from picasso_gui.ppm.shapes.votes_and_confidence import best_run, refine_angles

# Tuning values for up axes, set by hand unless data are named.
_UP_ANGLES = 32  # Angles tried about each axis.
_JOINT_SHAPES = 64  # Shapes solved jointly. The others are matched to them, so time grows linearly with n.
_SHARPNESS = 40  # The inverse temperature of the soft maximum over overlaps.
_WHITENING = 0.8  # With less, deep sofas lie on their backs to match tall ones. Chosen on ModelNet.
_CLEAR_GAIN = 0.05  # A smaller difference in overlap may come from the grid alone.

# Tuning values for tilts, set by hand unless data are named.
_GRID_SIDE, _NEWTON_STEPS = 20, 6  # The Gauss-Newton steps compare volumes on a grid of this side.
_OVERSHOOT = 1.5  # Different shapes overlap only in part, so a plain Gauss-Newton step falls short.
_FACE_SEARCH = [
    np.concatenate([rotations_about(axis, np.radians(degrees)) for axis in AXIS_NAMES])
    for degrees in (range(-42, 48, 6),) * 2 + (range(-6, 7, 2),) * 2 + (range(-3, 4),)
]
"""The rotations that each round of the search for flat faces tries, from coarse to fine."""
_BINS, _BINS_PER_RADIUS = 80, 12  # Flat faces show as peaks in histograms with these bins.
_BOX_SAMPLE = 50  # Shapes that decide whether a set has flat faces.
_BOXY_FRACTION = 0.3  # It has if this fraction agree within 10°: furniture gives 0.6 or more, teeth 0.18.
_SNAP_DEGREES = 30  # A shape is rotated at most this far to make its faces parallel to the others'.
_STAY_PRIOR = 0.05  # The fraction of the votes needed to rotate a shape again. Chosen on ModelNet.

_FLIPS = [np.diag(signs) for signs in product((1.0, -1), repeat=3)]
_SIGNED = np.array([flip[list(order)] for order in permutations(range(3)) for flip in _FLIPS])
_CUBE_ROTATIONS = _SIGNED[np.linalg.det(_SIGNED) > 0]
"""The 24 rotations of a cube, the identity first."""


def find_up_axes(clouds: Sequence[Floats], random: np.random.Generator) -> Ints:
    """Return an index into `AXES` for each shape. Up is told from down only by what most files have."""
    order = random.permutation(len(clouds))
    sample, others = np.sort(order[:_JOINT_SHAPES]), order[_JOINT_SHAPES:]
    series = six_axis_series([clouds[k] for k in sample])
    allowed = np.ones((len(sample), 6 * _UP_ANGLES), np.bool_)
    states = best_run(_up_axis_votes(series), allowed, random).states[-1]
    axes = np.empty(len(clouds), np.intp)
    axes[sample] = states // _UP_ANGLES
    phases = np.fft.rfft(one_hot(states % _UP_ANGLES, _UP_ANGLES)).T
    aligned: Complexes = series[:, 6 * np.arange(len(sample)) + axes[sample]] * phases[..., None]
    quarters = (states - np.bincount(states).argmax()) % (_UP_ANGLES // 4) == 0
    if quarters.mean() > 0.5:
        axes[sample], aligned = _choose_common_axis(series, [clouds[k] for k in sample], states)
    for batch in progress.track("Finding up axes", batches(len(others))):
        series = six_axis_series([clouds[k] for k in others[batch]])
        axes[others[batch]] = _soft_overlaps(series, aligned).max(0).argmax(1)
    return axes if np.bincount(axes).argmax() < 3 else (axes + 3) % 6


def other_up_rotations(first: Floats, second: Floats) -> Floats:
    """For each axis of `second` but z, return the best rotation onto `first` with that axis up."""
    series = six_axis_series([first.astype(np.float32), second.astype(np.float32)])
    overlap = curves_from_series(series[:, 7:].conj() @ series[:, 0, :, None])[..., 0]
    return rotations_about("z", overlap.argmax(0) * (2 * np.pi / _UP_ANGLES)) @ AXES[1:]


def six_axis_series(clouds: Sequence[Floats], *, whitened: bool = True) -> Complexes:
    """Return the `volume_series` with each of `AXES` up, as (harmonic, shape × axis, cell)."""
    clouds = [whiten(cloud, _WHITENING, keep_up=False) for cloud in clouds] if whitened else clouds
    by_axis = [cloud @ axis.T for cloud in clouds for axis in AXES[:3].astype(np.float32)]
    series = describe_in_batches(volume_series, by_axis)[: _UP_ANGLES // 2 + 1]
    series = series.reshape(len(series), len(clouds), 3, -1)
    return np.concatenate([series, flip_series(series)], axis=2).reshape(len(series), 6 * len(clouds), -1)


def best_overlaps(series: Complexes, others: Complexes, *, mirrored: bool = False) -> Floats:
    """Return overlaps at the best angle, as [shape, z, y or x up, other shape, its axis].

    `series` and `others` come from `six_axis_series`.
    """
    harmonics, _, cells = series.shape
    rows = series.reshape(harmonics, -1, 6, cells)[:, :, :3].reshape(harmonics, -1, cells)
    # A reflection in a vertical plane conjugates a series.
    overlaps: Floats = curves_from_series((rows if mirrored else rows.conj()) @ others.mT).max(0)
    return overlaps.reshape(-1, 3, others.shape[1] // 6, 6)


def _up_axis_votes(series: Complexes) -> Complexes:
    """Return the blocks of L for PPM over axes and angles, as Fourier series in the angle."""
    n = series.shape[1] // 6
    overlap = curves_from_series(series.conj() @ series.mT).reshape(_UP_ANGLES, n, 6, n, 6)
    progress.report("Finding up axes")
    similarity = overlap.max(0).max(1).max(2)
    votes = np.exp(_SHARPNESS * (overlap - similarity[:, None, :, None]))
    votes -= votes.mean(0).mean(1).mean(2)[:, None, :, None]
    votes *= neighbour_weights(similarity)[:, None, :, None]
    progress.report("Finding up axes")
    return np.fft.rfft(votes.reshape(_UP_ANGLES, 6 * n, 6 * n), axis=0, norm="forward")


def _soft_overlaps(series: Complexes, aligned: Complexes, *, same_shapes: bool = False) -> Floats:
    """Return a soft maximum of the overlaps with the aligned shapes, as [angle, shape, axis]."""
    votes = np.exp(_SHARPNESS * curves_from_series(series.conj() @ aligned.mT))
    if same_shapes:
        votes *= 1 - np.eye(aligned.shape[1], dtype=np.float32).repeat(6, 0)
    return np.asarray(np.log(votes.sum(2)).reshape(_UP_ANGLES, -1, 6) / _SHARPNESS)


def _choose_common_axis(series: Complexes, clouds: Sequence[Floats], states: Ints) -> tuple[Ints, Complexes]:
    """Choose the up axis of a set that is square to its files' axes.

    Most such shapes agree about any of three axes, so take the one that suits the others best, or z in a tie.
    Returns each shape's axis, and the series of the aligned shapes.
    """
    common = np.bincount(states).argmax()
    headings = rotations_about("z", (states - common) % _UP_ANGLES * (2 * np.pi / _UP_ANGLES))
    rotations = AXES[common // _UP_ANGLES].T @ headings @ AXES[states // _UP_ANGLES]
    by_axis = six_axis_series(rotate_clouds(clouds, rotations))
    curves = np.array([_soft_overlaps(series, by_axis[:, axis::6], same_shapes=True) for axis in range(3)])
    fits = curves.max(1)
    # A shape keeps the common axis unless another is clearly better.
    fits[range(3), :, range(3)] += _CLEAR_GAIN * np.mean(states == common)
    best = fits.max(2) - np.median(fits.max(2), axis=1, keepdims=True)
    missed = np.maximum(best.max(0) - best - _CLEAR_GAIN, 0).sum(1)
    # About an axis that is not up, many shapes would be tilted by one step to match a slope.
    tilted = np.isin(curves.max(3).argmax(1), [1, _UP_ANGLES - 1]).sum(1)
    # Files that differ in heading share only their true up axis. A small lead may be solver error.
    shared = np.array([np.bincount(each.argmax(1)).max() for each in fits])
    behind = np.maximum(shared.max() - shared - len(clouds) / 10, 0)
    axis = (missed + _CLEAR_GAIN * (tilted / 2 + 2 * behind + [0, 1, 1])).argmin()
    return fits[axis].argmax(1), by_axis[:, axis::6]


def principal_axes(clouds: Sequence[Floats]) -> Floats:
    """Return the rotations that take each centred cloud's longest axis to z, and its shortest to x."""
    axes = np.linalg.eigh(np.array([cloud.T @ cloud for cloud in clouds], float)).eigenvectors.mT
    return np.asarray(axes * np.sign(np.linalg.det(axes))[:, None, None])


def refine_tilts(clouds: Sequence[Floats], rotations: Floats, axes: Floats) -> Floats:
    """Refine `rotations` about every axis. `axes` are the principal axes, of the same handedness."""
    rotations = _gauss_newton_tilts(clouds, rotations)
    if (square := _align_flat_faces(clouds, rotations, axes)) is None:
        return rotations
    # Any of the set's three axes may be up, so use the straight edges to check the angle about each.
    for axis in AXES[[1, 2, 0]]:
        square = axis.T @ _continue_ppm(rotate_clouds(clouds, axis @ square)) @ axis @ square
    return square


def _gauss_newton_tilts(clouds: Sequence[Floats], rotations: Floats) -> Floats:
    """Rotate each volume towards the most similar ones (Lucas and Kanade, 1981)."""
    from scipy.spatial.transform import Rotation

    n, positions = len(clouds), np.arange(_GRID_SIDE, dtype=np.float32) - (_GRID_SIDE - 1) / 2
    x, y, z = np.meshgrid(positions, positions, positions, indexing="ij", sparse=True)
    derivative = (np.eye(_GRID_SIDE, k=1, dtype=np.float32) - np.eye(_GRID_SIDE, k=-1, dtype=np.float32)) / 2
    for _ in progress.track("Refining rotations", range(_NEWTON_STEPS)):
        volumes = cartesian_volumes(clouds, rotations, _GRID_SIDE)
        rows = volumes.reshape(n, -1)
        pair_weights = neighbour_weights(rows @ rows.T)
        residuals = pair_weights / pair_weights.sum(1, keepdims=True) @ rows - rows
        dx = (derivative @ volumes.reshape(n, _GRID_SIDE, -1)).reshape(volumes.shape)
        dy, dz = derivative @ volumes, volumes @ derivative.T
        jacobians = np.stack([z * dy - y * dz, x * dz - z * dx, y * dx - x * dy], 1).reshape(n, 3, -1)
        steps = np.linalg.solve(jacobians @ jacobians.mT + 0.05 * np.eye(3), jacobians @ residuals[..., None])
        # The other shapes move too, so two shapes that took full steps would overshoot each other.
        rotations = Rotation.from_rotvec(_OVERSHOOT * (n - 1) / n * steps[..., 0]).as_matrix() @ rotations
    return rotations


def _align_flat_faces(clouds: Sequence[Floats], rotations: Floats, axes: Floats) -> Floats | None:
    """Return the rotations that make flat faces parallel, or None if few shapes have them.

    Overlap alone would tilt a tall sofa to cover a deep one.
    """
    sample = subsample(np.arange(len(axes)), _BOX_SAMPLE)
    box = cache(lambda k: _box_axes(clouds[k], axes[k]))

    def nearest(shapes: Ints, common: Floats) -> tuple[Floats, Floats]:
        """Return degrees as [shape, cube rotation of its box, one of `common`], and those rotated boxes."""
        found = np.array([box(k) for k in progress.track("Finding flat faces", shapes)])
        boxes = _CUBE_ROTATIONS @ found[:, None]
        degrees = degrees_apart(rotations[shapes, None] @ boxes.mT, common)
        return degrees.reshape(len(shapes), len(_CUBE_ROTATIONS), -1), boxes

    offsets = np.array([rotations[k] @ box(k).T for k in sample])
    apart = nearest(sample, offsets)[0].min(1)
    common = np.minimum(apart, 20).sum(0).argmin()
    if (apart[:, common] < 10).sum() - 1 < _BOXY_FRACTION * (len(sample) - 1):
        return None
    degrees, boxes = nearest(all_shapes := np.arange(len(axes)), offsets[common])
    is_near = degrees.min(1, keepdims=True) < _SNAP_DEGREES
    snapped = boxes[all_shapes, degrees[..., 0].argmin(1)]
    return np.asarray(np.where(is_near, snapped, offsets[common].T @ rotations))


def _box_axes(cloud: Floats, axes: Floats) -> Floats:
    """Return the axes along which the points' histograms peak most sharply, as they do on flat faces."""
    points = subsample(cloud, 1500).T
    for candidates in _FACE_SEARCH:
        tried = candidates @ axes
        heights = tried.reshape(-1, 3).astype(np.float32) @ points
        bins = np.clip(heights * _BINS_PER_RADIUS + _BINS / 2, 0, _BINS - 1).astype(np.intp)
        bins += _BINS * np.arange(len(bins))[:, None]
        counts = np.bincount(bins.ravel(), minlength=_BINS * len(bins))
        axes = tried[np.square(np.diff(np.sqrt(counts.reshape(-1, 3, _BINS)))).sum((1, 2)).argmax()]
    return axes


def _continue_ppm(clouds: Sequence[Floats]) -> Floats:
    """Continue PPM from shapes that nearly agree, and return their further rotations about z."""
    scores, unrotated = score_pairs(clouds), np.zeros(len(clouds), np.intp)
    prior = np.zeros((len(clouds), scores.states), np.float32)
    prior[:, 0] = _STAY_PRIOR * scores.support
    angles = ANGLES[propagate_answers(scores, unrotated, unrotated > 0, prior)]
    return rotations_about("z", snap_to_quarter_turns(refine_angles(scores.fit, angles, unrotated == 0)))
