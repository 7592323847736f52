"""Work that releases the GIL, spread over the cores and still cancellable."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from picasso_gui import progress

T = TypeVar("T")
R = TypeVar("R")
_limits: list[Any] = []
_limits_lock = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A batch on each core wastes less than all the cores on one batch.

    The limit is the whole process's. Jobs may end in any order, so each undoes the newest, not its own.
    """
    from threadpoolctl import threadpool_limits

    with _limits_lock:
        _limits.append(threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _limits_lock:
            _limits.pop().restore_original_limits()


def in_batches(
    activity: str, work: Callable[[Sequence[T]], list[R]], parts: Sequence[T], size: int
) -> list[R]:
    """The results of `work` on `size` parts at a time, joined in order."""
    stopped = threading.Event()

    def watch(activity: str, share_done: float | None) -> None:
        if stopped.is_set():
            raise progress.Cancelled

    def run(start: int) -> list[R]:
        with progress.watched_by(watch):
            progress.report(activity)
            return work(parts[start : start + size])

    results: list[R] = []
    threads = min(os.cpu_count() or 1, 6)
    with ThreadPoolExecutor(threads, "picasso-pictures") as pool:
        try:
            futures = (pool.submit(run, start) for start in range(0, len(parts), size))
            running = deque(itertools.islice(futures, 2 * threads))
            while running:
                progress.report(f"{activity}: {len(results):,} of {len(parts):,}", len(results) / len(parts))
                if wait([running[0]], timeout=0.05).done:
                    results += running.popleft().result()
                    running.extend(itertools.islice(futures, 1))
        finally:
            stopped.set()
    return results
