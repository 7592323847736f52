"""The keyboard's way to point at a plot and click it: T or Tab, the arrows, then Enter. Esc leaves."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from picasso_gui.gui.base_page import BasePage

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
