"""Errors that are the program's fault. Any thread may note one; each is told once, however it repeats.

Keeps an exception in a Python override from reaching Qt, which cannot unwind and may crash on it.

Every subclass of a Qt class is guarded as it is defined, so pyqtgraph's and other people's are too.
"""

import logging
import platform
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from types import FunctionType, MethodDescriptorType
from typing import Any

from PySide6.QtCore import QRectF
from shiboken6 import Shiboken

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


def report(error: BaseException) -> None:
    if not is_unexpected(error):
        return
    # The message may differ from tick to tick, so an error is known by where it arose.
    frames = traceback.walk_tb(error.__traceback__)
    key = type(error), tuple((frame.f_code.co_filename, line) for frame, line in frames)[-1:]
    before, _last_seen[key] = _last_seen.get(key), (now := time.monotonic())
    if before is None or now - before > _QUIET:
        text = f"{_versions()}\n\n{''.join(traceback.format_exception(error))}"
        for listener in tuple(listeners):
            listener(explain(error), text)
        with suppress(OSError):
            print(text, file=sys.stderr)


def catch_all(show_expected: Callable[[BaseException], object]) -> None:
    """Take the errors that nothing else catches. `show_expected` is called on the GUI thread only."""
    sys.excepthook = lambda _, error, __: report(error) if is_unexpected(error) else show_expected(error)
    threading.excepthook = lambda failure: report(failure.exc_value) if failure.exc_value else None
    logging.getLogger("vispy").addFilter(_note_logged)


def _note_logged(record: logging.LogRecord) -> bool:
    """vispy catches what goes wrong while it draws, and only logs it."""
    if record.levelno >= logging.ERROR and (error := sys.exc_info()[1]):
        report(error)
    return True


def _versions() -> str:
    loaded = {name: getattr(sys.modules.get(name), "__version__", None) for name in _LIBRARIES}
    libraries = ", ".join(f"{name} {version}" for name, version in loaded.items() if version)
    return (
        f"picasso-gui {__version__}, Python {platform.python_version()}, {platform.platform()}\n{libraries}"
    )


_CALLED_BY_QT = re.compile(
    r"event|.*(Event|Filter|Hint|Change)|paint(GL)?|(initialize|resize)GL|draw(Back|Fore)ground|boundingRect"
    r"|shape|(hasH|h)eightForWidth|data|headerData|flags|(row|column)Count"
)
_EMPTY_RESULTS: dict[str, Callable[[], object]] = {
    "boundingRect": QRectF,
    "rowCount": int,
    "columnCount": int,
}
"""For methods that Qt leaves wholly to a subclass."""


def guard_overrides() -> None:
    """Call it once. It covers the classes that exist, those to come, and methods set on them later."""
    base: Any = Shiboken.Object
    metaclass: Any = type(base)
    set_attribute = metaclass.__setattr__

    def on_subclass(kind: type, /, **options: object) -> None:
        super(base, kind).__init_subclass__(**options)
        _guard_class(kind)

    def on_assignment(kind: type, name: str, value: object) -> None:
        set_attribute(kind, name, _guarded(kind, name, value))

    base.__init_subclass__ = classmethod(on_subclass)
    metaclass.__setattr__ = on_assignment
    kinds = [base]
    while kinds:
        _guard_class(kind := kinds.pop())
        kinds += type.__subclasses__(kind)


@contextmanager
def errors_raised() -> Iterator[None]:
    """For drawing into a file, where a part that failed must not just be missing."""
    errors: list[BaseException] = []
    hook, sys.excepthook = sys.excepthook, lambda _, error, __: errors.append(error)
    try:
        yield
    finally:
        sys.excepthook = hook
    if errors:
        raise errors[0]


def _guard_class(kind: type) -> None:
    """An override may come from a mixin, which is no Qt class itself."""
    for owner in kind.__mro__:
        if (owner is kind or not issubclass(owner, Shiboken.Object)) and not _is_from_qt(owner):
            for name, value in list(vars(owner).items()):
                if (guarded := _guarded(kind, name, value)) is not value:
                    setattr(owner, name, guarded)


def _is_from_qt(kind: type) -> bool:
    return kind.__module__.startswith("PySide6.")


def _qt_method(kind: type, name: str) -> Any:
    methods = (vars(owner).get(name) for owner in kind.__mro__ if _is_from_qt(owner))
    return next((method for method in methods if isinstance(method, MethodDescriptorType)), None)


def _guarded(kind: type, name: str, method: object) -> object:
    if not isinstance(method, FunctionType) or getattr(method, "guard", None) is method:
        return method
    if not _qt_method(kind, name):
        return method

    @wraps(method)
    def guard(self: object, /, *arguments: object, **options: object) -> object:
        try:
            return method(self, *arguments, **options)
        except Exception as error:
            # A method such as `close` raises to its caller. PySide crashes only on an exception that
            # Python 3.11 has not yet made an instance of, and catching it has done that.
            if not _CALLED_BY_QT.fullmatch(name):
                raise
            # This ends any QPainter that the method left open.
            traceback.clear_frames(error.__traceback__)
            sys.excepthook(type(error), error, error.__traceback__)
        with suppress(Exception):
            return _qt_method(type(self), name)(self, *arguments)
        return _EMPTY_RESULTS.get(name, type(None))()

    vars(guard)["guard"] = guard
    return guard
