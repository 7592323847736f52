"""A rival method on the same instance, and the line that says how it fares."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from picasso_gui.errors import explain
from picasso_gui.experiments.comparing import Traces, rivals, standing, value_words, verdict
from picasso_gui.experiments.parameters import ParameterError, Parameters
from picasso_gui.gui.compare.entrant import Entrant
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.runner import Runner
from picasso_gui.gui.widgets import Line, row, tool_button

_COLOUR = 2


class Race(QWidget):
    changed = Signal()

    def __init__(
        self, frames: Callable[[Any], Iterable[Any]], kind: type[Panel[Any]], parameters: Parameters
    ) -> None:
        super().__init__()
        self._frames, self._kind, self._parameters = frames, kind, parameters
        self._runner = Runner("rival")
        self._obstacle = ""
        self.choice: tuple[str, object] | None = None
        self.rival: Entrant | None = None
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.line = Line(role="title")
        self.end_button = tool_button("End race", lambda: self.choose(None))
        self.setLayout(row((self.line, 1), self.end_button))
        self.hide()

    @property
    def names(self) -> tuple[str, str]:
        """The run's and the rival's."""
        assert self.choice
        name, value = self.choice
        control = self._parameters.controls()[name]
        aided = self.rival and getattr(self._parameters, "edits", ()) != getattr(
            self.rival.parameters, "edits", ()
        )
        own = value_words(control, getattr(self._parameters, name)) + " with your edits" * bool(aided)
        return own, value_words(control, value)

    def choose(self, choice: tuple[str, object] | None) -> None:
        self.choice = choice
        self.follow(self._parameters)
        self.changed.emit()

    def follow(self, parameters: Parameters) -> None:
        """Line the rival up against a new run. It waits for `start`."""
        before, self._parameters = self._parameters, parameters
        if self.choice and getattr(parameters, name := self.choice[0]) == self.choice[1]:
            self.choice = name, getattr(before, name)  # The two change places.
        wanted = self._rival_parameters()
        rival = self.rival
        if rival and parameters != before and rival.parameters == wanted and (rival.complete or rival.busy):
            return
        self._runner.cancel()
        self.rival = None if wanted is None else Entrant(wanted, _COLOUR)

    def start(self) -> None:
        if self.rival and not self.rival.run:
            self.rival.start(self._runner, self._frames, self._kind.traces)

    def release(self) -> None:
        self._runner.close()

    def describe(self, traces: Traces, *, at_end: bool, stopped: bool) -> None:
        """`traces` are the run's, as far as it has played. It has `stopped` if it will never finish."""
        self.setVisible(bool(self.choice))
        if self.choice:
            self.line.say(self._news(traces, at_end=at_end, stopped=stopped))

    def _news(self, traces: Traces, *, at_end: bool, stopped: bool) -> str:
        rival, (own, other) = self.rival, self.names
        if not rival:
            return f"{other} cannot race. {self._obstacle}"
        if rival.run and rival.run.error:
            return f"{other} cannot race. {explain(rival.run.error)}"
        if stopped or (rival.run and rival.run.cancelled):
            return f"The race against {other} was stopped. Press R to run it again."
        complete, theirs = rival.complete, rival.traces
        measure = next((each for each in traces if each in theirs), None)
        if measure is None and complete and at_end:
            return f"{other} cannot race. These runs have no curve to compare."
        if measure is None or (not complete and (at_end or len(theirs[measure]) < len(traces[measure]))):
            return f"Waiting for {other}…" if traces else f"{own} against {other}"
        if at_end:
            return verdict(measure, {own: traces[measure], other: theirs[measure]})
        return standing(measure, {own: traces[measure], other: theirs[measure][: len(traces[measure])]})

    def _rival_parameters(self) -> Parameters | None:
        if not self.choice:
            return None
        self._obstacle = "It does not apply with these parameters."
        if self.choice not in rivals(self._parameters):
            return None
        name, value = self.choice
        try:
            rival: Parameters = self._kind.rival(self._parameters, {name: value})
        except ParameterError as error:
            self._obstacle = str(error)
            return None
        return rival

    def _fill_menu(self) -> None:
        self.menu.clear()
        controls = self._parameters.controls()
        for choice in rivals(self._parameters):
            control = controls[choice[0]]
            action = self.menu.addAction(f"{control.label}: {value_words(control, choice[1])}")
            action.setCheckable(True)
            action.setChecked(choice == self.choice)
            action.triggered.connect(partial(self._toggle, choice))

    def _toggle(self, choice: tuple[str, object], *_: object) -> None:
        self.choose(None if choice == self.choice else choice)
