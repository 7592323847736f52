"""The strip under a sweep's picture: pause, progress, and what a click opens.

The offer to go on with a sweep that was left unfinished.

Which of a point's trials a click opens.

Runs a sweep in the background, and remembers the last one that was left unfinished.
"""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from PySide6.QtWidgets import QFrame, QSpinBox, QWidget

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments.presets import load_preset, save_preset
from picasso_gui.experiments.sweep import SweepParameters, results, trial_parameters
from picasso_gui.experiments.sweep.journal import saved_trials
from picasso_gui.experiments.sweep.tally import Point, Snapshot
from picasso_gui.experiments.sweep.trials import Trial, run_trial
from picasso_gui.files.cache import cache_folder
from picasso_gui.gui.jobs import Job, Run
from picasso_gui.gui.panels.sweep import labels
from picasso_gui.gui.panels.sweep.chart import TheoryByMeasure, theory_by_measure
from picasso_gui.gui.panels.sweep.labels import title_of
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Choice, Message, describe, icon, label, push_button, row, tool_button
from picasso_gui.gui.widgets.card import set_key
from picasso_gui.gui.widgets.status import ProgressStrip

_QUANTILES: dict[object, str] = {
    0.5: "the median trial",
    1.0: "the highest trial",
    0.0: "the lowest trial",
    None: "trial number",
}


def values_to_open(sweep: SweepParameters, point: Point, trial: int) -> dict[str, object]:
    return trial_parameters(sweep, point[0], _cell(sweep, point), trial)


def ranked_trial(sweep: SweepParameters, measure: str, point: Point, count: int, rank: float) -> int:
    """Of the first `count` trials, the one that stands `rank` of the way from the lowest to the highest."""
    place = point[0], *_cell(sweep, point)
    saved = {each.trial.number: each.values for each in saved_trials(sweep) if each.trial[:3] == place}
    for number in progress.track("Finding the trial", range(count)):
        if number not in saved:
            saved[number] = run_trial(sweep, Trial(*place, number)).values
    heights = {number: _height(values.get(measure), point[2]) for number, values in saved.items()}
    order = sorted((height, number) for number, height in heights.items() if height is not None)
    return order[round(rank * (len(order) - 1))][1] if order else 0


def _cell(sweep: SweepParameters, point: Point) -> tuple[int, int]:
    return point[1], point[2] if sweep.x else 0


def _height(value: float | list[float | None] | None, step: int) -> float | None:
    """A curve that ended early keeps its last value, as in the mean."""
    if isinstance(value, list):
        return value[min(step, len(value) - 1)] if value else None
    return value


_LAUNCH_ID = uuid.uuid4().hex
_STALE_SECONDS = 10


class RunningSweep:
    """One stretch of work on a sweep. Only its newest snapshot is kept."""

    def __init__(self, job: Job, sweep: SweepParameters, scheduler: str, *, remembered: bool) -> None:
        self.latest: tuple[Snapshot, TheoryByMeasure] | None = None
        self._sweep, self._scheduler, self._remembered = sweep, scheduler, remembered
        self._highlight_strokes: deque[tuple[float, int]] = deque(maxlen=300)
        self.run: Run[None] = job.stream(self._work)

    @property
    def age(self) -> float:
        return time.monotonic() - self.run.started

    @property
    def is_running(self) -> bool:
        return not (self.run.finished or self.run.cancelled)

    @property
    def seconds_left(self) -> float | None:
        """At the recent pace. Trials read back from an earlier run play no part in it."""
        if len(self._highlight_strokes) < 2:
            return None
        (start, before), (now, done) = self._highlight_strokes[0], self._highlight_strokes[-1]
        if now - start < 1 or done == before or time.monotonic() - now > _STALE_SECONDS:
            return None
        return (self._sweep.total - done) * (now - start) / (done - before)

    def _work(self) -> Iterator[None]:
        if self._remembered:
            _remember(self._sweep)
        theory = theory_by_measure(self._sweep)
        for snapshot in results(self._sweep, scheduler=self._scheduler or None):
            self._highlight_strokes.append((time.monotonic(), snapshot.done))
            self.latest = snapshot, theory
        if self._remembered:
            _forget(self._sweep)
        yield


def _last_unfinished() -> SweepParameters | None:
    with suppress(InputError, OSError):
        for path in _reminders()[::-1]:
            if isinstance(sweep := load_preset(path)[1], SweepParameters):
                return sweep
    return None


def _forget_all() -> None:
    with suppress(OSError):
        for path in _reminders():
            path.unlink()


def _reminders() -> list[Path]:
    return sorted(
        (cache_folder() / "sweeps").glob("unfinished-*.json"), key=lambda path: path.stat().st_mtime
    )


def _own_reminder() -> Path:
    """One for each start of the app, so that trying another sweep leaves the earlier offer standing."""
    return cache_folder() / "sweeps" / f"unfinished-{_LAUNCH_ID}.json"


def _remember(sweep: SweepParameters) -> None:
    # The journal says so if the cache cannot be written.
    with suppress(InputError, OSError):
        save_preset(_own_reminder(), "sweep", sweep)


def _forget(sweep: SweepParameters) -> None:
    with suppress(InputError, OSError):
        for path in _reminders():
            if path == _own_reminder() or load_preset(path)[1] == sweep:
                path.unlink()


class SweepBar(QFrame):
    def __init__(self, toggle: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("card")
        self.play = tool_button("Pause or resume", toggle, "Pause or resume (Space)")
        self.progress = ProgressStrip(role="note")
        self.scale = Choice("Vertical axis", {None: "Auto axis", False: "Linear axis", True: "Log axis"})
        set_key(self.scale, "vertical_axis", ("auto", "linear", "log"))
        self.rank = Choice("Which of a point's trials a click opens", _QUANTILES)
        self.number = QSpinBox(minimum=1)
        describe(self.number, "Trial number")
        self.rank.currentIndexChanged.connect(lambda: self.number.setVisible(self.rank.currentData() is None))
        picking = row(label("A click opens"), self.rank, self.number, spacing=5)
        self.setLayout(row(self.play, (self.progress, 1), self.scale, picking, spacing=12, margin=6))
        self.number.hide()

    def show_state(
        self, theme: Theme, job: RunningSweep | None, snapshot: Snapshot | None, total: int
    ) -> None:
        done, running = snapshot.done if snapshot else 0, bool(job and job.is_running)
        self.play.setIcon(icon("pause" if running else "play", theme.text))
        self.play.setEnabled(job is not None and (running or done < total))
        text = f"{done:,} of {total:,} trials"
        if done == total:
            text = f"All {total:,} trials done"
        elif job and not running:
            text += " · stopped" if job.run.error else " · paused"
        elif job and (left := job.seconds_left):
            text += f" · about {labels.format_duration(left)} left"
        elif job:
            text += f" · {job.run.activity[0]}"
        self.progress.show_progress(text, done / total)


class ResumeOffer(QWidget):
    def __init__(self, resume: Callable[[SweepParameters], object]) -> None:
        super().__init__()
        self.message, self.resume = Message("news"), push_button("Resume", primary=True)
        self.dismiss = tool_button("✕", _forget_all, "Do not offer it again")
        self.setLayout(row((self.message, 1), self.resume, self.dismiss))
        for button in (self.resume, self.dismiss):
            button.clicked.connect(self.hide)
        if sweep := _last_unfinished():
            self.message.set_text(f"A sweep was left unfinished: {title_of(sweep)}")
            self.resume.clicked.connect(lambda: resume(sweep))
        else:
            self.hide()
