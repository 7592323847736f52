"""Where everything is at one instant, and the camera that decides it.

The view without OpenGL: the shapes' points, projected to 2D with numpy.
"""

import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QColor, QImage
from scipy.spatial.transform import Rotation

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes.scenery import Scenery
from picasso_gui.ppm.shapes.shape import are_reflections, rotations_about

LIGHT = np.array([-0.35, 0.75, 0.56], np.float32)
"""Towards the lamp, which moves with the camera: x right, y up, z out of the screen."""
CELL = 3.9
"""The room that a shape gets, in RMS radii."""


@dataclass(frozen=True, eq=False)
class Picture:
    """All that a painter needs. Lengths are device pixels, from the top left."""

    scenery: Scenery
    rotations: Floats
    """(n, 3, 3), from the scenery to the camera's axes."""
    colours: Floats
    centres: Floats
    scale: float
    dot_scale: float
    only_dots: bool
    size: tuple[int, int]
    background: str


class Camera:
    """Sees every shape from the same side and without perspective, so equal headings look equal."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.azimuth, self.elevation, self.zoom = -0.6, 0.4, 1.0
        self.pan: Floats = np.zeros(2)

    def view(self) -> Floats:
        tilt = rotations_about("x", np.array([self.elevation - np.pi / 2]))[0]
        rotation: Floats = tilt @ rotations_about("z", np.array([self.azimuth]))[0]
        return rotation

    def orbit(self, right: float, down: float) -> None:
        self.azimuth += right / 120
        self.elevation = min(max(self.elevation + down / 120, -np.pi / 2), np.pi / 2)

    def zoom_at(self, offset: Floats, factor: float) -> None:
        """Keep still what is at `offset` from the middle of the view."""
        zoom = min(max(self.zoom * factor, 1), 40)
        self.pan = offset + (self.pan - offset) * zoom / self.zoom if zoom > 1 else np.zeros(2)
        self.zoom = zoom


def between(start: Floats, end: Floats, blend: float) -> Floats:
    """(n, 3, 3) rotations part of the way from `start` to `end`, at an even pace along the shortest arc.

    A shape that changes side is squeezed flat against its mirror, and opens out beyond it.
    """
    if blend == 1:
        return end
    change = end @ start.mT
    # Of all mirrors, the one across this normal leaves the least to turn.
    normals = np.zeros((len(change), 3, 1))
    flips = are_reflections(change)
    normals[flips] = np.linalg.eigh(change[flips] + change[flips].mT).eigenvectors[..., :1]
    across = 2 * normals @ normals.mT
    step = Rotation.from_matrix(change @ (np.eye(3) - across)).as_rotvec()
    rotations: Floats = Rotation.from_rotvec(blend * step).as_matrix() @ (np.eye(3) - blend * across) @ start
    return rotations


def line_up(n: int, width: float, height: float) -> tuple[Floats, float]:
    """As `grid`, with the first cell on the left by itself."""
    rows = 2 if n <= 7 else 3
    columns = math.ceil((n - 1) / rows)
    side = min(width / (columns + 1.2), height / rows)
    row, column = np.divmod(np.arange(n - 1), columns)
    places = np.column_stack([[0, *(column + 1.2)], [0, *(row - (rows - 1) / 2)]])
    return (places - [(columns + 0.2) / 2, 0]) * side, side


def grid(n: int, width: float, height: float) -> tuple[Floats, float]:
    """The centres of n cells, from the middle of the view, and the largest side at which they fit."""
    choices = np.arange(1, n + 1)
    sides = np.minimum(width / choices, height / np.ceil(n / choices))
    columns = int(choices[sides.argmax()])
    rows = math.ceil(n / columns)
    row, column = np.divmod(np.arange(n), columns)
    steps = np.minimum([width / columns, height / rows], 1.25 * sides.max())
    return np.column_stack([column - (columns - 1) / 2, row - (rows - 1) / 2]) * steps, float(sides.max())


class FlatPainter:
    def paint(self, picture: Picture) -> QImage:
        dots, (width, height) = picture.scenery.dots, picture.size
        owner = dots.points[:, 3].astype(np.intp)
        turns = picture.rotations.astype(np.float32).transpose(1, 2, 0).take(owner, axis=2)
        (x, y, depth), normals = (
            np.einsum("ijd,jd->id", turns, each[:, :3].T.copy()) for each in (dots.points, dots.normals)
        )
        shade = 0.62 + 0.5 * (LIGHT @ normals) * np.sign(normals[2])
        rgb = np.minimum(255 * picture.colours.astype(np.float32).T[:, owner] * shade, 255).astype(np.int64)
        # With depth in the high bits, the largest key at a pixel holds the colour of the nearest dot.
        keys = ((depth + 64) * 1024).astype(np.int64) << 24 | rgb[0] << 16 | rgb[1] << 8 | rgb[2]
        # Dots of more than two pixels are drawn small and enlarged, so zooming in costs nothing more.
        pixel = max(float(np.median(dots.normals[:, 3])) * picture.dot_scale / 2.5, 1)
        width, height = int(width / pixel) + 1, int(height / pixel) + 1
        x = ((picture.centres[owner, 0] + picture.scale * x) / pixel).astype(np.intp)
        y = ((picture.centres[owner, 1] - picture.scale * y) / pixel).astype(np.intp)
        inside = (x >= 0) & (x < width - 1) & (y >= 0) & (y < height - 1)
        places, keys = (y * width + x)[inside], keys[inside]
        nearest = np.full(width * height, QColor(picture.background).rgb() & 0xFFFFFF)
        for offset in (0, 1, width, width + 1):
            np.maximum.at(nearest, places + offset, keys)
        pixels = nearest.astype(np.uint32) | 0xFF000000
        return QImage(pixels.data, width, height, QImage.Format.Format_RGB32).copy()
