"""The Label page's widgets: where they are, which are visible, and which one gets a key press."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.search.views import SearchFrame
from picasso_gui.gui.base_page import BasePage
from picasso_gui.gui.panels.label import messages
from picasso_gui.gui.panels.label.controller import SessionStep
from picasso_gui.gui.panels.label.guesses import GuessesView
from picasso_gui.gui.panels.label.item_images import ItemImage
from picasso_gui.gui.panels.label.messages import NoticeView, SessionFooter, SessionHeader
from picasso_gui.gui.panels.label.question import QuestionView
from picasso_gui.gui.panels.label.summary import SummaryView
from picasso_gui.gui.plots.base import discard
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.tools.tables import TablePreviewController
from picasso_gui.gui.widgets import column
from picasso_gui.gui.widgets.card import set_key
from picasso_gui.gui.widgets.download_prompt import DownloadPrompt
from picasso_gui.gui.widgets.form import Form


class LabelLayout(BasePage):
    """The part of `LabelPage` that shows a session's step. It never changes the session."""

    KEYS = messages.KEYS

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.step: SessionStep | None = None
        """None while a session is being opened."""
        self.guesses: GuessesView | None = None
        self._model_warning_seen = False
        """Whether the user has passed a study's welcome screen, which warns if DINOv2 is missing."""
        self._lacks_model = False
        self.form = Form(LabelParameters())
        self.header, self.footer, self.offer = SessionHeader(), SessionFooter(self.notes), DownloadPrompt()
        self.question, self.notice, self.summary = QuestionView(), NoticeView(), SummaryView()
        set_key(self.question, "question")
        self._stage, self._views = QStackedWidget(), QStackedWidget()
        for view in (self.overlay, self.question, self.notice):
            self._stage.addWidget(view)
        for part in (self._stage, self.summary):
            self._views.addWidget(part)
        self._middle = column(self.header, self.error, self.offer, (self._views, 5), self.footer, spacing=6)
        self.table_preview = TablePreviewController(self, self.form, self._middle)
        self._lay_out(self.table_preview, self.form)
        self.form.data_chosen.connect(self.data_chosen)
        self.notice.changed.connect(lambda: self._stage.setCurrentWidget(self.notice))
        self.notice.participant.returnPressed.connect(lambda: self.notice.act(0))
        self.header.summary.toggled.connect(self._show_summary)
        self.header.settings.toggled.connect(self._arrange)

    @property
    def can_cancel(self) -> bool:
        is_busy = self.table_preview.is_open or self.offer.is_downloading or super().can_cancel
        return is_busy or self.summary.isVisible() or self.question.claiming

    def show_parameters(self, shown: bool) -> None:
        self.header.settings.setChecked(shown)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        if self.guesses:
            discard(self.guesses)
        self.guesses = GuessesView(theme)
        self._middle.insertWidget(self._middle.indexOf(self.footer), self.guesses, 3)
        self._arrange()

    def widgets_hidden_in_film(self) -> list[QWidget]:
        return [self.form, self.header, self.footer]

    def is_drawn(self) -> bool:
        if not self.step and (error := self.notice.error.text()):
            raise InputError(error)
        return self.step is not None

    def release(self) -> None:
        self.table_preview.release()
        self.offer.release()
        self.summary.release()
        if self.guesses:
            self.guesses.release()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.isAutoRepeat() or self.notice.participant.hasFocus():
            return
        if self.focusWidget() is not self:
            if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
                self.setFocus()
        elif self.summary.isVisible():
            self.header.summary.setChecked(event.key() != Qt.Key.Key_Escape)
        elif self.question.isVisible():
            self.question.handle_key(event)
        elif self.notice.isVisible():
            self.notice.handle_key(event)

    @property
    def _saved_file(self) -> Path | None:
        return self.step.path if self.step and self.step.on_disk else None

    def _must_warn_about_model(self, step: SessionStep) -> bool:
        return step.parameters.task == "study" and step.wants_model and not self._model_warning_seen

    def _show_no_session(self) -> None:
        self.header.show_step(None)
        self.footer.show_step(None)
        self._arrange()

    def _show_summary(self, shown: bool) -> None:
        if shown:
            self.summary.open(self._saved_file)
        self._views.setCurrentWidget(self.summary if shown else self._stage)
        self._arrange()

    def _arrange(self) -> None:
        """Show or hide each part. A study with its settings hidden shows only the question and progress."""
        now, settings = self.form.parameters, self.header.settings.isChecked()
        shows_tools = settings or now.task != "study"
        asking = self._views.currentWidget() is self._stage and self._stage.currentWidget() is self.question
        self.form.setVisible(settings)
        self.header.show_tools(shows_tools)
        self.footer.setVisible(shows_tools)
        step = self.step
        # The download prompt says that colour and gradients are in use, which is untrue with no session open.
        self.offer.strip.line.setHidden(self._lacks_model)
        self.offer.offer_if(
            self._must_warn_about_model(step) or (shows_tools and step.offers_model)
            if step
            else self._lacks_model
        )
        if self.guesses:
            self.guesses.setVisible(asking and now.show_guesses and now.task != "collect")

    def _show_posterior(self, frame: SearchFrame) -> None:
        if self.guesses:
            self.guesses.show_frame(frame)

    def _show_guesses(self, images: tuple[ItemImage, ...]) -> None:
        if self.guesses:
            self.guesses.show_images(images, named=self.form.parameters.task == "find")
