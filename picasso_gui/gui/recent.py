"""The files and folders that were last opened, kept between starts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QMenu

from picasso_gui.gui.assets import RESOURCES

_MOST = 10


class RecentMenu(QMenu):
    """It never looks at the disk itself, as a network drive that has gone would stall the window."""

    def __init__(self, settings: QSettings, open_path: Callable[[Path], object], parent: QMenu) -> None:
        super().__init__("Open &recent", parent)
        self._settings, self._open = settings, open_path
        self.aboutToShow.connect(self._fill)

    @property
    def paths(self) -> list[Path]:
        stored = self._settings.value("recent")
        # An INI file gives a list of one back as its item.
        names = stored if isinstance(stored, list) else [stored]
        return [Path(name) for name in names if name and isinstance(name, str)]

    def add(self, path: Path | None) -> None:
        if path and not (path := path.absolute()).is_relative_to(RESOURCES):
            self._store([path, *(other for other in self.paths if other != path)])

    def forget(self, path: Path) -> None:
        self._store([other for other in self.paths if other != path.absolute()])

    def _store(self, paths: list[Path]) -> None:
        self._settings.setValue("recent", list(map(str, paths[:_MOST])))

    def _fill(self) -> None:
        self.clear()
        for path in self.paths:
            folder = self.fontMetrics().elidedText(str(path.parent), Qt.TextElideMode.ElideMiddle, 320)
            words = " ".join(f"{path.name} — {folder}".split()).replace("&", "&&")
            self.addAction(words, partial(self._open, path))
        if self.paths:
            self.addSeparator()
            self.addAction("Clear the list", partial(self._store, []))
        else:
            self.addAction("Nothing yet").setEnabled(False)
