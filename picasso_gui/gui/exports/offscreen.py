"""Qt for a process that shows no window."""

import os
import sys

from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from picasso_gui.gui.theme import LIGHT, apply_theme


def start_qt(*, opengl: bool = False, ratio: float = 1) -> None:
    """Does nothing if Qt runs already. Only a screen, if there is one, can lend `opengl`."""
    if QApplication.instance():
        return
    # Elsewhere there always is a desktop, and the offscreen platform would find no fonts.
    offscreen = sys.platform == "linux" and not (
        opengl and any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))
    )
    os.environ["QT_SCALE_FACTOR"] = str(ratio)
    qInstallMessageHandler(_print_unless_noise)
    QApplication(["picasso-gui", *["-platform", "offscreen"] * offscreen]).setStyle("Fusion")
    apply_theme(LIGHT)


def _print_unless_noise(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)
