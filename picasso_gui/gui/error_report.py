"""A strip across the window with the report of an unexpected error. It takes no focus and stops nothing."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from picasso_gui.gui import mishaps
from picasso_gui.gui.widgets import Line, column, row, tool_button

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
        mishaps.listeners.append(self._listener)

    def release(self) -> None:
        mishaps.listeners[:] = [each for each in mishaps.listeners if each is not self._listener]

    def _show(self, sentence: str, report: str) -> None:
        """The first errors are kept, as later ones tend to follow from them."""
        if len(self.reports) < _MOST_REPORTS and report not in self.reports:
            self.reports.append(report)
            self.text.setPlainText("\n".join(self.reports))
            self.message.say(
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
