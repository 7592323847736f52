"""Presenter mode, a plot that fills the screen, a clicker's keys and the Help menu.

One card over the whole of its page.

Nothing is moved to another parent or hidden, which would cost the 3D view its context and the covered
buttons their keys. The layouts above the card rest, and each of its ancestors is stretched and raised.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent, QObject, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu, QWidget

import picasso_gui
from picasso_gui.gui.keys import Key, KeySheet, live_keys
from picasso_gui.gui.theme import DOTS_PER_INCH, THEMES, Theme, for_projector
from picasso_gui.gui.widgets.card import FILL_ACTION, Card
from picasso_gui.gui.widgets.scroller import Scroller

if TYPE_CHECKING:
    from picasso_gui.gui.base_page import BasePage
    from picasso_gui.gui.shell.window import Window


_MARGIN = 6
_UNBOUNDED = 2**24 - 1


def visible_cards(page: QWidget) -> list[Card]:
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


_SCREEN_EVENTS = QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange, QEvent.Type.ScreenChangeInternal
_CLAIMABLE = Qt.Key.Key_Escape, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown


class Presenter(QObject):
    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self._window = window
        self.active = False
        self.spotlight = Spotlight(self)
        self._before: tuple[QRect, Qt.WindowState] | None = None
        """How the window stood, while it has the whole screen."""
        self._area = QRect()
        self._title_to_fill: str | None = None
        self._folded: set[BasePage] = set()
        self._claimed: Callable[[], object] | None = None
        self._refitting = QTimer(self, singleShot=True, interval=0)
        self._add_actions()
        self._refitting.timeout.connect(self._refit)
        self.spotlight.lost.connect(self._refitting.start)
        window.page_shown.connect(self._greet)
        window.installEventFilter(self)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._uncover)

    def present(self, active: bool) -> None:
        window, self.active = self._window, active
        self._presenting.setChecked(active)
        self._parameters.setEnabled(active)
        self._parameters.setChecked(False)
        while self._folded:
            self._folded.pop().show_parameters(True)
        if active:
            window.banner.hide()
        if window.page:
            window.page.setFocus()  # Or it would pass from the form to some button, and Space with it.
        self._fold()
        window.set_theme(THEMES[window.theme.name])
        self._frame()

    def dress(self, theme: Theme) -> Theme:
        """The theme as it should be shown now."""
        if not self.active:
            return theme
        screen = self._window.screen()
        inches = screen.size().toSizeF() / max(screen.logicalDotsPerInch(), DOTS_PER_INCH)
        return for_projector(theme.name, inches.width(), inches.height())

    def expect_new_cards(self) -> None:
        """The page is about to be rebuilt. If a card fills the screen, its successor will."""
        if card := self.spotlight.card:
            self._title_to_fill = card.accessibleName()
            self._refitting.start()
        self.spotlight.restore()

    def fill(self, card: Card | None) -> None:
        """Give the screen to a card of the page in view, or with None give it back."""
        page = self._window.page
        self.spotlight.restore()
        if page:
            page.setFocus()
        if page and card:
            self.spotlight.fill(page, card)
        self._frame()

    def keys(self) -> list[Key]:
        window, claims = self._window, self._claims()
        own = window.page.KEYS if window.page else {}
        rest = [*map(Key._make, own.items()), *live_keys(window)]
        claimed = [Key(key, does) for key, (does, _) in claims.items()]
        return [*claimed, *(key for key in rest if key.keys not in claims)]

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in _SCREEN_EVENTS and watched is self._window and self._before:
            self._refitting.start()
        if not isinstance(event, QKeyEvent) or event.key() not in _CLAIMABLE:
            return False
        if event.type() == QEvent.Type.ShortcutOverride and watched is self._window:
            return self._claim(event)
        if event.type() == QEvent.Type.KeyPress and (action := self._claimed):
            self._claimed = None
            if watched is not self._window:
                watched.removeEventFilter(self)
            action()
            return True
        return False

    def _claim(self, event: QKeyEvent) -> bool:
        """Take the coming press ahead of any shortcut, and of the widget that it is sent to."""
        claim = self._claims().get(QKeySequence(event.keyCombination()).toString())
        if claim is None or QApplication.activePopupWidget():
            return False
        self._claimed = claim[1]
        (self._window.focusWidget() or self._window).installEventFilter(self)
        event.accept()
        return True

    def _claims(self) -> dict[str, tuple[str, Callable[[], object]]]:
        """Keys that mean other things at other times, and so cannot be plain shortcuts."""
        window, page = self._window, self._window.page
        claims: dict[str, tuple[str, Callable[[], object]]] = {}
        if self.spotlight.card:
            claims["Esc"] = "Back to all the plots", partial(self.fill, None)
        elif self.active and not (page and page.needs_escape):
            claims["Esc"] = "Leave presenter mode", partial(self.present, False)
        if (player := getattr(page, "player", None)) and not window.lessons.active:
            taken = set() if self.active else {key.keys for key in live_keys(window)}
            for key, does, frames in (("PgDown", "Step", 1), ("PgUp", "Step back", -1)):
                if key not in taken:
                    claims[key] = does, partial(player.step, frames)
        return claims

    def _add_actions(self) -> None:
        view, help_menu = self._window.view_menu, self._window.menuBar().addMenu("&Help")
        # A clicker's start button sends one F5 or the other.
        self._presenting = _add(
            view, "&Presenter mode", lambda: self.present(not self.active), "F5", "Shift+F5"
        )
        self._parameters = _add(view, "P&arameters while presenting", self._switch_parameters, "Ctrl+P")
        for action in (self._presenting, self._parameters):
            action.setCheckable(True)
        self._parameters.setEnabled(False)
        _add(view, "&Fill the screen with a plot", self._switch_fill, "F11").setObjectName(FILL_ACTION)
        _add(view, "Fill it with the &next plot", self._fill_next, "Shift+F11")
        _add(help_menu, "&Keys that work here", lambda: KeySheet(self._window, self.keys()).open(), "?", "F1")
        _add(help_menu, "&About", self._about)

    def _about(self) -> None:
        self._window.banner.show_news(
            f"picasso-gui {picasso_gui.__version__}: PICASSO and the projected power method."
        )

    def _greet(self) -> None:
        """A new page, or a lesson's next step, starts with all its plots."""
        if self.spotlight.card:
            self.fill(None)
        self._fold()

    def _fold(self) -> None:
        page = self._window.page
        if page and self.active:
            if self._parameters.isChecked():
                page.show_parameters(True)
            elif page.shows_parameters:
                self._folded.add(page)
                page.show_parameters(False)

    def _switch_parameters(self) -> None:
        self.fill(None)
        self._fold()

    def _switch_fill(self) -> None:
        """The card that has the focus, or else the pointer, or else the most room."""
        page, focus = self._window.page, self._window.focusWidget()

        def claim(card: Card) -> tuple[bool, bool, int]:
            return bool(focus and card.isAncestorOf(focus)), card.underMouse(), card.width() * card.height()

        self.fill(
            max(visible_cards(page), key=claim, default=None) if page and not self.spotlight.card else None
        )

    def _fill_next(self) -> None:
        page, last = self._window.page, self.spotlight.card
        self.spotlight.restore()
        if cards := visible_cards(page) if page else []:
            self.fill(cards[(cards.index(last) + 1) % len(cards) if last else 0])

    def _uncover(self, _: QWidget | None, focus: QWidget | None) -> None:
        """Tab must not lead to a control that cannot be seen."""
        if focus and self.spotlight.covers(focus):
            self.spotlight.restore()
            self._frame()

    def _refit(self) -> None:
        """The window may be on another screen now, or the screen at another scale."""
        window = self._window
        if self.active and self.dress(window.theme) != window.theme:
            window.set_theme(THEMES[window.theme.name])
            self._refitting.start()
            return
        if self._title_to_fill is not None and window.page:
            title, self._title_to_fill = self._title_to_fill, None
            self.fill(
                next((card for card in visible_cards(window.page) if card.accessibleName() == title), None)
            )
        self._frame()

    def _frame(self) -> None:
        """Take the whole screen, or give it back."""
        window, whole = self._window, self.active or self.spotlight.card is not None
        # Keys in the menus of a hidden menu bar would rest.
        window.addActions([each for each in _actions(window.menuBar()) if not each.shortcut().isEmpty()])
        window.menuBar().setVisible(not whole)
        window.sidebar.setVisible(not whole)
        if whole:
            if self._before is None:
                self._before = window.normalGeometry(), window.windowState()
            if (area := window.screen().geometry()) != self._area:
                self._area = area
                window.setGeometry(area)  # With no window manager, nobody else does this.
                window.showFullScreen()
        elif self._before:
            (geometry, state), self._before, self._area = self._before, None, QRect()
            window.showNormal()
            window.setGeometry(geometry)
            window.setWindowState(state)


def _add(menu: QMenu, words: str, act: Callable[[], object], *keys: str) -> QAction:
    action = menu.addAction(words, act)
    action.setShortcuts([QKeySequence(key) for key in keys])
    action.setAutoRepeat(False)
    return action


def _actions(bar: QWidget) -> Iterator[QAction]:
    for menu in bar.window().findChildren(QMenu):
        if _hangs_from(menu, bar):
            yield from menu.actions()


def _hangs_from(menu: QObject, bar: QWidget) -> bool:
    if not isinstance(menu, QMenu):
        return menu is bar
    return any(_hangs_from(owner, bar) for owner in menu.menuAction().associatedObjects())
