"""How a table was read, with the means to change it. Reading and checking are done in the background."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from picasso_gui.errors import explain
from picasso_gui.experiments.table_preview import Preview, preview
from picasso_gui.files.tables.roles import header_entry, header_in
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.notes_view import NotesView
from picasso_gui.gui.tables.grid import Grid
from picasso_gui.gui.task import Task
from picasso_gui.gui.widgets import Choice, Line, Message, column, describe, label, row


class Sheet(QFrame):
    used = Signal(str)
    """With the value for the parameter `columns`."""
    cancelled = Signal()

    def __init__(self, panel: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("card")
        self.preview: Preview | None = None
        self.source: tuple[Path, str | None] | None = None
        """The file, and the columns that it was opened with."""
        self.is_edited = False
        self._panel = panel
        self._parameters: object = None
        self._task = Task("table", self)
        self._task.progressed.connect(self._show_progress)
        self.title, self.description, self.fault = Line(role="caption"), Message(""), Message("error")
        self._task.failed.connect(lambda error: self.fault.say(explain(error)))
        self.header = Choice("Header", {None: "Automatic", True: "Yes", False: "No"})
        self.header.currentIndexChanged.connect(self._change_header)
        self.grid, self.notes = Grid(), NotesView()
        self.roles: dict[str, QPushButton] = {}
        self.use, self.cancel = QPushButton("Use this table"), QPushButton("Cancel")
        self.use.setObjectName("primary")
        self.use.clicked.connect(lambda: self.preview and self.used.emit(self.preview.columns))
        self.cancel.clicked.connect(self.cancelled)
        self._add_key("Return", "Use this table", self.use.click)
        self._add_key("Enter", "Use this table", self.use.click)
        self._add_key("Esc", "Cancel", self.cancel.click)
        self._buttons = row(spacing=4)
        hint = Line("Select columns, then a role. Grey cells are unused.", "note")
        top = row((self.title, 1), label("Header"), self.header)
        tools = row(label("Role"), self._buttons, None)
        bottom = row((hint, 1), self.cancel, self.use)
        parts = top, self.description, tools, (self.grid, 1), self.notes, self.fault, bottom
        self.setLayout(column(*parts, margin=12))
        self.setFocusProxy(self.grid)

    def open(self, path: Path, columns: str | None, parameters: object) -> None:
        """The table in hand keeps its roles, and is checked against the new `parameters`."""
        is_same, self.source, self._parameters = self.source == (path, columns), (path, columns), parameters
        if is_same and self.preview:
            self._check(self.preview)
            return
        self.title.say(f"How {path.name} was read")
        if not is_same:
            self.is_edited = False
            with QSignalBlocker(self.header):
                self.header.choose(header_in(columns))
        header = self.header.currentData()
        self._read(columns if header == header_in(columns) else header_entry(header))

    def put_away(self) -> None:
        self._task.cancel()
        self.source = None
        self._show(None)
        self.hide()

    def release(self) -> None:
        self._task.close()

    def _add_key(self, key: str, does: str, action: Callable[[], object]) -> None:
        shortcut(key, does, self, action).setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)

    def _read(self, columns: str | None) -> None:
        assert self.source
        self._show(None)
        self._task.start(partial(preview, self._panel, self.source[0], columns, self._parameters), self._show)

    def _change_header(self) -> None:
        self.is_edited = True
        self._read(header_entry(self.header.currentData()))

    def _assign(self, role: str) -> None:
        if self.preview and self.preview.table:
            self.is_edited = True
            self._check(self.preview.assigned(self.grid.chosen, role))

    def _check(self, unchecked: Preview) -> None:
        self._show(unchecked)
        self.use.setEnabled(False)
        self._task.start(partial(unchecked.checked, self._parameters), self._show)

    def _show_progress(self) -> None:
        if self._task.run and self.preview is None:
            share = self._task.run.activity[1]
            self.description.say("Reading…" + (f" {share:.0%}" if share else ""))

    def _show(self, shown: Preview | None) -> None:
        self.preview, table = shown, shown.table if shown else None
        if shown and not self.roles:
            for key, (role, word) in enumerate(shown.kind.roles.items(), 1):
                self._add_role(role, word, str(key))
        for button in self.roles.values():
            button.setEnabled(table is not None)
        self.grid.show_preview(shown)
        self.description.say(table.description if table else "")
        self.notes.show_notes(shown.notes if shown else ())
        self.fault.say(shown.fault if shown else "")
        self.use.setEnabled(shown is not None and not shown.fault)

    def _add_role(self, role: str, word: str, key: str) -> None:
        button = self.roles[role] = QPushButton(word)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.clicked.connect(lambda: self._assign(role))
        describe(button, word, f"Make the selected columns: {word} ({key})")
        self._add_key(key, f"Make the selected columns: {word}", button.click)
        self._buttons.addWidget(button)
