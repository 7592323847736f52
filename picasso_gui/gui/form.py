"""The form of any parameter model."""

from typing import Generic

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QLabel, QScrollArea, QWidget

from picasso_gui.experiments.base import P
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.gui.fields import Field, field_for
from picasso_gui.gui.widgets import Message, column, label, row, tool_button


class Form(QScrollArea, Generic[P]):
    changed = Signal()

    def __init__(self, parameters: P, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setObjectName("parameters")
        self.parameters = parameters
        """The last valid ones."""
        self.fields: dict[str, Field] = {}
        self.error = Message("error")
        self._draft: dict[str, object] = {}
        """Edits that are not valid yet; a second edit may make them so."""
        self._headings: list[tuple[QLabel, list[str]]] = []
        self.more = tool_button("More parameters", self._refresh)
        self.more.setCheckable(True)
        self.reset = tool_button("Reset", self._reset, "Back to the default parameters, keeping your data")
        sheet = QWidget(self.viewport())  # Qt styles every field again whenever a parent changes.
        layout = column(self.error, self._section(advanced=False), row(self.more, None, self.reset))
        layout.addLayout(self._section(advanced=True))
        layout.addStretch(1)
        layout.setContentsMargins(4, 4, 8, 4)
        sheet.setLayout(layout)
        self.setWidget(sheet)
        self.setWidgetResizable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._fit()
        self._refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._fit()
        super().changeEvent(event)

    def set_parameters(self, parameters: P) -> None:
        self.parameters, self._draft = parameters, {}
        self._refresh()
        self.changed.emit()

    def edit(self, **changes: object) -> None:
        self._draft |= changes
        try:
            parameters = self.parameters.edited(**self._draft)
        except ParameterError as error:
            self._refresh()
            self.show_error(error)
        else:
            self.set_parameters(parameters)

    def show_error(self, error: ParameterError) -> None:
        field = self.fields.get(error.name or "")
        message = field.error if field and not field.isHidden() else self.error
        message.say(str(error))
        self.ensureWidgetVisible(message)

    def _fit(self) -> None:
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0") * 33)

    def _section(self, *, advanced: bool) -> QBoxLayout:
        model = type(self.parameters)
        groups: dict[str, list[str]] = {}
        # The seed is inherited, so it would come first.
        for name, control in sorted(model.controls().items(), key=lambda entry: entry[0] == "seed"):
            if control.advanced == advanced:
                self.fields[name] = field_for(model.model_fields[name].annotation, control)
                self.fields[name].edited.connect(lambda value, name=name: self.edit(**{name: value}))
                groups.setdefault(control.group or ("Run" if name == "seed" else ""), []).append(name)
        layout = column(spacing=7)
        for group, names in groups.items():
            if group:
                heading = label(group.upper(), "heading")
                heading.setContentsMargins(0, 6, 0, 0)
                self._headings.append((heading, names))
                layout.addWidget(heading)
            for name in names:
                layout.addWidget(self.fields[name])
        return layout

    def _reset(self) -> None:
        self.set_parameters(self.parameters.checked(self.parameters.data_values()))

    def _refresh(self) -> None:
        unfolded = self.more.isChecked()
        self.more.setText("▾ More parameters" if unfolded else "▸ More parameters")
        self.error.say("")
        for name, field in self.fields.items():
            control = field.control
            applies = control.when is None or control.when(self.parameters)
            field.setVisible(name in self._draft or (applies and (unfolded or not control.advanced)))
            field.show_value(self._draft.get(name, getattr(self.parameters, name)))
            field.error.say("")
        for heading, names in self._headings:
            heading.setVisible(not all(self.fields[name].isHidden() for name in names))
