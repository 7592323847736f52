"""Where the mouse is on a plot."""

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtGui import QMouseEvent

from picasso_gui.gui.plots.base import Plot


class Hover(QObject):
    moved = Signal(object)
    """(x, y) in the plot's own units, or None off its area."""

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self._view = plot.view
        plot.canvas.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.moved.emit(None)
        elif event.type() == QEvent.Type.MouseMove and isinstance(event, QMouseEvent):
            place = self._view.getViewWidget().mapToScene(event.position().toPoint())
            spot = self._view.mapSceneToView(place)
            self.moved.emit((spot.x(), spot.y()) if self._view.viewRect().contains(spot) else None)
        return False
