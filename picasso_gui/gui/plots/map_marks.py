"""What a person points at on the map of items, and the question that waits for them."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF
from PySide6.QtGui import QFont

from picasso_gui.arrays import Floats, Ints
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots


class MapMarks:
    """Pixels are those of the plot's canvas."""

    def __init__(self, plot: Plot) -> None:
        self._plot, theme = plot, plot.theme
        self._items: Ints = np.empty(0, int)
        self._points: Floats = np.empty((0, 2))
        self._lit = plot.add(Dots(theme, 5, still=True))
        self._lit.setZValue(-1)
        self._asked = plot.add(
            pg.ScatterPlotItem(
                size=24 * theme.scale, brush=None, pen=plot.pen(theme.accent, 3), antialias=True
            )
        )
        self._ring = plot.add(
            pg.ScatterPlotItem(
                size=15 * theme.scale, brush=None, pen=plot.pen(theme.accent, 2), antialias=True
            )
        )
        self._numbers: list[pg.TextItem] = []

    def set_items(self, items: Ints, points: Floats) -> None:
        """The items in view, in rising order, and their places."""
        self._items, self._points = items, points

    def light(self, items: Ints, colour: str) -> None:
        self._lit.set_colours([colour])
        self._lit.set_points(self._points[self._rows(items)])

    def ring(self, item: int | None) -> None:
        self._ring.setData(pos=self._points[self._rows([] if item is None else [item])])

    def ask(self, items: tuple[int, ...]) -> None:
        """Ring the items of a question, each beside the number of its key."""
        while len(self._numbers) < len(items):
            self._numbers.append(self._number(len(self._numbers) + 1))
        self._asked.setData(pos=self._points[self._rows(list(items))])
        for place, number in enumerate(self._numbers):
            points = self._points[self._rows(list(items[place : place + 1]))]
            number.setVisible(bool(len(points)))
            if len(points):
                number.setPos(*points[0].tolist())

    def pixel_of(self, item: int) -> QPointF | None:
        """None if the item is out of view."""
        points = self._points[self._rows([item])]
        return self._plot.view.mapViewToScene(QPointF(*points[0].tolist())) if len(points) else None

    def item_at(self, pixel: QPointF, reach: float, among: tuple[int, ...] | None = None) -> int | None:
        """The nearest item within `reach` pixels."""
        rows = slice(None) if among is None else self._rows(list(among))
        right, down = self._offsets(pixel, rows)
        squares = right**2 + down**2
        if not len(squares) or squares.min() > reach**2:
            return None
        return int(self._items[rows][squares.argmin()])

    def neighbour(self, item: int, direction: tuple[int, int], stride: float) -> int:
        """The item that best lies `stride` pixels on, right and down; with none that way, the same."""
        right, down = self._offsets(self.pixel_of(item) or QPointF(), slice(None))
        along, across = right * direction[0] + down * direction[1], right * direction[1] + down * direction[0]
        costs = np.where(along > stride / 4, np.abs(along - stride) + 2 * np.abs(across), np.inf)
        return int(self._items[costs.argmin()]) if costs.min() < np.inf else item

    def _offsets(self, pixel: QPointF, rows: Ints | slice) -> tuple[Floats, Floats]:
        view, points = self._plot.view, self._points[rows]
        centre, (width, height) = view.mapSceneToView(pixel), view.viewPixelSize()
        return (points[:, 0] - centre.x()) / width, (centre.y() - points[:, 1]) / height

    def _rows(self, items: Ints | list[int]) -> Ints:
        rows = self._items.searchsorted(items).clip(0, len(self._items) - 1)
        return np.asarray(rows[self._items[rows] == items])

    def _number(self, number: int) -> pg.TextItem:
        theme, font = self._plot.theme, QFont(self._plot.small_font)
        font.setBold(True)
        text = pg.TextItem(str(number), color=theme.surface, fill=theme.accent, anchor=(-0.55, 1.1))
        text.setFont(font)
        return self._plot.add(text)
