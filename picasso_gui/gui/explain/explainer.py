"""The fold-out and its button."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame

from picasso_gui.errors import explain
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.gui.explain.sheet import Sheet
from picasso_gui.gui.explain.typesetting import typeset
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.task import Task
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.widgets import column, tool_button

_NAME = "Explain this step"
_NOTHING = Explanation("There is nothing to work out at this step.", ())


class Explainer(QFrame):
    """Words, formula and table change together, once the formula is typeset."""

    toggled = Signal()

    def __init__(self, ask: Callable[[], Explanation | None]) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(_NAME)
        self._ask, self._theme, self._offered = ask, LIGHT, False
        self._outdated = False
        self._typesetting = Task("typesetting", self)
        self._typesetting.failed.connect(lambda error: self._show(Explanation(explain(error), ()), []))
        self.sheet = Sheet()
        self.setLayout(column(self.sheet, margin=7))
        self.button = tool_button(
            _NAME, lambda: self.set_open(not self.is_open), "Show this step's formula with its numbers (E)"
        )
        self.button.setCheckable(True)
        self.button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        shortcut("E", _NAME, self.button, self.button.click).setAutoRepeat(False)
        self.hide()

    @property
    def is_open(self) -> bool:
        return not self.isHidden()

    @property
    def settled(self) -> bool:
        """Whether the sheet has caught up with the frame on screen."""
        return self._typesetting.run is None

    def offer(self, offered: bool) -> None:
        """Show the button, or hide it for a panel that has no explanation."""
        self._offered = offered
        self.button.setVisible(offered)
        self.set_open(self.is_open)

    def set_open(self, opened: bool) -> None:
        self.setVisible(opened and self._offered)
        self.button.setChecked(self.is_open)
        self.button.setText(f"{'▾' if self.is_open else '▸'} {_NAME}")
        self.clear()
        self.toggled.emit()

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.sheet.set_theme(theme)
        self.clear()

    def refresh(self) -> None:
        if not self.is_open:
            return
        # The line in hand is finished first, or a fast run would never show one.
        self._outdated = not self.settled
        if self._outdated:
            return
        explanation, colour = self._ask() or _NOTHING, self._theme.text
        if explanation != self.sheet.explanation:
            self._typesetting.start(
                lambda: [typeset(line, colour) for line in explanation.formula],
                lambda drawings: self._show(explanation, drawings),
            )

    def clear(self) -> None:
        self._typesetting.cancel()
        self.sheet.show_explanation(Explanation("", ()))

    def release(self) -> None:
        self._typesetting.close()

    def _show(self, explanation: Explanation, drawings: list[bytes]) -> None:
        self.sheet.show_explanation(explanation, drawings)
        if self._outdated:
            self.refresh()
