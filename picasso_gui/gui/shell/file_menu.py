"""The File menu: opening, and writing in the background.

The files and folders that were last opened, kept between starts.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMenu

from picasso_gui.gui import widgets
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.widgets import RESOURCES

if TYPE_CHECKING:
    from picasso_gui.gui.shell.window import Window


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


class FileMenu(QMenu):
    def __init__(self, window: "Window") -> None:
        super().__init__("&File", window)
        self._window = window
        self._saving = Job("saving", self, in_order=True)
        self._saving.failed.connect(window.show_error)
        window.closing.connect(self._saving.close)
        self._add("&Open…", "Ctrl+O", lambda: self._open(widgets.ask_file(window, "Open")))
        self._add("Open &folder…", "Ctrl+Shift+O", lambda: self._open(widgets.ask_folder(window, "Open")))
        self.recent = RecentMenu(window.settings, window.open, self)
        self.addMenu(self.recent)
        examples = self.addMenu("E&xamples")
        for path in sorted((RESOURCES / "presets").glob("*.json")):
            examples.addAction(path.stem.replace("-", " ").capitalize(), partial(window.open, path))
        self.addSeparator()
        self._add("&Save preset…", "Ctrl+S", self._save_preset)
        self._add("&Export results…", "Ctrl+E", self._export)
        self.after_exports = self.addSeparator()
        self._add("&Quit", "Ctrl+Q", window.close)

    def save(self, work: Callable[[], object], success: str) -> None:
        banner = self._window.banner
        if self._saving.run:
            banner.show_error("Still writing the last export. Try again when it is done.")
        else:
            banner.show_news("Writing…")
            self._saving.start(work, lambda _: banner.show_news(success))

    def _add(self, words: str, key: str, action: Callable[[], object]) -> None:
        # On the window too, so that the key works while the menu bar is hidden.
        self._window.addAction(self.addAction(words, QKeySequence(key), action))

    def _open(self, path: Path | None) -> None:
        if path:
            self._window.open(path)

    def _save_preset(self) -> None:
        from picasso_gui.experiments.presets import save_preset

        page = self._window.page
        if page and (path := widgets.ask_new_file(self._window, "Save preset", f"{page.name}.json")):
            self.save(partial(save_preset, path, page.name, page.parameters), f"Saved {path}")

    def _export(self) -> None:
        from picasso_gui.files.writing import unused_name

        page = self._window.page
        if page and (parent := widgets.ask_folder(self._window, "Export results into")):
            folder = unused_name(parent / f"{page.name}-results")
            self.save(partial(page.export_job(), folder), f"Exported to {folder}")
