"""The lines above and below the question."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from picasso_gui.files.collections.dinov2 import PLAIN_NOTE
from picasso_gui.gui.label import words
from picasso_gui.gui.label.desk import Step
from picasso_gui.gui.label.question import key_button
from picasso_gui.gui.widgets import Line, column, describe, label, row
from picasso_gui.gui.widgets.status import NotesView
from picasso_gui.notes import counted


class Header(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.status = Line(role="title")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setAccessibleName("Progress")
        self.new = key_button("New session", "Start afresh. The answers so far stay in their file.")
        self.summary = key_button("Summary", "Answers, times, side bias, consistency, noise and export.")
        self.replay = key_button("Replay in Search", "Watch these answers move the probabilities.")
        self.settings = key_button("Settings", "Show or hide the task, the items and their parameters.")
        for button in (self.summary, self.settings):
            button.setCheckable(True)
        self.settings.setChecked(True)
        tools = self.new, self.summary, self.replay, self.settings
        self.setLayout(column(row((self.status, 1), *tools, spacing=6), self.progress, spacing=5))
        self.show_step(None)

    def show_step(self, step: Step | None) -> None:
        self.status.say(words.status(step) if step else "")
        self.replay.setEnabled(bool(step and step.screen.total))
        done, whole = 0, None
        if step:
            screen = step.screen
            done, whole = (screen.trial, screen.trials) if screen.trials else (screen.answered, screen.limit)
            done = whole or 0 if screen.stage == "finished" else done + (screen.stage == "found")
        self.progress.setVisible(bool(whole))
        self.progress.setRange(0, whole or 1)
        self.progress.setValue(done)

    def show_tools(self, shown: bool) -> None:
        for button in (self.new, self.summary, self.replay):
            button.setVisible(shown)


class Footer(QWidget):
    """Where the answers go, and where earlier ones went."""

    resume_wanted = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.notes, self.place, self.earlier = NotesView(), Line(role="note"), label(role="note")
        self.resume = key_button("Resume it", "")
        self.resume.clicked.connect(lambda: self.resume_wanted.emit(self._earlier))
        self._earlier: Path | None = None
        self.setLayout(column(self.notes, row((self.place, 1), self.earlier, self.resume), spacing=2))
        self._offer(None, "")

    def show_step(self, step: Step | None) -> None:
        # The offer of a model says the same.
        is_offered = step is not None and step.offers_model
        notes = [note for note in step.notes if not (is_offered and note == PLAIN_NOTE)] if step else []
        self.notes.show_notes(notes)
        if step is None:
            self.place.say("")
            return
        saved = f"{counted(step.screen.total, 'answer')} saved in"
        self.place.say(f"{saved if step.on_disk else 'Answers will be saved in'} {_brief(step.path)}")
        if step.path == self._earlier:
            self._offer(None, "")

    def show_not_restored(self, reason: str) -> None:
        self.notes.show_notes([f"The session's file is gone or changed, and could not be put back. {reason}"])
        self.place.say("")

    def offer_to_resume(self, path: Path) -> None:
        if self._earlier is None:
            self._offer(path, f"Unfinished: {path.name:.48}")

    def recall(self, path: Path) -> None:
        self._offer(path, f"Last session saved as {path.name:.48}")

    def _offer(self, path: Path | None, text: str) -> None:
        self._earlier = path
        self.earlier.setText(text)
        for widget in (self.earlier, self.resume):
            describe(widget, text if widget is self.earlier else "Resume it", str(path))
            widget.setVisible(path is not None)


def _brief(path: Path) -> Path:
    return "~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path
