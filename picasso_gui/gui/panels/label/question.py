"""The question on screen, the keys and clicks that answer it, and the response time."""

import math
from functools import partial
from itertools import product
from time import perf_counter

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QKeySequence, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QSizePolicy, QWidget

from picasso_gui.gui.panels.label.controller import SessionStep
from picasso_gui.gui.panels.label.item_images import ItemTile
from picasso_gui.gui.widgets import ElidedLabel, column, label, push_button, row, set_name_and_tooltip

_MIN_RESPONSE_SECONDS = 0.15
"""Nobody judges a picture faster than this, so an earlier press was meant for the previous question."""
_BUTTON_HEIGHT, _BUTTON_WIDTH, _BUTTON_PAIR_WIDTH, _PROMPT_AND_CONTROLS_HEIGHT = 2, 5.5, 11, 4.5
"""Estimates of these widgets' sizes, in lines of text, to predict how much room a layout leaves pictures."""
_MAX_CHOICES = 9
_ARROWS = {Qt.Key.Key_Left: 0, Qt.Key.Key_Right: 1}
_GOALS = {"find": "what you have in mind", "study": "the target", "collect": "the reference"}


class Stopwatch:
    """Measures how long something has been in view, without the pauses."""

    def __init__(self) -> None:
        self._earlier = 0.0
        self._since: float | None = None

    @property
    def running(self) -> bool:
        return self._since is not None

    @property
    def accepts_input(self) -> bool:
        """Whether it has run long enough, since its last start, for a press to be deliberate."""
        return self._lap() >= _MIN_RESPONSE_SECONDS

    @property
    def seconds(self) -> float:
        return self._earlier + self._lap()

    def start(self) -> None:
        self._since = perf_counter()

    def pause(self) -> None:
        self._earlier, self._since = self.seconds, None

    def _lap(self) -> float:
        return 0.0 if self._since is None else perf_counter() - self._since


def is_undo(event: QKeyEvent) -> bool:
    return event.key() == Qt.Key.Key_Backspace or event.matches(QKeySequence.StandardKey.Undo)


class _ChoiceView(QWidget):
    """A picture with its two buttons below it or, where there is little height, beside it."""

    def __init__(self) -> None:
        super().__init__()
        self.tile = ItemTile()
        self.closer, self.found = push_button(""), push_button("That's it")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._buttons = row(None, self.closer, self.found, None, spacing=2)
        self._parts = column((self.tile, 1), self._buttons, spacing=3)
        self.setLayout(self._parts)

    def arrange(self, index: int, count: int, *, beside: bool, narrow: bool) -> None:
        across, down = QBoxLayout.Direction.LeftToRight, QBoxLayout.Direction.TopToBottom
        self._parts.setDirection(across if beside else down)
        self._buttons.setDirection(down if beside else across)
        name, key, found_key = f"Choose {index + 1}", str(index + 1), f"T, then {index + 1}"
        if count == 2:
            name, key = ("Left is closer", "←") if index == 0 else ("Right is closer", "→")
            found_key = f"Shift+{key}"
        self.closer.setText(key if narrow else name)
        set_name_and_tooltip(
            self.closer, name, f"Choose this item. Clicking its picture does the same ({key})"
        )
        set_name_and_tooltip(
            self.found, "That's it", f"This is the item itself, which ends the search ({found_key})"
        )


class QuestionView(QWidget):
    answered = Signal(str, object, float)
    """The kind of response, the chosen picture's index or None, and the seconds the question was in view."""
    undone = Signal()
    painted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.options: list[_ChoiceView] = []
        self.reference = ItemTile(clickable=False)
        self._reference_title = label("", "heading")
        self.prompt = ElidedLabel(role="caption")
        self.prompt.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.neither = push_button("Neither is close", "None of these is anything like it (N)")
        self.skip = push_button("Skip question", "Ask another question, if you cannot tell (S)")
        self.undo = push_button("Undo last answer", "Ask the last question again (Backspace)")
        self.neither.pressed.connect(partial(self.answer, "neither"))
        self.skip.pressed.connect(partial(self.answer, "skip"))
        self.undo.pressed.connect(self._undo)
        self._stopwatch: Stopwatch | None = None
        """None while no question waits for an answer."""
        self._count, self._prompt_text = 0, ""
        self._searching = self.claiming = False
        """`claiming` is set by the T key: the next choice then means "that's it"."""
        self._above, below = QWidget(), QWidget()
        self._grid = QGridLayout(below)
        self._grid.setSpacing(8)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._reference_title.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._above.setLayout(row((self._reference_title, 1), (self.reference, 1), (QWidget(), 1)))
        controls = row(None, self.neither, self.skip, self.undo, None)
        self.setLayout(column(self.prompt, (self._above, 2), (below, 3), controls))

    @property
    def waiting(self) -> bool:
        """Whether a question is in view and has no answer yet."""
        return self._stopwatch is not None and self._stopwatch.running

    @property
    def ready(self) -> bool:
        """Whether the question has been in view for long enough that a key or click counts as an answer."""
        return self._stopwatch is not None and self._stopwatch.accepts_input

    def ask(self, step: SessionStep) -> None:
        task, self._count = step.parameters.task, len(step.images)
        self._searching = task != "collect"
        self._prompt_text = f"Which is {'closer' if self._count == 2 else 'closest'} to {_GOALS[task]}?"
        self._claim(False)
        self._reference_title.setText("TARGET" if self._searching else "REFERENCE")
        self.reference.show_image(step.reference)
        self._above.setVisible(step.reference is not None)
        while len(self.options) < self._count:
            self._add_option()
        for option, image in zip(self.options, step.images, strict=False):
            # Names could bias a participant, so only a Find task shows them.
            option.tile.show_image(image, image.name if task == "find" else "")
            option.found.setVisible(self._searching)
        self.neither.setText("Neither is close" if self._count == 2 else "None is close")
        self.neither.setVisible(self._searching)
        self.undo.setEnabled(step.screen.can_undo)
        self._arrange()
        self._stopwatch = Stopwatch()
        self.update()

    def deactivate(self) -> float:
        """Ignore answers until the next `ask`, and return the seconds that the question was in view."""
        watch, self._stopwatch = self._stopwatch, None
        return watch.seconds if watch else 0.0

    def answer(self, response: str, position: int | None = None) -> None:
        if self.ready:
            if position is not None:
                self.options[position].tile.mark(True)
            self.answered.emit(response, position, self.deactivate())

    def handle_key(self, event: QKeyEvent) -> None:
        key, modifiers = Qt.Key(event.key()), event.modifiers()
        if not self.ready:
            return
        if is_undo(event):
            self._undo()
        elif modifiers & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier):
            return
        elif key in _ARROWS and self._count == 2:
            self._pick(_ARROWS[key], claimed=bool(modifiers & Qt.KeyboardModifier.ShiftModifier))
        elif 0 <= key - Qt.Key.Key_1 < self._count:
            self._pick(key - Qt.Key.Key_1)
        elif key == Qt.Key.Key_S:
            self.answer("skip")
        elif key == Qt.Key.Key_N and self._searching:
            self.answer("neither")
        elif key in (Qt.Key.Key_T, Qt.Key.Key_Escape):
            self._claim(key == Qt.Key.Key_T and self._searching and not self.claiming)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._stopwatch and not self._stopwatch.running:
            # Start timing in the next turn of the event loop, when the tiles have reached the screen.
            QTimer.singleShot(0, self, partial(self._start, self._stopwatch))

    def hideEvent(self, event: QHideEvent) -> None:
        if self._stopwatch:
            self._stopwatch.pause()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _start(self, watch: Stopwatch) -> None:
        if watch is self._stopwatch and not watch.running and self.isVisible():
            watch.start()
            self.painted.emit()

    def _pick(self, position: int, *, claimed: bool = False) -> None:
        self.answer("found" if self._searching and (claimed or self.claiming) else "choice", position)

    def _claim(self, claiming: bool) -> None:
        self.claiming = claiming
        self.prompt.set_text(
            "Which one is it? Press its key, or Esc to go back." if claiming else self._prompt_text
        )

    def _undo(self) -> None:
        if self.ready and self.undo.isEnabled():
            self.deactivate()
            self.undone.emit()

    def _add_option(self) -> None:
        index, option = len(self.options), _ChoiceView()
        option.tile.pressed.connect(partial(self._pick, index))
        option.closer.pressed.connect(partial(self.answer, "choice", index))
        option.found.pressed.connect(partial(self.answer, "found", index))
        self.options.append(option)

    def _arrange(self) -> None:
        """Choose the layout that makes the pictures largest. A pair is always side by side."""
        count, em = self._count, self.fontMetrics().height()
        if not count:
            return
        room = (self.height() - _PROMPT_AND_CONTROLS_HEIGHT * em) * (1 if self._above.isHidden() else 0.6)

        def picture_size(layout: tuple[bool, int]) -> float:
            beside, columns = layout
            width, height = self.width() / columns, room / math.ceil(count / columns)
            if not beside:
                return min(width, height - _BUTTON_HEIGHT * em)
            is_low = count > 2 and 1.8 * _BUTTON_HEIGHT * em <= height < 4 * _BUTTON_HEIGHT * em
            return min(width - _BUTTON_WIDTH * em, height) if is_low else -math.inf

        layouts = product((False, True), range(min(2, count), min(count, 5) + 1))
        beside, columns = max(layouts, key=picture_size)
        narrow = self.width() / columns < _BUTTON_PAIR_WIDTH * em
        for index, option in enumerate(self.options):
            option.arrange(index, count, beside=beside, narrow=narrow)
            self._grid.addWidget(option, *divmod(index if index < count else 0, columns))
            option.setVisible(index < count)
        for line in range(_MAX_CHOICES):
            self._grid.setColumnStretch(line, 1 if line < columns else 0)
            self._grid.setRowStretch(line, 1 if line < math.ceil(count / columns) else 0)
