"""The list of shipped lessons."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QListWidget, QListWidgetItem, QWidget

from picasso_gui.experiments.lessons import heading, shipped_lessons
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.widgets import Line, column, label


class Chooser(QDialog):
    chosen = Signal(Path)
    considered = Signal(Path)

    def __init__(self, parent: QWidget, after: Path | None) -> None:
        """The lesson that follows `after` is selected."""
        super().__init__(parent)
        self.setWindowTitle("Lessons")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._paths = list(shipped_lessons().values())
        self.list = QListWidget()
        self.list.setAccessibleName("Lessons")
        self.list.setStyleSheet("QListWidget::item:selected { background: #403f90da; }")
        line = self.fontMetrics().lineSpacing()
        for number, path in enumerate(self._paths, 1):
            title, summary = heading(path)
            entry, item = QWidget(), QListWidgetItem(self.list)
            entry.setLayout(column(label(f"{number}. {title}", "title"), Line(summary), spacing=0, margin=5))
            item.setData(Qt.ItemDataRole.AccessibleTextRole, f"{title}. {summary}")
            item.setSizeHint(QSize(1, 2 * line + 14))
            self.list.setItemWidget(item, entry)
        following = self._paths.index(after) + 1 if after in self._paths else 0
        self.list.setCurrentRow(following % len(self._paths))
        self.list.currentRowChanged.connect(lambda: self.considered.emit(self.path))
        self.list.itemDoubleClicked.connect(self.accept)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        start = buttons.addButton("Start", QDialogButtonBox.ButtonRole.AcceptRole)
        start.setObjectName("primary")
        start.setDefault(True)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: self.chosen.emit(self.path))
        # A clicker has only these two keys.
        for key, does, action in (("PgDown", "Start", self.accept), ("PgUp", "Cancel", self.reject)):
            shortcut(key, does, self, action).setAutoRepeat(False)
        hint = label("Page Down starts and goes on. Controls stay live; B returns to the script.", "note")
        self.setLayout(column((self.list, 1), hint, buttons, margin=12))
        self.resize(QSize(46 * line, len(self._paths) * (2 * line + 14) + 7 * line).boundedTo(parent.size()))

    @property
    def path(self) -> Path:
        return self._paths[self.list.currentRow()]
