"""The export commands, in the File menu and under a right click. What does the work loads on first use."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QPoint, Qt, Slot
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from picasso_gui.errors import InputError
from picasso_gui.experiments import PANELS, declaration_of
from picasso_gui.gui import widgets
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.widgets import Line, ProgressBar, row
from picasso_gui.gui.widgets.card import Card

if TYPE_CHECKING:
    from picasso_gui.gui.shell.window import Window

_FILMS = {".gif": "&GIF…", ".webp": "&WebP…", ".mp4": "&MP4…"}


class Exports(QObject):
    def __init__(self, window: "Window") -> None:
        super().__init__(window)
        self._window = window
        self.film_job = Job("filming", self)
        self.strip = _Strip(self._cancel)
        self._film_name = ""
        self._belief: object = None
        window.strips.insertWidget(0, self.strip)
        self.plots, self.run = QMenu("Export &plot", window), QMenu("Export &run as", window)
        for suffix, words in _FILMS.items():
            self.run.addAction(words, partial(self._save_film, suffix))
        self.code = QMenu("&Copy state as", window)
        self.code.addAction("&Python", self._copy_python)
        self.code.addAction("&Command line", self._copy_command)
        for menu in (self.plots, self.run, self.code):
            window.file_menu.insertMenu(window.file_menu.after_exports, menu)
        window.file_menu.aboutToShow.connect(self._refresh)
        window.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        window.customContextMenuRequested.connect(self._pop_up)
        window.page_shown.connect(self._follow)
        window.closing.connect(self.film_job.close)
        self.film_job.failed.connect(window.show_error)
        self.film_job.progressed.connect(self._show_progress)

    @property
    def _page(self) -> Any:
        return self._window.page

    def _refresh(self) -> None:
        page = self._page
        for menu in self.plots.findChildren(QMenu):
            menu.deleteLater()
        self.plots.clear()
        for card in page.findChildren(Card) if page else ():
            if card.isVisible():
                self._offer(card, self.plots.addMenu(_title(card)[:60].replace("&", "&&")))
        self.plots.setEnabled(not self.plots.isEmpty())
        self.run.setEnabled(bool(page) and PANELS[page.name].plays and not self.film_job.run)
        self.code.setEnabled(bool(page))

    def _pop_up(self, place: QPoint) -> None:
        card = self._window.childAt(place)
        while card and not isinstance(card, Card):
            card = card.parentWidget()
        if isinstance(card, Card) and self._page:
            self._refresh()
            menu = QMenu(self._window)
            menu.aboutToHide.connect(menu.deleteLater)
            self._offer(card, menu)
            menu.addSeparator()
            menu.addActions([self.run.menuAction(), self.code.menuAction()])
            menu.popup(self._window.mapToGlobal(place))

    def _offer(self, card: Card, menu: QMenu) -> None:
        is_drawn = self._frame() is not None or self._page.name == "label"
        menu.addAction("Cop&y picture", partial(self._copy_picture, card)).setEnabled(is_drawn)
        for suffix, words in {".png": "P&NG", ".svg": "&SVG", ".pdf": "P&DF"}.items():
            action = menu.addAction(f"Save as {words}…", partial(self._save_picture, card, suffix))
            action.setEnabled(is_drawn and (card.is_vector or suffix == ".png"))
        numbers = menu.addAction("Save numbers as CS&V…", partial(self._save_numbers, card))
        numbers.setEnabled(self._table(card) is not None)

    def _frame(self) -> Any:
        return self._belief if self._page.name == "label" else getattr(self._page, "frame", None)

    def _follow(self, page: Any) -> None:
        """The Label page keeps no frame, so its last belief is kept here."""
        if page.name == "label":
            page.controller.believed.connect(self._believe, Qt.ConnectionType.UniqueConnection)

    @Slot(object)
    def _believe(self, frame: object) -> None:
        self._belief = frame

    def _table(self, card: Card) -> Callable[[], bytes] | None:
        return None if self._frame() is None else card.numbers()

    def _copy_picture(self, card: Card) -> None:
        from picasso_gui.gui.plots.export import image_of

        QGuiApplication.clipboard().setImage(image_of(card, self._window.theme.surface, 2))
        self._window.banner.show_news("Copied the picture.")

    def _save_picture(self, card: Card, suffix: str) -> None:
        from picasso_gui.gui.plots import export

        # Drawn before the dialog opens, since the run plays on behind it.
        background, title = self._window.theme.surface, _title(card)
        if suffix == ".png":
            self._save(
                card, suffix, partial(export.png_bytes, export.image_of(card, background), {"Title": title})
            )
        elif suffix == ".svg":
            self._save(card, suffix, export.svg_job(card, background, title))
        else:
            self._save(card, suffix, partial(bytes, export.pdf_bytes(card, background, title)))

    def _save_numbers(self, card: Card) -> None:
        if table := self._table(card):
            self._save(card, ".csv", table)

    def _save(self, card: Card, suffix: str, content: Callable[[], bytes]) -> None:
        from picasso_gui.files.writing import write_whole

        words = "".join(
            letter if letter.isalnum() else " " for letter in card.accessibleName().lower()
        ).split()
        name, inputs = "-".join([self._page.name, *words[:5]])[:60], self._page.parameters.paths().values()
        if path := widgets.ask_new_file(self._window, "Export plot", name + suffix):
            self._window.file_menu.save(lambda: write_whole(path, content(), inputs=inputs), f"Saved {path}")

    def _save_film(self, suffix: str) -> None:
        from picasso_gui.experiments.lessons import LessonStep
        from picasso_gui.gui.tools.export.encoders import encoder_for
        from picasso_gui.gui.tools.export.film import Film
        from picasso_gui.gui.tools.export.render_process import render_in_process

        page, window = self._page, self._window
        try:
            encoder_for(Path(page.name + suffix))
        except InputError as error:
            window.show_error(error)
            return
        step = LessonStep(page.name, dict(page.parameters), deepcopy(page.panel.options))
        size = max(page.panel.width() + 20, 640), max(page.panel.height() + 50, 400)
        film = Film((step,), size=size, theme=window.theme, speed=page.player.speed)
        if path := widgets.ask_new_file(window, "Export run", page.name + suffix):
            self._film_name = path.name
            window.banner.hide()
            self.film_job.start(
                partial(render_in_process, film, path), lambda _: window.banner.show_news(f"Saved {path}")
            )

    def _show_progress(self) -> None:
        self.strip.setVisible(bool(self.film_job.run))
        if self.film_job.run:
            activity, share = self.film_job.run.activity
            self.strip.show_progress(f"Making {self._film_name}. {activity}…", share)

    def _cancel(self) -> None:
        self.film_job.cancel()
        self._window.banner.show_news("Cancelled the export.")

    def _copy_python(self) -> None:
        from picasso_gui.gui.tools.export.code import as_python

        self._copy(as_python(self._page.name, self._page.parameters), "Copied the Python.")

    def _copy_command(self) -> None:
        from picasso_gui.experiments.presets import save_preset
        from picasso_gui.gui.tools.export.code import as_command, preset_command

        name, parameters = self._page.name, self._page.parameters
        if declaration_of(name).has_flags:
            self._copy(as_command(name, parameters), "Copied the command.")
        elif path := widgets.ask_new_file(self._window, "Save the preset for the command", f"{name}.json"):
            QGuiApplication.clipboard().setText(preset_command(name, path))
            saved = f"Saved {path}, and copied the command that runs it."
            self._window.file_menu.save(partial(save_preset, path, name, parameters), saved)

    def _copy(self, text: str, news: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self._window.banner.show_news(news)


class _Strip(QWidget):
    def __init__(self, cancel: Callable[[], object]) -> None:
        super().__init__()
        self.words, self.bar = Line(), ProgressBar("Progress of the export")
        self.cancel = QPushButton("Cancel export")
        self.cancel.setAccessibleName("Cancel export")
        self.cancel.clicked.connect(lambda: cancel())
        layout = row((self.words, 1), (self.bar, 1), self.cancel)
        layout.setContentsMargins(10, 8, 10, 0)
        self.setLayout(layout)
        self.hide()

    def show_progress(self, words: str, share_done: float | None) -> None:
        self.words.set_text(words)
        self.bar.show_share(share_done)


def _title(card: Card) -> str:
    return card.title.text() or card.accessibleName() or "Plot"
