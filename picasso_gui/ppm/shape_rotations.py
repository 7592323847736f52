"""Shapes at any rotation: principal axes to start from, and refinement about every axis to end with."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.ppm.shape_doubts import followed
from picasso_gui.ppm.shape_poses import (
    AXES,
    AXIS_NAMES,
    degrees_apart,
    rotated,
    squared,
    thinned,
    turns_about,
)
from picasso_gui.ppm.shape_scores import ANGLES, score_pairs, trust_of
from picasso_gui.ppm.shape_volumes import CUBE, volumes_of
from picasso_gui.ppm.shape_votes import refined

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
