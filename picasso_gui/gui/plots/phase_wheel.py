"""States as angles round a wheel, for when there are too many for a corner each."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QConicalGradient, QPen
from PySide6.QtWidgets import QGraphicsEllipseItem

from picasso_gui.arrays import Floats, Ints
from picasso_gui.gui.plots.dots import DotPlot
from picasso_gui.gui.plots.simplex import MOST_COLOURS, state_colours
from picasso_gui.gui.theme import Theme, faded

_MOST_LABELS = 12
_RIM = 1.06


class PhaseWheel(DotPlot):
    """State 0 is at the top, and the states run clockwise. The further out a dot is, the surer."""

    def __init__(self, theme: Theme, title: str, spread: float = 0.16) -> None:
        """Each dot keeps up to `spread` of its radius further in, so that piles show."""
        super().__init__(theme, title)
        self._spread = spread
        self._rim = self.add(QGraphicsEllipseItem(QRectF(-_RIM, -_RIM, 2 * _RIM, 2 * _RIM)))
        self._rim.setBrush(QColor(theme.window))
        self._rim.setCacheMode(self._rim.CacheMode.DeviceCoordinateCache)
        half = self.add(QGraphicsEllipseItem(QRectF(-0.5, -0.5, 1, 1)))
        half.setPen(self.pen(theme.border, dashed=True))
        self._labels = [self.text() for _ in range(_MOST_LABELS)]
        self._lanes: Floats = np.empty((0, 2, 2))
        self.view.setRange(xRange=(-1.36, 1.36), yRange=(-1.3, 1.3), padding=0)

    def show_problem(self, m: int, colour_by: Ints, name: Callable[[int], str] = str) -> None:
        """Dot k takes the colour that the rim has at state `colour_by[k]`."""
        self.ring({})
        count = min(m, MOST_COLOURS)
        colours = state_colours(self.theme, count)
        shades = np.rint(colour_by * (count / m)).astype(int) % count
        self._dots.set_colours([faded(colour.name(), 0.85) for colour in colours], shades)
        self._dots.set_size(float(np.clip(140 / math.sqrt(len(colour_by)), 3.5, 10)))
        inward, aside = np.random.default_rng(0).random((2, len(colour_by)))
        turns = (1 - self._spread * inward) * np.exp(1j * (aside - 0.5) * min(0.5, math.pi / m))
        self._lanes = np.moveaxis(np.array([[turns.real, -turns.imag], [turns.imag, turns.real]]), -1, 0)
        gradient = QConicalGradient(QPointF(0, 0), -90 - 180 / count)
        for k, colour in enumerate(colours):
            gradient.setColorAt(k / count, colour)
            gradient.setColorAt((k + 0.99) / count, colour)
        self._rim.setPen(QPen(QBrush(gradient), 0.05, Qt.PenStyle.SolidLine))
        labels = m if m <= _MOST_LABELS else next((k for k in (12, 10, 8) if m % k == 0), 8)
        for k, label in enumerate(self._labels):
            state = k * m // labels
            label.setVisible(k < labels)
            label.setText(name(state))
            label.setPos(1.24 * math.sin(math.tau * state / m), 1.19 * math.cos(math.tau * state / m))

    def show_points(self, previous: Floats, points: Floats, blend: float) -> None:
        self._draw_at(np.einsum("nab,nb->na", self._lanes, previous * (1 - blend) + points * blend))

    def unspread(self, dot: int, place: Floats) -> Floats:
        """The point at which this dot would be drawn at `place`."""
        return np.linalg.solve(self._lanes[dot], place)
