"""A swept parameter and its range."""

from collections.abc import Mapping
from typing import get_args

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSizePolicy, QWidget

from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.sweep import Axis
from picasso_gui.gui.sweep import words
from picasso_gui.gui.widgets import Choice, Message, column, describe, label, row

_MOST_POINTS = 200


def narrow_choice(name: str) -> Choice:
    """A list that fits the form's width, whatever its entries."""
    choice = Choice(name, {})
    choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return choice


def offer(choice: QComboBox, entries: Mapping[str, str], current: str) -> None:
    with QSignalBlocker(choice):
        if list(entries.values()) != [choice.itemText(place) for place in range(choice.count())]:
            choice.clear()
            for value, text in entries.items():
                choice.addItem(text, value)
            choice.view().setMinimumWidth(choice.view().sizeHintForColumn(0) + 24)
        choice.setCurrentIndex(list(entries).index(current))


def spread(low: float, high: float, count: int, *, log: bool, whole: bool) -> tuple[float, ...]:
    """Values from `low` to `high`, rounded to as few digits as keep their spacing."""
    values = (np.geomspace if log else np.linspace)(low, high, count)
    if whole:
        return tuple(dict.fromkeys(round(value) for value in values))
    slack = np.abs(np.gradient(values)) / 20
    for digits in range(3, 17):
        rounded = [float(f"{value:.{digits}g}") for value in values]
        if (np.abs(rounded - values) <= slack).all():
            break
    return tuple(dict.fromkeys([low, *rounded[1:-1], high]))


class AxisEditor(QWidget):
    edited = Signal(object)
    """An `Axis`, or None."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self._panel = ""
        self._axis: Axis | None = None
        self._offered: Mapping[str, Axis] = {}
        self.choice = narrow_choice(title)
        self.choice.currentIndexChanged.connect(
            lambda: self.edited.emit(self._offered.get(self.choice.currentData()))
        )
        self.low, self.high, self.count = map(self._box, ("From", "To", "Points"))
        self.log = QCheckBox("Log")
        describe(self.log, "Logarithmic", "Space the values by equal ratios")
        self.log.clicked.connect(self._spread)
        self.error = Message("error")
        self._range = QWidget()
        ends = row((self.low, 1), label("to"), (self.high, 1), spacing=5)
        points = row((self.count, 1), label("points"), (self.log, 1), spacing=5)
        self._range.setLayout(column(ends, points, spacing=3))
        self.setLayout(column(label(title), self.choice, self._range, self.error, spacing=3))

    def show_axis(self, panel: str, axis: Axis | None, offered: Mapping[str, Axis], absent: str) -> None:
        """`absent` names the choice of no axis, if there is one."""
        self._offered = {**offered, axis.name: axis} if axis else offered
        entries = {"": absent} if absent else {}
        entries |= {name: words.parameter_name(panel, name) for name in self._offered}
        offer(self.choice, entries, axis.name if axis else "")
        self._range.setVisible(axis is not None and words.is_numeric(axis))
        if axis and (panel, axis) != (self._panel, self._axis) and words.is_numeric(axis):
            self.low.setText(f"{axis.values[0]:.10g}")
            self.high.setText(f"{axis.values[-1]:.10g}")
            self.count.setText(str(len(axis.values)))
            self.log.setChecked(words.scale_of(panel, axis).log)
        self._panel, self._axis = panel, axis
        self.error.say("")

    def _box(self, name: str) -> QLineEdit:
        box = QLineEdit(alignment=Qt.AlignmentFlag.AlignRight)
        describe(box, name)
        box.editingFinished.connect(lambda: self._finish(box))
        return box

    def _finish(self, box: QLineEdit) -> None:
        if box.isModified():
            box.setModified(False)
            self._spread()

    def _spread(self) -> None:
        try:
            self._axis = self._typed()
        except ParameterError as error:
            self.error.say(str(error))
        else:
            self.edited.emit(self._axis)

    def _typed(self) -> Axis:
        name, model, log = self.choice.currentData(), parameters_of(self._panel), self.log.isChecked()
        try:
            low, high, count = float(self.low.text()), float(self.high.text()), int(self.count.text())
        except ValueError:
            raise ParameterError("Type two numbers, such as 0.1 and 20, and a whole count.") from None
        least, most = model.controls()[name].bounds or (-np.inf, np.inf)
        if not (least <= low < high <= most and np.isfinite(high - low)):
            raise ParameterError(f"The range should rise, within {least:,.10g} to {most:,.10g}.")
        if not 2 <= count <= _MOST_POINTS:
            raise ParameterError(f"Use from 2 to {_MOST_POINTS} points.")
        if log and low <= 0:
            raise ParameterError("A logarithmic range starts above 0.")
        annotation = model.model_fields[name].annotation
        whole = int in (annotation, *get_args(annotation))
        return Axis(name=name, values=spread(low, high, count, log=log, whole=whole))
