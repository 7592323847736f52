"""The form of a sweep: what to vary, measure and compare, and the experiment's fixed parameters."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QScrollArea, QTabWidget, QWidget

from picasso_gui.experiments import EXPERIMENTS, PANELS, parameters_of
from picasso_gui.experiments.figures import FIGURES
from picasso_gui.experiments.parameters import Control, ParameterError, Parameters
from picasso_gui.experiments.sweep import Axis, Method, SweepParameters
from picasso_gui.experiments.sweep_choices import Sweepable, methods_of
from picasso_gui.gui.sweep import edits, words
from picasso_gui.gui.sweep.axis_editor import AxisEditor, narrow_choice, offer
from picasso_gui.gui.widgets import Message, Part, column, label
from picasso_gui.gui.widgets.form import Field, Form, NumberField, PathField, TextField

_DATA = parameters_of("search").controls()["data"]
"""Read on import, which is off the GUI thread, as it loads the search experiment."""
_SCHEDULER = Control(
    "Dask scheduler",
    "Run the trials on a cluster: its address, such as tcp://HOST:8786.",
    empty="This computer",
)


class Setup(QTabWidget):
    edited = Signal(object)
    """A new `SweepParameters`."""
    experiment_chosen = Signal(str)

    def __init__(self, sweep: SweepParameters) -> None:
        super().__init__()
        self.sweep = sweep
        self._offered: Sweepable | None = None
        self._methods: list[Method] = []
        self.boxes: dict[str, QCheckBox] = {}
        self.form: Form[Parameters] | None = None
        self.error = Message("error")
        self.figure, self.experiment = narrow_choice("Figure"), narrow_choice("Experiment")
        self.figure.currentIndexChanged.connect(self._choose_figure)
        self.together = QCheckBox("Published and default together")
        self.together.clicked.connect(self._choose_together)
        self.experiment.currentIndexChanged.connect(
            lambda: self.experiment_chosen.emit(self.experiment.currentData())
        )
        self.measures = [narrow_choice("Measure"), narrow_choice("Second measure")]
        for choice in self.measures:
            choice.currentIndexChanged.connect(self._choose_measures)
        self.axes = {"x": AxisEditor("Vary"), "y": AxisEditor("Also vary")}
        for side, editor in self.axes.items():
            editor.edited.connect(partial(self._choose_axis, side))
        controls = SweepParameters.controls()
        self.fields: dict[str, Field] = {
            "data": PathField(_DATA),
            **{name: NumberField(controls[name], whole=True, optional=False) for name in ("trials", "seed")},
        }
        for name, field in self.fields.items():
            field.edited.connect(
                lambda value, name=name: self._try(lambda: self.sweep.changed(**{name: value}))
            )
        self.scheduler = TextField(_SCHEDULER)
        self._method_list, self._form_place = column(spacing=2), column()
        self._lay_out()
        self.currentChanged.connect(self._show_form)

    def show_sweep(self, sweep: SweepParameters, *, fresh: bool = False) -> None:
        """A `fresh` sweep is no edit of the last, so it inherits none of its choices."""
        self.sweep, fixed = sweep, words.fixed_parameters(sweep)
        if fresh:
            self._offered, self._methods = None, []
            self._drop_form()
        self.error.say("")
        figures = {"": "Your own sweep"} | {name: figure.title for name, figure in FIGURES.items()}
        offer(self.figure, figures, sweep.figure if sweep.figure in FIGURES else "")
        offer(self.experiment, {name: PANELS[name].title for name in EXPERIMENTS}, sweep.panel)
        axes = edits.offered_axes(sweep, fixed)
        steps = "" if sweep.x else f"{words.step_name(sweep)}, along each run"
        self.axes["x"].show_axis(sweep.panel, sweep.x, axes if sweep.x else {}, steps)
        self.axes["y"].show_axis(sweep.panel, sweep.y, axes, "Nothing")
        for name, field in self.fields.items():
            field.show_value(getattr(sweep, name))
        ready_made = FIGURES.get(sweep.figure or "")
        self.fields["data"].setVisible(ready_made is not None and ready_made.needs_data)
        self.together.setVisible(ready_made is not None)
        self.together.setChecked(ready_made is not None and edits.has_rivals(sweep, ready_made))
        self.show_measures(self._offered)
        self._show_methods(fixed)
        self._show_form()

    def show_measures(self, offered: Sweepable | None) -> None:
        """Until a trial has shown what can be measured, the lists hold only the sweep's own measures."""
        self._offered, chosen = offered, self.sweep.measures
        numbers, curves = (offered.measures, offered.curves) if offered else ((), ())
        names = {name: words.measure_name(name) for name in (*numbers, *chosen)}
        along = {name: f"{words.measure_name(name)}, along each run" for name in curves}
        offer(self.measures[0], names | along, chosen[0])
        alike = (*(numbers if self.sweep.x else curves), *chosen)
        others = {name: f"and {words.measure_name(name).lower()}" for name in alike if name != chosen[0]}
        offer(self.measures[1], {"": "and nothing else"} | others, chosen[1] if len(chosen) > 1 else "")
        for choice in self.measures:
            choice.setEnabled(offered is not None)

    def _lay_out(self) -> None:
        sheet, scroll, fixed = QWidget(), QScrollArea(widgetResizable=True), QWidget()
        data, trials, seed = self.fields.values()
        parts: list[Part] = [
            _titled("Figure", self.figure, self.together),
            data,
            _titled("Experiment", self.experiment),
            _titled("Measure", *self.measures),
            *self.axes.values(),
            _titled("Compare", self._method_list),
        ]
        sheet.setLayout(column(self.error, *parts, trials, seed, self.scheduler, None, spacing=7, margin=6))
        scroll.setWidget(sheet)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll = scroll
        fixed.setLayout(self._form_place)
        self.addTab(scroll, "Sweep")
        self.addTab(fixed, "Fixed parameters")
        self.setDocumentMode(True)
        self.setObjectName("parameters")
        self.tabBar().setAccessibleName("Sweep or fixed parameters")

    def _show_methods(self, fixed: Parameters) -> None:
        """A figure's own methods stay on offer after they are unticked."""
        sweep, swept = self.sweep, {axis.name for axis in self.sweep.axes}
        methods: list[Method] = []
        known = [method for method in self._methods if method in sweep.methods or method.values]
        for method in (*known, *sweep.methods, *methods_of(fixed)):
            is_new = all(method.label != each.label and method.values != each.values for each in methods)
            if method not in methods and (
                method in sweep.methods or (is_new and not swept & set(method.values))
            ):
                methods.append(method)
        if methods != self._methods or not self.boxes:
            for box in self.boxes.values():
                box.hide()
                box.deleteLater()
            self._methods, self.boxes = methods, {method.label: self._box(method) for method in methods}
        for method in methods:
            self.boxes[method.label].setChecked(method in sweep.methods)

    def _box(self, method: Method) -> QCheckBox:
        box = QCheckBox(method.label.replace("&", "&&"))
        box.setMinimumWidth(1)
        box.clicked.connect(self._choose_methods)
        self._method_list.addWidget(box)
        return box

    def _show_form(self) -> None:
        """It is built only when it is looked at."""
        if self.currentIndex() != 1:
            self._drop_form()
            return
        if self.form is None:
            self.form = Form(words.fixed_parameters(self.sweep))
            self.form.changed.connect(self._choose_fixed)
            self._form_place.addWidget(self.form)
        for name, field in self.form.fields.items():
            field.setEnabled(name not in words.varied(self.sweep) | {"seed"})

    def _drop_form(self) -> None:
        if self.form:
            self.form.hide()
            self.form.deleteLater()
        self.form = None

    def _choose_figure(self) -> None:
        name = self.figure.currentData()
        if name:
            self.show_sweep(FIGURES[name].parameters.changed(figure=name), fresh=True)
        self._try(lambda: self.sweep.changed(figure=name or None))

    def _choose_together(self, together: bool) -> None:
        self._try(lambda: edits.with_rivals(self.sweep, FIGURES[self.figure.currentData()], together))

    def _choose_axis(self, side: str, axis: Axis | None) -> None:
        self._try(lambda: edits.with_axis(self.sweep, side, axis))

    def _choose_measures(self) -> None:
        if offered := self._offered:
            names = [choice.currentData() for choice in self.measures]
            self._try(lambda: edits.with_measures(self.sweep, names, offered))

    def _choose_methods(self) -> None:
        ticked = [method for method in self._methods if self.boxes[method.label].isChecked()]
        self._try(lambda: self.sweep.changed(methods=ticked or [edits.AS_SET]))

    def _choose_fixed(self) -> None:
        if form := self.form:
            self._try(lambda: edits.with_fixed(self.sweep, form.parameters))

    def _try(self, change: Callable[[], SweepParameters]) -> None:
        try:
            self.show_sweep(change())
        except ParameterError as error:
            self.show_sweep(self.sweep)
            self.error.say(str(error))
            self._scroll.ensureWidgetVisible(self.error)
        else:
            self.edited.emit(self.sweep)


def _titled(title: str, *parts: Part) -> Part:
    return column(label(title), *parts, spacing=3)
