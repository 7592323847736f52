"""The notes of a result: the first few as lines, and all of them in full on request."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QMargins, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QPlainTextEdit, QSizePolicy

from picasso_gui.gui.widgets import Line, column, describe, row, tool_button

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
            line.say(starts[place] if place < len(starts) else "")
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
