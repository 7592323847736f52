"""Small widgets that every part of the window uses. Text given to them is never read as markup.

Icons, tinted to suit the theme.

Asking for a path.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from html import escape
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, QSize, Qt, Signal
from PySide6.QtGui import (
    QIcon,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QWheelEvent,
)
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QSlider,
    QStyle,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from picasso_gui.files import RESOURCES as RESOURCES

_LAYOUT_DEPTH = 8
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


def flush_layouts() -> None:
    """Qt lays out one level of nested widgets at a time, and would paint every plot again after each."""
    for _ in range(_LAYOUT_DEPTH):
        QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)


class Message(QLabel):
    """Wrapped text that takes no room while it is empty."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setObjectName(role)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)
        self.hide()

    def set_text(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class Line(QLabel):
    """One line of text that shortens itself rather than move its neighbours."""

    text_changed = Signal(str)

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__()
        self.setObjectName(role)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.set_text(text)

    def set_text(self, text: str) -> None:
        if text != self.text():
            self.setText(text)
            describe(self, text)
            self.text_changed.emit(text)

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_elided(self)


def paint_elided(line: QLabel) -> None:
    area = line.contentsRect()
    shortened = line.fontMetrics().elidedText(line.text(), Qt.TextElideMode.ElideRight, area.width())
    with QPainter(line) as painter:
        painter.drawText(area, line.alignment(), shortened)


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


def push_button(
    text: str, tip: str = "", on_click: Callable[[], object] | None = None, *, primary: bool = False
) -> QPushButton:
    """A framed button. The `primary` one is filled with the accent colour."""
    button = QPushButton()
    _set_up_button(button, text, tip, on_click)
    if primary:
        button.setObjectName("primary")
    return button


def tool_button(text: str, on_click: Callable[[], object] | None, tip: str = "") -> QToolButton:
    """A flat button, which may show an icon."""
    button = QToolButton()
    _set_up_button(button, text, tip, on_click)
    button.setIconSize(QSize(22, 22))
    return button


def _set_up_button(
    button: QAbstractButton, text: str, tip: str, on_click: Callable[[], object] | None
) -> None:
    button.setText(text)
    # A click must leave the focus, and so the keys, with the page.
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if on_click:
        button.clicked.connect(lambda: on_click())
    # A glyph such as ✕ tells a screen reader nothing.
    describe(button, text if any(map(str.isalnum, text)) else tip, tip)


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


@cache
def icon(name: str, colour: str) -> QIcon:
    drawing = (RESOURCES / "icons" / f"{name}.svg").read_bytes().replace(b"currentColor", colour.encode())
    pixmap = QPixmap(96, 96)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        QSvgRenderer(drawing).render(painter)
    return QIcon(pixmap)


def ask_file(parent: QWidget, title: str, suffixes: Sequence[str] = ()) -> Path | None:
    patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in suffixes if suffix != "/")
    filters = f"Supported files ({patterns});;All files (*)" if patterns else ""
    options = QFileDialog.Option.HideNameFilterDetails
    return _path(QFileDialog.getOpenFileName(parent, title, "", filters, options=options)[0])


def ask_folder(parent: QWidget, title: str) -> Path | None:
    return _path(QFileDialog.getExistingDirectory(parent, title))


def ask_new_file(parent: QWidget, title: str, name: str) -> Path | None:
    """The dialog itself adds `name`'s suffix, so that it asks before replacing the file that is written."""
    dialog = QFileDialog(parent, title, "", f"*{Path(name).suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    dialog.selectFile(name)
    chosen = dialog.selectedFiles()[0] if dialog.exec() else ""
    dialog.deleteLater()
    return _path(chosen)


def _path(chosen: str) -> Path | None:
    return Path(chosen) if chosen else None
