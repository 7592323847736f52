"""A background job with one result, such as an export."""

from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from picasso_gui.gui.runner import Run, Runner

T = TypeVar("T")


class Task(QObject):
    """Runs `work` on its own runner and hands the result to `done` on the GUI thread."""

    failed = Signal(Exception)
    progressed = Signal()

    def __init__(self, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self.run: Run[Any] | None = None
        """The job in hand; None when idle."""
        self._runner = Runner(name)
        self._done: Callable[[Any], object] = print
        self._timer = QTimer(self, interval=3)
        self._timer.timeout.connect(self._poll)

    def start(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        self.run, self._done = self._runner.start(lambda: [work()]), done
        self._timer.start()

    def cancel(self) -> None:
        self._runner.cancel()
        self._rest()

    def close(self) -> None:
        self._timer.stop()
        self._runner.close()

    def finish(self) -> None:
        """Close, but let the job end first."""
        self._runner.wait()
        self.close()

    def _rest(self) -> None:
        self._timer.stop()
        self.run = None
        self.progressed.emit()

    def _poll(self) -> None:
        run = self.run
        if run is None or not run.finished:
            self.progressed.emit()
            return
        self._rest()
        if run.error:
            self.failed.emit(run.error)
        elif run.count:
            self._done(run[0])
