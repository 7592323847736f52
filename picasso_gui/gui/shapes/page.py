"""The Shapes page, which keeps a person's answers about their own shapes on disk."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtWidgets import QWidget

from picasso_gui.errors import explain
from picasso_gui.experiments.shapes import ShapesFrame, ShapesParameters
from picasso_gui.experiments.shapes_answers import in_force
from picasso_gui.experiments.shapes_journal import AnswerFile, Saved, continued
from picasso_gui.gui.jobs import Worker
from picasso_gui.gui.page import Page
from picasso_gui.gui.widgets import Line, Message


class ShapesPage(Page[ShapesParameters, ShapesFrame]):
    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.trouble = Message("error")
        self.receipt = Line(role="note")
        self.receipt.hide()
        for strip in (self.trouble, self.receipt):
            self.strips.addWidget(strip)
        self._disk = Worker("answers", self)
        self._file: AnswerFile | None = None
        self._given: Mapping[str, object] = {}
        """The values that the shapes were opened with, which saved ones do not replace."""
        self._reading = self._editing = False
        self._had_answers = False

    def set_values(self, values: Mapping[str, object]) -> None:
        self._leave_file()
        self._given = values
        super().set_values(values)
        self._given = {}

    def restart(self) -> None:
        data, edits = self.parameters.data, self.parameters.edits
        is_other = data != (self._file and self._file.data)
        was_reset = self._had_answers and not edits and not self._editing
        self._had_answers = bool(edits)
        if is_other:
            self.trouble.say("")
            self.receipt.hide()
            self._leave_file()
            self._file, self._reading = AnswerFile(data) if data else None, False
        if (file := self._file) and (is_other or was_reset):
            self._reading = True
            restore = partial(
                self._restore,
                file,
                self._given if is_other else {"up": self.parameters.up, "mirrors": self.parameters.mirrors},
            )
            self._disk.call(file.read, restore, partial(self._unreadable, file))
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
        # The shapes stay in view, and can be turned further, while the solver takes the answer in.
        self.keep_picture()
        if file := self._file:
            save = partial(file.save, self.parameters.edits, self.parameters.up, self.parameters.mirrors)
            self._disk.call(save, partial(self._confirm, file, "Your answers are saved in"), self._unsaved)

    def release(self) -> None:
        self._leave_file()
        self._disk.finish(lambda: None)
        super().release()

    def _leave_file(self) -> None:
        if self._file:
            self._disk.call(self._file.restore, lambda _: None, self._unsaved)
        self._file = None

    def _restore(self, file: AnswerFile, given: Mapping[str, object], saved: Saved) -> None:
        if file is not self._file:
            return
        self._reading = False
        edits = continued(saved.answers, self.parameters.edits) if "edits" in given else saved.answers
        options = {
            name: value for name, value in saved.options.items() if saved.answers and name not in given
        }
        if edits != self.parameters.edits:
            self.form.edit(edits=edits, **options)
        if in_force(edits) and edits == saved.answers:
            self._confirm(file, "Your earlier answers were restored from")

    def _confirm(self, file: AnswerFile, words: str, notes: tuple[str, ...] = ()) -> None:
        if file is self._file:
            self.trouble.say("")
            self.receipt.say(" ".join([*notes, f"{words} {file.path}"]))
            self.receipt.show()

    def _unreadable(self, file: AnswerFile, error: BaseException) -> None:
        if file is self._file:
            self._reading = False
            self.trouble.say(f"Your earlier answers could not be restored. {explain(error)}")

    def _unsaved(self, error: BaseException) -> None:
        self.receipt.hide()
        self.trouble.say(f"Your latest answers are not saved; a preset would keep them. {explain(error)}")
