"""The notes of a result: the first few as lines, and all of them in full on request."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from picasso_gui.gui.widgets import Line, column, describe, row, tool_button

_LINES = 2
_OPEN_LINES = 6
_LONGEST_LINE = 400


class NotesView(QWidget):
    """Takes no room while there are no notes, and little however many there are."""

    def __init__(self) -> None:
        super().__init__()
        self._notes: tuple[str, ...] = ()
        self._lines = [Line(role="note") for _ in range(_LINES)]
        self.whole = QPlainTextEdit(readOnly=True)
        self.whole.setObjectName("long")
        self.whole.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        describe(self.whole, "Notes", "What was assumed, changed or left out.")
        self.button = tool_button("All notes", self._arrange, "Show or hide every note in full.")
        self.button.setCheckable(True)
        layout = row((column(*self._lines, self.whole, spacing=0), 1), self.button)
        layout.setAlignment(self.button, Qt.AlignmentFlag.AlignTop)
        self.setLayout(layout)
        self.hide()

    def text(self) -> str:
        return "\n".join(self._notes)

    def show_notes(self, notes: Sequence[str]) -> None:
        if tuple(notes) != self._notes:
            self._notes = tuple(notes)
            self._arrange()
            self.setVisible(bool(notes))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._offer_all()

    def _arrange(self) -> None:
        is_open = self.button.isChecked()
        for place, line in enumerate(self._lines):
            line.say(self._notes[place][:_LONGEST_LINE] if place < len(self._notes) else "")
            line.setVisible(bool(line.text()) and not is_open)
        self.whole.setPlainText(self.text() if is_open else "")
        self.whole.setFixedHeight(_OPEN_LINES * self.fontMetrics().lineSpacing())
        self.whole.setVisible(is_open)
        self._offer_all()

    def _offer_all(self) -> None:
        is_cut = any(line.fontMetrics().horizontalAdvance(line.text()) > self.width() for line in self._lines)
        self.button.setText(f"All notes ({len(self._notes):,})")
        self.button.setVisible(is_cut or len(self._notes) > _LINES or self.button.isChecked())
