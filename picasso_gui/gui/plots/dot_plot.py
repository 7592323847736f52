"""A plot with a dot for each variable, which can be found under the pointer and ringed."""

import math
from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QBrush, QPainter
from PySide6.QtWidgets import QGraphicsEllipseItem

from picasso_gui.arrays import Floats
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme, faded

_REACH, _RING = 12, 8
"""In pixels."""


class DotPlot(Plot):
    def __init__(self, theme: Theme, title: str) -> None:
        super().__init__(theme, title, equal=True)
        self.canvas.setRenderHint(QPainter.RenderHint.Antialiasing)
        self.drawn: Floats = np.empty((0, 2))
        self.ringed: Mapping[int, str] = {}
        self._dots = self.add(Dots(theme, 7))
        self._dots.setZValue(1)
        self._rings, radius = [], _RING * theme.scale
        for _ in range(2):
            ring = self.add(QGraphicsEllipseItem(-radius, -radius, 2 * radius, 2 * radius))
            ring.setFlag(ring.GraphicsItemFlag.ItemIgnoresTransformations)
            ring.setPen(self.pen(theme.text, 2))
            name = self.text(colour=theme.text)
            name.fill = QBrush(faded(theme.surface, 0.85))
            for item in (ring, name):
                item.setZValue(3)
                item.hide()
            self._rings.append((ring, name))

    def dot_at(self, place: QPointF) -> int | None:
        distances = np.hypot(*(self.drawn - place.toTuple()).T) / self.view.viewPixelSize()[0]
        near = len(distances) and distances.min() <= _REACH * self.theme.scale
        return int(distances.argmin()) if near else None

    def ring(self, names: Mapping[int, str]) -> None:
        """Ring and name up to two dots, wherever they go."""
        self.ringed = names
        for (_, name), words in zip(self._rings, names.values(), strict=False):
            name.setText(words)
        self._place_rings()

    def _draw_at(self, places: Floats) -> None:
        self.drawn = places
        self._dots.set_points(places)
        self._place_rings()

    def _place_rings(self) -> None:
        for (ring, name), dot in zip(self._rings, [*self.ringed, math.inf, math.inf], strict=False):
            for item in (ring, name):
                item.setVisible(dot < len(self.drawn))
            if ring.isVisible():
                x, y = self.drawn[int(dot)].tolist()
                ring.setPos(x, y)
                name.setPos(x, y)
                name.setAnchor((0.5, -0.4 if y > 0 else 1.4))  # Inwards, clear of the states' labels.
