"""Garbage collection on the GUI thread only: on a worker it can destroy a QObject there, and crash.

Keeping the process from swelling over a long class.
"""

import atexit
import ctypes
import gc
import sys
import time

from PySide6.QtCore import QObject, QTimer

_INTERVAL = 500
_FULL_AFTER, _FULL_AT_LATEST = 10, 120
"""Rounds between full collections, which take about 60 ms: in a pause after work, and otherwise."""
_WORK_FOR_FULL = 1.0
"""Seconds of drawing. Less leaves little garbage, and someone answering questions should feel no hitch."""
_IDLE_SHARE = 0.1
# Python's last collections would keep the process for a second after its window has gone.
atexit.register(gc.freeze)


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._rounds = 0
        self._worked, self._worked_at_full = time.process_time(), time.thread_time()
        self._timer = QTimer(self, interval=_INTERVAL)
        self._timer.timeout.connect(self._collect)

    def start(self) -> None:
        """Call it between the first panel's imports and its first run. Later calls do nothing.

        Walking what the imports made would hold up the window for 75 ms, so it is frozen. A frozen cycle is
        never freed, so nothing is frozen once there are runs.
        """
        if not self._timer.isActive():
            gc.freeze()
            self._timer.start()

    def close(self) -> None:
        self._timer.stop()
        gc.unfreeze()
        gc.enable()

    def _collect(self) -> None:
        # It is no pause while a solver works: its next picture would be held up.
        is_idle = time.process_time() - self._worked < _IDLE_SHARE * _INTERVAL / 1000
        is_due = is_idle and time.thread_time() - self._worked_at_full > _WORK_FOR_FULL
        self._rounds = (self._rounds + 1) * (self._rounds < (_FULL_AFTER if is_due else _FULL_AT_LATEST))
        gc.collect(1 if self._rounds else 2)
        self._worked = time.process_time()
        if not self._rounds:
            self._worked_at_full = time.thread_time()


_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call before any thread starts.

    glibc gives new threads heaps of their own, and each keeps what was freed in it. Every run and every
    drawn picture has a short-lived thread, so looping lessons would hold on to hundreds of megabytes.
    """
    _glibc("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    _glibc("malloc_trim", 0)


def _glibc(name: str, *numbers: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*numbers)
