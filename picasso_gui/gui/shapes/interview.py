"""Which question is on screen, and which comes next."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from picasso_gui.errors import explain
from picasso_gui.experiments.shapes_answers import Answers
from picasso_gui.experiments.shapes_questions import Question, front_question, pair_question, up_question
from picasso_gui.experiments.shapes_solution import Solution
from picasso_gui.gui.jobs import Task

_QUEUE = 5
_TITLES = {"up": "Which one stands upright?", "front": "Which one faces you?"}


class Interview(QObject):
    changed = Signal()
    answered = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.topic = ""
        """Either "pairs" or "front"; empty while nothing is being asked."""
        self.question: Question | None = None
        self.news = ""
        self._asked = 0
        self._task = Task("questions", self)
        self._task.failed.connect(lambda error: self.end(explain(error)))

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

    def ask_about(self, solution: Solution, answers: Answers) -> None:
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

    def pose(self, question: Question | None) -> None:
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

    def _prepare(self, work: Callable[[], Question | None]) -> None:
        self._task.start(work, self.pose)
