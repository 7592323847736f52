"""The Label panel's form, in which "Normalise" can also be left to the search."""

from PySide6.QtWidgets import QBoxLayout

from picasso_gui.experiments.label import LabelParameters
from picasso_gui.gui.fields import ChoiceField, SwitchField
from picasso_gui.gui.form import Form

_STATES = {"Automatic": None, "Yes": True, "No": False}


class _ThreeWays(ChoiceField):
    def show_value(self, value: object) -> None:
        super().show_value(next(words for words, state in _STATES.items() if state is value))


class LabelForm(Form[LabelParameters]):
    def _section(self, *, advanced: bool) -> QBoxLayout:
        layout = super()._section(advanced=advanced)
        if isinstance(switch := self.fields.get("normalise"), SwitchField):
            field = self.fields["normalise"] = _ThreeWays(switch.control, tuple(_STATES))
            field.edited.connect(lambda words: self.edit(normalise=_STATES[words]))
            layout.insertWidget(layout.indexOf(switch), field)
            layout.removeWidget(switch)
        return layout
