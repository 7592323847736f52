"""A 3D shape, its standard pose (centred, of RMS radius 1, with z up), and helpers for rotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError

# Tuning values, set by hand.
_MAX_POINTS = 20_000  # A larger cloud is sampled down to this many points.
_OUTLIER_DISTANCE = 5  # Points beyond this multiple of the 90th percentile of distance are dropped.
_SNAP_ANGLE = np.radians(10)  # Angles this close to a quarter turn may be rounded to it.

Axis = Literal["x", "y", "z"]
PoseModel = Literal["x", "y", "z", "mixed", "unknown"]
"""One axis is up in all shapes, or any of its six axes is up in each, or each is at any rotation."""
Up = Literal["auto", "x", "y", "z", "mixed", "unknown"]
AXIS_NAMES: tuple[Axis, ...] = ("z", "y", "x")
"""The names of the first three `AXES`."""

_CYCLES = np.array([np.roll(np.eye(3), shift, axis=0) for shift in range(3)])
AXES = np.concatenate([_CYCLES, np.diag([1.0, -1, -1]) @ _CYCLES])
"""The six rotations that take z, y, x, −z, −y and −x to z."""
MIRROR = np.diag([1.0, -1, 1])


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """A mesh or point cloud. It acts as its array of points, as in `shape @ rotation.T`.

    Attributes
    ----------
    name : str
        Usually the name of its file, without the suffix.
    points : ndarray, shape (p, 3)
        Samples of the surface, or the cloud itself, in the file's own units and position.
    vertices, faces : ndarray or None
        The (v, 3) vertices and (f, 3) triangles of a mesh. Both are None for a cloud.
    path : Path or None
        The file that it was read from.
    """

    name: str
    points: Floats
    vertices: Floats | None = None
    faces: Ints | None = None
    path: Path | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __matmul__(self, matrix: ArrayLike) -> Floats:
        multiply_votes: Floats = self.points @ np.asarray(matrix)
        return multiply_votes

    def __repr__(self) -> str:
        return f"Shape({self.name!r}, {len(self.points)} points)"


@dataclass(frozen=True, eq=False)
class Standardisation:
    """The transform from one shape's own coordinates to the standard pose."""

    centre: Floats
    radius: float
    rotation: Floats

    def __call__(self, points: Floats) -> Floats:
        return ((points - self.centre) / self.radius @ self.rotation.T).astype(np.float32)


def standardise(shape: ArrayLike, up: Up, name: str) -> tuple[Floats, Standardisation]:
    """Return a shape's points in the standard pose, without outliers, and the transform used."""
    points = _validate_points(shape, name)
    if len(points) > _MAX_POINTS:
        points = points[np.random.default_rng(0).integers(len(points), size=_MAX_POINTS)]
    # Dividing by the largest coordinate keeps the squares from overflowing or underflowing.
    unit = float(np.abs(points).max()) or 1.0
    scaled = _remove_outliers(np.ascontiguousarray(points.T) / unit)
    centre = scaled.mean(1)
    radius = float(np.sqrt(scaled.var(1).sum()))
    if radius < 1e-14:
        raise InputError(f"All the points of {name} are in one place, so it has no heading. Leave it out.")
    pose = Standardisation(centre * unit, radius * unit, rotation_to_z_up(up))
    return pose(scaled.T * unit), pose


def flat_notes(clouds: Sequence[Floats], names: Sequence[str]) -> tuple[str, ...]:
    """Return a note for each standardised cloud that lies in one plane."""
    return tuple(
        f"{name} is flat, so its two sides look alike. Check which way it faces."
        for cloud, name in zip(progress.track("Looking for flat shapes", clouds), names, strict=True)
        if np.linalg.eigvalsh(np.cov(np.ascontiguousarray(cloud.T)))[0] < 1e-6
    )


def _validate_points(shape: ArrayLike, name: str) -> Floats:
    wanted = "Give each shape as an array of real numbers with a row (x, y, z) for each of 3 or more points."
    try:
        points = np.asarray(shape).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The points of {name} are not a table of numbers. {wanted}") from error
    if points.ndim != 2 or points.shape[1] != 3 or len(points) < 3:
        raise InputError(f"The points of {name} form an array of size {points.shape}. {wanted}")
    if not np.isfinite(points).all():
        raise InputError(f"Some coordinates of {name} are NaN or infinite. Remove those points.")
    return points


def _remove_outliers(coordinates: Floats) -> Floats:
    """Drop far points from (3, p) coordinates, since one would distort the centre and size."""
    sample = slice(None, None, 1 + coordinates.shape[1] // 200)
    distances = np.square(coordinates - np.median(coordinates[:, sample], axis=1, keepdims=True)).sum(0)
    typical = np.sort(distances[sample])
    limit = _OUTLIER_DISTANCE**2 * typical[len(typical) * 9 // 10]
    return np.compress(distances <= limit, coordinates, axis=1)


def subsample(rows: NDArray[Any], most: int) -> NDArray[Any]:
    """Return at most `most` evenly spaced rows."""
    return rows[:: -(-len(rows) // most)]


def rotation_to_z_up(up: Up) -> Floats:
    """Return the rotation that takes the axis `up` to z, or the identity if `up` is no axis."""
    if up not in get_args(Up):
        raise InputError(f"The up axis must be “auto”, “x”, “y”, “z”, “mixed” or “unknown”, not {up!r}.")
    return np.roll(np.eye(3), AXIS_NAMES.index(up), axis=0) if up in AXIS_NAMES else np.eye(3)


def rotations_about(up: Up, angles: Floats) -> Floats:
    """Return (n, 3, 3) anticlockwise rotations about the axis `up`, by angles in radians."""
    matrices = np.zeros((len(angles), 3, 3))
    matrices[:, 0, 0] = matrices[:, 1, 1] = np.cos(angles)
    matrices[:, 1, 0], matrices[:, 0, 1], matrices[:, 2, 2] = np.sin(angles), -np.sin(angles), 1
    return rotation_to_z_up(up).T @ matrices @ rotation_to_z_up(up)


def rotate_clouds(clouds: Sequence[Floats], rotations: Floats) -> list[Floats]:
    matrices = progress.track("Turning shapes", rotations.astype(np.float32))
    return [cloud @ turn.T for cloud, turn in zip(clouds, matrices, strict=True)]


def wrap_angles(angles: Floats) -> Floats:
    """Return the equivalent angles in [−π, π)."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def common_angle(angles: Floats) -> float:
    """Return the angle that most of `angles` are near. Unlike a mean, it ignores outliers."""
    gaps = np.abs(wrap_angles(angles[:, None] - angles))
    return float(angles[np.minimum(gaps, 0.3).sum(1).argmin()])


def snap_to_quarter_turns(angles: Floats) -> Floats:
    """If clearly most angles differ by nearly whole quarter turns, make those exact."""
    centred = angles - common_angle(4 * angles) / 4
    offsets = wrap_angles(4 * centred) / 4
    near = np.abs(offsets) < _SNAP_ANGLE
    return np.where(near, centred - offsets, centred) if near.sum() > 4 + len(angles) / 2 else angles


def are_reflections(rotations: Floats) -> Bools:
    reflections: Bools = np.linalg.det(rotations) < 0
    return reflections


def reflect_where(rotations: Floats, which: Bools) -> Floats:
    return np.where(which[:, None, None], MIRROR @ rotations, rotations)


def axes_and_angles(rotations: Floats) -> tuple[Floats, Floats]:
    """Split each rotation into the nearest of `AXES`, or its reflection, and an angle about z."""
    axes = reflect_where(AXES[(rotations[:, 2] @ AXES[:, 2].T).argmax(1)], are_reflections(rotations))
    matrices = rotations @ axes.mT
    return axes, np.arctan2(matrices[:, 1, 0] - matrices[:, 0, 1], matrices[:, 0, 0] + matrices[:, 1, 1])


def degrees_apart(first: Floats, second: Floats) -> Floats:
    """Return the angle from each of `first` to each of `second`. A reflection gives 90° or more."""
    traces = first.reshape(-1, 9) @ second.reshape(-1, 9).T
    return np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1)))


def common_rotation(rotations: Floats) -> Floats:
    """Return the one of `rotations` that most of them are near, or the first in a tie."""
    common: Floats = rotations[np.minimum(degrees_apart(rotations, rotations), 10).sum(1).round(3).argmin()]
    return common


def rotation_errors(rotations: Floats, truth: Floats) -> Floats:
    """Return each error in degrees, after removing the rotation that the whole set shares."""
    residuals = rotations @ truth.mT
    return degrees_apart(residuals, common_rotation(residuals))[:, 0]
