"""The Label page's header and footer, and the notices that it shows between questions."""

from collections.abc import Callable
from enum import Enum
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QLineEdit, QScrollArea, QWidget

from picasso_gui.errors import error_message
from picasso_gui.experiments.label_session import Screen
from picasso_gui.files.collections.dinov2 import PLAIN_NOTE
from picasso_gui.gui.panels.label.controller import SessionStep
from picasso_gui.gui.panels.label.item_images import ItemImage, ItemTile
from picasso_gui.gui.panels.label.question import Stopwatch, is_undo
from picasso_gui.gui.widgets import (
    ElidedLabel,
    Message,
    column,
    label,
    push_button,
    row,
    set_name_and_tooltip,
)
from picasso_gui.gui.widgets.status import NotesView, ProgressBar
from picasso_gui.notes import count_of

_HOW_TO_CHOOSE = "\nClick a picture, or press its number. For a pair, ← and → also work."
_INSTRUCTIONS = {
    "study": "A target is shown at the top. Choose the item below it that is most like it.\n"
    "When you see the target itself among the choices, press its “That's it” button.",
    "collect": "A reference is shown at the top. Choose the item below it that is most like it.",
}
NOT_SAVED = "The last answer is not saved yet. Those before it are safe."
NOT_SHOWN = "A picture of the next question cannot be shown. The answers so far are saved."


KEYS = {
    "Left": "The left item is closer",
    "Right": "The right item is closer",
    "1 … 9": "The item with this number is closest",
    "Shift+Left": "That's it: the left item",
    "Shift+Right": "That's it: the right item",
    "T": "That's it: then press its number",
    "N": "None is close",
    "S": "Skip the question",
    "Backspace": "Undo the last answer",
    "Return": "Begin or continue",
}


def _status(screen: Screen) -> str:
    if screen.stage == "finished":
        return "Finished"
    trial = f"Target {screen.trial + 1} of {screen.trials}" if screen.trials else ""
    if screen.stage != "question":
        return trial
    question = f"Question {screen.answered + 1:,}"
    if screen.limit:
        question += f" of at most {screen.limit:,}" if trial else f" of {screen.limit:,}"
    return f"{trial}  ·  {question}" if trial else question


def _conclusion(step: SessionStep) -> tuple[str, str]:
    """Return the title and the text of the notice at the end of a trial or a session."""
    screen = step.screen
    if screen.stage == "finished":
        return "Finished", step.parameters.closing
    if screen.outcome == "limit":
        return "That was the last question for this target", ""
    if screen.outcome == "wrong":
        return "This is not the target", "Undo to keep looking, or continue."
    named = step.parameters.task == "find" and step.images and step.images[0].picture is not None
    return f"Found in {count_of(screen.answered, 'question')}", step.images[0].name if named else ""


class SessionHeader(QWidget):
    """The progress through the session, and the buttons for the person who runs it."""

    def __init__(self) -> None:
        super().__init__()
        self.status = ElidedLabel(role="title")
        self.progress = ProgressBar()
        self.new = push_button("New session", "Start again. The answers so far stay in their file.")
        self.summary = push_button("Summary", "Answers, times, side bias, consistency, noise and export.")
        self.replay = push_button("Replay in Search", "Watch how each answer changed the probabilities.")
        self.settings = push_button("Settings", "Show or hide the task, the items and their parameters.")
        for button in (self.summary, self.settings):
            button.setCheckable(True)
        self.settings.setChecked(True)
        tools = self.new, self.summary, self.replay, self.settings
        self.setLayout(column(row((self.status, 1), *tools, spacing=6), self.progress, spacing=5))
        self.show_step(None)

    def show_step(self, step: SessionStep | None) -> None:
        self.status.set_text(_status(step.screen) if step else "")
        self.replay.setEnabled(bool(step and step.screen.total))
        total = step and (step.screen.trials or step.screen.limit)
        self.progress.setVisible(bool(total))
        if step and total:
            screen = step.screen
            done = screen.trial if screen.trials else screen.answered
            self.progress.setRange(0, total)
            self.progress.setValue({"finished": total, "found": done + 1}.get(screen.stage, done))

    def show_tools(self, shown: bool) -> None:
        for button in (self.new, self.summary, self.replay):
            button.setVisible(shown)


class SessionFooter(QWidget):
    """The session's notes and file, and an offer to resume an earlier session."""

    resume_wanted = Signal(Path)

    def __init__(self, notes: NotesView) -> None:
        super().__init__()
        self.notes, self.location, self.earlier = notes, ElidedLabel(role="note"), label(role="note")
        self.resume = push_button("Resume session", on_click=lambda: self.resume_wanted.emit(self._earlier))
        self._earlier: Path | None = None
        self.setLayout(column(self.notes, row((self.location, 1), self.earlier, self.resume), spacing=2))
        self._offer(None, "")

    def show_step(self, step: SessionStep | None) -> None:
        # The offer to download DINOv2 already says that plain features are in use.
        is_offered = step is not None and step.offers_model
        notes = [note for note in step.notes if not (is_offered and note == PLAIN_NOTE)] if step else []
        self.notes.show_notes(notes)
        if step is None:
            self.location.set_text("")
            return
        answers = count_of(step.screen.total, "answer") if step.on_disk else "Answers will be"
        self.location.set_text(f"{answers} saved in {_abbreviate_home(step.path)}")
        if step.path == self._earlier:
            self._offer(None, "")

    def show_restore_failure(self, error: Exception) -> None:
        problem = "The session's file is gone or changed, and could not be restored."
        self.notes.show_notes([f"{problem} {error_message(error)}"])
        self.location.set_text("")

    def offer_to_resume(self, path: Path) -> None:
        if self._earlier is None:
            self._offer(path, f"Unfinished: {path.name:.48}")

    def offer_last_session(self, path: Path) -> None:
        self._offer(path, f"Last session saved as {path.name:.48}")

    def _offer(self, path: Path | None, text: str) -> None:
        self._earlier = path
        self.earlier.setText(text)
        for widget in (self.earlier, self.resume):
            set_name_and_tooltip(widget, widget.text(), str(path))
            widget.setVisible(path is not None)


def _abbreviate_home(path: Path) -> Path:
    return "~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path


class NoticeAction(Enum):
    """An action that a notice can offer. The value is the text of its button."""

    BEGIN = "Begin"
    CONTINUE = "Continue"
    UNDO = "Undo"
    SEARCH_AGAIN = "Search again"
    REPLAY = "Replay in Search"
    NEXT_PARTICIPANT = "Next participant"
    RETRY = "Try again"
    USE_PLAIN_FEATURES = "Use colour and gradients"
    NEW_SESSION = "Start a new session"


NoticeHandlers = dict[NoticeAction, Callable[[], object]]
_MAX_ACTIONS = 3


class NoticeView(QFrame):
    """A message with up to three buttons, shown in place of a question. Enter presses the first."""

    changed = Signal()
    """There is a new notice to show."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title, self.text, self.error = Message("caption"), Message("caption"), Message("error")
        self.title.setStyleSheet("font-weight: 600")
        for message in (self.title, self.text):
            message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.tile = ItemTile(clickable=False)
        self.participant = QLineEdit()
        self.participant.setAccessibleName("Participant ID")
        self._participant_row = QWidget()
        self._participant_row.setLayout(row(None, label("Participant ID"), self.participant, None))
        self.buttons = [push_button("", on_click=partial(self.act, index)) for index in range(_MAX_ACTIONS)]
        self.buttons[0].setObjectName("primary")
        self._actions: NoticeHandlers = {}
        self._stopwatch = Stopwatch()
        sheet, scroller = QWidget(), QScrollArea(widgetResizable=True)
        parts = self.title, (self.tile, 12), self.text, self.error, self._participant_row
        middle = column(None, *parts, row(None, *self.buttons, None), None, spacing=16)
        sheet.setLayout(row(None, (middle, 5), None))
        scroller.setWidget(sheet)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        sheet.setAutoFillBackground(False)
        scroller.viewport().setAutoFillBackground(False)
        self.setLayout(column(scroller, margin=10))

    @property
    def ready(self) -> bool:
        return self._stopwatch.accepts_input

    def show_welcome(self, step: SessionStep, begin: Callable[[], object]) -> None:
        participant = None if step.on_disk else step.parameters.participant
        text = step.parameters.instructions.strip() or _INSTRUCTIONS[step.parameters.task] + _HOW_TO_CHOOSE
        self.show_notice("Welcome", text, {NoticeAction.BEGIN: begin}, participant=participant)

    def show_conclusion(self, step: SessionStep, handlers: NoticeHandlers) -> None:
        """Show the end of a trial or a session, with those of `handlers` that apply to it."""
        task, is_finished = step.parameters.task, step.screen.stage == "finished"
        offered = [NoticeAction.NEXT_PARTICIPANT if is_finished else NoticeAction.CONTINUE]
        if task == "find":
            offered = [NoticeAction.SEARCH_AGAIN, NoticeAction.REPLAY]
        # A finished study has already offered Undo, in the notice that ended its last trial.
        if not (is_finished and task == "study"):
            offered.append(NoticeAction.UNDO)
        actions = {action: handlers[action] for action in offered}
        image = step.images[0] if step.images and step.screen.outcome != "limit" else None
        self.show_notice(*_conclusion(step), actions, image=image)

    def show_notice(
        self,
        title: str,
        text: str,
        actions: NoticeHandlers,
        *,
        image: ItemImage | None = None,
        error: str = "",
        participant: str | None = None,
    ) -> None:
        """Show a notice. Unless `participant` is None, it has a box for an ID, filled in with that text."""
        self.title.set_text(title)
        self.text.set_text(text)
        self.error.set_text(error)
        self.tile.show_image(image)
        self.tile.setVisible(image is not None)
        self._participant_row.setVisible(participant is not None)
        self.participant.setText(participant or "")
        self._actions = actions
        for index, button in enumerate(self.buttons):
            button.setVisible(index < len(actions))
        for button, action in zip(self.buttons, actions, strict=False):
            button.setText(action.value)
            set_name_and_tooltip(
                button, action.value, f"{action.value} (Enter)" if button is self.buttons[0] else ""
            )
        self._stopwatch.start()
        self.changed.emit()

    def deactivate(self) -> None:
        """Ignore all input until the next notice."""
        self._stopwatch.pause()

    def act(self, index: int) -> None:
        if self.ready and index < len(self._actions):
            list(self._actions.values())[index]()

    def handle_key(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.act(0)
        elif is_undo(event) and self.ready and NoticeAction.UNDO in self._actions:
            self._actions[NoticeAction.UNDO]()
