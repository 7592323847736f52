"""The main window. It shows at once, and loads each panel in the background when it is first wanted."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QWidget

from picasso_gui.errors import InputError, explain
from picasso_gui.experiments import PANELS, parameters_of
from picasso_gui.files.writing import unused_name
from picasso_gui.gui import dialogs
from picasso_gui.gui.assets import RESOURCES
from picasso_gui.gui.banner import Banner
from picasso_gui.gui.collector import Collector
from picasso_gui.gui.cover import Cover
from picasso_gui.gui.sidebar import Sidebar
from picasso_gui.gui.task import Task
from picasso_gui.gui.theme import DARK, LIGHT, THEMES, Theme, apply_theme
from picasso_gui.gui.widgets import column, row

if TYPE_CHECKING:
    from picasso_gui.gui.base_page import BasePage


class Window(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("picasso-gui")
        self.resize(1280, 720)
        self.settings = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "picasso-gui", "window"
        )
        self.pages: dict[str, BasePage] = {}
        self._wanted_values: dict[str, Mapping[str, object]] = {}
        self.setAcceptDrops(True)
        self._collector = Collector(self)
        self._loading, self._saving = Task("loading", self), Task("saving", self)
        self.sidebar = Sidebar()
        self.sidebar.chosen.connect(self.show_panel)
        self.banner = Banner()
        self._blank = Cover(self._loading.cancel)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._blank)
        self._blank.show_message("")
        centre = QWidget()
        centre.setLayout(row(self.sidebar, (column(self.banner, (self._stack, 1), spacing=0), 1), spacing=0))
        self.setCentralWidget(centre)
        self._add_menus()
        for task in (self._loading, self._saving):
            task.failed.connect(self.show_error)
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.theme = THEMES.get(str(self.settings.value("theme")), DARK if system_is_dark else LIGHT)
        self.set_theme(self.theme)

    @property
    def page(self) -> "BasePage | None":
        """The page on screen; None while it loads."""
        return next((page for page in self.pages.values() if page is self._stack.currentWidget()), None)

    def show_panel(self, name: str, values: Mapping[str, object] | None = None) -> None:
        """Go to a panel. With `values`, it starts again with those parameters and defaults for the rest."""
        self.sidebar.buttons[name].setChecked(True)
        if values is not None:
            self._wanted_values[name] = values
        if name in self.pages:
            self._loading.cancel()
            self._enter(self.pages[name])
        else:
            self._stack.setCurrentWidget(self._blank)
            self._blank.show_message(f"Loading {PANELS[name].title}…")
            self._loading.start(
                lambda: _page_class(name), lambda kind: self._add_page(kind(name, self._stack))
            )

    def open(self, path: Path) -> None:
        """Open a preset or data in the panel that it belongs to."""
        self.banner.hide()
        current = self.page.name if self.page else None

        def read() -> tuple[str, Mapping[str, object]]:
            from picasso_gui.experiments.opening import destination

            return destination(path, current)

        self._loading.start(read, lambda found: self.show_panel(*found))

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme
        apply_theme(theme)
        self._dark.setChecked(theme is DARK)
        self.sidebar.set_theme(theme)
        if self.page:
            self.page.set_theme(theme)

    def show_error(self, error: BaseException) -> None:
        self.banner.show_error(explain(error))
        if not self.pages and not self._loading.run and isinstance(error, InputError | OSError):
            self.show_panel(next(iter(PANELS)))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._loading.close()
        self._saving.finish()
        while self.pages:
            self.pages.popitem()[1].release()
        self._collector.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := _dropped(event):
            # Several files stand for the folder that holds them.
            self.open(paths[0] if len(paths) == 1 else paths[0].parent)

    def _add_page(self, page: "BasePage") -> None:
        self.pages[page.name] = page
        self._wanted_values.setdefault(page.name, {})
        self._stack.addWidget(page)
        page.panel_wanted.connect(self.show_panel)
        self._enter_later(page)

    def _enter(self, page: "BasePage") -> None:
        """Start the page, dress it and show it, each in a turn of its own of the event loop."""
        if page.name in self._wanted_values:
            page.set_values(self._wanted_values.pop(page.name))
            self._enter_later(page)
        elif page.theme is not self.theme:
            page.set_theme(self.theme)
            self._enter_later(page)
        else:
            self._stack.setCurrentWidget(page)
            page.setFocus()

    def _enter_later(self, page: "BasePage") -> None:
        self._loading.start(lambda: page, self._enter)

    def _add_menus(self) -> None:
        file = self.menuBar().addMenu("&File")
        entries: list[tuple[str, str, Callable[[], object]]] = [
            ("&Open preset or data…", "Ctrl+O", lambda: self._open_chosen(dialogs.ask_file(self, "Open"))),
            ("Open &folder…", "Ctrl+Shift+O", lambda: self._open_chosen(dialogs.ask_folder(self, "Open"))),
            ("&Save preset…", "Ctrl+S", self._save_preset),
            ("&Export results…", "Ctrl+E", self._export),
            ("&Quit", "Ctrl+Q", self.close),
        ]
        for words, key, action in entries:
            file.addAction(words, QKeySequence(key), action)
        examples = QMenu("E&xamples", file)
        file.insertMenu(file.actions()[2], examples)
        for path in sorted((RESOURCES / "presets").glob("*.json")):
            examples.addAction(path.stem.replace("-", " ").capitalize(), partial(self.open, path))
        view = self.menuBar().addMenu("&View")
        self._dark = view.addAction("&Dark theme", QKeySequence("Ctrl+D"), self._switch_theme)
        self._dark.setCheckable(True)

    def _switch_theme(self) -> None:
        self.set_theme(LIGHT if self.theme is DARK else DARK)
        self.settings.setValue("theme", self.theme.name)

    def _open_chosen(self, path: Path | None) -> None:
        if path:
            self.open(path)

    def _save_preset(self) -> None:
        from picasso_gui.experiments.presets import save_preset

        if (page := self.page) and (path := dialogs.ask_new_file(self, "Save preset", f"{page.name}.json")):
            name, parameters = page.name, page.parameters
            self._save(lambda: save_preset(path, name, parameters), f"Saved {path}")

    def _export(self) -> None:
        if (page := self.page) and (parent := dialogs.ask_folder(self, "Export results into")):
            folder = unused_name(parent / f"{page.name}-results")
            self._save(partial(page.export_job(), folder), f"Exported to {folder}")

    def _save(self, work: Callable[[], object], success: str) -> None:
        if self._saving.run:
            self.banner.show_error("Still writing the last export. Try again when it is done.")
        else:
            self.banner.show_news("Writing…")
            self._saving.start(work, lambda _: self.banner.show_news(success))


def _page_class(name: str) -> "type[BasePage]":
    """Import and build all that can be off the GUI thread."""
    from picasso_gui.gui.page import Page

    parameters_of(name).checked({})
    return getattr(import_module(f"picasso_gui.gui.panels.{name}"), "PAGE", Page)


def _dropped(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
