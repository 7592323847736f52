"""Garbage collection on the GUI thread only: on a worker it can destroy a QObject there, and crash."""

import atexit
import gc
import sys

from PySide6.QtCore import QObject, QTimer

_FULL_EVERY = 20
# Python's last collections would keep the process for a second after its window has gone.
atexit.register(gc.freeze)


class Collector(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self._rounds = 0
        self._timer = QTimer(self, interval=500)
        self._timer.timeout.connect(self._collect)
        self._timer.start()
        self._frozen_modules = 0

    def close(self) -> None:
        self._timer.stop()
        gc.unfreeze()
        gc.enable()

    def _collect(self) -> None:
        # What imports create lives for ever, and walking it would freeze the window for 75 ms.
        if len(sys.modules) > self._frozen_modules:
            self._frozen_modules = len(sys.modules)
            gc.freeze()
        self._rounds += 1
        gc.collect(1 if self._rounds % _FULL_EVERY else 2)
