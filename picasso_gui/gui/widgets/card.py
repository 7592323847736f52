"""The titled frame around every picture of a panel."""

from html import escape

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import (
    QAction,
    QMouseEvent,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import (
    QFrame,
    QSizePolicy,
    QWidget,
)

from picasso_gui.gui.widgets import Line, Message, column, paint_elided, row

FILL_ACTION = "fill"
"""The object name of the window's action that gives the screen to the card with the focus."""
_GAP, _MARGIN = 3, 8


class _Footnote(Message):
    """It wraps if its card can spare the height, and is otherwise one line with the whole as its tip."""

    def __init__(self) -> None:
        super().__init__("note")
        self._spare = QSize()

    def set_text(self, text: str) -> None:
        is_new = text != self.text()
        super().set_text(text)
        if is_new:
            self.fit(self._spare)

    def fit(self, spare: QSize) -> None:
        self._spare, metrics = spare, self.fontMetrics()
        whole = metrics.boundingRect(0, 0, spare.width(), 0, Qt.TextFlag.TextWordWrap, self.text())
        if (wraps := whole.height() - metrics.height() <= max(spare.height(), 0)) != self.wordWrap():
            self.setWordWrap(wraps)
        self.setToolTip("" if wraps else f"<p>{escape(self.text())}</p>")

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.wordWrap():
            super().paintEvent(event)
        else:
            paint_elided(self)


class Card(QFrame):
    """A titled picture, with an optional legend and note below it and controls beside the title.

    It takes the share of the panel that it is given, whatever its texts say, but never less than leaves its
    picture a legible size. The note is shortened first.
    """

    least_lines = 4
    """The least height of the picture, in lines of type."""

    def __init__(self, title: str, body: QWidget) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(title)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._card_body = body
        body.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.title = Line(title, "title")
        self.title.said.connect(self.setAccessibleName)
        self.note = _Footnote()
        self._legend = Message("note")
        self._legend.setTextFormat(Qt.TextFormat.RichText)
        self.header = row((self.title, 1))
        self.setLayout(column(self.header, (body, 1), self._legend, self.note, spacing=_GAP, margin=_MARGIN))

    def least_picture(self) -> QSize:
        line = self.fontMetrics().height()
        return QSize(4 * line, self.least_lines * line).expandedTo(self._card_body.minimumSize())

    def minimumSizeHint(self) -> QSize:
        picture, border = self.least_picture(), 2 * (_MARGIN + self.frameWidth())
        heights = [self.header.minimumSize().height(), picture.height()]
        if not self._legend.isHidden():
            heights.append(self._legend.heightForWidth(max(self.width() - border, picture.width())))
        if not self.note.isHidden():
            heights.append(self.note.fontMetrics().height())
        return QSize(picture.width() + border, sum(heights) + _GAP * (len(heights) - 1) + border)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def hasHeightForWidth(self) -> bool:
        """Or Qt would make room for the whole note."""
        return False

    def resizeEvent(self, event: QResizeEvent) -> None:
        # The note may have half of the height that the card can do without.
        spare = (self.height() - self.minimumSizeHint().height()) // 2
        self.note.fit(QSize(self.contentsRect().width() - 2 * _MARGIN, spare))
        if event.size().width() != event.oldSize().width():
            self.updateGeometry()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        fill = self.window().findChild(QAction, FILL_ACTION)
        if fill and self.header.geometry().contains(event.position().toPoint()):
            self.setFocus()
            fill.trigger()

    def show_legend(self, *entries: tuple[str, str, str]) -> None:
        """Each entry is a glyph such as ● or ━, its colour, and what it means."""
        self._legend.set_text(
            " &nbsp; ".join(
                f'<nobr><span style="color:{colour}">{glyph}</span> {escape(meaning)}</nobr>'
                for glyph, colour, meaning in entries
            )
        )
