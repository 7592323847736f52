"""A themed pyqtgraph plot on a card."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QPen

from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card

pg.setConfigOptions(imageAxisOrder="row-major")


class Plot(Card):
    """An axis is drawn only if it has a label. Ranges are the caller's to set: automatic ones cost frames."""

    def __init__(self, theme: Theme, title: str, x: str = "", y: str = "", *, equal: bool = False) -> None:
        self.theme = theme
        self.canvas = pg.PlotWidget(background=theme.surface, enableMenu=False)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        super().__init__(title, self.canvas)
        self.item = self.canvas.getPlotItem()
        self.item.hideButtons()
        self.view = self.item.getViewBox()
        self.view.disableAutoRange()
        self.view.setMouseEnabled(False, False)
        self.view.setAspectLocked(equal)
        self.small_font = QFont()
        self.small_font.setPointSizeF(theme.points * 0.9)
        self._axis_labels = ("", "")
        for side in ("bottom", "left"):
            axis = self.item.getAxis(side)
            axis.setPen(theme.border)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=self.small_font, maxTickLevel=1, maxTextLevel=1)
            axis.enableAutoSIPrefix(False)
            axis.label.setFont(self.small_font)
            axis.setCacheMode(axis.CacheMode.DeviceCoordinateCache)
            axis.hide()
        self.label_axes(x, y)

    def label_axes(self, x: str, y: str) -> None:
        """Labels are markup: escape what comes from a user's file."""
        if (x, y) == self._axis_labels:
            return
        self._axis_labels = (x, y)
        for side, text in (("bottom", x), ("left", y)):
            self.item.getAxis(side).setLabel(text)
            self.item.showAxis(side, bool(text))

    def add(self, item: Any) -> Any:
        self.view.addItem(item, ignoreBounds=True)
        return item

    def pen(self, colour: str | QColor, width: float = 1, *, dashed: bool = False) -> QPen:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        pen: QPen = pg.mkPen(colour, width=width * self.theme.scale, style=style)
        return pen

    def text(self, text: str = "", colour: str = "", anchor: tuple[float, float] = (0.5, 0.5)) -> Any:
        """Add plain text, to be placed with `setPos`."""
        item = pg.TextItem(text, color=colour or self.theme.muted, anchor=anchor)
        item.setFont(self.small_font)
        return self.add(item)

    def release(self) -> None:
        self.canvas.close()
