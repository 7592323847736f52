"""What the window needs of each entry in the sidebar."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import ClassVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QAbstractButton, QWidget

from picasso_gui.experiments.parameters import Parameters
from picasso_gui.gui.theme import Theme


class BasePage(QWidget):
    """`Page` serves every experiment. A panel that plays no frames subclasses this as its module's `PAGE`.

    The window calls the constructor, `set_theme` and `set_values` in separate turns of the event loop,
    and only then shows the page.
    """

    panel_wanted = Signal(str, object)
    """Go to the named panel, with these values."""
    KEYS: ClassVar[Mapping[str, str]] = {}
    """What the page does with keys that are not shortcuts, for the list of keys."""

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.name = name
        self.theme: Theme | None = None

    @property
    def parameters(self) -> Parameters:
        """What a preset saves."""
        raise NotImplementedError

    @property
    def needs_escape(self) -> bool:
        """Whether there is something here for Esc to cancel."""
        buttons = self.findChildren(QAbstractButton)
        return any(each.text() == "Cancel" and each.isVisible() and each.isEnabled() for each in buttons)

    @property
    def shows_parameters(self) -> bool:
        return not self._side().isHidden()

    def show_parameters(self, shown: bool) -> None:
        self._side().setVisible(shown)

    def set_values(self, values: Mapping[str, object]) -> None:
        """Start with these values, and defaults for the rest."""
        raise NotImplementedError

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme

    def export_job(self) -> Callable[[Path], object]:
        """Work for a background thread that writes the results so far into a new folder."""
        raise NotImplementedError

    def controls(self) -> Iterable[QWidget]:
        """Return the widgets that a film leaves out, if the page plays no frames."""
        return ()

    def is_drawn(self) -> bool:
        """Return whether a page that plays no frames is ready to be filmed. Raise if it never will be."""
        return True

    def release(self) -> None:
        """Stop every thread and timer, and close every file."""

    def _side(self) -> QWidget:
        side = self.findChild(QWidget, "parameters", Qt.FindChildOption.FindDirectChildrenOnly)
        assert side, "A page has a child named “parameters”."
        return side
