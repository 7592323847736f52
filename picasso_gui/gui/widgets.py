"""Small widgets that every part of the window uses. Text given to them is never read as markup."""

from collections.abc import Callable, Mapping
from html import escape

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QSizePolicy,
    QSlider,
    QStyle,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

FILL_ACTION = "fill"
"""The object name of the window's action that gives the screen to the card with the focus."""
_SLIDER_KEYS = Qt.Key.Key_Left, Qt.Key.Key_Right, Qt.Key.Key_Home, Qt.Key.Key_End


def describe(widget: QWidget, name: str, tip: str = "") -> None:
    widget.setAccessibleName(name)
    widget.setToolTip(f"<p>{escape(tip or name)}</p>")


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """`role` picks a style from the theme: caption, title, heading, note or error."""
    made = QLabel(text)
    made.setTextFormat(Qt.TextFormat.PlainText)
    made.setObjectName(role)
    made.setWordWrap(wrap)
    return made


class Message(QLabel):
    """Wrapped text that takes no room while it is empty."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setObjectName(role)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.hide()

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class Line(QLabel):
    """One line of text that shortens itself rather than move its neighbours."""

    said = Signal(str)

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setObjectName(role)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.say(text)

    def say(self, text: str) -> None:
        if text != self.text():
            self.setText(text)
            describe(self, text)
            self.said.emit(text)

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        shortened = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, area.width())
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), shortened)


class Slider(QSlider):
    """Jumps to a click; leaves the wheel to the form's scroll bar, and takes keys only after Tab."""

    def __init__(self, name: str) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setAccessibleName(name)

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() in _SLIDER_KEYS:
            event.accept()
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handle = self.minimumHeight() - 2
        offset, span = round(event.position().x()) - handle // 2, self.width() - handle
        self.setValue(QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), offset, span))
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Choice(QComboBox):
    def __init__(self, name: str, words: Mapping[object, str]) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        describe(self, name)
        for value, text in words.items():
            self.addItem(text, value)

    def choose(self, value: object) -> None:
        self.setCurrentIndex([self.itemData(place) for place in range(self.count())].index(value))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def tool_button(name: str, on_click: Callable[[], object], tip: str = "") -> QToolButton:
    button = QToolButton()
    button.setText(name)
    button.setIconSize(QSize(22, 22))
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(lambda: on_click())
    # A glyph such as ✕ tells a screen reader nothing.
    describe(button, name if any(map(str.isalnum, name)) else tip, tip)
    return button


Part = QWidget | QBoxLayout | tuple[QWidget | QBoxLayout, int] | None


def row(*parts: Part, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    """Parts side by side. A part is a widget or layout, a (part, stretch) pair, or None for a gap."""
    return _filled(QHBoxLayout(), parts, spacing, margin)


def column(*parts: Part, spacing: int = 8, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, spacing, margin)


def _filled(layout: QBoxLayout, parts: tuple[Part, ...], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for entry in parts:
        part, stretch = entry if isinstance(entry, tuple) else (entry, 0)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part, stretch)
        else:
            layout.addLayout(part, stretch)
    return layout


class ProgressBar(QProgressBar):
    def __init__(self, name: str) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName(name)

    def show_share(self, share_done: float | None) -> None:
        """With no share, it shows only that work goes on."""
        self.setRange(0, 0 if share_done is None else 1000)
        self.setValue(round(1000 * (share_done or 0)))


class Card(QFrame):
    """A titled picture, with an optional legend and note below it and controls beside the title."""

    def __init__(self, title: str, body: QWidget) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        # A card takes the share of the panel that it is given, whatever its texts say at the moment.
        for widget in (self, body):
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.title = Line(title, "title")
        self.title.said.connect(self.setAccessibleName)
        self.note = Message("note")
        self._legend = Message("note")
        self._legend.setTextFormat(Qt.TextFormat.RichText)
        self.header = row((self.title, 1))
        self.setLayout(column(self.header, (body, 1), self._legend, self.note, spacing=3, margin=8))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        fill = self.window().findChild(QAction, FILL_ACTION)
        if fill and self.header.geometry().contains(event.position().toPoint()):
            self.setFocus()
            fill.trigger()

    def show_legend(self, *entries: tuple[str, str, str]) -> None:
        """Each entry is a glyph such as ● or ━, its colour, and what it means."""
        self._legend.say(
            " &nbsp; ".join(
                f'<nobr><span style="color:{colour}">{glyph}</span> {escape(meaning)}</nobr>'
                for glyph, colour, meaning in entries
            )
        )
