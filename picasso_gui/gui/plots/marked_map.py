"""A heat map whose rows and columns can be picked out, and whose cells can be veiled."""

from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QImage, QPainterPath, QPixmap
from PySide6.QtWidgets import QGraphicsPathItem, QGraphicsPixmapItem

from picasso_gui.arrays import Bools
from picasso_gui.gui.plots.heat_map import HeatMap
from picasso_gui.gui.theme import Theme, faded

_BRUSH = 7
"""The brush's radius, in pixels."""


class MarkedMap(HeatMap):
    def __init__(self, theme: Theme, title: str, x: str, y: str) -> None:
        super().__init__(theme, title, x, y)
        self.shape = (0, 0)
        """Rows and columns, for the owner to set."""
        self.marked: tuple[list[int], list[int]] = ([], [])
        self._veil, self._marks = self.add(QGraphicsPixmapItem()), self.add(QGraphicsPathItem())
        self._veil.setOffset(-0.5, -0.5)
        self._marks.setPen(self.pen(theme.text))

    def cell_at(self, place: QPointF) -> tuple[int, int] | None:
        row, column = round(place.y()), round(place.x())
        return (row, column) if 0 <= row < self.shape[0] and 0 <= column < self.shape[1] else None

    def stroke(self, start: QPointF, end: QPointF) -> Bools:
        """The cells that a round brush covers on its way, and at least those under its middle."""
        cell = 1 / np.array(self.view.viewPixelSize())
        rows, columns = np.indices(self.shape)
        cells = (np.stack([columns, rows], axis=-1) - start.toTuple()) * cell
        way = np.array((end - start).toTuple()) * cell
        along = np.clip(cells @ way / max(way @ way, 1e-9), 0, 1)
        gaps = np.maximum(np.abs(cells - along[..., None] * way) - cell / 2, 0)
        covered: Bools = np.linalg.norm(gaps, axis=-1) <= _BRUSH * self.theme.scale
        return covered

    def mark(self, rows: Iterable[int], columns: Iterable[int]) -> None:
        if (marked := (list(rows), list(columns))) == self.marked:
            return
        self.marked, path = marked, QPainterPath()
        # The outlines stand a pixel off, so as not to cover thin cells.
        wide, tall = (0.5 + size for size in self.view.viewPixelSize())
        for row in marked[0]:
            path.addRect(QRectF(-0.5, row - tall, self.shape[1], 2 * tall))
        for column in marked[1]:
            path.addRect(QRectF(column - wide, -0.5, 2 * wide, self.shape[0]))
        self._marks.setPath(path)

    def veil(self, cells: Bools) -> None:
        pixels = np.where(cells, faded(self.theme.surface, 0.78).rgba(), 0).astype(np.uint32, order="C")
        image = QImage(pixels.data, cells.shape[1], len(cells), QImage.Format.Format_ARGB32)
        self._veil.setPixmap(QPixmap.fromImage(image.copy()))
