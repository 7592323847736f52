"""The window's size, position and panel, kept between starts."""

from PySide6.QtCore import QByteArray, QSettings
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments import PANELS


def restore_geometry(window: QWidget, settings: QSettings) -> None:
    """Qt brings the window back into view if its screen has gone."""
    if isinstance(stored := settings.value("geometry"), QByteArray):
        window.restoreGeometry(stored)


def keep_geometry(window: QWidget, settings: QSettings) -> None:
    """The next start should not be full screen because a talk ended that way."""
    if not window.isFullScreen():
        settings.setValue("geometry", window.saveGeometry())


def last_panel(settings: QSettings) -> str:
    name = str(settings.value("panel"))
    return name if name in PANELS else next(iter(PANELS))


def keep_panel(name: str, settings: QSettings) -> None:
    settings.setValue("panel", name)
