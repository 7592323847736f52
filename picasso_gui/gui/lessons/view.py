"""What a step names on a panel: its plots, and the controls that change the way of looking."""

from collections.abc import Iterator, Mapping

from PySide6.QtWidgets import QComboBox, QSlider, QSpinBox, QStackedWidget, QWidget

from picasso_gui.errors import InputError
from picasso_gui.experiments.lessons import not_among
from picasso_gui.gui.widgets import Card

Control = QComboBox | QSlider | QSpinBox
_PAINTED = ("picasso_gui.gui.plots.", "picasso_gui.gui.scene.")


def plots_of(root: QWidget) -> dict[str, QWidget]:
    """Plots by attribute name. Where two views use one name, the one on screen has it."""
    plots: dict[str, QWidget] = {}
    for name, widget in _named(root, depth=2):
        parent = widget.parentWidget()
        is_body = type(widget).__module__.startswith(_PAINTED)
        plot = parent if isinstance(parent, Card) and is_body else widget
        is_plot = isinstance(plot, Card) or name == "question"
        if is_plot and (name not in plots or not plots[name].isVisibleTo(root)):
            plots[name] = plot
    return plots


def bring_up(root: QWidget, name: str) -> QWidget:
    """The plot of this name, turned to the top if it shares its place with others."""
    plots = plots_of(root)
    if name not in plots:
        raise InputError(not_among("plot", name, plots))
    deck = plots[name].parentWidget()
    if isinstance(deck, QStackedWidget) and (turn_to := getattr(deck, "bring_up", None)):
        turn_to(plots[name])
    return plots[name]


def view_of(panel: QWidget) -> dict[str, str | int]:
    return {
        name: control.currentText() if isinstance(control, QComboBox) else control.value()
        for name, control in _controls(panel).items()
        if control.isVisibleTo(panel)
    }


def reset_view(panel: QWidget) -> None:
    for control in _controls(panel).values():
        if isinstance(control, QComboBox):
            control.setCurrentIndex(0)


def set_view(panel: QWidget, view: Mapping[str, object]) -> None:
    """Call once a frame is shown, since it gives the controls their ranges."""
    controls = _controls(panel)
    spelt = {name.casefold(): name for name in controls}
    for given, value in view.items():
        if (name := spelt.get(given.casefold())) is None:
            raise InputError(not_among("view option", given, controls))
        control = controls[name]
        if isinstance(control, QComboBox):
            words = [control.itemText(place).casefold() for place in range(control.count())]
            if str(value).casefold() not in words:
                raise InputError(not_among(f"“{name}” called", value, words))
            control.setCurrentIndex(words.index(str(value).casefold()))
        elif isinstance(value, int) and control.minimum() <= value <= control.maximum():
            control.setValue(value)
        else:
            ends = f"from {control.minimum()} to {control.maximum()}"
            raise InputError(f"“{name}” should be a whole number {ends}, not {value!r:.60}.")


def _controls(panel: QWidget) -> dict[str, Control]:
    named = ((widget.accessibleName(), widget) for widget in panel.findChildren(QWidget))
    return {name: widget for name, widget in named if name and isinstance(widget, Control)}


def _named(owner: QWidget, depth: int) -> Iterator[tuple[str, QWidget]]:
    for attribute, value in vars(owner).items():
        if attribute.startswith("_"):
            continue
        for name, part in value.items() if isinstance(value, dict) else [(attribute, value)]:
            if isinstance(part, QWidget):
                yield str(name), part
                if depth > 1 and not isinstance(part, Card):
                    yield from _named(part, depth - 1)
