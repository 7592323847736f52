"""Rows of weights as dots in a polygon that has a corner for each state."""

import math

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QBrush, QColor, QPolygonF
from PySide6.QtWidgets import QGraphicsPolygonItem

from picasso_gui.arrays import Floats, Ints
from picasso_gui.gui.plots.dots import DotPlot
from picasso_gui.gui.theme import Theme, faded

MOST_COLOURS = 72
"""More states than this share colours."""
_MOST_LABELS = 16
_OUTSIDE = 0.42
"""All the plane outside the polygon is drawn in a band this wide; a corner is 1 from the centre."""
_PILE = 0.1
"""Each dot is moved up to this share of the way to a spot of its own in the polygon, so that piles show."""


def state_colours(theme: Theme, m: int) -> list[QColor]:
    if m <= len(theme.series):
        return [QColor(theme.colour(state)) for state in range(m)]
    return [QColor.fromHsvF(state / m, 0.7, 0.85) for state in range(m)]


class Simplex(DotPlot):
    def __init__(self, theme: Theme, title: str) -> None:
        super().__init__(theme, title)
        self._outline = self.add(QGraphicsPolygonItem())
        self._outline.setPen(self.pen(theme.muted, 1.5))
        self._outline.setBrush(QColor(theme.window))
        self._labels = [self.text() for _ in range(_MOST_LABELS)]
        for label in self._labels:
            label.setZValue(2)
        self._corners: Floats = np.empty((0, 2))
        self._pile = _PILE
        self._spread: Floats = np.empty((0, 2))

    def show_problem(self, corners: Floats, truth: Ints) -> None:
        """`corners` are those of a regular polygon, clockwise. `truth` colours the dots."""
        self._corners, m = corners, len(corners)
        colours = state_colours(self.theme, m)
        self._dots.set_colours([faded(colour.name(), 0.85) for colour in colours], truth)
        self._dots.set_size(float(np.clip(140 / math.sqrt(len(truth)), 3.5, 10)))
        self._pile = min(_PILE, 1.2 / m)
        shares, turns = np.random.default_rng(0).random((2, len(truth), 1))
        if m == 2:
            # The simplex is a line. Each dot keeps to a lane of its own across a band.
            self._spread = np.hstack([self._pile * (2 * turns - 1), 0.96 * (shares - 0.5)])
            outline = np.array([(-1, -0.5), (-1, 0.5), (1, 0.5), (1, -0.5)])
        else:
            directions = np.cos(2 * np.pi * turns - [0, np.pi / 2])
            self._spread = self._pile * np.sqrt(shares) * self._edge(directions) * directions
            outline = corners.astype(float)
        self._outline.setPolygon(QPolygonF([QPointF(x, y) for x, y in outline.tolist()]))
        self._label_corners(colours)
        low, high = outline.min(axis=0) - _OUTSIDE, outline.max(axis=0) + _OUTSIDE
        self.view.setRange(xRange=(low[0], high[0]), yRange=(low[1], high[1]), padding=0)

    def show_points(self, previous: Floats, points: Floats, blend: float) -> None:
        between = self._drawn_in(previous) * (1 - blend) + self._drawn_in(points) * blend
        self._draw_at((1 - self._pile) * between + self._spread)

    def unspread(self, dot: int, place: Floats) -> Floats:
        """The point at which this dot would be drawn at `place`."""
        point: Floats = (place - self._spread[dot]) / (1 - self._pile)
        return point

    def _label_corners(self, colours: list[QColor]) -> None:
        m = len(colours)
        for label in self._labels:
            label.hide()
        named = np.linspace(0, m, min(m, _MOST_LABELS), endpoint=False, dtype=int)
        for label, state in zip(self._labels, named, strict=False):
            label.setText(f" {state} ", "black" if colours[state].lightnessF() > 0.45 else "white")
            label.fill = QBrush(colours[state])
            label.setPos(*(self._corners[state] * 1.15).tolist())
            label.show()

    def _drawn_in(self, points: Floats) -> Floats:
        """Leave points in the polygon alone, and draw those outside in towards its edge."""
        radius, edge = np.maximum(np.hypot(points[:, :1], points[:, 1:]), 1e-9), self._edge(points)
        beyond = np.maximum(radius - edge, 0)
        drawn: Floats = points / radius * (np.minimum(radius, edge) + _OUTSIDE * beyond / (beyond + _OUTSIDE))
        return drawn

    def _edge(self, directions: Floats) -> Floats:
        """How far the outline is from the centre in each direction, as a column."""
        if len(self._corners) == 2:
            return np.ones((len(directions), 1))
        half_side = math.pi / len(self._corners)
        from_middle = np.arctan2(directions[:, :1], directions[:, 1:]) % (2 * half_side) - half_side
        distances: Floats = math.cos(half_side) / np.cos(from_middle)
        return distances
