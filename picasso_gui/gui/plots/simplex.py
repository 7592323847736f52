"""Rows of weights as dots in a polygon that has a corner for each state."""

import math

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPainter, QPolygonF
from PySide6.QtWidgets import QGraphicsPolygonItem

from picasso_gui.arrays import Floats, Ints
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme, faded

_MOST_LABELS = 16
_OUTSIDE = 0.36
"""All the plane outside the polygon is drawn in a band this wide; a corner is 1 from the centre."""
_PILE = 0.075
"""The radius over which dots in one place are spread, so that they can be seen."""


def state_colours(theme: Theme, m: int) -> list[QColor]:
    if m <= len(theme.series):
        return [QColor(theme.colour(state)) for state in range(m)]
    return [QColor.fromHsvF(state / m, 0.7, 0.85) for state in range(m)]


class Simplex(Plot):
    def __init__(self, theme: Theme, title: str) -> None:
        super().__init__(theme, title, equal=True)
        self.canvas.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._outline = self.add(QGraphicsPolygonItem())
        self._outline.setPen(self.pen(theme.muted, 1.5))
        self._outline.setBrush(QColor(theme.window))
        self._outline.setCacheMode(self._outline.CacheMode.DeviceCoordinateCache)
        self._dots = self.add(Dots(theme, 7))
        self._labels = [self.text() for _ in range(_MOST_LABELS)]
        self._corners: Floats = np.empty((0, 2))
        self._spread: Floats = np.empty((0, 2))

    def show_problem(self, corners: Floats, truth: Ints) -> None:
        """`corners` are those of a regular polygon, clockwise. `truth` colours the dots."""
        self._corners, m = corners, len(corners)
        colours = state_colours(self.theme, m)
        self._dots.set_colours([faded(colour.name(), 0.85) for colour in colours], truth)
        self._dots.set_size(float(np.clip(140 / math.sqrt(len(truth)), 3.5, 10)))
        radii, turns = np.random.default_rng(0).random((2, len(truth), 1))
        self._spread = _PILE * min(1, 10 / m) * np.sqrt(radii) * np.cos(2 * np.pi * turns - [0, np.pi / 2])
        outline = corners
        if m == 2:
            # The simplex is a line. Each dot keeps to a lane of its own across a band.
            self._spread = (radii - 0.5) * np.array([0, 0.9]) + self._spread * [0.4, 0]
            outline = np.array([(-1, -0.5), (-1, 0.5), (1, 0.5), (1, -0.5)])
        self._outline.setPolygon(QPolygonF([QPointF(x, y) for x, y in outline.tolist()]))
        self._label_corners(colours)
        low, high = outline.min(axis=0) - _OUTSIDE - _PILE, outline.max(axis=0) + _OUTSIDE + _PILE
        self.view.setRange(xRange=(low[0], high[0]), yRange=(low[1], high[1]), padding=0)

    def show_points(self, previous: Floats, points: Floats, blend: float) -> None:
        self._dots.set_points(
            self._drawn_in(previous) * (1 - blend) + self._drawn_in(points) * blend + self._spread
        )

    def _label_corners(self, colours: list[QColor]) -> None:
        m = len(colours)
        for label in self._labels:
            label.hide()
        for label, state in zip(self._labels, range(0, m, math.ceil(m / _MOST_LABELS)), strict=False):
            label.setText(f" {state} ", "black" if colours[state].lightnessF() > 0.45 else "white")
            label.fill.setColor(colours[state])
            label.fill.setStyle(self._outline.brush().style())
            label.setPos(*(self._corners[state] * 1.22).tolist())
            label.show()

    def _drawn_in(self, points: Floats) -> Floats:
        """Leave points in the polygon alone, and draw those outside in towards its edge."""
        m = len(self._corners)
        radius = np.maximum(np.hypot(points[:, 0], points[:, 1]), 1e-9)
        edge: Floats | float = 1.0
        if m > 2:
            from_middle = np.arctan2(points[:, 0], points[:, 1]) % (2 * np.pi / m) - np.pi / m
            edge = math.cos(math.pi / m) / np.cos(from_middle)
        beyond = np.maximum(radius - edge, 0)
        drawn: Floats = (
            points * ((np.minimum(radius, edge) + _OUTSIDE * beyond / (beyond + 0.8)) / radius)[:, None]
        )
        return drawn
