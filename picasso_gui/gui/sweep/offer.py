"""The offer to go on with a sweep that was left unfinished."""

from collections.abc import Callable

from PySide6.QtWidgets import QPushButton, QWidget

from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.gui.sweep.sweeper import forget_unfinished, last_unfinished
from picasso_gui.gui.sweep.words import title_of
from picasso_gui.gui.widgets import Message, row, tool_button


class Offer(QWidget):
    def __init__(self, resume: Callable[[SweepParameters], object]) -> None:
        super().__init__()
        self.message, self.resume = Message("news"), QPushButton("Resume")
        self.resume.setObjectName("primary")
        self.dismiss = tool_button("✕", forget_unfinished, "Do not offer it again")
        self.setLayout(row((self.message, 1), self.resume, self.dismiss))
        for button in (self.resume, self.dismiss):
            button.clicked.connect(self.hide)
        if sweep := last_unfinished():
            self.message.say(f"A sweep was left unfinished: {title_of(sweep)}")
            self.resume.clicked.connect(lambda: resume(sweep))
        else:
            self.hide()
