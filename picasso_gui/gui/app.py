"""Starting Qt and the window."""

import signal
from collections.abc import Mapping
from pathlib import Path

from PySide6 import QtCore, QtGui, QtWidgets
from PySide6.QtWidgets import QApplication

from picasso_gui.gui import error_reporting
from picasso_gui.gui.shell import window as placement
from picasso_gui.gui.shell.window import Window
from picasso_gui.gui.widgets import icon
from picasso_gui.process import configure_window_process


def application() -> QApplication:
    """Set up the process for a window, and return its `QApplication`."""
    configure_window_process()
    if isinstance(app := QApplication.instance(), QApplication):
        return app
    _make_qt_classes()
    app = QApplication(["picasso-gui"])
    app.setStyle("Fusion")
    app.setWindowIcon(icon("app", ""))
    return app


def open_window(
    path: Path | None = None, panel: str | None = None, values: Mapping[str, object] | None = None
) -> int:
    app = application()
    window = Window()
    error_reporting.catch_all(window.show_error)
    signal.signal(signal.SIGINT, lambda *_: window.close())
    window.show()
    if path:
        window.open(path)
    else:
        window.show_panel(panel or placement.last_panel(window.settings), values)
    return app.exec()


def _make_qt_classes() -> None:
    """PySide makes each on first use. If pyqtgraph's import does so on a worker, an event can crash on it."""
    for module in (QtCore, QtGui, QtWidgets):
        for name in dir(module):
            getattr(module, name)
