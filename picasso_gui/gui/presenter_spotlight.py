"""One card over the whole of its page.

Nothing is moved to another parent or hidden, which would cost the 3D view its context and the covered
buttons their keys. The layouts above the card rest, and each of its ancestors is stretched and raised.
"""

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QWidget

from picasso_gui.gui.scroller import Scroller
from picasso_gui.gui.widgets import Card

_MARGIN = 6
_UNBOUNDED = 2**24 - 1


def cards_of(page: QWidget) -> list[Card]:
    """Those in view, in reading order."""
    cards = [card for card in page.findChildren(Card) if card.isVisible()]
    return sorted(cards, key=lambda card: card.mapTo(page, card.rect().topLeft()).toTuple()[::-1])


class _Lift:
    """Holds a widget over its siblings."""

    def __init__(self, widget: QWidget, parent: QWidget) -> None:
        self.widget, self.parent = widget, parent
        self._limit = widget.maximumSize()
        # Being opaque, it also spares Qt from painting what lies under it.
        self.backdrop = QWidget(parent, autoFillBackground=True)
        self.backdrop.show()
        widget.setMaximumSize(_UNBOUNDED, _UNBOUNDED)
        widget.raise_()
        if isinstance(widget, Scroller):
            widget.set_scrolling(False)
        if layout := parent.layout():
            layout.setEnabled(False)

    def drop(self) -> None:
        self.backdrop.hide()
        self.backdrop.deleteLater()
        self.widget.setMaximumSize(self._limit)
        if isinstance(self.widget, Scroller):
            self.widget.set_scrolling(True)
        if layout := self.parent.layout():
            layout.setEnabled(True)
            layout.invalidate()
            layout.activate()


class Spotlight(QObject):
    lost = Signal()
    """The card went out of view, so the page is as it was."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.card: Card | None = None
        self._lifts: list[_Lift] = []
        """From the page inwards."""
        self._caption: QWidget | None = None

    def fill(self, page: QWidget, card: Card) -> None:
        self.restore()
        widget: QWidget = card
        while widget is not page and (parent := widget.parentWidget()):
            self._lifts.insert(0, _Lift(widget, parent))
            widget = parent
        self.card, self._caption = card, getattr(page, "caption", None)
        for watched in (page, card):
            watched.installEventFilter(self)
        self._stretch()

    def restore(self) -> None:
        if self.card:
            for watched in (self._lifts[0].parent, self.card):
                watched.removeEventFilter(self)
            for lift in self._lifts:
                lift.drop()
            self.card, self._lifts = None, []

    def covers(self, widget: QWidget) -> bool:
        if self.card is None or widget.isAncestorOf(self.card) or self.card.isAncestorOf(widget):
            return False
        return self._lifts[0].parent.isAncestorOf(widget)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is not self.card and event.type() == QEvent.Type.Resize:
            self._stretch()
        elif watched is self.card and event.type() == QEvent.Type.Hide and not event.spontaneous():
            self.restore()
            self.lost.emit()
        return False

    def _stretch(self) -> None:
        area = self._lifts[0].parent.rect().adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN)
        for lift in self._lifts:
            if (caption := self._caption) and caption.parent() is lift.parent:
                caption.setGeometry(area.x(), area.y(), area.width(), caption.sizeHint().height())
                caption.raise_()
                area.setTop(caption.geometry().bottom() + _MARGIN)
            lift.backdrop.setGeometry(lift.parent.rect())
            lift.widget.setGeometry(area)
            area = lift.widget.rect()
