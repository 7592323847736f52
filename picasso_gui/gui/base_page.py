"""What the window needs of each entry in the sidebar."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments.parameters import Parameters
from picasso_gui.gui.theme import Theme


class BasePage(QWidget):
    """`Page` serves every experiment. A panel that plays no frames subclasses this as its module's `PAGE`.

    The window calls the constructor, `set_values` and `set_theme` in separate turns of the event loop,
    and only then shows the page.
    """

    panel_wanted = Signal(str, object)
    """Go to the named panel, with these values."""

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.name = name
        self.theme: Theme | None = None

    @property
    def parameters(self) -> Parameters:
        """What a preset saves."""
        raise NotImplementedError

    def set_values(self, values: Mapping[str, object]) -> None:
        """Start with these values, and defaults for the rest."""
        raise NotImplementedError

    def set_theme(self, theme: Theme) -> None:
        self.theme = theme

    def export_job(self) -> Callable[[Path], object]:
        """Work for a background thread that writes the results so far into a new folder."""
        raise NotImplementedError

    def release(self) -> None:
        """Stop every thread and timer, and close every file."""
