"""The list of panels."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QButtonGroup, QFrame, QSizePolicy, QToolButton

from picasso_gui.experiments import PANELS
from picasso_gui.gui.assets import icon
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import column, tool_button


class Sidebar(QFrame):
    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.buttons: dict[str, QToolButton] = {}
        group = QButtonGroup(self)
        for place, (name, listing) in enumerate(PANELS.items(), 1):
            key = f"Ctrl+{place}"
            button = tool_button(listing.title, partial(self.chosen.emit, name), f"{listing.purpose} ({key})")
            # A button's own shortcut acts 100 ms late, so the next key would reach the old panel.
            QShortcut(QKeySequence(key), self, button.click)
            button.setCheckable(True)
            button.setIconSize(QSize(28, 28))
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
            group.addButton(button)
            self.buttons[name] = button
        self.setLayout(column(*self.buttons.values(), None, spacing=6, margin=6))

    def set_theme(self, theme: Theme) -> None:
        for name, button in self.buttons.items():
            button.setIcon(icon(name, theme.accent))
