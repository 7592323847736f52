"""Runs made ahead, while a step is being read, so that its neighbours show at once."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

from PySide6.QtCore import QObject

from picasso_gui import progress
from picasso_gui.experiments import PANELS, experiment_named
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.lessons import Step
from picasso_gui.gui.lessons.memory import return_free_memory
from picasso_gui.gui.task import Task

_BUDGET = 32 * 2**20


class Warmer:
    def __init__(self, parent: QObject) -> None:
        self._task = Task("warming", parent)
        self._ready: list[tuple[Step, list[Frame]]] = []
        self._wanted: list[Step] = []
        # A run that fails here fails again, with its message, when its step is shown.
        self._task.failed.connect(lambda _: self._proceed())

    @property
    def busy(self) -> bool:
        return self._task.run is not None

    def frames(self, step: Step) -> list[Frame]:
        """The whole run, or nothing."""
        return next((frames for other, frames in self._ready if other.runs_as(step)), [])

    def want(self, steps: Sequence[Step]) -> None:
        """Make these in order, and forget all others."""
        self._ready = [(step, frames) for step in steps if (frames := self.frames(step))]
        self._wanted = list(steps)
        self._proceed()

    def rest(self) -> None:
        self._task.cancel()

    def close(self) -> None:
        self._task.close()

    def _proceed(self) -> None:
        self._wanted = [step for step in self._wanted if not self.frames(step)]
        if self._wanted:
            step = self._wanted.pop(0)
            self._task.start(partial(_warm, step), partial(self._keep, step))

    def _keep(self, step: Step, frames: list[Frame]) -> None:
        self._ready.append((step, frames))
        self._proceed()


def _warm(step: Step) -> list[Frame]:
    return_free_memory()
    import_module(f"picasso_gui.gui.panels.{step.panel}")
    if not PANELS[step.panel].plays:
        return []
    experiment = experiment_named(step.panel)
    parameters, frames, size = experiment.parameters.checked(step.values), [], 0
    if parameters.paths():  # Files may change before the step comes.
        return []
    for frame in experiment.frames(parameters):
        progress.report("Preparing the next step")
        frames.append(frame)
        if (size := size + frame.nbytes) > _BUDGET:
            return []
    return frames
