"""Moves through a run's frames in time."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from picasso_gui.gui.runner import Run, Runner

_STEP_PACE = 4.0
"""Frames a second, at least, for a step asked for by hand."""


class Player(QObject):
    """`position` is a frame number; between two whole numbers the picture glides from one to the next."""

    ticked = Signal()
    cancelled = Signal()

    def __init__(self, name: str, pace: float, parent: QObject) -> None:
        super().__init__(parent)
        self.run: Run[Any] = Run(list)
        self.position = 0.0
        self.speed = 1.0
        self.pause_at = math.inf
        """The frame at which playing stops, once."""
        self._pace = pace
        self._goal = 0.0
        self._following_end = False
        self._skipping_to = 0.0
        self._runner = Runner(name)
        self._last_tick = 0.0
        self._on_screen = False
        self._timer = QTimer(self, interval=16, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)

    @property
    def playing(self) -> bool:
        return self._goal == math.inf

    @property
    def number(self) -> int:
        """The frame being shown, or being moved to."""
        return math.ceil(self.position)

    @property
    def at_end(self) -> bool:
        return self.run.finished and self.position >= self.run.count - 1

    @property
    def has_frame(self) -> bool:
        return self.run.count > 0 and not self._skipping_to

    def start(self, job: Callable[[], Iterable[Any]], from_frame: float = 0) -> None:
        """Nothing is shown before `from_frame`, or before the last if the run is shorter."""
        self.run = self._runner.start(job)
        self.position, self._skipping_to, self.pause_at = 0.0, from_frame, math.inf
        self._head_for(math.inf)

    def play(self) -> None:
        if self.at_end:
            self.position = self.run.first
        self._head_for(math.inf)

    def pause(self) -> None:
        self._head_for(self.number)

    def step(self, frames: int) -> None:
        self._head_for((self.number if self.playing else self._goal) + frames)

    def seek(self, number: int) -> None:
        self.position = self._within_run(number)
        self._head_for(self.position)

    def seek_end(self) -> None:
        """Show the newest frame, and keep up with the solver until it finishes."""
        self._head_for(math.inf, following_end=True)

    def cancel(self) -> None:
        self._runner.cancel()
        self.cancelled.emit()
        self.pause()

    def set_on_screen(self, on_screen: bool) -> None:
        """Time stands still for a hidden panel."""
        self._on_screen = on_screen
        self._wake()

    def close(self) -> None:
        self.set_on_screen(False)
        self._runner.close()

    def _head_for(self, goal: float, *, following_end: bool = False) -> None:
        self._goal = goal if goal == math.inf else self._within_run(goal)
        self._following_end = following_end
        self._wake()

    def _within_run(self, position: float) -> float:
        return max(min(position, self.run.count - 1), self.run.first)

    def _wake(self) -> None:
        if not self._on_screen:
            self._timer.stop()
        elif not self._timer.isActive():
            self._last_tick = time.monotonic()
            self._timer.start()

    def _tick(self) -> None:
        now, finished = time.monotonic(), self.run.finished
        pace = self._pace * self.speed
        reach = (now - self._last_tick) * (pace if self.playing else max(pace, _STEP_PACE))
        self._last_tick = now
        gap = self._goal - self.position
        if self._skipping_to:
            self.position = self._within_run(self._skipping_to)
            self._goal = self._goal if self.playing else self.position
            if finished or self.position == self._skipping_to:
                self._skipping_to = 0.0
        elif self._following_end or abs(gap) <= reach:
            self.position = self._within_run(self._goal)
        else:
            # Steps asked for in quick succession are caught up with, not queued.
            stride = reach if self.playing else reach * max(1, abs(gap))
            self.position = self._within_run(self.position + math.copysign(min(stride, abs(gap)), gap))
        if self.playing and not self._following_end and self.position >= self.pause_at:
            self.position = self._goal = self.pause_at
        if self.position >= self.pause_at:
            self.pause_at = math.inf
        self.run.need_from(self.number - 1)
        if self.playing and self.at_end:
            self._goal = self.position
        if finished and self.position == self._within_run(self._goal) and not self.playing:
            self._timer.stop()
        self.ticked.emit()
