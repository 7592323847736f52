"""Progress and cancellation for long work, without a callback in every signature."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Watcher = Callable[[str, float | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_gil_requests: list[None] = []
"""One entry for each `sharing_gil` block that is open, on any thread."""


class Cancelled(BaseException):
    """Raised by a watcher to end the work. Not an Exception, so no reader mistakes it for a broken file."""


def report(activity: str, share_done: float | None = None) -> None:
    """Tell whoever watches this thread what is going on. This is also where a cancelled job stops."""
    if watcher := _watcher.get():
        watcher(activity, share_done)


def track(activity: str, parts: Collection[T]) -> Iterator[T]:
    """Yield `parts`, reporting before each."""
    for done, part in enumerate(parts):
        report(activity, done / len(parts))
        yield part


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@contextmanager
def sharing_gil() -> Iterator[None]:
    """Ask long work to pause now and then, so that a window can draw.

    There is one GIL, so the request holds for every thread, such as those that the work itself starts.
    """
    _gil_requests.append(None)
    try:
        yield
    finally:
        _gil_requests.pop()


def is_sharing_gil() -> bool:
    return bool(_gil_requests)
