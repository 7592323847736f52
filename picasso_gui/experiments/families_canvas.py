"""Smooth shapes on a square of 100 by 100. A point is the complex number x + yj, with y downwards."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from picasso_gui.arrays import Complexes, Pixels

Colour = tuple[int, ...] | str
Points = Sequence[complex] | Complexes

_CIRCLE = np.exp(2j * np.pi * np.arange(72) / 72)
_OKLAB_TO_CONES = np.array([[1, 0.3963, 0.2158], [1, -0.1056, -0.0639], [1, -0.0895, -1.2915]])
_CONES_TO_RGB = np.array([[4.0767, -3.3077, 0.2310], [-1.2684, 2.6098, -0.3413], [-0.0042, -0.7034, 1.7076]])


def tint(share: float, lighter: float = 0) -> Colour:
    """From gold at 0 through coral and violet to blue at 1, in even steps of Oklab (Ottosson, 2020)."""
    chroma = (0.16 - 0.45 * max(lighter, 0)) * np.exp(1j * np.radians(80 - 190 * share))
    lightness = 0.64 + 0.16 * (1 - share) ** 2 + lighter * (1 if lighter < 0 else 0.7 + 0.4 * share)
    linear = _CONES_TO_RGB @ (_OKLAB_TO_CONES @ [lightness, chroma.real, chroma.imag]) ** 3
    return tuple(round(255 * channel ** (1 / 2.2)) for channel in linear.clip(0, 1))


def turn(degrees: float) -> complex:
    """Multiply by this to turn clockwise."""
    return complex(np.exp(1j * np.radians(degrees)))


def _rounded(points: Points, *, closed: bool) -> Complexes:
    """Chaikin's corner cutting. A point given twice stays sharp."""
    path = np.asarray(points, complex)
    for _ in range(4):
        following = np.roll(path, -1)
        cut = np.column_stack([3 * path + following, path + 3 * following]).ravel() / 4
        path = cut if closed else np.concatenate([path[:1], cut[:-2], path[-1:]])
    return path


class Canvas:
    """Pillow has no antialiasing, so this draws larger and averages down."""

    def __init__(self, side: int, background: Colour) -> None:
        self._factor = min(max(1850 // side, 2), 5)
        self._image = Image.new("RGB", (side * self._factor,) * 2, background)
        self._pen = ImageDraw.Draw(self._image)

    def polygon(self, colour: Colour, points: Points) -> None:
        scaled = np.asarray(points, complex) * (self._image.width / 100)
        self._pen.polygon(scaled.view(float).tolist(), colour)

    def blob(self, colour: Colour, points: Points) -> None:
        self.polygon(colour, _rounded(points, closed=True))

    def oval(self, colour: Colour, centre: complex, across: float, down: float = 0, tilt: float = 0) -> None:
        outline = across * _CIRCLE.real + 1j * (down or across) * _CIRCLE.imag
        self.polygon(colour, centre + turn(tilt) * outline)

    def box(self, colour: Colour, centre: complex, across: float, down: float) -> None:
        corners = np.array([1, -1, -1, 1]) * across + np.array([1j, 1j, -1j, -1j]) * down
        self.polygon(colour, centre + corners)

    def stroke(self, colour: Colour, width: float, *points: complex) -> None:
        path = _rounded(points, closed=False) if len(points) > 2 else np.array(points)
        edge = 0.5j * width * np.exp(1j * np.angle(np.gradient(path)))
        self.polygon(colour, np.concatenate([path + edge, (path - edge)[::-1]]))
        for end in (points[0], points[-1]):
            self.oval(colour, end, width / 2)

    def leaf(self, colour: Colour, root: complex, reach: complex, fullness: float = 0.3) -> None:
        side = 1j * fullness
        outline = np.array([0, 0, 0.25 + side, 0.7 + side, 1, 1, 0.7 - side, 0.25 - side])
        self.blob(colour, root + reach * outline)

    def pixels(self) -> Pixels:
        return np.asarray(self._image.reduce(self._factor))
