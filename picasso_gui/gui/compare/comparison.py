"""Keeps a page's pins and race in step with its run."""

from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QToolButton, QWidget

from picasso_gui.experiments.comparing import Measure, Traces, rivals
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.gui.compare.entrant import Entrant
from picasso_gui.gui.compare.pins import COLOURS, Pins
from picasso_gui.gui.compare.race import Race
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.player import Player
from picasso_gui.gui.plots.curves import Other
from picasso_gui.gui.runner import Runner
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.transport import Transport
from picasso_gui.gui.widgets import column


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
        self._runners = {colour: Runner("pin") for colour in COLOURS}
        self._traces: Traces = {}
        """Of the frame on screen."""
        self._growing: Entrant | None = None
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
            pin.start(self._runners[pin.colour], self._frames, self._read)
        self._parameters, self._traces, self._growing = parameters, {}, None
        self.race.follow(parameters)

    def show_frame(self, frame: object) -> None:
        """Call before the panel draws it."""
        self._traces = self._read(frame)
        self._describe()

    def others(self, measure: Measure) -> list[Other]:
        """The pins in full, and the rival as far as the run has played."""
        others = [Other(pin.traces[measure], pin.colour) for pin in self.pins.pins if measure in pin.traces]
        if (rival := self.race.rival) and measure in (theirs := rival.traces) and measure in self._traces:
            steps = None if self._player.at_end else len(self._traces[measure])
            others.append(Other(theirs[measure][:steps], rival.colour, self.race.names))
        return others

    def release(self) -> None:
        self._timer.stop()
        self._cancel()
        self.race.release()
        for runner in self._runners.values():
            runner.close()

    @property
    def _entrants(self) -> list[Entrant]:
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
        self.race_button.setEnabled(bool(rivals(self._parameters)))
        self.pins.describe(self._theme, self._parameters, self._traces)
        self.race.describe(self._traces, at_end=self._player.at_end, stopped=bool(run.cancelled or run.error))
        self.setVisible(bool(pinned or self.race.choice))
