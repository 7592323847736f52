"""Errors that are the program's fault. Any thread may note one; each is told once, however it repeats."""

import logging
import platform
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from picasso_gui import __version__
from picasso_gui.errors import InputError, explain

_QUIET = 10.0
"""Seconds for which an error must stay away before it is news again."""
_LIBRARIES = ("PySide6", "pyqtgraph", "vispy", "numpy", "scipy", "pydantic", "PIL")
_last_seen: dict[object, float] = {}
listeners: list[Callable[[str, str], object]] = []
"""Each is given one sentence and the whole report, on the thread that failed."""


def is_unexpected(error: BaseException) -> bool:
    return not isinstance(error, InputError | MemoryError | OSError)


def note(error: BaseException) -> None:
    if not is_unexpected(error):
        return
    # The message may differ from tick to tick, so an error is known by where it arose.
    frames = traceback.walk_tb(error.__traceback__)
    key = type(error), tuple((frame.f_code.co_filename, line) for frame, line in frames)[-1:]
    before, _last_seen[key] = _last_seen.get(key), (now := time.monotonic())
    if before is None or now - before > _QUIET:
        report = f"{_versions()}\n\n{''.join(traceback.format_exception(error))}"
        for listener in tuple(listeners):
            listener(explain(error), report)
        with suppress(OSError):
            print(report, file=sys.stderr)


def catch_all(show_expected: Callable[[BaseException], object]) -> None:
    """Take the errors that nothing else catches. `show_expected` is called on the GUI thread only."""
    sys.excepthook = lambda _, error, __: note(error) if is_unexpected(error) else show_expected(error)
    threading.excepthook = lambda failure: note(failure.exc_value) if failure.exc_value else None
    logging.getLogger("vispy").addFilter(_note_logged)


def _note_logged(record: logging.LogRecord) -> bool:
    """vispy catches what goes wrong while it draws, and only logs it."""
    if record.levelno >= logging.ERROR and (error := sys.exc_info()[1]):
        note(error)
    return True


def _versions() -> str:
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    libraries = ", ".join(f"{name} {version}" for name, version in loaded.items() if version)
    return (
        f"picasso-gui {__version__}, Python {platform.python_version()}, {platform.platform()}\n{libraries}"
    )
