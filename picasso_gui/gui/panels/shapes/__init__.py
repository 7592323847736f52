"""Shapes turning into agreement, with the tools to correct them, over plots of how well they agree.

The Shapes page, which keeps a person's answers about their own shapes on disk.
"""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from picasso_gui.errors import error_message
from picasso_gui.experiments.comparing import Measure, Traces
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.experiments.shapes import (
    BEFORE_VOTING,
    CLOSE_DEGREES,
    ShapesFrame,
    ShapesParameters,
    explain_shape,
)
from picasso_gui.experiments.shapes.answers import active_answers
from picasso_gui.experiments.shapes.journal import AnswerFile, SavedAnswers, extend_history
from picasso_gui.experiments.shapes.questions import PoseQuestion
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.page import Page
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.shapes.camera import Camera, between
from picasso_gui.gui.panels.shapes.corrections import Bar, Corrections
from picasso_gui.gui.panels.shapes.plots import CONFIDENCE, ERROR, CostPlot, GradesPlot, palette
from picasso_gui.gui.panels.shapes.view import ShapesView, Stage, rgb
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Line, Message, column, row
from picasso_gui.gui.widgets.card import Card, Columns
from picasso_gui.ppm.shapes.shape import AXIS_NAMES


class ShapesPage(Page[ShapesParameters, ShapesFrame]):
    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.trouble = Message("error")
        self.receipt = Line(role="note")
        self.receipt.hide()
        for strip in (self.trouble, self.receipt):
            self.strips.addWidget(strip)
        self._disk = Job("answers", self, in_order=True)
        self._disk.failed.connect(self._unsaved)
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
            self.trouble.set_text("")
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
            self._disk.start(file.read, restore, self._unreadable)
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
            self._disk.start(save, partial(self._confirm, file, "Your answers are saved in"), always=True)

    def release(self) -> None:
        self._leave_file()
        self._disk.close()
        super().release()

    def _leave_file(self) -> None:
        self._disk.cancel()
        if self._file:
            self._disk.start(self._file.restore, always=True)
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
            self._confirm(file, "Your earlier answers were restored from")

    def _confirm(self, file: AnswerFile, words: str, notes: tuple[str, ...] = ()) -> None:
        if file is self._file:
            self.trouble.set_text("")
            self.receipt.set_text(" ".join([*notes, f"{words} {file.path}"]))
            self.receipt.show()

    def _unreadable(self, error: BaseException) -> None:
        self._reading = False
        self.trouble.set_text(f"Your earlier answers could not be restored. {error_message(error)}")

    def _unsaved(self, error: BaseException) -> None:
        self.receipt.hide()
        self.trouble.set_text(
            f"Your latest answers are not saved; a preset would keep them. {error_message(error)}"
        )


_HINT = "Click one shape to turn it, two to compare them"
_MEAN_CONFIDENCE = "Mean confidence", "0 to 1", 1
_CLOSE = Measure(f"{{:.3g}}% within {CLOSE_DEGREES}°", max)
_CONFIDENT = Measure("a mean confidence of {:.2f}")


class ShapesPanel(Panel[ShapesFrame]):
    needs_opengl = True

    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.layout_choice = self.option("layout", {"grid": "Grid", "overlaid": "Overlaid"}, "Layout")
        self.draw_choice = self.option("draw_as", {"surfaces": "Surfaces", "points": "Points"}, "Draw as")
        self.colour_choice = self.option(
            "colour_by", {"error": "Error", "confidence": "Confidence"}, "Colour by"
        )
        camera = options.setdefault("camera", Camera())
        assert isinstance(camera, Camera)
        self.view = ShapesView(theme, camera, overlaid=options["layout"] == "overlaid")
        self.stage, self.bar = Stage(self.view, theme), Bar()
        self.corrections = Corrections(self.bar, self.stage, lambda: self.parameters)
        self.interview = self.corrections.interview
        self.card = Card(_HINT, self.view, key="card")
        self.card.is_vector = False
        self.card.minimum_lines = 8
        for choice in (self.bar.buttons["sides"], self.layout_choice, self.draw_choice, self.colour_choice):
            self.card.header.addWidget(choice)
        self.grades, self.trend, self.costs = (
            GradesPlot(theme),
            Curves(theme, "", "", "", key="trend"),
            CostPlot(theme),
        )
        self.costs.hide()
        self.plots = QWidget()
        self.plots.setLayout(row((self.grades, 3), (self.trend, 2), (self.costs, 3)))
        self.setLayout(column((self.card, 3), self.bar, (self.plots, 1), spacing=6))
        self._palette = rgb(*palette(theme))
        self._frame: ShapesFrame | None = None
        self._measure = CONFIDENCE
        self._pointed_at = -1
        self._flat = self._answered = False
        self.view.pointed_at.connect(self._describe)
        self.grades.pointed_at.connect(self._describe)
        self.view.clicked.connect(self.corrections.click)
        self.view.went_flat.connect(self._explain_flat)
        self.stage.moved.connect(self.costs.mark)
        self.corrections.changed.connect(self._refresh)
        self.corrections.edited.connect(lambda answers: self._go_to_result(edits=answers))
        self.corrections.result_wanted.connect(self._go_to_result)
        self.bar.mirrors_wanted.connect(lambda: self.edit(mirrors=True))
        self.bar.offer(
            asking="", may_tip=False, mirrors=False, two_sided=False, can_undo=False, has_answers=False
        )

    @staticmethod
    def traces(frame: ShapesFrame) -> Traces:
        trend = np.array(frame.trend)
        return {_CONFIDENT: trend} if frame.errors is None else {_CLOSE: 100 * trend}

    @staticmethod
    def rival(parameters: ShapesParameters, method: Mapping[str, object]) -> ShapesParameters:
        """Unaided, so that an answer does not start it again."""
        return parameters.changed_by_user(**method, edits=())

    def show_frame(self, frame: ShapesFrame) -> None:
        self._frame, has_truth = frame, frame.errors is not None
        self._measure = ERROR if has_truth and self.options["colour_by"] == "error" else CONFIDENCE
        self.view.only_dots = self.options["draw_as"] == "points"
        self.grades.show_frame(self._measure, frame)
        title, axis, top = (f"Within {CLOSE_DEGREES}°", "Shapes (%)", 100) if has_truth else _MEAN_CONFIDENCE
        self.trend.title.set_text(title)
        self.trend.label_axes("Step", axis)
        self.trend.axis("left").setTicks([[(tick, f"{tick:g}") for tick in (0, top / 2, top)]])
        [(measure, trend)] = self.traces(frame).items()
        self.trend.show_curves({title: trend}, measure, top=top)
        for card in (self.card, self.grades):
            card.set_numbers(partial(_shape_columns, frame))
        self.corrections.show_frame(frame)
        self._refresh()

    def glide(self, previous: ShapesFrame, frame: ShapesFrame, blend: float) -> None:
        before, after = (self._palette[self._measure.grades(each)] for each in (previous, frame))
        rotations = between(previous.rotations, frame.rotations, blend)
        self.stage.show_set(
            frame.scenery, rotations, before + blend * (after - before), gently=self._answered
        )
        self._answered = False
        self.grades.glide(self._measure, previous, frame, blend)
        self.corrections.proceed()

    def explain(self, frame: ShapesFrame) -> Explanation:
        number = self._subject(frame)
        if frame.estimate is None:
            return BEFORE_VOTING
        return explain_shape(frame.estimate, number, frame.scenery.names[number])

    def release(self) -> None:
        self.interview.close()
        self.stage.stop()
        self.view.release()

    def prepare_for_film(self) -> None:
        self.view.skip_animations()
        self.stage.skip_animations()

    def controls(self) -> list[QWidget]:
        return [self.bar]

    def is_drawn(self) -> bool:
        return self.view.at_rest and not self.stage.gliding

    def _subject(self, frame: ShapesFrame) -> int:
        """The hovered shape, else the selected one, else the most doubtful while explaining, or −1."""
        if 0 <= self._pointed_at < len(frame.rotations) and not self.interview.topic:
            return self._pointed_at
        if selected := self.corrections.selected:
            return selected[-1]
        if self.explaining and frame.solution:
            return int(frame.solution.problem.unaided.confidence.argmin())
        return -1

    def _go_to_result(self, **changes: object) -> None:
        self._answered = True
        self.edit(from_frame=math.inf, **changes)
        self._refresh()

    def _refresh(self) -> None:
        frame, question, topic = self._frame, self.interview.question, self.interview.topic
        if frame is None:
            return
        answers, selected = self.parameters.edits, self.corrections.selected
        self.bar.offer(
            asking=topic,
            may_tip=self.parameters.up not in AXIS_NAMES,
            mirrors=self.parameters.mirrors,
            two_sided=bool(frame.solution and frame.solution.problem.solver.looks_two_sided),
            can_undo=bool(answers),
            has_answers=bool(active_answers(answers)),
        )
        subject = frame.scenery.names[selected[-1]] if selected else "all shapes"
        self.bar.subject.set_text("the choices" if topic else subject)
        self.layout_choice.setVisible(not topic)
        self.colour_choice.setVisible(frame.errors is not None and not topic)
        has_surfaces = (question or frame).scenery.surfaces.present.any()
        self.draw_choice.setVisible(not self._flat and bool(has_surfaces))
        self.plots.setVisible(not topic)
        self.trend.setVisible(len(selected) < 2)
        self.costs.setVisible(len(selected) == 2)
        if len(selected) == 2:
            self.costs.show_pair(frame.solution, *selected)
        self.view.set_overlaid(self.options["layout"] == "overlaid" and not topic)
        self.stage.show_question(question)
        key = zip(palette(self.theme), self._measure.grade_names, strict=False)
        legend = [("●", colour, meaning) for colour, meaning in key]
        legend += [("✓", self.theme.text, "set by you")] * bool(_trusted(frame))
        self.card.show_legend(*([("", "", _instruction(question))] if question else legend))
        self._describe(self._pointed_at)

    def _explain_flat(self, reason: str) -> None:
        self._flat = True
        self.draw_choice.hide()
        self.card.note.set_text(f"This is a 2D projection of the points, because {reason}.")

    def _describe(self, number: int) -> None:
        self._pointed_at, frame = number, self._frame
        if frame is None:
            return
        self.view.mark(self._marks(frame))
        self.grades.point_out(self._subject(frame))
        self.explanation_changed.emit()
        if self.interview.topic:
            self.card.title.set_text(self.interview.title)
        elif 0 <= number < len(frame.rotations):
            self.card.title.set_text(_facts(frame, number))
        else:
            self.card.title.set_text(self.interview.news or _HINT)

    def _marks(self, frame: ShapesFrame) -> dict[int, tuple[str, str]]:
        theme, selected = self.theme, self.corrections.selected
        if question := self.interview.question:
            return {0: (question.scenery.names[0], "")} | {
                cell: (str(digit), theme.accent if cell == self._pointed_at else theme.border)
                for digit, cell in enumerate(question.choices, 1)
            }
        marks = dict.fromkeys(_trusted(frame), ("✓", ""))
        if (subject := self._subject(frame)) >= 0 and subject not in selected:
            marks[subject] = "✓" * (subject in marks), theme.accent
        for letter, number in zip("AB", selected, strict=False):
            text = letter * (len(selected) == 2) + "✓" * (number in marks)
            marks[number] = text, theme.colour(3) if number == selected[-1] else theme.muted
        return marks


def _shape_columns(frame: ShapesFrame) -> Columns:
    errors = {} if frame.errors is None else {"Error (°)": frame.errors}
    confidence = {"Confidence": frame.confidence} if frame.scored else {}
    return {"Shape": range(1, len(frame.rotations) + 1), "Name": frame.scenery.names, **errors, **confidence}


def _trusted(frame: ShapesFrame) -> list[int]:
    return np.flatnonzero(frame.solution.estimate.trusted).tolist() if frame.solution and frame.stop else []


def _instruction(question: PoseQuestion) -> str:
    if question.kind == "pair":
        return (
            f"Click the pose of {question.scenery.names[-1]} that matches the left shape, or press its digit."
        )
    return "Click it, or press its digit. The whole set will follow."


def _facts(frame: ShapesFrame, number: int) -> str:
    facts = [frame.scenery.names[number]]
    if frame.errors is not None:
        facts.append(f"{frame.errors[number]:.1f}° off")
    if frame.scored:
        facts.append(f"confidence {frame.confidence[number]:.2f}")
    return " · ".join(facts)


PANEL = ShapesPanel
PAGE = ShapesPage
