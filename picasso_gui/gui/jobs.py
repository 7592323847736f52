"""Background work. The window polls a `Run`; the worker never touches Qt.

A background job with one result, such as an export.

Background calls that run in order and always to their end, unlike a `Task`, where the latest wins.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from picasso_gui import progress
from picasso_gui.gui import error_reporting

T = TypeVar("T")
MEMORY_BUDGET = 256 * 2**20
# OpenBLAS overflows the 512 KB that macOS gives a thread.
threading.stack_size(8 * 2**20)


class Run(Generic[T]):
    """What one job has yielded so far.

    Past the memory budget the oldest frames are dropped, but never one that is yet to be shown: the job
    waits for the viewer instead.
    """

    def __init__(self, job: Callable[[], Iterable[T]], budget: int = MEMORY_BUDGET) -> None:
        self.first = 0
        """The number of the oldest frame still kept."""
        self.count = 0
        self.activity: tuple[str, float | None] = ("Starting", None)
        self.error: Exception | None = None
        self.cancelled = False
        self.finished = False
        self.started = time.monotonic()
        self._job = job
        self._frames: deque[T] = deque()
        self._free_bytes = budget
        self._needed_from = 0
        self._changed = threading.Condition()

    def __getitem__(self, number: int) -> T:
        with self._changed:
            return self._frames[max(number - self.first, 0)]

    def need_from(self, number: int) -> None:
        with self._changed:
            self._needed_from = number
            self._changed.notify()

    def cancel(self) -> None:
        with self._changed:
            self.cancelled = self.cancelled or not self.finished
            self._changed.notify()

    def execute(self) -> None:
        try:
            with progress.watched_by(self._watch):
                progress.report("Starting")
                for frame in self._job():
                    self._keep(frame)
        except progress.Cancelled:
            pass
        except Exception as error:
            self.error = error
            # Whoever cancels a job may close what it works on, without waiting for it.
            if not self.cancelled:
                error_reporting.note(error)
        finally:
            self.finished = True

    def _watch(self, activity: str, share_done: float | None) -> None:
        if self.cancelled:
            raise progress.Cancelled
        self.activity = activity, share_done

    def _keep(self, frame: T) -> None:
        with self._changed:
            while self._free_bytes < 0 and len(self._frames) > 2 and not self.cancelled:
                if self.first < self._needed_from:
                    self._free_bytes += getattr(self._frames.popleft(), "nbytes", 0)
                    self.first += 1
                else:
                    self.activity = "Waiting for playback", None
                    self._changed.wait()
            if self.cancelled:
                raise progress.Cancelled
            self._frames.append(frame)
            self._free_bytes -= getattr(frame, "nbytes", 0)
            self.count += 1


class Runner:
    """Does one job at a time, on a thread that lives only while there is work. A new job cancels the last."""

    def __init__(self, name: str) -> None:
        self._name = f"picasso-{name}"
        self._lock = threading.Lock()
        self._latest: Run[Any] | None = None
        self._thread: threading.Thread | None = None
        self._working = False

    def start(self, job: Callable[[], Iterable[T]]) -> Run[T]:
        run = Run(job)
        with self._lock:
            self.cancel()
            self._latest = run
            if not self._working:
                self._working = True
                self._thread = threading.Thread(target=self._work, name=self._name)
                self._thread.start()
        return run

    def cancel(self) -> None:
        if self._latest:
            self._latest.cancel()

    def close(self) -> None:
        """Cancel and wait: a thread that outlives Qt aborts the process."""
        self.cancel()
        self.wait()

    def wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                run = self._latest
                if run is None or run.finished:
                    self._working = False
                    return
            run.execute()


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
                error_reporting.note(error)
                failed(error)
            else:
                done(future.result())
