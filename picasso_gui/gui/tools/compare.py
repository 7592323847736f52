"""Keeps a page's pins and race in step with its run.

A run of which only the curves are kept.

The pinned runs: a row of labels, which is also their legend.

A rival method on the same instance, and the line that says how it fares.
"""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QToolButton, QWidget

from picasso_gui import progress
from picasso_gui.errors import error_message
from picasso_gui.experiments.comparing import (
    Measure,
    Traces,
    describe_differences,
    describe_progress,
    other_methods,
    value_text,
    verdict,
)
from picasso_gui.experiments.parameters import ParameterError, Parameters
from picasso_gui.gui.jobs import Job, Run
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.playback import Player, Transport
from picasso_gui.gui.plots.curves import OtherCurve
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.widgets import Line, column, label, row, tool_button

_PAUSE = 0.03
"""Seconds between readings. Reading a long curve at every frame would take quadratic time."""


class ComparedRun:
    def __init__(self, parameters: Parameters, colour: int) -> None:
        self.parameters, self.colour = parameters, colour
        self.traces: Traces = {}
        self.complete = False
        self.run: Run[Any] | None = None
        """The job that is completing the curves, if there has been one. It holds no frames."""

    @property
    def busy(self) -> bool:
        return self.run is not None and not (self.run.finished or self.run.cancelled)

    def start(self, job: Job, frames: Callable[[Any], Iterable[Any]], read: Callable[[Any], Traces]) -> None:
        def follow() -> tuple[()]:
            due = 0.0
            for frame in frames(self.parameters):
                progress.report("Running")
                if time.monotonic() > due:
                    self.traces, due = read(frame), time.monotonic() + _PAUSE
            self.traces, self.complete = read(frame), True
            return ()

        self.run = job.stream(follow)

    def cancel(self) -> None:
        if self.run:
            self.run.cancel()


COLOURS = (3, 4, 5, 7, 8, 6)
"""Places in the theme's series, one for each pin there can be. The run and its rival have the first three."""


class Chip(QWidget):
    def __init__(self, remove: Callable[[], None]) -> None:
        super().__init__()
        self.swatch, self.words = label("━━"), Line()
        self.remove = tool_button("✕", remove, "Remove this pin")
        self.setLayout(row(self.swatch, (self.words, 1), self.remove, spacing=3))

    def show_pin(self, words: str, colour: str) -> None:
        if (style := f"color: {colour}; font-weight: 900") != self.swatch.styleSheet():
            self.swatch.setStyleSheet(style)
        self.words.set_text(words)
        self.words.setMaximumWidth(self.words.fontMetrics().horizontalAdvance(words) + 4)
        self.setMaximumWidth(
            self.words.maximumWidth() + self.swatch.sizeHint().width() + self.remove.sizeHint().width() + 6
        )


class Pins(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.pins: list[ComparedRun] = []
        self.chips = [Chip(partial(self._remove, place)) for place in range(len(COLOURS))]
        self.clear_button = tool_button("Clear pins", self.clear, "Remove all pins (Shift+K)")
        self.setLayout(row(*((chip, 100) for chip in self.chips), None, self.clear_button, spacing=10))
        self.hide()

    @property
    def full(self) -> bool:
        return len(self.pins) == len(COLOURS)

    def add(self, parameters: Parameters) -> ComparedRun:
        """A run that is pinned already keeps its place and colour."""
        for pin in self.pins:
            if pin.parameters == parameters:
                return pin
        taken = [pin.colour for pin in self.pins]
        self.pins.append(ComparedRun(parameters, next(colour for colour in COLOURS if colour not in taken)))
        return self.pins[-1]

    def clear(self) -> None:
        while self.pins:
            self.pins.pop().cancel()
        self.changed.emit()

    def describe(self, theme: Theme, parameters: Parameters, traces: Traces) -> None:
        """Label each pin against the run on screen."""
        self.setVisible(bool(self.pins))
        for place, chip in enumerate(self.chips):
            chip.setVisible(place < len(self.pins))
        for chip, pin in zip(self.chips, self.pins, strict=False):
            words = describe_differences(pin.parameters, parameters) or "This run"
            if traces and not traces.keys() & pin.traces.keys():
                words = f"Not drawn, on another measure: {words}"
            elif not pin.complete:
                words += " (unfinished)"
            chip.show_pin(words, theme.colour(pin.colour))

    def _remove(self, place: int) -> None:
        self.pins.pop(place).cancel()
        self.changed.emit()


_COLOUR = 2


class Race(QWidget):
    changed = Signal()

    def __init__(
        self, frames: Callable[[Any], Iterable[Any]], kind: type[Panel[Any]], parameters: Parameters
    ) -> None:
        super().__init__()
        self._frames, self._kind, self._parameters = frames, kind, parameters
        self._job = Job("rival", self)
        self._obstacle = ""
        self.choice: tuple[str, object] | None = None
        self.rival: ComparedRun | None = None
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
        own = value_text(control, getattr(self._parameters, name)) + " with your edits" * bool(aided)
        return own, value_text(control, value)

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
        self._job.cancel()
        self.rival = None if wanted is None else ComparedRun(wanted, _COLOUR)

    def start(self) -> None:
        if self.rival and not self.rival.run:
            self.rival.start(self._job, self._frames, self._kind.traces)

    def release(self) -> None:
        self._job.close()

    def describe(self, traces: Traces, *, at_end: bool, stopped: bool) -> None:
        """`traces` are the run's, as far as it has played. It has `stopped` if it will never finish."""
        self.setVisible(bool(self.choice))
        if self.choice:
            self.line.set_text(self._news(traces, at_end=at_end, stopped=stopped))

    def _news(self, traces: Traces, *, at_end: bool, stopped: bool) -> str:
        rival, (own, other) = self.rival, self.names
        if not rival:
            return f"{other} cannot race. {self._obstacle}"
        if rival.run and rival.run.error:
            return f"{other} cannot race. {error_message(rival.run.error)}"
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
        return describe_progress(
            measure, {own: traces[measure], other: theirs[measure][: len(traces[measure])]}
        )

    def _rival_parameters(self) -> Parameters | None:
        if not self.choice:
            return None
        self._obstacle = "It does not apply with these parameters."
        if self.choice not in other_methods(self._parameters):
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
        for choice in other_methods(self._parameters):
            control = controls[choice[0]]
            action = self.menu.addAction(f"{control.label}: {value_text(control, choice[1])}")
            action.setCheckable(True)
            action.setChecked(choice == self.choice)
            action.triggered.connect(partial(self._toggle, choice))

    def _toggle(self, choice: tuple[str, object], *_: object) -> None:
        self.choose(None if choice == self.choice else choice)


class Comparison(QWidget):
    redraw_wanted = Signal()

    def __init__(
        self,
        player: Player,
        transport: Transport,
        frames: Callable[[Any], Iterable[Any]],
        kind: type[Panel[Any]],
        parameters: Parameters,
    ) -> None:
        super().__init__()
        self._player, self._frames, self._read, self._parameters = player, frames, kind.traces, parameters
        self._transport, self._theme = transport, LIGHT
        self.pins, self.race = Pins(), Race(frames, kind, parameters)
        self._jobs = {colour: Job("pin", self) for colour in COLOURS}
        self._traces: Traces = {}
        """Of the frame on screen."""
        self._growing: ComparedRun | None = None
        """The pin of the current run, while its solver is still at work."""
        self._seen: object = None
        self.setLayout(column(self.race, self.pins, spacing=0))
        self.hide()
        tip = f"Keep this run's curve under the next ones, up to {len(COLOURS)}"
        self.pin_button = transport.add_tool("pin", "Pin", tip, "K")
        self.pin_button.clicked.connect(self._pin)
        self.race_button = transport.add_tool("race", "Race", "Run another method on the same instance", "V")
        self.race_button.setMenu(self.race.menu)
        self.race_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        for button in (self.pin_button, self.race_button):
            button.setVisible(kind.traces is not Panel.traces)
        QShortcut(QKeySequence("Shift+K"), self, self.pins.clear).setWhatsThis("Clear all pins")
        # The player rests once its own run is over, but these may go on.
        self._timer = QTimer(self, interval=50)
        for signal in (self._timer.timeout, player.ticked, self.pins.changed, self.race.changed):
            signal.connect(self._poll)
        player.cancelled.connect(self._cancel)

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self._describe()

    def follow(self, parameters: Parameters) -> None:
        """Call before the player starts a new run."""
        self._grow()
        if (pin := self._growing) and pin in self.pins.pins:
            pin.start(self._jobs[pin.colour], self._frames, self._read)
        self._parameters, self._traces, self._growing = parameters, {}, None
        self.race.follow(parameters)

    def show_frame(self, frame: object) -> None:
        """Call before the panel draws it."""
        self._traces = self._read(frame)
        self._describe()

    def others(self, measure: Measure) -> list[OtherCurve]:
        """The pins in full, and the rival as far as the run has played."""
        others = [
            OtherCurve(pin.traces[measure], pin.colour) for pin in self.pins.pins if measure in pin.traces
        ]
        if (rival := self.race.rival) and measure in (theirs := rival.traces) and measure in self._traces:
            steps = None if self._player.at_end else len(self._traces[measure])
            others.append(OtherCurve(theirs[measure][:steps], rival.colour, self.race.names))
        return others

    def release(self) -> None:
        self._timer.stop()
        self._cancel()
        self.race.release()
        for job in self._jobs.values():
            job.close()

    @property
    def _entrants(self) -> list[ComparedRun]:
        return [*self.pins.pins, *filter(None, [self.race.rival])]

    def _pin(self) -> None:
        self._growing = self.pins.add(self._parameters)
        self._growing.cancel()
        self._growing.complete = False
        self._poll()

    def _grow(self) -> None:
        run, pin = self._player.run, self._growing
        if not pin:
            return
        finished = run.finished
        if run.count:
            pin.traces = self._read(run[run.count - 1])
        if finished or run.cancelled:
            pin.complete, self._growing = not (run.cancelled or run.error), None

    def _cancel(self) -> None:
        for entrant in self._entrants:
            entrant.cancel()

    def _poll(self) -> None:
        player, run = self._player, self._player.run
        self._grow()
        # By its first frame the run has loaded the data, which the rival then shares.
        if run.count and not (run.cancelled or run.error):
            self.race.start()
        busy = any(entrant.busy for entrant in self._entrants)
        self._transport.set_also_busy(busy)
        if not busy:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()
        curves = [
            (each, each.complete, each.busy, *map(len, each.traces.values())) for each in self._entrants
        ]
        seen = curves, self.race.choice, run, run.finished, player.at_end
        if seen != self._seen:
            redraw = curves or self.isVisible()
            self._seen = seen
            self._describe()
            if redraw:
                self.redraw_wanted.emit()

    def _describe(self) -> None:
        run, pinned = self._player.run, [pin.parameters for pin in self.pins.pins]
        self.pin_button.setEnabled(bool(self._traces) and (not self.pins.full or self._parameters in pinned))
        self.race_button.setEnabled(bool(other_methods(self._parameters)))
        self.pins.describe(self._theme, self._parameters, self._traces)
        self.race.describe(self._traces, at_end=self._player.at_end, stopped=bool(run.cancelled or run.error))
        self.setVisible(bool(pinned or self.race.choice))
