"""Shows the sheet in place of a page's content until the page's table has its roles."""

from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QPushButton, QWidget

from picasso_gui.gui.base_page import BasePage
from picasso_gui.gui.form import Form
from picasso_gui.gui.widgets import column

if TYPE_CHECKING:
    from picasso_gui.gui.tables.sheet import Sheet


class TableGate(QWidget):
    chosen = Signal(str)
    """A new value for the parameter `columns`."""

    def __init__(self, page: BasePage, form: Form[Any], content: QBoxLayout) -> None:
        super().__init__(page)
        self.sheet: Sheet | None = None
        """Made when it is first needed."""
        self._page, self._form, self._holding = page, form, False
        self._content = QWidget()
        self._content.setLayout(content)
        self._layout = column(self._content)
        self.setLayout(self._layout)
        if (field := form.fields.get("columns")) and (layout := field.layout()):
            self.reopen = QPushButton("Show the table…")
            self.reopen.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self.reopen.clicked.connect(self._open)
            layout.addWidget(self.reopen)

    def holds_back(self, *, may_ask: bool = True) -> bool:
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
            from picasso_gui.gui.tables.sheet import Sheet

            self.sheet = Sheet(self._page.name, self)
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
            self.sheet.put_away()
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
