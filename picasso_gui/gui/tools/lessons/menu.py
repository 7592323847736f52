"""The Lessons menu, and the offer at the first start. All else is imported when a lesson is wanted."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QEvent
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from picasso_gui.gui import widgets
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.widgets import Line, row, tool_button

if TYPE_CHECKING:
    from picasso_gui.experiments.lessons import Lesson
    from picasso_gui.gui.base_page import BasePage
    from picasso_gui.gui.shell.window import Window
    from picasso_gui.gui.tools.lessons.player import LessonPlayer

_OFFERED = "lessons_offered"


class LessonOffer(QWidget):
    def __init__(self, window: "Window", choose: Callable[[], object]) -> None:
        super().__init__()
        self._window = window
        browse = tool_button("Browse the lessons (Ctrl+L)", choose)
        browse.setObjectName("news")
        words = Line("New here? Short lessons walk through both methods, a step at a time.")
        layout = row((words, 1), browse, tool_button("✕", self.hide, "Dismiss"))
        layout.setContentsMargins(12, 0, 10, 6)
        self.setLayout(layout)
        window.strips.addWidget(self)
        self.hide()

    def changeEvent(self, event: QEvent) -> None:
        if self.isVisible() and self._window.theme.presenting:
            self.hide()


class Lessons(QMenu):
    def __init__(self, window: "Window") -> None:
        super().__init__("&Lessons", window)
        self._window = window
        self.player: LessonPlayer | None = None
        self._own_file: Path | None = None
        """Where the next step is saved."""
        self._reading = Job("lesson", self)
        self._reading.failed.connect(window.show_error)
        self._add("&Choose a lesson…", "Ctrl+L", self.choose)
        self._add("&Open a lesson file…", "", self._ask_file)
        self.addSeparator()
        self._while_active = [
            self._add("&Next step", "PgDown", partial(self.move_by, 1)),
            self._add("&Previous step", "PgUp", partial(self.move_by, -1)),
            self._add("&Back to the script", "B", partial(self.move_by, 0)),
            self._add("&End the lesson", "Ctrl+W", self.end),
        ]
        self.addSeparator()
        self._add("&Save this as a lesson step…", "Ctrl+Shift+L", self.save_step)
        self._refresh()
        self.offer = LessonOffer(window, self.choose)
        window.menuBar().addMenu(self)
        window.page_shown.connect(self._offer_once)
        window.closing.connect(self._reading.close)

    @property
    def active(self) -> bool:
        return bool(self.player and self.player.lesson)

    def open(self, path_or_name: Path | str) -> None:
        self._reading.start(partial(_read, path_or_name), self._begin)

    def move_by(self, steps: int) -> None:
        if self.player:
            self.player.move(steps)

    def end(self) -> None:
        if self.player:
            self.player.end()

    def choose(self) -> None:
        from picasso_gui.gui.tools.lessons.dialogs import LessonChooser

        lesson = self.player.lesson if self.player else None
        chooser = LessonChooser(self._window, lesson.path if lesson else None)
        chooser.chosen.connect(self.open)
        chooser.considered.connect(self.prepare)
        chooser.open()
        self.prepare(chooser.path)

    def prepare(self, path: Path) -> None:
        """Make a lesson's first run while it is only being considered."""
        self._reading.start(
            partial(_read, path), lambda lesson: self._direct().prefetcher.want(lesson.steps[:1])
        )

    def save_step(self) -> None:
        if page := self._window.page:
            from picasso_gui.gui.tools.lessons.dialogs import StepDialog

            dialog = StepDialog(page, self._own_file)
            dialog.saved.connect(self._confirm)
            dialog.open()

    def _add(self, words: str, key: str, action: Callable[[], object]) -> QAction:
        made = self.addAction(words, QKeySequence(key), action)
        self._window.addAction(made)
        return made

    def _ask_file(self) -> None:
        if path := widgets.ask_file(self._window, "Open a lesson", [".toml"]):
            self.open(path)

    def _direct(self) -> "LessonPlayer":
        from picasso_gui.gui.tools.lessons.player import LessonPlayer

        if self.player is None:
            self.player = LessonPlayer(self._window)
            self.player.ended.connect(self._refresh)
            self.player.more_wanted.connect(self.choose)
        return self.player

    def _begin(self, lesson: "Lesson") -> None:
        from picasso_gui.experiments.lessons import is_shipped

        if not is_shipped(lesson.path):
            self._own_file = lesson.path
        self._window.settings.setValue(_OFFERED, True)
        self._window.banner.hide()
        self.offer.hide()
        self._direct().begin(lesson)
        self._refresh()

    def _confirm(self, lesson: "Lesson") -> None:
        self._own_file = lesson.path
        self._window.banner.show_news(f"Saved as step {len(lesson.steps)} of {lesson.path}")
        if (player := self.player) and player.lesson and player.lesson.path == lesson.path:
            player.number = min(player.number, len(lesson.steps) - 1)
            player.lesson = lesson
            player.bar.show_step(lesson, player.number)

    def _refresh(self) -> None:
        for action in self._while_active:
            action.setEnabled(self.active)

    def _offer_once(self, page: "BasePage") -> None:
        """Under the first demo of the first start. It goes when another page is shown."""
        settings = self._window.settings
        is_due = page.name == "search" and not settings.value(_OFFERED)
        self.offer.setVisible(is_due)
        if is_due:
            settings.setValue(_OFFERED, True)


def _read(path_or_name: Path | str) -> "Lesson":
    from picasso_gui.experiments.lessons import load_lesson

    import_module("picasso_gui.gui.tools.lessons.player")  # Here, off the GUI thread.
    return load_lesson(path_or_name)
