"""The mouse over a plot, in the plot's own coordinates."""

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from picasso_gui.gui.plots.base import Plot


class Pointer(QObject):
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
        self._plot = plot
        self._last: QPoint | None = None
        self._dragging = False
        plot.canvas.viewport().setMouseTracking(True)
        plot.canvas.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.left.emit()
        if not isinstance(event, QMouseEvent):
            return False
        pixel = event.position().toPoint()
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._hold(pixel, event)
        elif self._last is None:
            self.hovered.emit(self._place(pixel))
        else:
            start, dragging, self._last, self._dragging = self._last, self._dragging, None, False
            if dragging:
                self.dropped.emit()
            else:
                self.clicked.emit(self._place(start))
        return True

    def _hold(self, pixel: QPoint, event: QMouseEvent) -> None:
        if self._last is None:
            self._last, self.shifted = pixel, bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.pressed.emit(self._place(pixel))
        elif self._dragging or (pixel - self._last).manhattanLength() >= QApplication.startDragDistance() / 2:
            last, self._last, self._dragging = self._last, pixel, True
            self.dragged.emit(self._place(last), self._place(pixel))

    def _place(self, pixel: QPoint) -> QPointF:
        place: QPointF = self._plot.view.mapSceneToView(self._plot.canvas.mapToScene(pixel))
        return place
