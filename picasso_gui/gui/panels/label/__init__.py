"""The Label page: it opens a session, and puts on screen whatever the session's next step needs."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from picasso_gui.errors import error_message
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session import Session
from picasso_gui.experiments.label_session.file_format import Response
from picasso_gui.experiments.label_session.items import ModelMissingError
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.sources import forget_items
from picasso_gui.gui.panels.label import messages
from picasso_gui.gui.panels.label.controller import SessionAction, SessionController, Step
from picasso_gui.gui.panels.label.item_images import picture_side
from picasso_gui.gui.panels.label.layout import LabelLayout
from picasso_gui.gui.panels.label.messages import Action, Actions
from picasso_gui.gui.panels.label.summary import export_session
from picasso_gui.gui.theme import Theme


class LabelPage(LabelLayout):
    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self._wanted = self.form.parameters
        self._file: Path | None = None
        """The session file that was asked for, if any."""
        self._folder: Path | None = None
        """Where the last participant's session is, so that the next one's joins it."""
        self._welcoming = False
        self._rereading = False
        self.controller = SessionController(self)
        self._loading = QTimer(self, interval=150)
        self._connect()
        self.controller.find_unfinished(self.footer.offer_to_resume)

    def _connect(self) -> None:
        self._loading.timeout.connect(self._show_progress)
        self.form.changed.connect(self._form_changed)
        self.gate.chosen.connect(self._use_columns)
        self.offer.ready.connect(self._reopen)
        self.controller.stepped.connect(self._show_step)
        self.controller.not_opened.connect(self._show_not_opened)
        self.controller.not_saved.connect(self._show_not_saved)
        self.controller.checked.connect(self._show_checked)
        self.controller.not_restored.connect(
            lambda error: self.footer.show_not_restored(error_message(error))
        )
        self.controller.failed.connect(lambda error: self.error.set_text(error_message(error)))
        self.controller.believed.connect(self._show_belief)
        self.controller.guessed.connect(self._show_guesses)
        self.question.answered.connect(self._answer)
        self.question.undone.connect(self._undo)
        self.question.painted.connect(self._look_around)
        self.header.new.clicked.connect(self._start_again)
        self.header.replay.clicked.connect(self._replay)
        self.summary.replay_wanted.connect(lambda path: self.panel_wanted.emit("search", {"session": path}))
        self.footer.resume_wanted.connect(lambda path: self.set_values({"session": path}))

    @property
    def parameters(self) -> LabelParameters:
        """A study file names the features in use, so that no other machine picks its own."""
        parameters, features = self.form.parameters, self.step and self.step.features
        if parameters.task == "study" and features and features.kind != "stored":
            return parameters.changed(descriptor=features.kind)
        return parameters

    def cancel(self) -> None:
        self.controller.cancel()

    def set_values(self, values: Mapping[str, object]) -> None:
        """Also takes "session", a file to resume or start, and "begin", to skip a needless welcome."""
        given = dict(values)
        file, begin = given.pop("session", None), given.pop("begin", False)
        parameters, self._folder = LabelParameters.checked(given), None
        self._announced = self._rereading = False
        self.header.settings.setChecked(parameters.task != "study")
        needs_id = parameters.task == "study" and not parameters.participant
        welcome = False if begin and not (needs_id or parameters.instructions.strip()) else None
        self._open(parameters, Path(str(file)) if file else None, welcome=welcome)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        assert self.guesses
        self.guesses.claimed.connect(self._claim)
        self._look_around()

    def export_job(self) -> Callable[[Path], object]:
        return partial(export_session, self._saved_file)

    def release(self) -> None:
        self._loading.stop()
        self.question.withdraw()
        self.controller.close()
        super().release()

    def _open(
        self, parameters: LabelParameters, file: Path | None = None, *, welcome: bool | None = None
    ) -> None:
        """Unless `welcome` says otherwise, a study and any instructions start with the welcome screen."""
        if welcome is None:
            welcome = parameters.task == "study" or bool(parameters.instructions.strip())
        if (saved := self._saved_file) and saved != file:
            self.footer.recall(saved)
        self.step, self._file, self._welcoming = None, file, welcome
        self._lacks_model = False
        self.error.set_text("")
        self._adopt(parameters)
        self.question.withdraw()
        self.notice.withdraw()
        self._show_guesses(())
        if self.focusProxy():
            self._keep_focus()
        self.header.summary.setChecked(False)
        if self.gate.needs_review(may_ask=not (file and file.exists())):
            self.controller.leave()
            return
        side = picture_side(self, parameters.choices)
        if file:  # Its first line holds the ID, which the welcome may still change.
            self.controller.open(partial(Session.open, parameters, file, lazily=welcome), side)
        else:
            self.controller.open(partial(Session.start, parameters, folder=self._folder), side)
        self._loading.start()

    def _use_columns(self, columns: str) -> None:
        """A session that has begun keeps its reading of the table, so other roles start another."""
        parameters = self.form.parameters.changed(columns=columns)
        if self._file and not self._file.exists():
            self._open(parameters, self._file, welcome=self._welcoming)
        else:
            self._open(parameters, welcome=self._welcoming or None)

    def _keep_focus(self) -> None:
        self.setFocusProxy(None)  # type: ignore[arg-type]
        self.setFocus()

    def _adopt(self, parameters: LabelParameters) -> None:
        self._wanted = parameters
        if parameters != self.form.parameters:
            self.form.set_parameters(parameters)

    def _form_changed(self) -> None:
        before, now = self._wanted, self.form.parameters
        if now.task != before.task:
            self._open(now.changed(show_guesses=now.task != "study"))
        elif now.changed(show_guesses=before.show_guesses) != before:
            self._open(now)
        elif now != before:
            self._wanted = now
            self._arrange()
            self._look_around()

    def _start_again(self) -> None:
        """Another seed would change a study's targets, but it gives a search other opening questions."""
        now, self._folder = self.form.parameters, None
        self._open(now.changed(seed=(now.seed + 1) % 2**31) if now.task == "find" else now)

    def _reopen(self, *, welcome: bool | None = None, **changes: object) -> None:
        """The same session, with its items and features as they are now."""
        file = self._saved_file or self._file
        self._open(self.form.parameters.changed(**changes), file, welcome=welcome)

    def _reread(self) -> None:
        """Pictures are known by their content, so reading the folder again finds those that were renamed."""
        self._rereading = True
        forget_items()
        self._reopen(welcome=self._welcoming)

    def _next_participant(self, folder: Path) -> None:
        self._folder = folder
        self._open(self.form.parameters.changed(participant=""), welcome=True)

    def _do(self, deed: SessionAction) -> None:
        self.notice.withdraw()
        self.controller.do(deed)

    def _answer(self, response: Response, position: int | None, seconds: float) -> None:
        self._do(lambda session: session.answer(response, position, seconds))

    def _claim(self, item: int) -> None:
        if self.question.ready:
            self._do(partial(Session.claim_guess, item=item, response_time=self.question.withdraw()))

    def _undo(self) -> None:
        self._do(Session.undo)

    def _begin(self) -> None:
        assert self.step
        participant = self.notice.participant.text().strip()
        self._announced = True
        self._keep_focus()
        if not self.step.on_disk and participant != self.form.parameters.participant:
            self._open(self.form.parameters.changed(participant=participant), self._file, welcome=False)
        else:
            self._welcoming = False
            self._show_step(self.step)

    def _replay(self) -> None:
        if self.step:
            self.panel_wanted.emit("search", {"session": self.step.path})

    def _show_step(self, step: Step) -> None:
        opened, self.step, screen = self.step is None, step, step.screen
        if opened:
            self._loading.stop()
            resumed_study = step.parameters.task == "study" and self.form.parameters.task != "study"
            self._adopt(step.parameters)
            if resumed_study:
                self.header.settings.setChecked(False)
        has_reread, self._rereading = self._rereading, False
        if step.fault and not has_reread:
            self._reread()
            return
        if step.fault:
            self._stop(messages.NOT_SHOWN, step.fault, self._reread)
        elif self._must_announce(step) or (
            self._welcoming and not screen.total and step.parameters.task != "find"
        ):
            self._welcome(step)
        elif screen.stage == "instructions":
            self._do(Session.proceed)
        elif screen.stage == "question":
            self._ask(step)
        else:
            self._conclude(step)
        self.header.show_step(step)
        self.footer.show_step(step)
        self._arrange()

    def _show_checked(self, step: Step) -> None:
        self.step = step
        self.footer.show_step(step)

    def _welcome(self, step: Step) -> None:
        self.notice.show_welcome(step, self._begin)
        if not (step.on_disk or step.parameters.participant) and self.form.isHidden():
            self.setFocusProxy(self.notice.participant)
            self.setFocus()

    def _ask(self, step: Step) -> None:
        task, self._welcoming = step.parameters.task, False
        if task == "study":
            self.header.settings.setChecked(False)
        self.question.undo.setEnabled(step.screen.can_undo)
        prompt, searching = messages.prompt(step), task != "collect"
        self.question.ask(prompt, step.faces, step.reference, searching=searching, named=task == "find")
        self._stage.setCurrentWidget(self.question)
        if self.isVisible() and not self.form.isAncestorOf(self.window().focusWidget()):
            self.setFocus()

    def _conclude(self, step: Step) -> None:
        handlers: Actions = {
            Action.CONTINUE: partial(self._do, Session.proceed),
            Action.SEARCH_AGAIN: partial(self._do, Session.proceed),
            Action.NEXT_PARTICIPANT: partial(self._next_participant, step.path.parent),
            Action.REPLAY: self._replay,
            Action.UNDO: self._undo,
        }
        self.notice.show_conclusion(step, handlers)

    def _show_progress(self) -> None:
        if self.controller.opening:
            self.overlay.show_progress(*self.controller.opening.activity)
            self._stage.setCurrentWidget(self.overlay)
            self._show_no_session()

    def _show_not_opened(self, error: BaseException | None) -> None:
        self._loading.stop()
        if isinstance(error, ParameterError):
            self.form.show_error(error)
        retry = partial(self._open, self.form.parameters, self._file, welcome=self._welcoming)
        actions: Actions = {Action.RETRY: retry}
        self._lacks_model = isinstance(error, ModelMissingError)
        if self._lacks_model:
            actions[Action.USE_PLAIN_FEATURES] = partial(self._reopen, descriptor="plain")
        if self._file:
            actions[Action.NEW_SESSION] = self._start_again
        self.notice.show_not_opened(error, actions)
        self.header.settings.setChecked(True)
        self._show_no_session()

    def _show_not_saved(self, error: BaseException, deed: SessionAction) -> None:
        self._stop(messages.NOT_SAVED, error_message(error), partial(self._do, deed))

    def _stop(self, text: str, error: str, retry: Callable[[], object]) -> None:
        self.notice.show_stopped(text, error, {Action.RETRY: retry, Action.NEW_SESSION: self._start_again})
        self._arrange()

    def _look_around(self) -> None:
        if self.step and self.question.waiting:
            self.controller.look_around(guesses=self.guesses is not None and self.guesses.isVisibleTo(self))


PAGE = LabelPage
