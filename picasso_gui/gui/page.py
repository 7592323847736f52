"""One experiment on screen: its caption, panel, form and transport."""

import math
import random
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Generic

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QComboBox, QGridLayout, QWidget

from picasso_gui.errors import explain
from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.base import Experiment, F, P
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.results import run_to_end, write_results
from picasso_gui.gui.base_page import BasePage
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.playback import Player, Transport
from picasso_gui.gui.plots.base import discard
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.tools.compare import Comparison
from picasso_gui.gui.tools.explain import Explainer
from picasso_gui.gui.tools.tables import TableGate
from picasso_gui.gui.widgets import Line, Message, column, flush_layouts, row
from picasso_gui.gui.widgets.form import Form
from picasso_gui.gui.widgets.scroller import Scroller
from picasso_gui.gui.widgets.status import NotesView, StatusOverlay

_PATIENCE = 0.25
"""Seconds that the last picture stays up while a new run starts, so that a slider does not flicker."""


class Page(BasePage, Generic[P, F]):
    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.experiment: Experiment[P, F] = experiment_named(name)
        self.frame: F | None = None
        """The frame on screen, if it belongs to the current run."""
        self._blend = 1.0
        self._from_frame = 0.0
        self._patience = _PATIENCE
        self._panel_kind: type[Panel[F]] = import_module(f"picasso_gui.gui.panels.{name}").PANEL
        self._reported: Exception | None = None
        self.player = Player(name, self.experiment.pace, self)
        self.form = Form(self.experiment.parameters(), self)
        self.transport = Transport(self.player)
        self.comparison = Comparison(
            self.player, self.transport, self.experiment.frames, self._panel_kind, self.parameters
        )
        self.caption = Line(role="caption")
        self.notes = NotesView()
        self.error = Message("error")
        self.explainer = Explainer(self._explanation)
        self.overlay = StatusOverlay(self.player.cancel)
        self.panel: Panel[F] = Panel(LIGHT, {})
        """Blank until `set_theme`."""
        self._stage = QGridLayout()
        self._stage.addWidget(self.overlay, 0, 0)

        self.strips = column(row((self.caption, 1), self.explainer.button), self.error)
        """The lines above the picture."""
        scrolled = column(self.notes, self.explainer)
        scrolled.addLayout(self._stage, 1)
        self.scroller = Scroller(scrolled)
        self.scroller.resized.connect(lambda: self.panel.arrange())
        middle = column(self.strips, (self.scroller, 1), self.comparison, self.transport)
        self.gate = TableGate(self, self.form, middle)
        self.gate.chosen.connect(lambda columns: self.form.edit(columns=columns))
        self.setLayout(row((self.gate, 1), self.form, margin=10))
        self.explainer.offer(self._panel_kind.explain is not Panel.explain)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.player.ticked.connect(self._draw)
        self.comparison.redraw_wanted.connect(self._redraw)
        self.explainer.toggled.connect(self._redraw)
        self.form.changed.connect(self.restart)
        self.transport.restart_wanted.connect(self.restart)
        self.transport.new_seed_wanted.connect(lambda: self.form.edit(seed=random.randrange(1, 100_000)))
        self.overlay.show_progress("Starting", None)

    @property
    def parameters(self) -> P:
        return self.form.parameters

    def set_values(self, values: Mapping[str, object]) -> None:
        self.form.set_parameters(self.experiment.parameters.checked(values))

    def export_job(self) -> Callable[[Path], object]:
        name, parameters, run = self.name, self.parameters, self.player.run
        is_whole = run.finished and run.count and not (run.cancelled or run.error)
        last = run[run.count - 1] if is_whole else None
        return lambda folder: write_results(folder, name, parameters, last or run_to_end(name, parameters))

    def restart(self) -> None:
        self.frame, self._patience = None, _PATIENCE
        self.error.set_text("")
        if self.gate.needs_review():
            self.player.start(list)
            return
        self.comparison.follow(self.parameters)
        self.player.start(partial(self.experiment.frames, self.form.parameters), self._from_frame)
        self.panel.parameters = self.parameters

    def keep_picture(self) -> None:
        """Leave the last picture uncovered, however long the run just started takes to show its own."""
        self._patience = math.inf

    def edit(self, changes: Mapping[str, object], from_frame: float = 0) -> None:
        self._from_frame = from_frame
        self.form.edit(**changes)
        self._from_frame = 0.0
        if "edits" in changes:
            self.keep_picture()

    def set_theme(self, theme: Theme) -> None:
        self._release_panel()
        self.theme, self.panel = theme, self._panel_kind(theme, self.panel.options)
        self.comparison.set_theme(theme)
        for plot in self.panel.findChildren(Curves):
            plot.others = self.comparison.others
        self._stage.addWidget(self.panel, 0, 0)
        self.panel.lower()
        self.panel.parameters = self.parameters
        self.panel.edit_wanted.connect(self.edit)
        self.panel.redraw_wanted.connect(self._redraw)
        self.panel.explanation_changed.connect(self.explainer.refresh)
        self.explainer.set_theme(theme)
        self.transport.set_theme(theme)
        self._redraw()

    def release(self) -> None:
        self.gate.release()
        self.comparison.release()
        self.explainer.release()
        self.player.close()
        self._release_panel()

    def showEvent(self, event: QShowEvent) -> None:
        self.player.set_on_screen(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self.player.set_on_screen(False)

    def event(self, event: QEvent) -> bool:
        # Space belongs to a control that was reached with Tab, and otherwise to the transport.
        if (
            event.type() == QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() == Qt.Key.Key_Space
            and isinstance(self.focusWidget(), QAbstractButton | QComboBox)
        ):
            event.accept()
            return True
        return super().event(event)

    def _release_panel(self) -> None:
        discard(self.panel)
        self.panel.release()

    def _explanation(self) -> Explanation | None:
        # Between two runs the last picture stays up, and so does its explanation.
        return self.explainer.sheet.explanation if self.frame is None else self.panel.explain(self.frame)

    def _redraw(self) -> None:
        self.frame = None
        if self.isVisible():
            self._draw()

    def _draw(self) -> None:
        run = self.player.run
        if self.player.has_frame:
            self._draw_frame()
        elif run.error:
            self._uncaption()
            self.overlay.show_error(explain(run.error))
        elif run.cancelled:
            self._uncaption()
            self.overlay.show_message("Cancelled. Press R or change a parameter to run again.")
        elif time.monotonic() - run.started > self._patience:
            self._uncaption()
            self.overlay.show_progress(*run.activity)
        if run.error and run.error is not self._reported:
            self._reported = run.error
            if isinstance(run.error, ParameterError):
                self.form.show_error(run.error)
            if run.count:
                self.error.set_text(explain(run.error))

    def _uncaption(self) -> None:
        self.explainer.clear()
        self.caption.set_text("")
        self.notes.show_notes(())

    def _draw_frame(self) -> None:
        run, number = self.player.run, self.player.number
        frame, blend = run[number], 1 - (number - self.player.position)
        if frame is self.frame and blend == self._blend:
            return
        if frame is not self.frame:
            self.frame = frame
            self.overlay.hide()
            self.caption.set_text(frame.caption)
            self.notes.show_notes(frame.notes)
            self.comparison.show_frame(frame)
            self.panel.explaining = self.explainer.is_open
            self.panel.show_frame(frame)
            self.explainer.refresh()
            flush_layouts()
        self._blend = blend
        self.panel.glide(run[number - 1], frame, blend * blend * (3 - 2 * blend))
