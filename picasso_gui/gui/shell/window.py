"""The main window. It shows at once, and loads each panel in the background when it is first wanted.

The window's size, position and panel, kept between starts.

The list of panels.
"""

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt, QTimer, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeySequence,
    QResizeEvent,
)
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QMainWindow,
    QSizePolicy,
    QStackedWidget,
    QToolButton,
    QWidget,
)

from picasso_gui.errors import InputError, explain
from picasso_gui.experiments import PANELS, parameters_of
from picasso_gui.gui import error_reporting
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.keys import HeldKeyFilter, shortcut
from picasso_gui.gui.shell.file_menu import FileMenu
from picasso_gui.gui.theme import DARK, LIGHT, THEMES, Theme, apply_theme
from picasso_gui.gui.tools.export.menu import Exports
from picasso_gui.gui.tools.lessons.menu import Lessons
from picasso_gui.gui.tools.presenter import Presenter
from picasso_gui.gui.widgets import column, icon, row, tool_button
from picasso_gui.gui.widgets.status import Banner, ErrorReport, StatusOverlay
from picasso_gui.process import COLLECTION_SECONDS, GarbageCollector

if TYPE_CHECKING:
    from picasso_gui.gui.base_page import BasePage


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


_SMALLEST_ICON, _LARGEST_ICON, _PADDING = 14, 28, 20


class Sidebar(QFrame):
    chosen = Signal(str)

    def __init__(self, window: QWidget) -> None:
        """The keys belong to `window`, so that they work while the sidebar is hidden."""
        super().__init__()
        self.setObjectName("sidebar")
        self.buttons: dict[str, QToolButton] = {}
        group = QButtonGroup(self)
        for place, (name, listing) in enumerate(PANELS.items(), 1):
            key = f"Ctrl+{place}"
            button = tool_button(listing.title, partial(self.chosen.emit, name), f"{listing.purpose} ({key})")
            # A button's own shortcut acts 100 ms late, so the next key would reach the old panel.
            shortcut(key, "Go to a panel", window, button.click)
            button.setCheckable(True)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
            group.addButton(button)
            self.buttons[name] = button
        self.setLayout(column(*self.buttons.values(), None, spacing=3, margin=6))
        self.setMinimumHeight(self._height_with(_SMALLEST_ICON))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a low screen the icons give way."""
        spare = (self.height() - self._height_with(0)) // len(self.buttons)
        side = min(max(spare, _SMALLEST_ICON), _LARGEST_ICON)
        for button in self.buttons.values():
            button.setIconSize(QSize(side, side))

    def _height_with(self, icon_side: int) -> int:
        return len(self.buttons) * (icon_side + self.fontMetrics().height() + _PADDING) + _PADDING

    def set_theme(self, theme: Theme) -> None:
        for name, button in self.buttons.items():
            button.setIcon(icon(name, theme.accent))


class Window(QMainWindow):
    page_shown = Signal(object)
    """A page asked for with `show_panel` is now on screen, with its values."""
    closing = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("picasso-gui")
        room = self.screen().availableSize()
        # A stated minimum, so that no page can push the window past the screen.
        self.setMinimumSize(QSize(940, 480).boundedTo(room))
        self.resize(QSize(1280, 720).boundedTo(room))
        self.settings = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "picasso-gui", "window"
        )
        restore_geometry(self, self.settings)
        self.pages: dict[str, BasePage] = {}
        self._wanted_values: dict[str, Mapping[str, object]] = {}
        self.setAcceptDrops(True)
        self._collector = GarbageCollector()
        self._collecting = QTimer(self, interval=round(1000 * COLLECTION_SECONDS))
        self._collecting.timeout.connect(self._collector.collect)
        HeldKeyFilter(self)
        self._loading = Job("loading", self)
        self.sidebar = Sidebar(self)
        self.sidebar.chosen.connect(self.show_panel)
        self.banner, self.report = Banner(), ErrorReport()
        self._blank = StatusOverlay(self._loading.cancel)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._blank)
        self._blank.show_message("")
        centre = QWidget()
        self.strips = column(self.report, self.banner, (self._stack, 1), spacing=0)
        """The page, and the bars above and below it."""
        centre.setLayout(row(self.sidebar, (self.strips, 1), spacing=0))
        self.setCentralWidget(centre)
        self._add_menus()
        self.lessons = Lessons(self)
        self.presenter = Presenter(self)
        self._stack.currentChanged.connect(self._size_to_page)
        self.exports = Exports(self)
        self._loading.failed.connect(self.show_error)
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
            self._loading.start(lambda: _page_class(name), partial(self._add_page, name))

    def open(self, path: Path) -> None:
        """Open a preset or data in the panel that it belongs to."""
        self.banner.hide()
        recent = self.file_menu.recent
        recent.forget(path)  # It comes back, at the top, if it still opens.
        if path.suffix.lower() == ".toml":
            recent.add(path if path.is_file() else None)
            self.lessons.open(path)
            return
        current = self.page.name if self.page else None

        def read() -> tuple[str, Mapping[str, object]]:
            from picasso_gui.experiments.opening import destination

            return destination(path, current)

        def show(found: tuple[str, Mapping[str, object]]) -> None:
            recent.add(path)
            self.show_panel(*found)

        self._loading.start(read, show)

    def set_theme(self, theme: Theme) -> None:
        """While presenting, the window takes the projector's version of `theme`."""
        self.theme = theme = self.presenter.dress(theme)
        self.presenter.expect_new_cards()
        apply_theme(theme)
        self._dark.setChecked(theme.name == DARK.name)
        self.sidebar.set_theme(theme)
        if self.page:
            self.page.set_theme(theme)

    def show_error(self, error: BaseException) -> None:
        if error_reporting.is_unexpected(error):
            error_reporting.report(error)
            return
        self.banner.show_error(explain(error))
        if not self.pages and not self._loading.run and isinstance(error, InputError | OSError):
            self.show_panel(next(iter(PANELS)))

    def closeEvent(self, event: QCloseEvent) -> None:
        keep_geometry(self, self.settings)
        if self.page:
            keep_panel(self.page.name, self.settings)
        self.report.release()
        self._loading.close()
        self.closing.emit()
        while self.pages:
            self.pages.popitem()[1].release()
        self._collecting.stop()
        self._collector.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped(event):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if paths := _dropped(event):
            # Several files stand for the folder that holds them.
            self.open(paths[0] if len(paths) == 1 else paths[0].parent)

    def _add_page(self, name: str, kind: "type[BasePage]") -> None:
        if not self._collecting.isActive():
            self._collector.freeze()
            self._collecting.start()
        page = self.pages[name] = kind(name, self._stack)
        self._wanted_values.setdefault(page.name, {})
        self._size_to_page()
        self._stack.addWidget(page)
        page.panel_wanted.connect(self.show_panel)
        if (form := getattr(page, "form", None)) and "data" in form.fields:
            form.fields["data"].edited.connect(self.file_menu.recent.add)
        self._enter_later(page)

    def _enter(self, page: "BasePage") -> None:
        """Dress the page, start it and show it, each in a turn of its own of the event loop."""
        if page.theme is not self.theme:
            page.set_theme(self.theme)
            self._enter_later(page)
        elif page.name in self._wanted_values:
            page.set_values(self._wanted_values.pop(page.name))
            self._enter_later(page)
        else:
            self._stack.setCurrentWidget(page)
            page.setFocus()
            self.page_shown.emit(page)

    def _enter_later(self, page: "BasePage") -> None:
        self._loading.start(lambda: page, self._enter)

    def _size_to_page(self) -> None:
        """Only the page in view has a say in how small the window may be."""
        for page in self.pages.values():
            policy = QSizePolicy.Policy.Preferred if page is self.page else QSizePolicy.Policy.Ignored
            page.setSizePolicy(policy, policy)

    def _add_menus(self) -> None:
        self.file_menu = FileMenu(self)
        self.menuBar().addMenu(self.file_menu)
        self.view_menu = self.menuBar().addMenu("&View")
        self._dark = self.view_menu.addAction("&Dark theme", QKeySequence("Ctrl+D"), self._switch_theme)
        self._dark.setCheckable(True)
        self.addAction(self._dark)

    def _switch_theme(self) -> None:
        self.set_theme(LIGHT if self.theme.name == DARK.name else DARK)
        self.settings.setValue("theme", self.theme.name)


def _page_class(name: str) -> "type[BasePage]":
    """Import and build all that can be off the GUI thread."""
    from picasso_gui.gui.page import Page

    parameters_of(name).checked({})
    return getattr(import_module(f"picasso_gui.gui.panels.{name}"), "PAGE", Page)


def _dropped(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
