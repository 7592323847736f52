"""Background calls that run in order and always to their end, unlike a `Task`, where the latest wins."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer

from picasso_gui.gui import mishaps

T = TypeVar("T")
Failed = Callable[[BaseException], object]


class Worker(QObject):
    def __init__(self, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, f"picasso-{name}")
        self._calls: deque[tuple[Future[Any], Callable[[Any], object], Failed]] = deque()
        self._timer = QTimer(self, interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._poll)

    def call(self, work: Callable[[], T], done: Callable[[T], object], failed: Failed) -> None:
        """`done` and `failed` run on the GUI thread."""
        self._calls.append((self._thread.submit(work), done, failed))
        self._timer.start()

    def finish(self, last: Callable[[], object]) -> None:
        """Wait for every call and then for `last`, and report none of them."""
        self._timer.stop()
        self._calls.clear()
        self._thread.submit(last)
        self._thread.shutdown()

    def _poll(self) -> None:
        if not self._calls:
            self._timer.stop()
        elif self._calls[0][0].done():
            future, done, failed = self._calls.popleft()
            if error := future.exception():
                mishaps.note(error)
                failed(error)
            else:
                done(future.result())
