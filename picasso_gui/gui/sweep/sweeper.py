"""Runs a sweep in the background, and remembers the last one that was left unfinished."""

import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.presets import load_preset, save_preset
from picasso_gui.experiments.sweep import SweepParameters, results
from picasso_gui.experiments.sweep_tally import Snapshot
from picasso_gui.files.collections import image_sources
from picasso_gui.gui.jobs import Run, Runner
from picasso_gui.gui.sweep.chart import Theory, theory_by_measure

_LAUNCH = uuid.uuid4().hex
_STALE_SECONDS = 10


class Job:
    """One stretch of work on a sweep. Only its newest snapshot is kept."""

    def __init__(self, runner: Runner, sweep: SweepParameters, scheduler: str, *, remembered: bool) -> None:
        self.latest: tuple[Snapshot, Theory] | None = None
        self._sweep, self._scheduler, self._remembered = sweep, scheduler, remembered
        self._marks: deque[tuple[float, int]] = deque(maxlen=300)
        self.run: Run[None] = runner.start(self._work)

    @property
    def age(self) -> float:
        return time.monotonic() - self.run.started

    @property
    def is_running(self) -> bool:
        return not (self.run.finished or self.run.cancelled)

    @property
    def seconds_left(self) -> float | None:
        """At the recent pace. Trials read back from an earlier run play no part in it."""
        if len(self._marks) < 2:
            return None
        (start, before), (now, done) = self._marks[0], self._marks[-1]
        if now - start < 1 or done == before or time.monotonic() - now > _STALE_SECONDS:
            return None
        return (self._sweep.total - done) * (now - start) / (done - before)

    def _work(self) -> Iterator[None]:
        if self._remembered:
            _remember(self._sweep)
        theory = theory_by_measure(self._sweep)
        for snapshot in results(self._sweep, scheduler=self._scheduler or None):
            self._marks.append((time.monotonic(), snapshot.done))
            self.latest = snapshot, theory
        if self._remembered:
            _forget(self._sweep)
        yield


def last_unfinished() -> SweepParameters | None:
    with suppress(InputError, OSError):
        for path in _notes()[::-1]:
            if isinstance(sweep := load_preset(path)[1], SweepParameters):
                return sweep
    return None


def forget_unfinished() -> None:
    with suppress(OSError):
        for path in _notes():
            path.unlink()


def _notes() -> list[Path]:
    return sorted(
        (image_sources.folder() / "sweeps").glob("unfinished-*.json"), key=lambda path: path.stat().st_mtime
    )


def _own_note() -> Path:
    """One for each start of the app, so that trying another sweep leaves the earlier offer standing."""
    return image_sources.folder() / "sweeps" / f"unfinished-{_LAUNCH}.json"


def _remember(sweep: SweepParameters) -> None:
    # The journal says so if the cache cannot be written.
    with suppress(InputError, OSError):
        save_preset(_own_note(), "sweep", sweep)


def _forget(sweep: SweepParameters) -> None:
    with suppress(InputError, OSError):
        for path in _notes():
            if path == _own_note() or load_preset(path)[1] == sweep:
                path.unlink()
