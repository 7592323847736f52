"""Where trials run: in joblib's worker processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib import import_module
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from picasso_gui import progress
from picasso_gui.errors import InputError

T = TypeVar("T")
CONNECT_SECONDS = 5
MOST_WORKERS = 60 if sys.platform == "win32" else 1024
_ONE_THREAD = {
    f"{name}_THREADS": "1" for name in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM")
}
_KEPT = "Finished trials are kept, so the sweep goes on from there."


class Pool:
    """Processes on this machine, started on demand. One worker means none: the caller does the work."""

    activity = "Running trials"
    is_remote = False

    def __init__(self, workers: int | None) -> None:
        self.size = workers or 0
        self._executor: Any = None
        self._greetings: list[Future[None]] = []

    def start(self, panel: str = "") -> None:
        """Returns at once; see `is_ready`. Workers import what the trials of `panel` have imported here."""
        if self._executor or self.size == 1:
            return
        from joblib.externals import loky

        self.size = min(self.size or loky.cpu_count(), MOST_WORKERS)
        if self.size > 1:
            self._executor = processes(self.size, initializer=_become_worker, initargs=(os.getpid(),))
            needed = f"{__package__}.sweep", f"{__package__}.{panel}"
            loaded = [name for name in list(sys.modules) if name.startswith(needed)]
            with _deaf_to_ctrl_c():
                self._greetings = [self.submit(_import_all, loaded) for _ in range(self.size)]

    @property
    def is_ready(self) -> bool:
        """Whether a worker has made its imports. Trials sent sooner would wait for them."""
        return any(greeting.done() for greeting in self._greetings)

    def submit(self, work: Callable[..., T], *arguments: object) -> Future[T]:
        try:
            future: Future[T] = self._executor.submit(work, *arguments)
        except BrokenExecutor as error:
            future = Future()
            future.set_exception(error)
        return future

    def result(self, future: Future[T]) -> T:
        try:
            return future.result()
        except BrokenExecutor as error:
            progress.report(self.activity)  # On Windows, Ctrl-C ends a worker that is still starting.
            raise InputError(
                f"A worker was ended, perhaps for lack of memory. Use fewer workers. {_KEPT}"
            ) from error

    def abandon(self, running: Collection[Future[Any]]) -> None:
        if running:
            self.close()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor, self._greetings = None, []


def processes(count: int, **options: Any) -> Any:
    """An executor whose processes compute on one thread each."""
    from joblib.externals import loky

    # loky starts a worker with `python -m`, which a bundle lacks. `freeze_support` takes these.
    context = multiprocessing.get_context("spawn") if getattr(sys, "frozen", False) else None
    return loky.ProcessPoolExecutor(count, context=context, env=_ONE_THREAD, **options)


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes that start here inherit the mask, which covers them until `_become_worker` has run."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # Starting it later would lift the mask.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _become_worker(parent: int) -> None:
    """Ctrl-C is for the parent to handle, and the window has first call on the cores."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with suppress(psutil.Error):
        if sys.platform == "win32":
            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(10)


def _import_all(names: list[str]) -> None:
    for name in names:
        import_module(name)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its workers."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    os._exit(1)


class Cluster(Pool):
    """Dask itself gives the trials of a worker that dies to another."""

    is_remote = True

    def __init__(self, address: str) -> None:
        super().__init__(1)
        self._address, self._counted_at = address, 0.0
        self._client = _connect(address)
        self._executor = self._client.get_executor(pure=False)

    @property
    def is_ready(self) -> bool:
        return True

    def submit(self, work: Callable[..., T], *arguments: object) -> Future[T]:
        try:
            if time.monotonic() - self._counted_at > 2:
                threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
                self.size = max(threads, 1)
                self.activity = Pool.activity if threads else "Waiting for the cluster to have a worker"
            return super().submit(work, *arguments)
        except Exception as error:
            raise self._failure(error) from error

    def result(self, future: Future[T]) -> T:
        try:
            return future.result()
        except InputError:
            raise
        except (Exception, CancelledError) as error:
            raise self._failure(error) from error

    def abandon(self, running: Collection[Future[Any]]) -> None:
        for future in running:
            future.cancel()

    def close(self) -> None:
        self._client.close()

    def _failure(self, error: Exception) -> InputError:
        return InputError(
            f"The cluster at {self._address} failed with {type(error).__name__}: {error!s:.200}\n"
            f"Check that it is running, and that its workers have picasso-gui and enough memory. {_KEPT}"
        )


def _connect(address: str) -> Any:
    progress.report(f"Connecting to {address}")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install it: pip install 'picasso-gui[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Check that it is running, and that the address is "
            "the one it printed, such as tcp://HOST:8786."
        ) from error


def open_pool(workers: int | None = None, scheduler: str | None = None) -> closing[Pool]:
    if workers is not None and workers < 1:
        raise InputError(f"A sweep needs at least 1 worker, not {workers}.")
    return closing(Cluster(scheduler) if scheduler else Pool(workers))
