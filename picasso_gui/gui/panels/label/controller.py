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
from picasso_gui.gui.panels.label.guesses import GUESSES
from picasso_gui.gui.panels.label.item_images import Gallery, ItemImage

_THUMBNAIL = 192
_CHECK_MILLISECONDS = 2000
SessionAction = Callable[[Session], object]


@dataclass(frozen=True)
class Step:
    """All that the page shows of a session at one moment."""

    screen: Screen
    faces: tuple[ItemImage, ...]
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
    def fault(self) -> str:
        """Why the question cannot be asked: one of its pictures cannot be shown."""
        faces = (*self.faces, self.reference) if self.screen.stage == "question" else ()
        return next((face.fault for face in faces if face and face.fault), "")


class _Seat:
    """An open session and what serves it. Only the session's thread may use the session."""

    def __init__(self, session: Session, side: int) -> None:
        self.session = session
        catalogue, parameters = session.catalogue, session.parameters
        self.gallery, self.thumbnails = Gallery(catalogue, side), Gallery(catalogue, _THUMBNAIL)
        self.viewer = SearchViewer(session.search.items) if session.search else None
        self._wants_model = session.search is not None and wants_model(catalogue, parameters)
        self._is_in_doubt = False

    def restore_file(self) -> Step | None:
        """The step anew, if there is news of the file."""
        before, was_in_doubt, self._is_in_doubt = self.session.notes, self._is_in_doubt, True
        self.session.restore_file()
        self._is_in_doubt = False
        return self.step() if was_in_doubt or self.session.notes != before else None

    def step(self) -> Step:
        session, screen = self.session, self.session.screen
        faces = self.gallery.faces([*screen.shown, *([] if screen.reference is None else [screen.reference])])
        reference = None if screen.reference is None else faces[-1]
        return Step(
            screen, faces[: len(screen.shown)], reference, session.parameters, session.path,
            session.log.begun or has_begun(session.path), session.notes, self._wants_model,
            session.features,
        )  # fmt: skip

    def close(self) -> None:
        self.gallery.close()
        self.thumbnails.close()
        self.session.close()


class SessionController(QObject):
    stepped = Signal(Step)
    not_opened = Signal(object)
    """The error, or None if the opening was cancelled."""
    not_saved = Signal(object, object)
    """The error, and the deed to try again."""
    checked = Signal(Step)
    """The session's file has been checked, and put back if need be, while no answer was waiting."""
    not_restored = Signal(object)
    failed = Signal(Exception)
    """Work on the guesses or on the next pictures raised this."""
    believed = Signal(object)
    guessed = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.opening: Run[Any] | None = None
        self._worker = Job("label", self, in_order=True)
        self._guessing, self._foreseeing = Job("guesses", self), Job("foresight", self)
        self._seat: _Seat | None = None
        for job in (self._worker, self._guessing, self._foreseeing):
            job.failed.connect(self.failed)
        self._checking = QTimer(self, interval=_CHECK_MILLISECONDS)
        self._checking.timeout.connect(self.check_file)
        self._checking.start()

    def open(self, make: Callable[[], Session], side: int) -> None:
        """Close the session, then start or resume another. Only this can be cancelled."""

        def load() -> Step:
            session = make()
            try:
                self._seat = _Seat(session, side)
            except BaseException:
                session.close()
                raise
            return self._seat.step()

        def opened(step: Step) -> None:
            self.opening = None
            self.stepped.emit(step)

        def failed(error: Exception) -> None:
            self.opening = None
            self.not_opened.emit(error)

        self.leave()
        self.opening = self._worker.start(load, opened, failed)

    def leave(self) -> None:
        """Close the session, or stop opening it."""
        if self.opening:
            self.opening.cancel()
        self.opening = None
        self._drop_results()
        self._worker.start(self._leave, failed=self.not_restored.emit, always=True)

    def cancel(self) -> None:
        if self.opening:
            self.leave()
            self.not_opened.emit(None)

    def do(self, deed: SessionAction) -> None:
        def work() -> Step:
            assert self._seat
            deed(self._seat.session)
            return self._seat.step()

        self._drop_results()
        self._worker.start(work, self.stepped.emit, lambda error: self.not_saved.emit(error, deed))

    def check_file(self) -> None:
        """The window says where the answers are, also long after the last one."""

        def check() -> Step | None:
            return self._seat.restore_file() if self._seat else None

        def show(step: Step | None) -> None:
            if step:
                self.checked.emit(step)

        self._worker.start(check, show, self.not_restored.emit)

    def look_around(self, *, guesses: bool) -> None:
        """The work that can wait until the pictures are on screen."""
        if guesses:
            self._worker.start(self._belief, self._show_belief)
        self._worker.start(self._foresight, self._foreseeing.start)

    def find_unfinished(self, found: Callable[[Path], object]) -> None:
        def latest() -> list[Path]:
            with suppress(InputError, OSError):
                return unfinished_sessions(1)
            return []

        self._worker.start(latest, lambda paths: paths and found(paths[0]), always=True)

    def close(self) -> None:
        """Returns once every answer is on disk."""
        self.leave()
        self._checking.stop()
        for job in (self._guessing, self._foreseeing, self._worker):
            job.close()

    def _drop_results(self) -> None:
        for job in (self._worker, self._guessing, self._foreseeing):
            job.cancel()

    def _leave(self) -> None:
        seat, self._seat = self._seat, None
        if seat:
            seat.close()

    def _belief(self) -> tuple[SearchFrame, Callable[[], tuple[ItemImage, ...]]]:
        seat = self._seat
        assert seat
        search = seat.session.search
        assert search
        assert seat.viewer
        return seat.viewer.frame(search), partial(seat.thumbnails.faces, search.best(GUESSES))

    def _show_belief(self, belief: tuple[SearchFrame, Callable[[], tuple[ItemImage, ...]]]) -> None:
        self._guessing.start(belief[1], self.guessed.emit)
        self.believed.emit(belief[0])

    def _foresight(self) -> Callable[[], None]:
        seat = self._seat
        assert seat
        upcoming = seat.session.lookahead_job() if seat.gallery.is_slow else tuple

        def prepare() -> None:
            for item in upcoming():
                seat.gallery.expect(item)

        return prepare
