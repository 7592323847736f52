"""Turns clicks and keys into a selection, and into answers."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes import ShapesFrame, ShapesParameters
from picasso_gui.experiments.shapes_answers import AFRESH, Answer
from picasso_gui.experiments.shapes_identity import identified
from picasso_gui.experiments.shapes_questions import mirrored, tipped, turned
from picasso_gui.gui.shapes.bar import Bar
from picasso_gui.gui.shapes.interview import Interview
from picasso_gui.gui.shapes.stage import Stage


class Corrections(QObject):
    changed = Signal()
    edited = Signal(object)
    """The new answers."""
    result_wanted = Signal()

    def __init__(self, bar: Bar, stage: Stage, parameters: Callable[[], ShapesParameters]) -> None:
        super().__init__(bar)
        self.selected: list[int] = []
        """At most two shapes. The last is the one that turns."""
        self.interview = Interview(self)
        self._stage, self._parameters = stage, parameters
        self._frame: ShapesFrame | None = None
        self._waiting: list[tuple[list[int], Callable[[Floats], Floats]]] = []
        """Turns asked for while the result was not on screen."""
        self.interview.answered.connect(self._add)
        self.interview.changed.connect(self.changed)
        stage.settled.connect(self.proceed)
        bar.turned.connect(lambda degrees: self._move(partial(turned, degrees=degrees)))
        bar.tipped.connect(self._tip)
        bar.tilted.connect(lambda degrees: self._move(partial(turned, degrees=degrees, axis="x")))
        bar.mirrored.connect(lambda: self._move(mirrored))
        bar.digit_pressed.connect(self._choose)
        bar.stepped.connect(self._step)
        bar.paired.connect(self._pair)
        bar.pairs_wanted.connect(lambda: self._begin("pairs"))
        bar.front_wanted.connect(lambda: self._begin("front"))
        bar.skipped.connect(self.interview.skip)
        bar.finished.connect(self.interview.end)
        bar.undone.connect(self._undo)
        bar.afresh_wanted.connect(lambda: self._add(AFRESH))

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
        self._move(partial(turned, degrees=90, axis="x") if is_free else tipped)

    def _choose(self, digit: int) -> None:
        if question := self.interview.question:
            self.interview.choose(question.choices.start + digit - 1)

    def _begin(self, topic: str) -> None:
        self.interview.begin(topic)
        self._go_to_result()

    def _add(self, answer: Answer) -> None:
        if answer.event == "agree" and self._frame:
            self.selected = [self._frame.scenery.names.index(name) for name in (*answer.like, answer.shape)]
        answer = identified(answer, self._frame.scenery) if self._frame else answer
        self.edited.emit((*self._parameters().edits, answer))

    def _undo(self) -> None:
        self._waiting = []
        self.interview.go_back()
        self.edited.emit(self._parameters().edits[:-1])
