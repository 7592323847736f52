"""A themed pyqtgraph plot on a card."""

from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPen

from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card

pg.setConfigOptions(imageAxisOrder="row-major")


class Layer(pg.GraphicsObject):
    """An item that paints over the whole of its plot's area."""

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        self.prepareGeometryChange()
        super().viewTransformChanged()


class Plot(Card):
    """An axis is drawn only if it has a label. Ranges are the caller's to set: automatic ones cost frames."""

    def __init__(self, theme: Theme, title: str, x: str = "", y: str = "", *, equal: bool = False) -> None:
        self.theme = theme
        self.canvas = pg.GraphicsView(background=theme.surface)
        self.canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        super().__init__(title, self.canvas)
        # A PlotItem would take four times as long to build, for menus that are never shown.
        self.grid = pg.GraphicsLayout()
        self.grid.setContentsMargins(1, 5, 5, 1)
        self.grid.setSpacing(0)
        self.canvas.setCentralItem(self.grid)
        self.view = self.grid.addViewBox(0, 1, enableMenu=False, enableMouse=False, lockAspect=equal)
        self.view.disableAutoRange()
        self.small_font = QFont()
        self.small_font.setPointSizeF(theme.points * 0.9)
        self.axes: dict[str, Any] = {}
        self.axis_labels = ("", "")
        self.label_axes(x, y)

    def axis(self, side: str) -> Any:
        """The axis on the left, bottom or right, made when it is first wanted."""
        if side not in self.axes:
            axis = self.axes[side] = pg.AxisItem(
                side, self.theme.border, self.theme.muted, linkView=self.view
            )
            axis.setStyle(tickFont=self.small_font, maxTickLevel=1, maxTextLevel=1)
            axis.enableAutoSIPrefix(False)
            axis.label.setFont(self.small_font)
            self.grid.addItem(axis, *{"left": (0, 0), "bottom": (1, 1), "right": (0, 2)}[side])
        return self.axes[side]

    def label_axes(self, x: str, y: str) -> None:
        """Labels are markup: escape what comes from a user's file."""
        if (x, y) == self.axis_labels:
            return
        self.axis_labels = (x, y)
        for side, text in (("bottom", x), ("left", y)):
            if text or side in self.axes:
                self.axis(side).setLabel(text)
                self.axis(side).setVisible(bool(text))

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
