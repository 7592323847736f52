"""The controls for taking a hand in a search. What is done becomes an edit in the parameters."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QCheckBox, QPushButton, QWidget

from picasso_gui.experiments.search_edits import Edit
from picasso_gui.experiments.search_views import SearchFrame
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.plots.portraits import open_question
from picasso_gui.gui.widgets import Line, Message, column, describe, row, tool_button

Action = Callable[[], None]
_MOST_CHOICES, _MOST_NAMED = 9, 3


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
        self.prompt.say(open_question(frame) if frame.asking else "No question is open here.")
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
            edit = Edit(step=self._frame.answers, **what)
            self._play(edit.step, (*self._panel.parameters.edits, edit))

    def _undo(self) -> None:
        if edits := self._panel.parameters.edits:
            self._play(edits[-1].step, edits[:-1])

    def _play(self, step: int, edits: tuple[Edit, ...]) -> None:
        self._frame = None
        self._panel.edit(from_frame=step, edits=edits)

    def _bind(self, key: str, words: str, action: Action) -> None:
        shortcut = QShortcut(QKeySequence(key), self._panel, action)
        shortcut.setWhatsThis(words)
        shortcut.setAutoRepeat(False)
