"""The mouse over a plot, in the plot's own coordinates.

The keyboard's way to point at a plot and click it: T or Tab, the arrows, then Enter. Esc leaves.
"""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QApplication, QWidget

from picasso_gui.gui.base_page import BasePage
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


POINTING = "Point with the arrows; Enter clicks"
_WAYS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, 1), Qt.Key.Key_Down: (0, -1),
}  # fmt: skip
_ENTER = Qt.Key.Key_Return, Qt.Key.Key_Enter
_LONG_STEP = 5


class ArrowKeys(QObject):
    moved = Signal(int, int)
    """Steps to the right and upwards; none when the card takes the focus. Shift makes them longer."""
    pressed = Signal()
    left = Signal()

    def __init__(self, card: QWidget) -> None:
        super().__init__(card)
        card.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            self.moved.emit(0, 0)
        elif event.type() == QEvent.Type.FocusOut:
            self.left.emit()
        elif isinstance(event, QKeyEvent) and event.key() in (*_WAYS, *_ENTER, Qt.Key.Key_Escape):
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                return False
            event.accept()  # Ahead of the transport's shortcuts.
            if event.type() == QEvent.Type.KeyPress:
                self._take(event)
            return True
        return False

    def _take(self, event: QKeyEvent) -> None:
        if event.key() in _WAYS:
            length = _LONG_STEP if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1
            self.moved.emit(*(length * way for way in _WAYS[event.key()]))
        elif event.key() == Qt.Key.Key_Escape:
            self._leave()
        elif not event.isAutoRepeat():
            self.pressed.emit()

    def _leave(self) -> None:
        """Give the keys back to the page."""
        page = self.parent()
        while page and not isinstance(page, BasePage):
            page = page.parent()
        if isinstance(page, BasePage):
            page.setFocus()


def focus_next(cards: Iterable[QWidget]) -> None:
    """The first card, or the one after that which has the focus."""
    if order := list(cards):
        now = next((place for place, card in enumerate(order) if card.hasFocus()), -1)
        order[(now + 1) % len(order)].setFocus()
