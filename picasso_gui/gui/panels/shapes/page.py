"""The Shapes page, which saves the user's corrections to their own shapes, called answers, in a file."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QWidget

from picasso_gui.errors import error_message
from picasso_gui.experiments.shapes import ShapesFrame, ShapesParameters
from picasso_gui.experiments.shapes.answers import active_answers
from picasso_gui.experiments.shapes.journal import AnswerFile, SavedAnswers, extend_history
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.page import Page
from picasso_gui.gui.widgets import ElidedLabel, Message


class ShapesPage(Page[ShapesParameters, ShapesFrame]):
    """Reads the saved answers when shapes are opened, and saves each new answer in the background."""

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.save_error, self.save_status = Message("error"), ElidedLabel(role="note")
        self.save_status.hide()
        for strip in (self.save_error, self.save_status):
            self.strips.addWidget(strip)
        self._file_job = Job("answers", self, in_order=True)
        self._file_job.failed.connect(self._show_save_error)
        self._file: AnswerFile | None = None
        self._given: Mapping[str, object] = {}
        """The parameter values that the shapes were opened with. They override those in the answers' file."""
        self._reading = self._editing = self._had_answers = False

    def set_values(self, values: Mapping[str, object]) -> None:
        self._close_file()
        self._given = values
        super().set_values(values)
        self._given = {}

    def restart(self) -> None:
        data, edits = self.parameters.data, self.parameters.edits
        is_new_set = data != (self._file and self._file.data)
        was_reset = self._had_answers and not edits and not self._editing
        self._had_answers = bool(edits)
        if is_new_set:
            self.save_error.set_text("")
            self.save_status.hide()
            self._close_file()
            self._file, self._reading = AnswerFile(data) if data else None, False
        if (file := self._file) and (is_new_set or was_reset):
            self._reading = True
            given = self._given if is_new_set else self.parameters.model_dump(include={"up", "mirrors"})
            self._file_job.start(file.read, partial(self._restore, file, given), self._show_read_error)
        super().restart()

    def edit(self, changes: Mapping[str, object], from_frame: float = 0) -> None:
        if self._reading:
            return
        if not changes and not self.player.run.cancelled:
            self.player.seek_end()  # A restart would throw away the scoring done so far.
            return
        self._editing = True
        super().edit(changes, from_frame)
        self._editing = False
        if "edits" not in changes:
            return
        # Keep the shapes in view, so that they can be rotated further while the solver applies the answer.
        self.keep_picture()
        if file := self._file:
            save = partial(file.save, self.parameters.edits, self.parameters.up, self.parameters.mirrors)
            self._file_job.start(
                save, partial(self._show_status, file, "Your answers are saved in"), always=True
            )

    def release(self) -> None:
        self._close_file()
        self._file_job.close()
        super().release()

    def _close_file(self) -> None:
        self._file_job.cancel()
        if self._file:
            self._file_job.start(self._file.restore, always=True)
        self._file = None

    def _restore(self, file: AnswerFile, given: Mapping[str, object], saved: SavedAnswers) -> None:
        self._reading = False
        edits = extend_history(saved.answers, self.parameters.edits) if "edits" in given else saved.answers
        options = {
            name: value for name, value in saved.options.items() if saved.answers and name not in given
        }
        if edits != self.parameters.edits:
            self.form.edit(edits=edits, **options)
        if active_answers(edits) and edits == saved.answers:
            self._show_status(file, "Your earlier answers were restored from")

    def _show_status(self, file: AnswerFile, text: str, notes: tuple[str, ...] = ()) -> None:
        if file is self._file:
            self.save_error.set_text("")
            self.save_status.set_text(" ".join([*notes, f"{text} {file.path}"]))
            self.save_status.show()

    def _show_read_error(self, error: BaseException) -> None:
        self._reading = False
        self.save_error.set_text(f"Your earlier answers could not be restored. {error_message(error)}")

    def _show_save_error(self, error: BaseException) -> None:
        self.save_status.hide()
        self.save_error.set_text(
            f"Your latest answers are not saved; a preset would keep them. {error_message(error)}"
        )
