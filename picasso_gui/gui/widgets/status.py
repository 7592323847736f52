"""What stands in place of a picture that is not there: progress, or the reason.

A dismissible line across the top of the window, for what belongs to no one panel.

A strip across the window with the report of an unexpected error. It takes no focus and stops nothing.

The notes of a result: the first few as lines, and all of them in full on request.
"""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QMargins, Qt, Signal
from PySide6.QtGui import QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QSizePolicy, QWidget

from picasso_gui.gui import error_reporting
from picasso_gui.gui.widgets import (
    Line,
    Message,
    ProgressBar,
    column,
    describe,
    push_button,
    row,
    tool_button,
)


class StatusOverlay(QFrame):
    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("card")
        self.message, self.error = Message("caption"), Message("error")
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.error.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = ProgressBar("Progress")
        self.cancel = push_button("Cancel", on_click=cancel)
        middle = column(
            None, self.message, self.error, self.bar, row(None, self.cancel, None), None, spacing=14
        )
        self.setLayout(row(None, (middle, 3), None))
        self.hide()

    def show_progress(self, activity: str, share_done: float | None) -> None:
        self.bar.show_share(share_done)
        self._show(f"{activity}…", "", busy=True)

    def show_message(self, text: str) -> None:
        self._show(text, "")

    def show_error(self, text: str) -> None:
        self._show("", text)

    def _show(self, message: str, error: str, *, busy: bool = False) -> None:
        self.message.set_text(message)
        self.error.set_text(error)
        self.bar.setVisible(busy)
        self.cancel.setVisible(busy)
        self.show()
        self.raise_()


class Banner(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.news, self.error = Message("news"), Message("error")
        for message in (self.news, self.error):
            message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = row((self.news, 1), (self.error, 1), tool_button("✕", self.hide, "Dismiss"))
        layout.setContentsMargins(10, 8, 10, 0)
        self.setLayout(layout)
        self.hide()

    def show_news(self, text: str) -> None:
        self._show(text, "")

    def show_error(self, text: str) -> None:
        self._show("", text)

    def _show(self, news: str, error: str) -> None:
        self.news.set_text(news)
        self.error.set_text(error)
        self.show()


_MOST_REPORTS = 10


class ErrorReport(QWidget):
    _noted = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self.reports: list[str] = []
        self.message = Line(role="error")
        self.text = QPlainTextEdit(readOnly=True)
        self.text.setAccessibleName("Error report")
        self.text.setMaximumHeight(180)
        self.text.hide()
        self.details = tool_button("Details", lambda: self.text.setVisible(self.details.isChecked()))
        self.details.setCheckable(True)
        self.copy = tool_button("Copy report", self._copy, "Copy the traceback and versions")
        self.dismiss = tool_button("✕", self._dismiss, "Dismiss")
        layout = column(row((self.message, 1), self.details, self.copy, self.dismiss), self.text)
        layout.setContentsMargins(10, 8, 10, 0)
        self.setLayout(layout)
        self.hide()
        # Queued even on this thread, as the error may come from the middle of a paint.
        self._noted.connect(self._show, Qt.ConnectionType.QueuedConnection)
        self._listener = self._noted.emit
        error_reporting.listeners.append(self._listener)

    def release(self) -> None:
        error_reporting.listeners[:] = [
            each for each in error_reporting.listeners if each is not self._listener
        ]

    def _show(self, sentence: str, report: str) -> None:
        """The first errors are kept, as later ones tend to follow from them."""
        if len(self.reports) < _MOST_REPORTS and report not in self.reports:
            self.reports.append(report)
            self.text.setPlainText("\n".join(self.reports))
            self.message.set_text(
                f"Something went wrong, but your work is still open. {' '.join(sentence.split())}"
            )
            self.copy.setText("Copy report")
            self.show()

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(self.text.toPlainText())
        self.copy.setText("Copied")

    def _dismiss(self) -> None:
        self.reports.clear()
        self.hide()


_LINES = 2
_OPEN_LINES = 6
_MARGINS = QMargins(8, 3, 3, 3)
_LONGEST_LINE = 600
"""Characters: more than the widest screen shows."""


class NotesView(QFrame):
    """Takes no room while there are no notes, and little however many there are."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notes")
        self.setAccessibleName("Notes")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._notes: tuple[str, ...] = ()
        self.lines = [Line() for _ in range(_LINES)]
        self.whole = QPlainTextEdit(readOnly=True)
        self.whole.document().setDocumentMargin(0)
        self.whole.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        describe(self.whole, "Notes", "What was assumed, changed or left out.")
        self.button = tool_button("All notes", self._fill, "Show or hide every note in full.")
        self.button.setCheckable(True)
        self._layout = row((column(*self.lines, self.whole, spacing=0), 1), self.button)
        self._layout.setContentsMargins(_MARGINS)
        self._layout.setAlignment(self.button, Qt.AlignmentFlag.AlignTop)
        self.setLayout(self._layout)
        self.hide()

    def text(self) -> str:
        return "\n".join(self._notes)

    def show_notes(self, notes: Sequence[str]) -> None:
        if tuple(notes) != self._notes:
            self._notes = tuple(notes)
            self._fill()
            self.setVisible(bool(notes))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self._fit()

    def _fill(self) -> None:
        is_open, bullet = self.button.isChecked(), "• " * (len(self._notes) > 1)
        starts = [bullet + " ".join(note[:_LONGEST_LINE].split()) for note in self._notes[:_LINES]]
        for place, line in enumerate(self.lines):
            line.set_text(starts[place] if place < len(starts) else "")
            line.setVisible(bool(line.text()) and not is_open)
        self.whole.setPlainText("\n".join(bullet + note for note in self._notes) if is_open else "")
        self.whole.setVisible(is_open)
        words = f"All {len(self._notes):,} notes" if bullet else "Whole note"
        self.button.setText(f"{'▾' if is_open else '▸'} {words}")
        self._fit()

    def _fit(self) -> None:
        """Offer the button only if something is hidden, and open no taller than the notes need."""
        metrics = self.fontMetrics()
        width = self.contentsRect().marginsRemoved(_MARGINS).width()
        is_cut = any(metrics.horizontalAdvance(line.text()) > width for line in self.lines)
        self.button.setVisible(is_cut or len(self._notes) > _LINES or self.button.isChecked())
        width -= self.button.sizeHint().width() + self._layout.spacing()
        start = "\n".join(f"• {note[: _OPEN_LINES * _LONGEST_LINE]}" for note in self._notes[:_OPEN_LINES])
        flags = Qt.TextFlag.TextWordWrap | Qt.TextFlag.TextWrapAnywhere
        needed = metrics.boundingRect(0, 0, width, 0, flags, start).height() + metrics.lineSpacing()
        self.whole.setFixedHeight(min(needed, _OPEN_LINES * metrics.lineSpacing()) + 2)
