"""Lines, bands and dots drawn in pixels, so that they are true vectors of the same weight in any export."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF

from picasso_gui.arrays import Floats
from picasso_gui.gui.plots.base import Layer

_MOST_POINTS = 200
"""Smooth lines are slow, and a curve of means looks no different with more."""
_FAR = 1e4


@dataclass(frozen=True, eq=False)
class Stroke:
    """A line through the finite points; with no width, the shape that they enclose."""

    x: Floats
    y: Floats
    colour: str | QColor
    width: float = 2
    style: Qt.PenStyle = Qt.PenStyle.SolidLine
    dot: float = 0
    """The radius of a dot at each point."""


class Ink(Layer):
    def __init__(self) -> None:
        super().__init__()
        self._strokes: list[Stroke] = []

    def set_strokes(self, strokes: list[Stroke]) -> None:
        self._strokes = strokes
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        to_screen = painter.transform()
        frame = QPolygonF(to_screen.mapRect(self.boundingRect()))
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for stroke in self._strokes:
            x, y = stroke.x * to_screen.m11() + to_screen.dx(), stroke.y * to_screen.m22() + to_screen.dy()
            finite = np.column_stack([x, y])[np.isfinite(x) & np.isfinite(y)].clip(-_FAR, _FAR)
            _draw(painter, stroke, [QPointF(*point) for point in finite.tolist()], frame)


def thinned(count: int) -> list[int]:
    """Which of `count` points to draw: all of the first ones, where curves move most, then ever fewer."""
    if count <= _MOST_POINTS:
        return list(range(count))
    spread = np.linspace(0, 1, _MOST_POINTS) ** 2
    return sorted({round(share * (count - 1)) for share in spread})


def _draw(painter: QPainter, stroke: Stroke, points: list[QPointF], frame: QPolygonF) -> None:
    colour = QColor(stroke.colour)
    if stroke.width:
        painter.setPen(
            QPen(colour, stroke.width, stroke.style, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.RoundJoin)
        )
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawPolyline(QPolygonF(points))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    if not stroke.width:
        # Cut here, since an SVG may ignore the painter's clip.
        painter.drawPolygon(QPolygonF(points).intersected(frame))
    for point in points if stroke.dot else ():
        painter.drawEllipse(point, stroke.dot, stroke.dot)
