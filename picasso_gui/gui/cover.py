"""What stands in place of a picture that is not there: progress, or the reason."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton

from picasso_gui.gui.widgets import Message, ProgressBar, column, row


class Cover(QFrame):
    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("card")
        self.message, self.error = Message("caption"), Message("error")
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.error.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.bar = ProgressBar("Progress")
        self.cancel = QPushButton("Cancel")
        self.cancel.clicked.connect(lambda: cancel())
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
        self.message.say(message)
        self.error.say(error)
        self.bar.setVisible(busy)
        self.cancel.setVisible(busy)
        self.show()
        self.raise_()
