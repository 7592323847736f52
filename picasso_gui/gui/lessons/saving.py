"""Asks what the present state should say, and which lesson it joins."""

import math
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QFileDialog, QFormLayout, QLineEdit, QPlainTextEdit

from picasso_gui.errors import InputError, explain
from picasso_gui.experiments.lesson_writing import append_step
from picasso_gui.experiments.lessons import SUFFIX, Step
from picasso_gui.gui.base_page import BasePage
from picasso_gui.gui.lessons.bar import button
from picasso_gui.gui.lessons.director import picture_of
from picasso_gui.gui.lessons.view import plots_of, view_of
from picasso_gui.gui.page import Page
from picasso_gui.gui.widgets import Card, Choice, Message, column, row


class StepDialog(QDialog):
    saved = Signal(object)
    """The lesson, with its new step."""

    def __init__(self, page: BasePage, file: Path | None) -> None:
        super().__init__(page.window())
        self.setWindowTitle("Save this as a lesson step")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._step = _state_of(page)
        self.text, self.file = QPlainTextEdit(), QLineEdit(str(file or ""))
        self.text.setPlaceholderText("Two or three plain sentences on what to see.")
        self.text.setTabChangesFocus(True)
        self.file.setPlaceholderText("A new file, or one of yours to add to")
        self.plot = Choice("Point at", {"": "Nothing"} | _plot_titles(page))
        self.start = Choice("Play", {False: "From the start to this moment", True: "Only this moment"})
        self.start.setEnabled(isinstance(page, Page))
        self.error = Message("error")
        self.text.setAccessibleName("Say")
        self.file.setAccessibleName("Lesson file")
        browse = button("Browse…", "Choose the lesson file", self._browse)
        browse.setAutoDefault(False)
        form = QFormLayout()
        for words, field in (("Say", self.text), ("Point at", self.plot), ("Play", self.start)):
            form.addRow(words, field)
        form.addRow("Lesson file", row((self.file, 1), browse))
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.buttons.addButton("Add the step", QDialogButtonBox.ButtonRole.AcceptRole).setDefault(True)
        self.buttons.accepted.connect(self._save)
        self.buttons.rejected.connect(self.reject)
        layout = column(self.error, self.buttons, margin=12)
        layout.insertLayout(0, form, 1)
        self.setLayout(layout)
        self.resize(38 * self.fontMetrics().height(), 18 * self.fontMetrics().height())

    def _browse(self) -> None:
        keep = QFileDialog.Option.DontConfirmOverwrite  # The step is added, and nothing is replaced.
        start = self.file.text() or f"lesson{SUFFIX}"
        if chosen := QFileDialog.getSaveFileName(self, "Lesson file", start, f"*{SUFFIX}", options=keep)[0]:
            self.file.setText(chosen)

    def _save(self) -> None:
        if not self.file.text().strip():
            self._browse()
        if not (name := self.file.text().strip()):
            return
        path = Path(name if name.lower().endswith(SUFFIX) else name + SUFFIX).expanduser().absolute()
        first = self._step.to_frame if self.start.currentData() else 0
        text, plot = self.text.toPlainText(), self.plot.currentData()
        try:
            lesson = append_step(path, replace(self._step, from_frame=first, points_at=plot, text=text))
        except (InputError, OSError) as error:
            self.error.say(explain(error))
        else:
            self.saved.emit(lesson)
            self.accept()


def _state_of(page: BasePage) -> Step:
    if not isinstance(page, Page):
        return Step(page.name, dict(page.parameters))
    player = page.player
    player.pause()
    moment = math.inf if player.at_end else player.number
    return Step(page.name, dict(page.parameters), {}, 0, moment, player.speed, view=view_of(page.panel))


def _plot_titles(page: BasePage) -> dict[object, str]:
    picture = picture_of(page)
    names = {plot: name for name, plot in reversed(plots_of(picture).items()) if plot.isVisibleTo(picture)}
    return {
        name: f"{name}: {plot.title.text()}" if isinstance(plot, Card) else name
        for plot, name in reversed(names.items())
    }
