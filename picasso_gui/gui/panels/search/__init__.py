"""The Search panel: the items, the subspace posterior, the search's progress and its pictures.

The controls for taking a hand in a search. What is done becomes an edit in the parameters.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QBoxLayout, QCheckBox, QPushButton, QWidget

from picasso_gui.arrays import Floats
from picasso_gui.experiments.comparing import Measure, Traces
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.search.parameters import SearchEdit, SearchParameters, Timeline
from picasso_gui.experiments.search.scenarios import SUBSPACE_CHOSEN
from picasso_gui.experiments.search.views import JointState, SearchFrame
from picasso_gui.files.collections.dinov2 import PLAIN_NOTE
from picasso_gui.gui.page import Page
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.search.item_map import ItemMap
from picasso_gui.gui.panels.search.pointer import SearchPointer
from picasso_gui.gui.panels.search.posterior_bars import PosteriorBars
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.portraits import PortraitRow
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Line, Message, column, describe, push_button, row, tool_button
from picasso_gui.gui.widgets.card import Card
from picasso_gui.gui.widgets.model_offer import ModelOffer
from picasso_gui.gui.widgets.scroller import room_of
from picasso_gui.notes import count_of

Action = Callable[[], None]
_MOST_CHOICES, _MOST_NAMED = 9, 3


class PortraitStrip(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.target, self.question, self.best = PortraitRow(theme), PortraitRow(theme), PortraitRow(theme)
        self._asked = Card("Question", self.question, key="question")
        self.setLayout(
            row(
                (Card("Target", self.target, key="target"), 2),
                (self._asked, 8),
                (Card("Best guess", self.best, key="best"), 2),
            )
        )

    def show_frame(self, frame: SearchFrame) -> None:
        self.setVisible(frame.portraits is not None)
        if portraits := frame.portraits:
            self._asked.title.set_text(_question_title(frame))
            self.target.show_portraits(portraits.target, placeholder="Not known")
            marked = None if frame.asking else frame.chosen
            self.question.show_portraits(
                *portraits.shown, marked=marked, asked=bool(frame.asking), placeholder="None asked yet"
            )
            self.best.show_portraits(portraits.best, placeholder="None yet")


def _open_question(frame: SearchFrame) -> str:
    count = len(frame.asking)
    ask = (
        "closer to the target? Click, or press 1 or 2"
        if count == 2
        else f"closest? Click, or press 1 to {count}"
    )
    return f"Question {frame.answers + 1:,}: which is {ask}."


def _question_title(frame: SearchFrame) -> str:
    if frame.asking:
        return _open_question(frame)
    if not frame.shown:
        return "Question"
    if frame.claimed:
        return f"Question {frame.answers + 1:,}: “that's it”"
    answer = "none was close" if frame.chosen is None else "the outlined picture was chosen"
    return f"Question {frame.answers:,}: {answer}"


class Steering(QWidget):
    def __init__(self, panel: Panel[SearchFrame], pick_item: Action, pick_subspace: Action) -> None:
        super().__init__()
        self._panel = panel
        self._frame: SearchFrame | None = None
        """The one on screen, until it is edited: the next edit must wait for the new run."""
        self.myself = QCheckBox("Answer myself")
        self.myself.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        describe(self.myself, "Answer myself", "The run waits for your answer to each question (Y)")
        self.myself.clicked.connect(self._switch)
        tip = "Drag the star or its bar, or use the arrow keys: T for an item, Shift+T for a subspace"
        self.move_button = tool_button("Move target", pick_item, tip)
        self.undo_button = tool_button("Undo", self._undo, "Take back your last move or answer (Ctrl+Z)")
        self.verdict = Message("")
        self.verdict.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.prompt = Line(role="title")
        self.choices = [QPushButton() for _ in range(_MOST_CHOICES)]
        self._question = QWidget()
        self._question.setLayout(row((self.prompt, 1), *self.choices, spacing=4))
        self._tools = self.myself, self.move_button, self.undo_button
        self.setLayout(column(row((self.verdict, 1), *self._tools, spacing=4), self._question, spacing=4))
        self._bind("Y", "Answer in place of the simulation", self._switch)
        self._bind("T", "Move the target to another item", pick_item)
        self._bind("Shift+T", "Move the target to another subspace", pick_subspace)
        self._bind("Ctrl+Z", "Take back your last move or answer", self._undo)
        for place, button in enumerate(self.choices):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(partial(self._press, place))
            self._bind(str(place + 1), "Answer with the item of this number", partial(self.choose, place))

    def show_frame(self, frame: SearchFrame) -> None:
        self._frame = frame
        for tool in self._tools:
            tool.setVisible(not frame.log.recorded)
        self.myself.setChecked(frame.by_person)
        self.move_button.setEnabled(frame.can_move_target)
        self.undo_button.setEnabled(bool(self._panel.parameters.edits))
        self._question.setVisible(frame.by_person and not frame.portraits)
        self.prompt.set_text(_open_question(frame) if frame.asking else "No question is open here.")
        items = frame.run.items
        for place, button in enumerate(self.choices):
            button.setVisible(place < len(frame.asking))
            if place < len(frame.asking):
                item = frame.asking[place]
                group = frame.run.group_names[items.group_index[item]]
                name = f"{items.name(item):.18}" + f" in “{group:.12}”" * (len(frame.posterior) > 1)
                named = f": {name.replace('&', '&&')}" * (len(frame.asking) <= _MOST_NAMED)
                button.setText(f"{place + 1}{named}")
                button.setMaximumWidth(self.fontMetrics().horizontalAdvance(f"{button.text()}0000"))
                describe(button, f"Answer {place + 1}: {name}")

    def choose(self, place: int) -> None:
        if self._frame and place < len(self._frame.asking):
            self.answer(self._frame.asking[place])

    def answer(self, item: int) -> None:
        if self._frame and item in self._frame.asking:
            self._add(action="answer", item=item, shown=self._frame.asking)

    def move_target(self, item: int) -> None:
        self._add(action="target", item=item)

    def _press(self, place: int, _checked: bool = False) -> None:
        self.choose(place)

    def _switch(self) -> None:
        if self._frame:
            self._add(action="hand_back" if self._frame.by_person else "take_over")

    def _add(self, **what: Any) -> None:
        if self._frame and not self._frame.log.recorded:
            edit = SearchEdit(step=self._frame.answers, **what)
            self._play(edit.step, (*self._panel.parameters.edits, edit))

    def _undo(self) -> None:
        if edits := self._panel.parameters.edits:
            self._play(edits[-1].step, edits[:-1])

    def _play(self, step: int, edits: tuple[SearchEdit, ...]) -> None:
        self._frame = None
        self._panel.edit(from_frame=step, edits=edits)

    def _bind(self, key: str, words: str, action: Action) -> None:
        shortcut = QShortcut(QKeySequence(key), self._panel, action)
        shortcut.setWhatsThis(words)
        shortcut.setAutoRepeat(False)


CHOICE = Measure("subspace {:.0%} right", max, "answer")
FOLLOWED = Measure("median rank {:,.0f}", min)
ERROR = Measure("error {:.3g}", min, "answer", open_ended=True)
RANK = Measure("rank {:,.0f}", min, "answer")
NEAREST_RANK = Measure("rank {:,.0f}", min, "answer")
CREDIBLE = Measure("{:,.0f} in the 90% set")
_LINES_TO_STACK = 22
_OTHER_METHOD = {False: ("Try joint search", "Try joint"), True: ("Try the paper's method", "Try paper's")}


class SearchPanel(Panel[SearchFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.map = ItemMap(theme)
        self.bars = PosteriorBars(theme)
        self.errors = Curves(theme, "From estimate to target", "Answers", "Error (spreads)", key="errors")
        self.counts = Curves(theme, "", "Answers", "Items", key="counts")
        self.counts.axis("left").setTicks([[(power, f"{10**power:,}") for power in range(8)]])
        self.counts.hide()
        self.pointer = SearchPointer(self.map, self.bars, self)
        self.steering = Steering(
            self, *(partial(self.pointer.pick_up, plot) for plot in (self.map, self.bars))
        )
        self.pointer.target_moved.connect(self.steering.move_target)
        self.pointer.answered.connect(self.steering.answer)
        self.verdict = self.steering.verdict
        self.pictures = PortraitStrip(theme)
        self.pictures.hide()
        self.pictures.question.pressed.connect(self.steering.choose)
        self._is_joint = False
        self.switch = push_button("Try joint search", on_click=self._switch)
        self.map.header.addWidget(self.switch)
        self._side = column((self.bars, 5), (self.errors, 4), (self.counts, 5))
        self._plots = row((self.map, 3), (self._side, 2))
        self.setLayout(column(self.steering, self.pictures, (self._plots, 1)))

    @staticmethod
    def traces(frame: SearchFrame) -> Traces:
        log, rank = frame.log, RANK if frame.run.unlisted_place is None else NEAREST_RANK
        traces: dict[Measure, Floats] = {}
        if frame.stop == SUBSPACE_CHOSEN:
            traces[CHOICE] = np.append(np.zeros(frame.answers), log.leaders[-1] == frame.run.target_group)
        elif frame.stop and frame.run.path and not frame.asking:
            traces[FOLLOWED] = np.array([np.median(log.ranks)])
        logs: dict[Measure, Sequence[float]] = {
            ERROR: log.errors if not frame.joint or frame.run.path else []
        }
        for measure, values in (logs | {rank: log.ranks, CREDIBLE: log.credible}).items():
            if values:
                traces[measure] = np.array(values[: frame.answers + 1], np.float64)
        if frame.claimed and rank in traces:
            traces[rank] = np.append(traces[rank], 1)  # Pointing the target out takes an answer too.
        return traces

    @staticmethod
    def rival(parameters: SearchParameters, method: Mapping[str, object]) -> SearchParameters:
        """A rival follows the same moves of the target, but its answers are all simulated."""
        if parameters.unlisted:
            raise ParameterError("Only joint search looks for a target that is not one of the items.")
        moves = Timeline(parameters.edits).moves
        edits = [SearchEdit(step=step, action="target", item=item) for step, item in moves.items()]
        return parameters.changed_by_user(**method, listed=True, edits=edits)

    def explain(self, frame: SearchFrame) -> Explanation | None:
        return frame.explain() if frame.explain else None

    def show_frame(self, frame: SearchFrame) -> None:
        self.map.show_frame(self.pointer.as_mapped(frame))
        self.bars.show_frame(frame)
        self.pointer.show_frame(frame)
        self.steering.show_frame(frame)
        self.pictures.show_frame(frame)
        self._is_joint = bool(frame.joint)
        self.arrange()
        self.switch.setVisible(not frame.log.recorded)
        traces = self.traces(frame)
        # The rank is all that a joint search and the paper's strategies have in common.
        by_rank = bool(frame.joint) or len(self.counts.others(RANK)) > len(self.errors.others(ERROR))
        by_rank = by_rank and not frame.run.path  # A moving target is followed, never found.
        self.errors.setVisible(not by_rank)
        self.counts.setVisible(by_rank)
        if by_rank:
            self._show_counts(frame, traces)
        else:
            self.errors.show_curves({"Error": traces[ERROR]}, ERROR, steps=50)
        if frame.joint:
            self._show_joint(frame, frame.joint)
        else:
            self.verdict.set_text(
                "Point at an item or a bar." + " Drag ★ to move the target." * frame.can_move_target
            )

    def glide(self, previous: SearchFrame, frame: SearchFrame, blend: float) -> None:
        self.map.interpolate(self.pointer.as_mapped(previous), self.pointer.as_mapped(frame), blend)
        self.bars.interpolate(previous, frame, blend)

    def controls(self) -> list[QWidget]:
        return [self.steering]

    def release(self) -> None:
        self.pointer.release()

    def arrange(self) -> None:
        """Where there is too little height to stack the bars and the curve, they stand side by side."""
        if (layout := self.layout()) and not layout.isEnabled():
            return  # One card fills the screen.
        line, room = self.fontMetrics().height(), room_of(self).height()
        self.pictures.setFixedHeight(min(11 * line, max(room // 3, 7 * line)))
        height = room - self.pictures.height() * self.pictures.isVisibleTo(self)
        low = height < _LINES_TO_STACK * line and self.bars.isVisibleTo(self)
        self._side.setDirection(QBoxLayout.Direction.LeftToRight if low else QBoxLayout.Direction.TopToBottom)
        self._plots.setStretch(1, 4 if low else 2)
        self.map.set_narrow(low)
        self.bars.label_axes("Probability" + " (ends stretched)" * (not low), "Subspace")
        self.switch.setText(_OTHER_METHOD[self._is_joint][low])

    def _switch(self) -> None:
        self.edit(strategy="bayesian" if self.parameters.strategy == "joint" else "joint")

    def _show_counts(self, frame: SearchFrame, traces: Traces) -> None:
        names = {CREDIBLE: "90% set", RANK: "target's rank", NEAREST_RANK: "nearest item's rank"}
        *_, compared = shown = [measure for measure in names if measure in traces]
        most = max([len(frame.run.items), *(other.values.max() for other in self.counts.others(compared))])
        curves = {names[measure]: traces[measure] for measure in shown}
        self.counts.show_curves(curves, compared, steps=20, top=np.log10(most), scale=np.log10)
        if not frame.joint:
            self.counts.title.set_text("The target's rank")

    def _show_joint(self, frame: SearchFrame, joint: JointState) -> None:
        self.counts.title.set_text(f"90% set: {count_of(joint.credible, 'item')}")
        fit = f"Fitted answer model: {joint.model}" if frame.answers else joint.model
        if joint.no_better_than_chance:
            fit = f"⚠ {joint.model}"
        features = "normalised" if joint.normalised else "compared as they are"
        self.verdict.set_text(f"{fit.removesuffix('.')}. Features are {features}.")


class SearchPage(Page[SearchParameters, SearchFrame]):
    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.offer = ModelOffer()
        self.offer.ready.connect(self.restart)
        self.strips.addWidget(self.offer)
        self.player.ticked.connect(self._offer_model)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        assert isinstance(self.panel, SearchPanel)
        self.panel.pointer.held.connect(self.player.pause)

    def release(self) -> None:
        self.offer.release()
        super().release()

    def _offer_model(self) -> None:
        frame = self.frame
        self.offer.offer_if(frame is not None and frame.log.wants_model)
        if frame and frame.log.wants_model and frame.notes == (PLAIN_NOTE,):
            self.notes.show_notes(())  # The offer says the same.


PANEL = SearchPanel
PAGE = SearchPage
