"""Settings of the whole process: threads, memory and garbage collection.

Only the entry points of the app and of its worker processes apply them for good. A library call that needs
one applies it in a `with` block, and so leaves the caller's process as it was.
"""

import atexit
import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import _GeneratorContextManager, contextmanager
from functools import partial

MAX_PIXELS = 300_000_000
"""The size of the largest picture that is read."""
_THREAD_STACK_BYTES = 8 * 2**20
"""OpenBLAS overflows the 512 KB that macOS gives a thread."""
_SWITCH_SECONDS = 0.0002
"""Drawing releases the GIL many times per frame, and can wait this long to get it back each time."""
_M_ARENA_MAX = -8
"""The number of glibc's `mallopt` parameter that limits how many heaps there are."""

# When to collect garbage; set by hand. A full collection takes about 60 ms, so it waits for an idle moment.
COLLECTION_SECONDS = 0.5
_FULL_AFTER, _FULL_AT_LATEST = 10, 120
"""Rounds between full collections: if the process is idle after work, and in any case."""
_WORK_FOR_FULL = 1.0
"""CPU seconds of the GUI thread. Less work leaves too little garbage to be worth a pause."""
_IDLE_FRACTION = 0.1
"""The process is idle if it used less than this fraction of a core since the last round."""


def configure_process() -> None:
    """Set up the command line's process or a worker's. Call it before numpy is imported."""
    use_one_blas_thread()
    threading.stack_size(_THREAD_STACK_BYTES)


def configure_window_process() -> None:
    """Set up a process that shows the window. Call it before any thread starts."""
    threading.stack_size(_THREAD_STACK_BYTES)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # glibc gives new threads their own heaps, and each keeps the memory freed in it. Every job has a
    # short-lived thread, so a long lesson would hold on to hundreds of megabytes.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)
    # Python's final collections would keep the process alive for a second after its window has closed.
    atexit.register(gc.freeze)


def use_one_blas_thread() -> None:
    """Limit OpenBLAS to one thread, unless the user has chosen a number. Call it before numpy is imported.

    The solvers make many small products. On a busy machine, threads wait for each other in each, which
    is up to 20 times slower, and they take the core that the window draws on.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _temporary(apply: Callable[[], Callable[[], object]]) -> Callable[[], "_GeneratorContextManager[None]"]:
    """Turn a function that changes a setting, and returns how to undo that, into a context manager.

    Threads may leave their blocks in any order, so each one undoes the newest change.
    """
    undo_stack: list[Callable[[], object]] = []
    lock = threading.Lock()

    @contextmanager
    def applied() -> Iterator[None]:
        with lock:
            undo_stack.append(apply())
        try:
            yield
        finally:
            with lock:
                undo_stack.pop()()

    return applied


@_temporary
def one_blas_thread() -> Callable[[], object]:
    """Limit BLAS to one thread, because a batch per core is faster than all cores on one batch."""
    from threadpoolctl import threadpool_limits

    return partial(threadpool_limits(1, "blas").restore_original_limits)


@_temporary
def larger_pillow_limit() -> Callable[[], object]:
    """Raise Pillow's limit to `MAX_PIXELS`, as its own would warn about a 100-megapixel photo."""
    from PIL import Image

    before = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = before and max(before, MAX_PIXELS)
    return partial(setattr, Image, "MAX_IMAGE_PIXELS", before)


def return_free_memory() -> None:
    """Hand freed heap memory back to the system."""
    _call_glibc("malloc_trim", 0)


class GarbageCollector:
    """Replaces automatic garbage collection while a window is open.

    A collection on a worker thread can destroy a QObject there, which crashes. So the window calls `collect`
    on the GUI thread every `COLLECTION_SECONDS`.
    """

    def __init__(self) -> None:
        gc.disable()
        self._rounds = 0
        self._cpu_at_round, self._cpu_at_full = time.process_time(), time.thread_time()

    def freeze(self) -> None:
        """Exempt all that exists from collection, as scanning what the imports made takes 75 ms.

        A frozen cycle is never freed, so call it before the first run.
        """
        gc.freeze()

    def collect(self) -> None:
        # Count every thread: while a solver works, a full collection would delay its next picture.
        is_idle = time.process_time() - self._cpu_at_round < _IDLE_FRACTION * COLLECTION_SECONDS
        has_worked = time.thread_time() - self._cpu_at_full > _WORK_FOR_FULL
        if self._rounds < (_FULL_AFTER if is_idle and has_worked else _FULL_AT_LATEST):
            gc.collect(1)
            self._rounds += 1
        else:
            gc.collect(2)
            self._rounds, self._cpu_at_full = 0, time.thread_time()
        self._cpu_at_round = time.process_time()

    def close(self) -> None:
        """Go back to automatic collection."""
        gc.unfreeze()
        gc.enable()


def _call_glibc(name: str, *arguments: int) -> None:
    import ctypes

    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
