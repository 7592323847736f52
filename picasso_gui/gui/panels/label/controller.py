"""Keeps a session on its own thread, and tells the page what to show."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session import Screen, Session, unfinished_sessions
from picasso_gui.experiments.label_session.file_format import FeatureInfo, has_begun
from picasso_gui.experiments.search.views import SearchFrame, SearchViewer
from picasso_gui.experiments.sources import wants_model
from picasso_gui.gui.jobs import Job, Run
from picasso_gui.gui.panels.label.guesses import GUESS_COUNT
from picasso_gui.gui.panels.label.item_images import ImageCache, ItemImage

_THUMBNAIL_SIDE = 192
_CHECK_MILLISECONDS = 2000
SessionAction = Callable[[Session], object]


@dataclass(frozen=True)
class SessionStep:
    """All that the page shows of a session at one moment."""

    screen: Screen
    images: tuple[ItemImage, ...]
    reference: ItemImage | None
    parameters: LabelParameters
    path: Path
    on_disk: bool
    notes: tuple[str, ...]
    wants_model: bool
    features: FeatureInfo | None

    @property
    def offers_model(self) -> bool:
        """A study keeps the features of its first answer."""
        return self.wants_model and not (self.parameters.task == "study" and self.screen.total)

    @property
    def load_error(self) -> str:
        """Why the question cannot be asked: one of its pictures cannot be shown."""
        images = (*self.images, self.reference) if self.screen.stage == "question" else ()
        return next((image.load_error for image in images if image and image.load_error), "")


class _OpenSession:
    """An open session and what serves it. Only the session's thread may use the session."""

    def __init__(self, session: Session, side: int) -> None:
        self.session = session
        catalogue, parameters = session.catalogue, session.parameters
        self.image_cache, self.thumbnails = (
            ImageCache(catalogue, side),
            ImageCache(catalogue, _THUMBNAIL_SIDE),
        )
        self.viewer = SearchViewer(session.search.items) if session.search else None
        self._wants_model = session.search is not None and wants_model(catalogue, parameters)
        self._restore_failed = False

    def restore_file(self) -> SessionStep | None:
        """The step anew, if there is news of the file."""
        before, had_failed, self._restore_failed = self.session.notes, self._restore_failed, True
        self.session.restore_file()
        self._restore_failed = False
        return self.step() if had_failed or self.session.notes != before else None

    def step(self) -> SessionStep:
        session, screen = self.session, self.session.screen
        images = self.image_cache.images(
            [*screen.shown, *([] if screen.reference is None else [screen.reference])]
        )
        reference = None if screen.reference is None else images[-1]
        return SessionStep(
            screen, images[: len(screen.shown)], reference, session.parameters, session.path,
            session.log.begun or has_begun(session.path), session.notes, self._wants_model,
            session.features,
        )  # fmt: skip

    def close(self) -> None:
        self.image_cache.close()
        self.thumbnails.close()
        self.session.close()


class SessionController(QObject):
    step_ready = Signal(SessionStep)
    open_failed = Signal(object)
    """The error, or None if the opening was cancelled."""
    save_failed = Signal(object, object)
    """The error, and the deed to try again."""
    checked = Signal(SessionStep)
    """The session's file has been checked, and put back if need be, while no answer was waiting."""
    restore_failed = Signal(object)
    failed = Signal(Exception)
    """Work on the guesses or on the next pictures raised this."""
    posterior_ready = Signal(object)
    guesses_ready = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.opening: Run[Any] | None = None
        self._worker = Job("label", self, in_order=True)
        self._loading_guesses, self._prefetching = Job("guesses", self), Job("foresight", self)
        self._current: _OpenSession | None = None
        for job in (self._worker, self._loading_guesses, self._prefetching):
            job.failed.connect(self.failed)
        self._check_timer = QTimer(self, interval=_CHECK_MILLISECONDS)
        self._check_timer.timeout.connect(self.check_file)
        self._check_timer.start()

    def open(self, make: Callable[[], Session], side: int) -> None:
        """Close the session, then start or resume another. Only this can be cancelled."""

        def load() -> SessionStep:
            session = make()
            try:
                self._current = _OpenSession(session, side)
            except BaseException:
                session.close()
                raise
            return self._current.step()

        def opened(step: SessionStep) -> None:
            self.opening = None
            self.step_ready.emit(step)

        def failed(error: Exception) -> None:
            self.opening = None
            self.open_failed.emit(error)

        self.leave()
        self.opening = self._worker.start(load, opened, failed)

    def leave(self) -> None:
        """Close the session, or stop opening it."""
        if self.opening:
            self.opening.cancel()
        self.opening = None
        self._drop_results()
        self._worker.start(self._leave, failed=self.restore_failed.emit, always=True)

    def cancel(self) -> None:
        if self.opening:
            self.leave()
            self.open_failed.emit(None)

    def perform(self, action: SessionAction) -> None:
        def work() -> SessionStep:
            assert self._current
            action(self._current.session)
            return self._current.step()

        self._drop_results()
        self._worker.start(work, self.step_ready.emit, lambda error: self.save_failed.emit(error, action))

    def check_file(self) -> None:
        """The window says where the answers are, also long after the last one."""

        def check() -> SessionStep | None:
            return self._current.restore_file() if self._current else None

        def show(step: SessionStep | None) -> None:
            if step:
                self.checked.emit(step)

        self._worker.start(check, show, self.restore_failed.emit)

    def prefetch(self, *, guesses: bool) -> None:
        """The work that can wait until the pictures are on screen."""
        if guesses:
            self._worker.start(self._compute_posterior, self._show_posterior)
        self._worker.start(self._plan_prefetch, self._prefetching.start)

    def find_unfinished(self, found: Callable[[Path], object]) -> None:
        def latest() -> list[Path]:
            with suppress(InputError, OSError):
                return unfinished_sessions(1)
            return []

        self._worker.start(latest, lambda paths: paths and found(paths[0]), always=True)

    def close(self) -> None:
        """Returns once every answer is on disk."""
        self.leave()
        self._check_timer.stop()
        for job in (self._loading_guesses, self._prefetching, self._worker):
            job.close()

    def _drop_results(self) -> None:
        for job in (self._worker, self._loading_guesses, self._prefetching):
            job.cancel()

    def _leave(self) -> None:
        current, self._current = self._current, None
        if current:
            current.close()

    def _compute_posterior(self) -> tuple[SearchFrame, Callable[[], tuple[ItemImage, ...]]]:
        current = self._current
        assert current
        search = current.session.search
        assert search
        assert current.viewer
        return current.viewer.frame(search), partial(current.thumbnails.images, search.best(GUESS_COUNT))

    def _show_posterior(self, belief: tuple[SearchFrame, Callable[[], tuple[ItemImage, ...]]]) -> None:
        self._loading_guesses.start(belief[1], self.guesses_ready.emit)
        self.posterior_ready.emit(belief[0])

    def _plan_prefetch(self) -> Callable[[], None]:
        current = self._current
        assert current
        upcoming = current.session.lookahead_job() if current.image_cache.is_slow else tuple

        def prepare() -> None:
            for item in upcoming():
                current.image_cache.prefetch(item)

        return prepare
