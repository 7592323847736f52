"""The summary of how people answered, in one session or a folder of sessions."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QFrame, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from picasso_gui.errors import InputError, error_message
from picasso_gui.experiments.label_session.export import write_session_results
from picasso_gui.experiments.label_session.summary import SIGNIFICANCE, Summary, summarise
from picasso_gui.files.journal import SUFFIX
from picasso_gui.files.writing import unused_name
from picasso_gui.gui import widgets
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.widgets import ElidedLabel, Message, column, label, push_button, row
from picasso_gui.gui.widgets.status import NotesView, StatusOverlay
from picasso_gui.notes import count_of

_COLUMNS = "Participant", "Answers", "Found", "Median time", "Side bias", "Consistency", "Error rate"


class SummaryView(QFrame):
    replay_wanted = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.path: Path | None = None
        self.lines: dict[str, str] = {}
        self._reading, self._writing = Job("summary", self), Job("label-export", self, in_order=True)
        self.title, self.overlay = ElidedLabel("Summary", "title"), StatusOverlay(self._cancel)
        self.news, self.error, self._notes = Message("news"), Message("error"), NotesView()
        self.file = push_button("Open session…", "Summarise another session.")
        self.folder = push_button("Open folder…", "Summarise every session in a folder.")
        self.replay = push_button("Replay", "Replay this session in the Search panel.")
        self.export = push_button("Export…", "Write the comparisons, the triplets and this summary.")
        self.table = QTableWidget(0, len(_COLUMNS))
        self.table.setHorizontalHeaderLabels(_COLUMNS)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.table.setTabKeyNavigation(False)
        self.table.setAccessibleName("Sessions")
        self._findings = QFormLayout(horizontalSpacing=24, verticalSpacing=10)
        findings = QWidget()
        findings.setLayout(self._findings)
        top = row((self.title, 1), self.file, self.folder, self.replay, self.export)
        parts = self.news, self.error, (self.overlay, 99), findings, self._notes, (self.table, 99), None
        self.setLayout(column(top, *parts, margin=14))
        self._connect()

    def _connect(self) -> None:
        self.file.clicked.connect(lambda: self._open_chosen(widgets.ask_file(self, "Session", [SUFFIX])))
        self.folder.clicked.connect(lambda: self._open_chosen(widgets.ask_folder(self, "Folder of sessions")))
        self.replay.clicked.connect(lambda: self.replay_wanted.emit(self.path))
        self.export.clicked.connect(self._export)
        self._reading.progressed.connect(self._show_progress)
        self._reading.failed.connect(lambda error: self.overlay.show_error(error_message(error)))
        self._writing.failed.connect(self._show_export_failure)

    def open(self, path: Path | None) -> None:
        self.path, self.lines = path, {}
        self.title.set_text(f"Summary of {path.resolve().name}" if path else "Summary")
        while self._findings.rowCount():
            self._findings.removeRow(0)
        self._notes.show_notes(())
        for widget in (self.news, self.error, self.table):
            widget.hide()
        self.export.setEnabled(path is not None)
        self.replay.setEnabled(path is not None and not path.is_dir())
        if path:
            self._reading.start(lambda: summarise(path), self._show)
        else:
            self._reading.cancel()
            self.overlay.show_message("There are no answers yet. Open a session or a folder of sessions.")

    def release(self) -> None:
        self._reading.close()
        self._writing.close()

    def _open_chosen(self, path: Path | None) -> None:
        if path:
            self.open(path)

    def _cancel(self) -> None:
        self._reading.cancel()
        self.overlay.show_message("Cancelled.")

    def _show_progress(self) -> None:
        if self._reading.run:
            self.overlay.show_progress(*self._reading.run.activity)

    def _show(self, summary: Summary) -> None:
        self.overlay.hide()
        self.lines = dict(summary.lines())
        for heading, finding in self.lines.items():
            self._findings.addRow(label(heading, "title"), label(finding, wrap=True))
        self._notes.show_notes(summary.notes)
        self.table.setVisible(bool(summary.each))
        self.table.setRowCount(len(summary.each))
        for line, session in enumerate(summary.each):
            for index, text in enumerate(_table_row(session)):
                self.table.setItem(line, index, QTableWidgetItem(text))

    def _export(self) -> None:
        if self.path and not self._writing.run and (parent := widgets.ask_folder(self, "Export into")):
            folder = unused_name(parent / "label-results")
            self.error.set_text("")
            self.news.set_text("Writing…")
            self._writing.start(
                partial(write_session_results, self.path, folder), partial(self._show_exported, folder)
            )

    def _show_exported(self, folder: Path, summary: Summary) -> None:
        self.news.set_text(f"Exported {count_of(summary.sessions, 'session')} to {folder}")
        self._notes.show_notes(summary.notes)

    def _show_export_failure(self, error: Exception) -> None:
        self.news.set_text("")
        self.error.set_text(error_message(error))


def export_session(session: Path | None, folder: Path) -> None:
    if session is None:
        raise InputError("There is nothing to export yet. Answer a question first.")
    write_session_results(session, folder)


def _table_row(session: Summary) -> list[str]:
    bias, noise = session.side_bias, session.noise
    return [
        ", ".join(session.participants),
        f"{session.answers:,}",
        f"{session.found:,}",
        "–" if session.median_time is None else f"{session.median_time:.2f} s",
        "–" if bias is None else "Biased" if bias.p_value < SIGNIFICANCE else "None found",
        "–" if session.consistency is None else f"{session.consistency:.0%}",
        "–" if noise is None else f"{noise.error_rate:.0%}",
    ]
