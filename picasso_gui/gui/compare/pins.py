"""The pinned runs: a row of labels, which is also their legend."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments.comparing import Traces, differences
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.gui.compare.entrant import Entrant
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Line, label, row, tool_button

COLOURS = (3, 4, 5, 7, 8, 6)
"""Places in the theme's series, one for each pin there can be. The run and its rival have the first three."""


class Chip(QWidget):
    def __init__(self, remove: Callable[[], None]) -> None:
        super().__init__()
        self.swatch, self.words = label("━━"), Line()
        self.remove = tool_button("✕", remove, "Remove this pin")
        self.setLayout(row(self.swatch, (self.words, 1), self.remove, spacing=3))

    def show_pin(self, words: str, colour: str) -> None:
        if (style := f"color: {colour}; font-weight: 900") != self.swatch.styleSheet():
            self.swatch.setStyleSheet(style)
        self.words.say(words)
        self.words.setMaximumWidth(self.words.fontMetrics().horizontalAdvance(words) + 4)
        self.setMaximumWidth(
            self.words.maximumWidth() + self.swatch.sizeHint().width() + self.remove.sizeHint().width() + 6
        )


class Pins(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.pins: list[Entrant] = []
        self.chips = [Chip(partial(self._remove, place)) for place in range(len(COLOURS))]
        self.clear_button = tool_button("Clear pins", self.clear, "Remove all pins (Shift+K)")
        self.setLayout(row(*((chip, 100) for chip in self.chips), None, self.clear_button, spacing=10))
        self.hide()

    @property
    def full(self) -> bool:
        return len(self.pins) == len(COLOURS)

    def add(self, parameters: Parameters) -> Entrant:
        """A run that is pinned already keeps its place and colour."""
        for pin in self.pins:
            if pin.parameters == parameters:
                return pin
        taken = [pin.colour for pin in self.pins]
        self.pins.append(Entrant(parameters, next(colour for colour in COLOURS if colour not in taken)))
        return self.pins[-1]

    def clear(self) -> None:
        while self.pins:
            self.pins.pop().cancel()
        self.changed.emit()

    def describe(self, theme: Theme, parameters: Parameters, traces: Traces) -> None:
        """Label each pin against the run on screen."""
        self.setVisible(bool(self.pins))
        for place, chip in enumerate(self.chips):
            chip.setVisible(place < len(self.pins))
        for chip, pin in zip(self.chips, self.pins, strict=False):
            words = differences(pin.parameters, parameters) or "This run"
            if traces and not traces.keys() & pin.traces.keys():
                words = f"Not drawn, on another measure: {words}"
            elif not pin.complete:
                words += " (unfinished)"
            chip.show_pin(words, theme.colour(pin.colour))

    def _remove(self, place: int) -> None:
        self.pins.pop(place).cancel()
        self.changed.emit()
