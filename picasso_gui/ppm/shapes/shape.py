"""One 3D object, as the alignment and the view take it.

Between a file's coordinates and the standard pose: centred, of RMS radius 1, with z up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """Stands in for its points wherever an array is wanted, as in `shape @ rotation.T`."""

    name: str
    points: Floats
    """(p, 3) samples of the surface, or the cloud itself, in the file's own units and position."""
    vertices: Floats | None = None
    faces: Ints | None = None
    """With `vertices`, the triangles to draw. Both are None for a cloud."""
    path: Path | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __matmul__(self, matrix: ArrayLike) -> Floats:
        product: Floats = self.points @ np.asarray(matrix)
        return product

    def __repr__(self) -> str:
        return f"Shape({self.name!r}, {len(self.points)} points)"


Axis = Literal["x", "y", "z"]
PoseModel = Literal["x", "y", "z", "mixed", "unknown"]
"""One axis is up in all shapes; or any of its six axes in each; or each is at any rotation."""
Up = Literal["auto", "x", "y", "z", "mixed", "unknown"]
AXIS_NAMES: tuple[Axis, ...] = ("z", "y", "x")
"""In the order of AXES."""

_CYCLES = np.array([np.roll(np.eye(3), shift, axis=0) for shift in range(3)])
AXES = np.concatenate([_CYCLES, np.diag([1.0, -1, -1]) @ _CYCLES])
"""The six rotations that take z, y, x, −z, −y and −x to z."""
MIRROR = np.diag([1.0, -1, 1])

_MOST_POINTS = 20_000


def upright(up: Up) -> Floats:
    """The rotation that takes the axis `up` to z; none, if `up` names no axis."""
    if up not in get_args(Up):
        raise InputError(f"The up axis must be “auto”, “x”, “y”, “z”, “mixed” or “unknown”, not {up!r}.")
    return np.roll(np.eye(3), AXIS_NAMES.index(up), axis=0) if up in AXIS_NAMES else np.eye(3)


def turns_about(up: Up, angles: Floats) -> Floats:
    """(n, 3, 3) anticlockwise rotations, by angles in radians."""
    turns = np.zeros((len(angles), 3, 3))
    turns[:, 0, 0] = turns[:, 1, 1] = np.cos(angles)
    turns[:, 1, 0], turns[:, 0, 1], turns[:, 2, 2] = np.sin(angles), -np.sin(angles), 1
    return upright(up).T @ turns @ upright(up)


def wrapped(angles: Floats) -> Floats:
    """The same turns by the shortest way, in [−π, π)."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def common_turn(angles: Floats) -> float:
    """The angle that most of `angles` are near. Unlike a mean, it ignores the few that are far off."""
    gaps = np.abs(wrapped(angles[:, None] - angles))
    return float(angles[np.minimum(gaps, 0.3).sum(1).argmin()])


def squared(angles: Floats) -> Floats:
    """If too many to be chance are within 10° of whole quarter turns from each other, exactly those turns."""
    turned = angles - common_turn(4 * angles) / 4
    askew = wrapped(4 * turned) / 4
    near = np.abs(askew) < np.radians(10)
    return turned - askew * near if near.sum() > 4 + len(angles) / 2 else angles


def rotated(clouds: Sequence[Floats], rotations: Floats) -> list[Floats]:
    turns = progress.track("Turning shapes", rotations.astype(np.float32))
    return [cloud @ turn.T for cloud, turn in zip(clouds, turns, strict=True)]


def thinned(rows: NDArray[Any], most: int) -> NDArray[Any]:
    return rows[:: -(-len(rows) // most)]


def are_reflections(rotations: Floats) -> Bools:
    reflections: Bools = np.linalg.det(rotations) < 0
    return reflections


def reflected(rotations: Floats, which: Bools) -> Floats:
    return np.where(which[:, None, None], MIRROR @ rotations, rotations)


def axes_and_angles(rotations: Floats) -> tuple[Floats, Floats]:
    """The nearest matrices of the form: one of AXES or its reflection, then a turn about z."""
    axes = reflected(AXES[(rotations[:, 2] @ AXES[:, 2].T).argmax(1)], are_reflections(rotations))
    turns = rotations @ axes.mT
    return axes, np.arctan2(turns[:, 1, 0] - turns[:, 0, 1], turns[:, 0, 0] + turns[:, 1, 1])


def degrees_apart(first: Floats, second: Floats) -> Floats:
    """The angle between each rotation of `first` and each of `second`. A reflection is 90° or more off."""
    traces = first.reshape(-1, 9) @ second.reshape(-1, 9).T
    return np.degrees(np.arccos(np.clip((traces - 1) / 2, -1, 1)))


def common_rotation(rotations: Floats) -> Floats:
    """The one of `rotations` that most of them are near; the first, in a tie."""
    common: Floats = rotations[np.minimum(degrees_apart(rotations, rotations), 10).sum(1).round(3).argmin()]
    return common


def rotation_errors(rotations: Floats, truth: Floats) -> Floats:
    """In degrees, up to a rotation of the whole set."""
    left_over = rotations @ truth.mT
    return degrees_apart(left_over, common_rotation(left_over))[:, 0]


@dataclass(frozen=True, eq=False)
class Pose:
    """Takes one shape's coordinates to the standard pose."""

    centre: Floats
    radius: float
    rotation: Floats

    def __call__(self, points: Floats) -> Floats:
        return ((points - self.centre) / self.radius @ self.rotation.T).astype(np.float32)


def standardise(shape: ArrayLike, up: Up, name: str) -> tuple[Floats, Pose]:
    """A shape's points in the standard pose, at most 20,000 and without far strays, and the way there."""
    points = _checked(shape, name)
    if len(points) > _MOST_POINTS:
        points = points[np.random.default_rng(0).integers(len(points), size=_MOST_POINTS)]
    # In units of the largest coordinate, no square overflows or vanishes.
    unit = float(np.abs(points).max()) or 1.0
    scaled = _without_strays(np.ascontiguousarray(points.T) / unit)
    centre = scaled.mean(1)
    radius = float(np.sqrt(scaled.var(1).sum()))
    if radius < 1e-14:
        raise InputError(f"All the points of {name} are in one place, so it has no heading. Leave it out.")
    pose = Pose(centre * unit, radius * unit, upright(up))
    return pose(scaled.T * unit), pose


def flat_notes(clouds: Sequence[Floats], names: Sequence[str]) -> tuple[str, ...]:
    """A sentence for each cloud in the standard pose that lies in one plane."""
    return tuple(
        f"{name} is flat, so its two sides look alike. Check which way it faces."
        for cloud, name in zip(progress.track("Looking for flat shapes", clouds), names, strict=True)
        if np.linalg.eigvalsh(np.cov(np.ascontiguousarray(cloud.T)))[0] < 1e-6
    )


def _checked(shape: ArrayLike, name: str) -> Floats:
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


def _without_strays(coordinates: Floats) -> Floats:
    """Of (3, p) coordinates. One reflection far behind a scanned object would set its centre and size."""
    few = slice(None, None, 1 + coordinates.shape[1] // 200)
    distances = np.square(coordinates - np.median(coordinates[:, few], axis=1, keepdims=True)).sum(0)
    usual = np.sort(distances[few])
    return np.compress(distances <= 5**2 * usual[len(usual) * 9 // 10], coordinates, axis=1)
