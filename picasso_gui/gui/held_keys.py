"""Making a held key count once, also where Qt fails to mark its repeats."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget


class HeldKeyFilter(QObject):
    """Drops the repeats that lack `isAutoRepeat()`, in the whole window that shows `owner`.

    X11 sends a repeat as a release and a press at one instant. Qt marks them only if it finds both in its
    queue, which on a busy machine it often does not.
    """

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._owner = owner
        self._released: tuple[int, int] | None = None
        owner.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and (window := self._owner.window().windowHandle()):
            # The native window sees each key before any shortcut or widget does.
            window.installEventFilter(self)
        if not isinstance(event, QKeyEvent) or not event.timestamp():
            return False
        stroke = event.nativeScanCode() or event.key(), event.timestamp()
        if event.type() == QEvent.Type.KeyRelease:
            self._released = stroke
        elif stroke == self._released and not event.isAutoRepeat():
            event.accept()  # For a ShortcutOverride, this keeps the shortcut from firing.
            return True
        return False
