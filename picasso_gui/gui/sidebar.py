"""The list of panels."""

from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QButtonGroup, QFrame, QSizePolicy, QToolButton, QWidget

from picasso_gui.experiments import PANELS
from picasso_gui.gui.assets import icon
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import column, tool_button

_SMALLEST_ICON, _LARGEST_ICON, _PADDING = 14, 28, 20


class Sidebar(QFrame):
    chosen = Signal(str)

    def __init__(self, window: QWidget) -> None:
        """The keys belong to `window`, so that they work while the sidebar is hidden."""
        super().__init__()
        self.setObjectName("sidebar")
        self.buttons: dict[str, QToolButton] = {}
        group = QButtonGroup(self)
        for place, (name, listing) in enumerate(PANELS.items(), 1):
            key = f"Ctrl+{place}"
            button = tool_button(listing.title, partial(self.chosen.emit, name), f"{listing.purpose} ({key})")
            # A button's own shortcut acts 100 ms late, so the next key would reach the old panel.
            shortcut(key, "Go to a panel", window, button.click)
            button.setCheckable(True)
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            button.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
            group.addButton(button)
            self.buttons[name] = button
        self.setLayout(column(*self.buttons.values(), None, spacing=3, margin=6))
        self.setMinimumHeight(self._height_with(_SMALLEST_ICON))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a low screen the icons give way."""
        spare = (self.height() - self._height_with(0)) // len(self.buttons)
        side = min(max(spare, _SMALLEST_ICON), _LARGEST_ICON)
        for button in self.buttons.values():
            button.setIconSize(QSize(side, side))

    def _height_with(self, icon_side: int) -> int:
        return len(self.buttons) * (icon_side + self.fontMetrics().height() + _PADDING) + _PADDING

    def set_theme(self, theme: Theme) -> None:
        for name, button in self.buttons.items():
            button.setIcon(icon(name, theme.accent))
