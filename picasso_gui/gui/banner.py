"""A dismissible line across the top of the window, for what belongs to no one panel."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from picasso_gui.gui.widgets import Message, row, tool_button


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
        self.news.say(news)
        self.error.say(error)
        self.show()
