"""Shows the sheet in place of a page's content until the page's table has its roles.

A table's first rows under the role of each column. Only the cells in view cost anything.

How a table was read, with the means to change it. Reading and checking are done in the background.
"""

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QEvent,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QSignalBlocker,
    Qt,
    Signal,
)
from PySide6.QtGui import QGuiApplication, QPalette
from PySide6.QtWidgets import QBoxLayout, QFrame, QPushButton, QTableView, QWidget

from picasso_gui.errors import explain
from picasso_gui.experiments.opening import Preview, preview
from picasso_gui.files.tables.layout import cell_at
from picasso_gui.files.tables.roles import UNUSED, header_entry, header_in
from picasso_gui.gui.base_page import BasePage
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.widgets import Choice, Line, Message, column, label, push_button, row
from picasso_gui.gui.widgets.form import Form
from picasso_gui.gui.widgets.status import NotesView


class TableGate(QWidget):
    chosen = Signal(str)
    """A new value for the parameter `columns`."""

    def __init__(self, page: BasePage, form: Form[Any], content: QBoxLayout) -> None:
        super().__init__(page)
        self.sheet: TableSheet | None = None
        """Made when it is first needed."""
        self._page, self._form, self._holding = page, form, False
        self._content = QWidget()
        self._content.setLayout(content)
        self._layout = column(self._content)
        self.setLayout(self._layout)
        if (field := form.fields.get("columns")) and (layout := field.layout()):
            self.reopen = push_button("Show the table…", on_click=self._open)
            layout.addWidget(self.reopen)

    def needs_review(self, *, may_ask: bool = True) -> bool:
        """Whether the form's table must be looked at before a run can start. If so, it is on show."""
        field, parameters = self._form.fields.get("columns"), self._form.parameters
        has_table = field and field.control.when and field.control.when(parameters)
        self._holding = bool(may_ask and has_table and not parameters.columns)
        if self._holding or (has_table and self.sheet and self.sheet.source == self._source):
            self._open()
        else:
            self._close()
        return self._holding

    def release(self) -> None:
        if self.sheet:
            self.sheet.release()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and self.sheet:
            self.sheet.setFocus()
        return False

    @property
    def _source(self) -> tuple[Any, Any]:
        return self._form.parameters.data, self._form.parameters.columns

    def _open(self) -> None:
        if self.sheet is None:
            self.sheet = TableSheet(self._page.name, self)
            self.sheet.used.connect(self._use)
            self.sheet.cancelled.connect(self._cancel)
            self._layout.addWidget(self.sheet)
        is_new = self.sheet.source != self._source
        self.sheet.open(*self._source, self._form.parameters)
        self._content.hide()
        self.sheet.show()
        self._page.installEventFilter(self)  # The window gives the page the focus, and Enter is the sheet's.
        if is_new and self.isVisible():
            self.sheet.setFocus()

    def _close(self) -> None:
        if self.sheet and self.sheet.source:
            self._page.removeEventFilter(self)
            if self.sheet.isAncestorOf(self.window().focusWidget()):
                self._page.setFocus()
            self.sheet.dismiss()
            self._content.show()

    def _use(self, columns: str) -> None:
        """A second look that changes nothing leaves the run or session as it is."""
        assert self.sheet
        self._close()
        if self._holding or (self.sheet.is_edited and columns != self._form.parameters.columns):
            self.chosen.emit(columns)

    def _cancel(self) -> None:
        self._close()
        if self._holding:
            self._form.edit(data=None)


_Index = QModelIndex | QPersistentModelIndex
_Data = Qt.ItemDataRole


class _Cells(QAbstractTableModel):
    def __init__(self, preview: Preview, parent: QTableView) -> None:
        super().__init__(parent)
        self.preview, self._view = preview, parent
        table, widest = preview.table, max((len(row.cells) for row in preview.head), default=0)
        self._rows = [row for row in preview.head if not table or row.number != table.header_row]
        self._positions = [column.position for column in table.columns] if table else range(widest)
        self._data_rows = set(table.rows[: len(self._rows)].tolist()) if table else set()

    def rowCount(self, parent: _Index | None = None) -> int:
        return len(self._rows)

    def columnCount(self, parent: _Index | None = None) -> int:
        return len(self._positions)

    def data(self, index: _Index, role: int = _Data.DisplayRole) -> object:
        row, place = self._rows[index.row()], index.column()
        if role == _Data.DisplayRole:
            return cell_at(row, self._positions[place])[:200]
        is_used = row.number in self._data_rows and self.preview.roles[place] != UNUSED
        if role == _Data.ForegroundRole and not is_used:
            return QGuiApplication.palette().brush(QPalette.ColorGroup.Disabled, QPalette.ColorRole.Text)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Data.DisplayRole) -> object:
        if role not in (_Data.DisplayRole, _Data.ToolTipRole):
            return None
        if orientation == Qt.Orientation.Vertical:
            return str(self._rows[section].number)
        preview, number = self.preview, self._positions[section] + 1
        if preview.table is None:
            return str(number)
        heading = " ".join(preview.table.columns[section].heading.split())
        title = f"{number} · {heading}" if heading else f"Column {number}"
        if role == _Data.ToolTipRole:
            return f"<p>{escape(title)}</p>"
        room = self._view.columnWidth(section) - 8
        title = self._view.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, room)
        return f"{preview.kind.roles[preview.roles[section]].upper()}\n{title}"


class TableGrid(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self._cells: _Cells | None = None
        self.setAccessibleName("The table's first rows")
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectColumns)
        self.setTabKeyNavigation(False)
        self.setWordWrap(False)
        headings = self.horizontalHeader()
        headings.setHighlightSections(False)
        headings.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)

    @property
    def chosen(self) -> list[int]:
        """The places of the selected columns."""
        selection = self.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        return sorted({place for span in spans for place in range(span.left(), span.right() + 1)})

    def show_preview(self, preview: Preview | None) -> None:
        """New roles for the same reading keep the selection and the scrolling."""
        old = self._cells
        if old and preview and old.preview.head is preview.head:
            old.preview = preview
            self.horizontalHeader().viewport().update()
            self.viewport().update()
            return
        self._cells = _Cells(preview, self) if preview else None
        self.setModel(self._cells)
        if self._cells:  # Or each row number asks every column whether it is selected.
            self.verticalHeader().setSelectionModel(QItemSelectionModel(self._cells, self._cells))
        self.horizontalHeader().setDefaultSectionSize(self.fontMetrics().horizontalAdvance("0") * 15)
        self.selectColumn(0)
        if old:
            old.deleteLater()


class TableSheet(QFrame):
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
        self._task = Job("table", self)
        self._task.progressed.connect(self._show_progress)
        self.title, self.description, self.fault = Line(role="caption"), Message(""), Message("error")
        self._task.failed.connect(lambda error: self.fault.set_text(explain(error)))
        self.header = Choice("Header", {None: "Automatic", True: "Yes", False: "No"})
        self.header.currentIndexChanged.connect(self._change_header)
        self.grid, self.notes = TableGrid(), NotesView()
        self.roles: dict[str, QPushButton] = {}
        self.use, self.cancel = push_button("Use this table", primary=True), push_button("Cancel")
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
        self.title.set_text(f"How {path.name} was read")
        if not is_same:
            self.is_edited = False
            with QSignalBlocker(self.header):
                self.header.choose(header_in(columns))
        header = self.header.currentData()
        self._read(columns if header == header_in(columns) else header_entry(header))

    def dismiss(self) -> None:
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
            self.description.set_text("Reading…" + (f" {share:.0%}" if share else ""))

    def _show(self, shown: Preview | None) -> None:
        self.preview, table = shown, shown.table if shown else None
        if shown and not self.roles:
            for key, (role, word) in enumerate(shown.kind.roles.items(), 1):
                self._add_role(role, word, str(key))
        for button in self.roles.values():
            button.setEnabled(table is not None)
        self.grid.show_preview(shown)
        self.description.set_text(table.description if table else "")
        self.notes.show_notes(shown.notes if shown else ())
        self.fault.set_text(shown.fault if shown else "")
        self.use.setEnabled(shown is not None and not shown.fault)

    def _add_role(self, role: str, word: str, key: str) -> None:
        button = self.roles[role] = push_button(
            word, f"Make the selected columns: {word} ({key})", partial(self._assign, role)
        )
        self._add_key(key, f"Make the selected columns: {word}", button.click)
        self._buttons.addWidget(button)
