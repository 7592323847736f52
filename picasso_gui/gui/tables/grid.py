"""A table's first rows under the role of each column. Only the cells in view cost anything."""

from html import escape

from PySide6.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QGuiApplication, QPalette
from PySide6.QtWidgets import QTableView

from picasso_gui.experiments.table_preview import Preview
from picasso_gui.files.tables.layout import cell_at
from picasso_gui.files.tables.roles import UNUSED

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


class Grid(QTableView):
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
