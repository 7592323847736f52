"""Background work. The window polls a `Run`; the worker never touches Qt."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from picasso_gui import progress
from picasso_gui.gui import mishaps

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
                mishaps.note(error)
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
