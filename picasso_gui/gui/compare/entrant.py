"""A run of which only the curves are kept."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from picasso_gui import progress
from picasso_gui.experiments.comparing import Traces
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.gui.runner import Run, Runner

_PAUSE = 0.03
"""Seconds between readings. Reading a long curve at every frame would take quadratic time."""


class Entrant:
    def __init__(self, parameters: Parameters, colour: int) -> None:
        self.parameters, self.colour = parameters, colour
        self.traces: Traces = {}
        self.complete = False
        self.run: Run[Any] | None = None
        """The job that is completing the curves, if there has been one. It holds no frames."""

    @property
    def busy(self) -> bool:
        return self.run is not None and not (self.run.finished or self.run.cancelled)

    def start(
        self, runner: Runner, frames: Callable[[Any], Iterable[Any]], read: Callable[[Any], Traces]
    ) -> None:
        def follow() -> tuple[()]:
            due = 0.0
            for frame in frames(self.parameters):
                progress.report("Running")
                if time.monotonic() > due:
                    self.traces, due = read(frame), time.monotonic() + _PAUSE
            self.traces, self.complete = read(frame), True
            return ()

        self.run = runner.start(follow)

    def cancel(self) -> None:
        if self.run:
            self.run.cancel()
