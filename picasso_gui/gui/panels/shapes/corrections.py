"""Turns clicks and keys into a selection, and into answers.

The buttons under the shapes, and their keys.

Which question is on screen, and which comes next.
"""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from picasso_gui.arrays import Floats
from picasso_gui.errors import error_message
from picasso_gui.experiments.shapes import ShapesFrame, ShapesParameters
from picasso_gui.experiments.shapes.answers import (
    RESTART,
    Answers,
    ShapeAnswer,
    ShapesSolution,
    add_digests,
)
from picasso_gui.experiments.shapes.questions import (
    PoseQuestion,
    front_question,
    mirror_sideways,
    pair_question,
    rotate_by,
    tip_over,
    up_question,
)
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.panels.shapes.view import Stage
from picasso_gui.gui.widgets import Line, push_button, row

_NUDGE_DEGREES = 5


class Bar(QWidget):
    turned = Signal(float)
    """Degrees, anticlockwise from above."""
    tipped = Signal()
    tilted = Signal(float)
    """Degrees, about the view's x axis."""
    mirrored = Signal()
    mirrors_wanted = Signal()
    digit_pressed = Signal(int)
    stepped = Signal(int)
    """Select the shape that is so many places further on."""
    paired = Signal()
    pairs_wanted = Signal()
    front_wanted = Signal()
    skipped = Signal()
    finished = Signal()
    undone = Signal()
    afresh_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        self.subject = Line(role="note")
        self.subject.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        for name, glyph, way, key, sign in (
            ("left", "↺", "anticlockwise", "A", 1),
            ("right", "↻", "clockwise", "D", -1),
        ):
            tip = f"Turn {way} by 90°, or with Shift and the key by {_NUDGE_DEGREES}°"
            self._add(name, f"{glyph} 90°", tip, key, partial(self.turned.emit, 90 * sign))
            nudge = partial(self.turned.emit, _NUDGE_DEGREES * sign)
            shortcut(f"Shift+{key}", f"Turn {way} by {_NUDGE_DEGREES}°", self, nudge)
        self._add("flip", "Flip", "Turn by 180°", "F", partial(self.turned.emit, 180))
        self._add("tip", "Tip", "Tip over by 90°", "T", self.tipped.emit)
        tilt = partial(self.tilted.emit, _NUDGE_DEGREES)
        shortcut("Shift+T", f"Tip by {_NUDGE_DEGREES}°", self.buttons["tip"], tilt)
        self._add("mirror", "Mirror", "Swap left and right", "M", self.mirrored.emit)
        turns = list(self.buttons.values())
        self._add(
            "sides",
            "Align both sides",
            "Reflect left specimens to match right ones",
            "L",
            self.mirrors_wanted.emit,
        )
        self._add("pairs", "Check pairs", "Answer about the most doubtful pairs", "Q", self.pairs_wanted.emit)
        self._add("front", "Set front", "Say how the whole set should stand", "U", self.front_wanted.emit)
        self._add("skip", "Skip", "Leave this pair undecided", "S", self.skipped.emit)
        self._add("done", "Done", "Back to all the shapes", "Return", self.finished.emit)
        self._add("undo", "Undo", "Take back the last answer", "Ctrl+Z", self.undone.emit)
        self._add("afresh", "Clear", "Set all answers aside", "Ctrl+Delete", self.afresh_wanted.emit)
        for name in ("sides", "pairs"):
            self.buttons[name].setObjectName("primary")
        for digit in range(1, 10):
            choose = partial(self.digit_pressed.emit, digit)
            shortcut(str(digit), "Choose the turn with this number", self, choose).setAutoRepeat(False)
        shortcut("Ctrl+Right", "Select the next shape", self, partial(self.stepped.emit, 1))
        shortcut("Ctrl+Left", "Select the previous shape", self, partial(self.stepped.emit, -1))
        shortcut("C", "Select a second shape to compare, or let it go", self, self.paired.emit)
        # The panel places the offer of mirrors, as a small window has no room for it here.
        rest = [each for name, each in self.buttons.items() if each not in turns and name != "sides"]
        self.setLayout(row(*turns, (self.subject, 1), *rest, spacing=4))

    def offer(
        self, *, asking: str, may_tip: bool, mirrors: bool, two_sided: bool, can_undo: bool, has_answers: bool
    ) -> None:
        """`asking` is "pairs", "front" or empty."""
        shown = {"tip": may_tip, "skip": asking == "pairs", "done": bool(asking)}
        shown |= {"mirror": mirrors, "sides": two_sided and not asking}
        for name, visible in (shown | dict.fromkeys(("pairs", "front", "afresh"), not asking)).items():
            self.buttons[name].setVisible(visible)
        self.buttons["undo"].setEnabled(can_undo)
        self.buttons["afresh"].setEnabled(has_answers)

    def _add(self, name: str, words: str, tip: str, key: str, action: Callable[[], object]) -> None:
        button = self.buttons[name] = push_button(words, f"{tip} ({key})", action)
        button.setStyleSheet("padding: 3px 5px")
        # On the button, so that the key rests while that is hidden or disabled.
        shortcut(key, tip.partition(", or")[0], button, action).setAutoRepeat(False)


_QUEUE = 5
_TITLES = {"up": "Which one stands upright?", "front": "Which one faces you?"}


class QuestionQueue(QObject):
    changed = Signal()
    answered = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.topic = ""
        """Either "pairs" or "front"; empty while nothing is being asked."""
        self.question: PoseQuestion | None = None
        self.news = ""
        self._asked = 0
        self._task = Job("questions", self)
        self._task.failed.connect(lambda error: self.end(error_message(error)))

    @property
    def title(self) -> str:
        pair = f"Which way do these two agree? Pair {self._asked + 1} of {_QUEUE}"
        return _TITLES.get(self.question.kind, pair) if self.question else "Finding the next question…"

    def begin(self, topic: str) -> None:
        self.topic, self._asked, self.news = topic, 0, ""
        self._withdraw()

    def end(self, news: str = "") -> None:
        self.topic, self.news = "", news
        self._withdraw()

    def ask_about(self, solution: ShapesSolution, answers: Answers) -> None:
        if not self.topic or self.question or self._task.run:
            return
        if self.topic == "pairs":
            self._prepare(partial(pair_question, solution, answers))
        else:
            self._prepare(partial(up_question if solution.problem.may_tip else front_question, solution))

    def choose(self, cell: int) -> None:
        question = self.question
        if question is None or cell not in question.choices:
            return
        if question.kind == "up":
            self._prepare(partial(front_question, question.solution, question.rotations[cell]))
        else:
            self._advance()
            self.answered.emit(question.answer(cell))

    def skip(self) -> None:
        if question := self.question:
            self._advance()
            self.answered.emit(question.skip())

    def go_back(self) -> None:
        self._asked = max(self._asked - 1, 0)
        self._withdraw()

    def pose(self, question: PoseQuestion | None) -> None:
        if question is None:
            self.end("No pair is left to ask about")
        else:
            self.question = question
            self.changed.emit()

    def close(self) -> None:
        self._task.close()

    def _advance(self) -> None:
        self._asked += 1
        if self.topic == "front" or self._asked == _QUEUE:
            self.topic = ""
        self._withdraw()

    def _withdraw(self) -> None:
        self._task.cancel()
        self.question = None
        self.changed.emit()

    def _prepare(self, work: Callable[[], PoseQuestion | None]) -> None:
        self._task.start(work, self.pose)


class Corrections(QObject):
    changed = Signal()
    edited = Signal(object)
    """The new answers."""
    result_wanted = Signal()

    def __init__(self, bar: Bar, stage: Stage, parameters: Callable[[], ShapesParameters]) -> None:
        super().__init__(bar)
        self.selected: list[int] = []
        """At most two shapes. The last is the one that turns."""
        self.interview = QuestionQueue(self)
        self._stage, self._parameters = stage, parameters
        self._frame: ShapesFrame | None = None
        self._waiting: list[tuple[list[int], Callable[[Floats], Floats]]] = []
        """Turns asked for while the result was not on screen."""
        self.interview.answered.connect(self._add)
        self.interview.changed.connect(self.changed)
        stage.settled.connect(self.proceed)
        bar.turned.connect(lambda degrees: self._move(partial(rotate_by, degrees=degrees)))
        bar.tipped.connect(self._tip)
        bar.tilted.connect(lambda degrees: self._move(partial(rotate_by, degrees=degrees, axis="x")))
        bar.mirrored.connect(lambda: self._move(mirror_sideways))
        bar.digit_pressed.connect(self._choose)
        bar.stepped.connect(self._step)
        bar.paired.connect(self._pair)
        bar.pairs_wanted.connect(lambda: self._begin("pairs"))
        bar.front_wanted.connect(lambda: self._begin("front"))
        bar.skipped.connect(self.interview.skip)
        bar.finished.connect(self.interview.end)
        bar.undone.connect(self._undo)
        bar.afresh_wanted.connect(lambda: self._add(RESTART))

    def show_frame(self, frame: ShapesFrame) -> None:
        earlier, self._frame = self._frame, frame
        if earlier and earlier.scenery is not frame.scenery:
            self._waiting = []
            self.selected = self.selected if earlier.scenery.names == frame.scenery.names else []
        question = self.interview.question
        if self.interview.topic and (
            not frame.stop or (question and question.solution is not frame.solution)
        ):
            self.interview.end()

    def proceed(self) -> None:
        """Once the newest result is on screen, do what waited for it."""
        frame = self._result()
        if frame is None or frame.solution is None:
            return
        if self._waiting:
            numbers, move = self._waiting.pop(0)
            rotations = frame.rotations.copy()
            if numbers:
                rotations[numbers] = move(rotations[numbers])
                self._add(frame.solution.turn(numbers[0], rotations[numbers[0]]))
            else:
                typical = rotations[[frame.confidence.argmax()]]
                change = move(typical)[0] @ typical[0].T
                rotations = change @ rotations
                self._add(frame.solution.front(change))
            self._stage.head_for(rotations)
        elif not self._stage.gliding:
            self.interview.ask_about(frame.solution, frame.parameters.edits)

    def click(self, number: int) -> None:
        if self.interview.topic:
            self.interview.choose(number)
            return
        if number in self.selected:
            self._select([each for each in self.selected if each != number])
        else:
            self._select([] if number < 0 else [*self.selected[: len(self.selected) % 2], number])

    def _step(self, places: int) -> None:
        """Past either end, the shape is let go."""
        if self._frame and not self.interview.topic:
            *kept, last = self.selected or [-1]
            order = [-1, *(k for k in range(len(self._frame.rotations)) if k not in kept)]
            number = order[(order.index(last) + places) % len(order)]
            self._select(kept + [number] * (number >= 0))

    def _pair(self) -> None:
        if self._frame and not self.interview.topic:
            first, *second = self.selected or [0]
            self._select([first] if second else [first, (first + 1) % len(self._frame.rotations)])

    def _select(self, numbers: list[int]) -> None:
        self.selected, self.interview.news = numbers, ""
        self.changed.emit()

    def _result(self) -> ShapesFrame | None:
        frame = self._frame
        return frame if frame and frame.stop and frame.parameters == self._parameters() else None

    def _go_to_result(self) -> None:
        if self._frame and self._frame.stop:
            self.proceed()
        else:
            self.result_wanted.emit()

    def _move(self, move: Callable[[Floats], Floats]) -> None:
        if question := self.interview.question:
            self.interview.pose(question.with_choices(move(question.rotations[question.choices.start :])))
        elif not self.interview.topic:
            self._waiting.append((self.selected[-1:], move))
            self._go_to_result()

    def _tip(self) -> None:
        """A file's own axes mean nothing at any rotation, so there the view's are used."""
        solution = self._frame and self._frame.solution
        is_free = solution and solution.problem.solver.model == "unknown"
        self._move(partial(rotate_by, degrees=90, axis="x") if is_free else tip_over)

    def _choose(self, digit: int) -> None:
        if question := self.interview.question:
            self.interview.choose(question.choices.start + digit - 1)

    def _begin(self, topic: str) -> None:
        self.interview.begin(topic)
        self._go_to_result()

    def _add(self, answer: ShapeAnswer) -> None:
        if answer.event == "agree" and self._frame:
            self.selected = [self._frame.scenery.names.index(name) for name in (*answer.like, answer.shape)]
        answer = add_digests(answer, self._frame.scenery) if self._frame else answer
        self.edited.emit((*self._parameters().edits, answer))

    def _undo(self) -> None:
        self._waiting = []
        self.interview.go_back()
        self.edited.emit(self._parameters().edits[:-1])
