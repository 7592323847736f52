"""Sets the window as a lesson's step says, and notices when the user has strayed from it.

Runs made ahead, while a step is being read, so that its neighbours show at once.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QWidget

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments import PANELS, experiment_named
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.lessons import Lesson, LessonStep
from picasso_gui.gui.base_page import BasePage
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.page import Page
from picasso_gui.gui.tools.lessons import view
from picasso_gui.gui.tools.lessons.view import LessonBar, Ring
from picasso_gui.gui.widgets.scroller import scroll_to
from picasso_gui.process import return_free_memory

if TYPE_CHECKING:
    from picasso_gui.gui.shell.window import Window


_BUDGET = 32 * 2**20


class Prefetcher:
    def __init__(self, parent: QObject) -> None:
        self._task = Job("warming", parent)
        self._ready: list[tuple[LessonStep, list[Frame]]] = []
        self._wanted: list[LessonStep] = []
        # A run that fails here fails again, with its message, when its step is shown.
        self._task.failed.connect(lambda _: self._proceed())

    @property
    def busy(self) -> bool:
        return self._task.run is not None

    def frames(self, step: LessonStep) -> list[Frame]:
        """The whole run, or nothing."""
        return next((frames for other, frames in self._ready if other.has_same_run(step)), [])

    def want(self, steps: Sequence[LessonStep]) -> None:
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

    def _keep(self, step: LessonStep, frames: list[Frame]) -> None:
        self._ready.append((step, frames))
        self._proceed()


def _warm(step: LessonStep) -> list[Frame]:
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


_STEP_KEYS = ("PgUp", "PgDown")
_LAID_OUT = 50
"""Milliseconds after a step's first frame, by when its plots have their places."""


def picture_of(page: BasePage) -> QWidget:
    return page.panel if isinstance(page, Page) else page


class LessonPlayer(QObject):
    ended = Signal()
    more_wanted = Signal()

    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self._window = window
        self.lesson: Lesson | None = None
        self.number = 0
        self.shown = False
        """Whether the step's first picture is up."""
        self.ring: Ring | None = None
        self.prefetcher = Prefetcher(self)
        self.bar = LessonBar(self.move, self.resume, self.end)
        window.strips.addWidget(self.bar)
        self._staged: LessonStep | None = None
        self._wants_staging = self.is_prefetching = False
        self._known: set[str] = set()
        # Themes, new panels and the form announce their changes in many ways; one slow look sees them all.
        self._watch = QTimer(self, interval=100)
        self._watch.timeout.connect(self._look)
        window.page_shown.connect(self._stage)
        window.closing.connect(self._close)

    @property
    def step(self) -> LessonStep:
        assert self.lesson
        return self.lesson.steps[self.number]

    def begin(self, lesson: Lesson) -> None:
        self.lesson, self._staged = lesson, None
        self._watch.start()
        self.go_to(0)

    def move(self, steps: int) -> None:
        if self.lesson and self.number + steps >= len(self.lesson.steps):
            self.more_wanted.emit()
        elif self.lesson and self.number + steps >= 0:
            self.go_to(self.number + steps)

    def resume(self) -> None:
        self.move(0)

    def go_to(self, number: int) -> None:
        assert self.lesson
        self.number, self.shown, self._wants_staging = number, False, True
        self.prefetcher.rest()
        self._unpoint()
        self.bar.set_theme(self._window.theme)
        self.bar.show_step(self.lesson, number)
        self.bar.show_modified(False)
        panel = self.step.panel
        self._window.show_panel(panel, None if panel in self._window.pages else self.step.values)

    def end(self) -> None:
        self.lesson, self._wants_staging = None, False
        self._watch.stop()
        self.prefetcher.rest()
        self.prefetcher.want([])
        self._unpoint()
        self.bar.hide()
        for page in self._window.pages.values():
            if isinstance(page, Page) and page.name in self._known:
                page.transport.speed.choose(1.0)
            _lend_step_keys(page, lent=False)
        self.ended.emit()

    def _close(self) -> None:
        self.lesson = None
        self._watch.stop()
        self.prefetcher.close()

    def _stage(self, page: BasePage) -> None:
        if not (self.lesson and self._wants_staging and page.name == self.step.panel):
            return
        step, is_new = self.step, self._staged is None and page.name in self._known
        # A class's answers last from step to step, as long as the parameters do.
        if is_new or dict(page.parameters) != step.values or isinstance(page, Page):
            page.set_values(step.values)
        if isinstance(page, Page):
            self._play(page, step)
        self._known.add(page.name)
        self._staged, self._wants_staging, self.is_prefetching = step, False, False
        self._look()

    def _play(self, page: Page[Any, Any], step: LessonStep) -> None:
        if page.name not in self._known:
            page.player.ticked.connect(self._look_if_waiting)
        frames = self.prefetcher.frames(step)
        job = frames.copy if frames else partial(page.experiment.frames, page.parameters)
        page.player.start(job, step.from_frame)
        page.player.pause_at = step.to_frame
        speeds = page.transport.speed
        speeds.choose(min(map(speeds.itemData, range(speeds.count())), key=lambda s: abs(s - step.speed)))

    def _look_if_waiting(self) -> None:
        if not self.shown:
            self._look()

    def _look(self) -> None:
        page = self._window.page
        if not (self.lesson and page):
            return
        self.bar.set_theme(self._window.theme)
        here = page.name == self.step.panel and not self._wants_staging
        self.bar.show_modified(not here or dict(page.parameters) != self.step.values)
        _lend_step_keys(page, lent=True)
        if here and (not isinstance(page, Page) or page.frame is not None):
            self._dress(page)
        solved = not isinstance(page, Page) or page.player.run.finished
        if self.shown and solved and not self.is_prefetching:
            self.is_prefetching = True
            near = (self.number + 1, self.number, self.number - 1)
            self.prefetcher.want([self.lesson.steps[k] for k in near if 0 <= k < len(self.lesson.steps)])

    def _dress(self, page: BasePage) -> None:
        """Set the view once, and point again whenever a new theme has replaced the plot."""
        assert self.lesson
        step, picture, first, self.shown = self.step, picture_of(page), not self.shown, True
        try:
            if first and isinstance(page, Page):
                view.reset_view(picture)
                view.set_view(picture, step.view)
            if step.points_at and self.ring is None and self.bar.error.isHidden():
                self.ring = Ring(plot := view.bring_up(picture, step.points_at))
                self.ring.destroyed.connect(self._forget_ring)
                QTimer.singleShot(_LAID_OUT, plot, partial(scroll_to, plot))
                if first and isinstance(page, Page) and not plot.isVisibleTo(picture):
                    raise InputError(f"The plot “{step.points_at}” is not shown with these parameters.")
        except InputError as error:
            self.bar.error.set_text(f"{self.lesson.path.name}, step {self.number + 1}: {error}")

    def _forget_ring(self) -> None:
        self.ring = None

    def _unpoint(self) -> None:
        if ring := self.ring:
            ring.destroyed.disconnect(self._forget_ring)
            ring.remove()
        self.ring = None


def _lend_step_keys(page: BasePage, *, lent: bool) -> None:
    """A key with two owners works for neither."""
    for shortcut in page.findChildren(QShortcut):
        if shortcut.key().toString() in _STEP_KEYS:
            shortcut.setEnabled(not lent)
