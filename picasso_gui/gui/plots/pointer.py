"""The mouse over a plot, in the plot's own coordinates."""

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from picasso_gui.gui.plots.base import Plot


def place_on(plot: Plot, pixel: QPoint) -> QPointF:
    """A pixel of the plot's canvas, in the plot's own units."""
    place: QPointF = plot.view.mapSceneToView(plot.canvas.mapToScene(pixel))
    return place


class _Watcher(QObject):
    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self._plot = plot
        plot.canvas.viewport().setMouseTracking(True)
        plot.canvas.viewport().installEventFilter(self)


class Hover(_Watcher):
    """Only looks on, so the plot still gets its clicks."""

    moved = Signal(object)
    """(x, y), or None off the plot's area."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.moved.emit(None)
        elif event.type() == QEvent.Type.MouseMove and isinstance(event, QMouseEvent):
            spot = place_on(self._plot, event.position().toPoint())
            self.moved.emit((spot.x(), spot.y()) if self._plot.view.viewRect().contains(spot) else None)
        return False


class Pointer(_Watcher):
    """A press is followed by `clicked`, or by `dragged` (from the last place to the new) and `dropped`."""

    hovered = Signal(QPointF)
    left = Signal()
    pressed = Signal(QPointF)
    clicked = Signal(QPointF)
    dragged = Signal(QPointF, QPointF)
    dropped = Signal()

    def __init__(self, plot: Plot) -> None:
        super().__init__(plot)
        self.shifted = False
        """Whether Shift was down at the last press."""
        self._last: QPoint | None = None
        self._dragging = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.left.emit()
        if not isinstance(event, QMouseEvent):
            return False
        pixel = event.position().toPoint()
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._hold(pixel, event)
        elif self._last is None:
            self.hovered.emit(place_on(self._plot, pixel))
        else:
            start, dragging, self._last, self._dragging = self._last, self._dragging, None, False
            if dragging:
                self.dropped.emit()
            else:
                self.clicked.emit(place_on(self._plot, start))
        return True

    def _hold(self, pixel: QPoint, event: QMouseEvent) -> None:
        if self._last is None:
            self._last, self.shifted = pixel, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.pressed.emit(place_on(self._plot, pixel))
        elif self._dragging or (pixel - self._last).manhattanLength() >= QApplication.startDragDistance() / 2:
            last, self._last, self._dragging = self._last, pixel, True
            self.dragged.emit(place_on(self._plot, last), place_on(self._plot, pixel))
