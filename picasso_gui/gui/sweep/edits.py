"""What follows from a change in the form, so that each step gives a sweep that makes sense."""

from collections.abc import Sequence
from contextlib import suppress

from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.figures import Figure
from picasso_gui.experiments.parameters import ParameterError, Parameters
from picasso_gui.experiments.sweep import Axis, Method, SweepParameters, sweepable
from picasso_gui.experiments.sweep_choices import Sweepable, axes_of
from picasso_gui.gui.sweep import words

AS_SET = Method(label="As set")
_FIRST_MEASURES = ("misclass", "mismatch", "swapped", "median_error", "distortion", "answers")
_FIRST_AXES = ("pi0", "noise", "bits")


def first_sweep(panel: str, trials: int) -> SweepParameters:
    """A small sweep to start from. Runs a trial, to learn the measures."""
    offered = sweepable(panel, {})
    numeric = [axis for axis in offered.axes.values() if words.is_numeric(axis)]
    axis = min(numeric or offered.axes.values(), key=lambda each: each.name not in _FIRST_AXES)
    telling = [name for word in _FIRST_MEASURES for name in offered.measures if name.startswith(word)]
    x = Axis(name=axis.name, values=axis.values[:6])
    measures = [*telling, *offered.measures][:1]
    values = {"panel": panel, "x": x, "y": None, "measures": measures, "methods": [AS_SET], "trials": trials}
    return SweepParameters.checked(values)


def offered_axes(sweep: SweepParameters, fixed: Parameters) -> dict[str, Axis]:
    """The parameters that have an effect on at least one of the methods."""
    axes: dict[str, Axis] = {}
    for method in sweep.methods:
        with suppress(ParameterError):
            axes |= axes_of(fixed.changed(**method.values))
    return {name: axes[name] for name in parameters_of(sweep.panel).model_fields if name in axes}


def with_axis(sweep: SweepParameters, side: str, axis: Axis | None) -> SweepParameters:
    before = getattr(sweep, side)
    if before and axis and before.name == axis.name:
        return sweep.changed(**{side: axis})
    changes: dict[str, object] = {side: axis, "figure": None}
    other = "y" if side == "x" else "x"
    if axis and (taken := getattr(sweep, other)) and taken.name == axis.name:
        changes |= {side: taken, other: before} if before else {side: taken}
    methods = [method for method in sweep.methods if not axis or axis.name not in method.values]
    return sweep.changed(**changes, methods=methods or [AS_SET])


def with_measures(sweep: SweepParameters, measures: Sequence[str], offered: Sweepable) -> SweepParameters:
    """A curve takes the x axis for its steps, and a number needs one back."""
    is_curve = measures[0] in offered.curves
    x, y = (None, sweep.y) if is_curve else (sweep.x, sweep.y) if sweep.x else (sweep.y, None)
    if x is None and not is_curve:
        overridden = {name for method in sweep.methods for name in method.values}
        x = next(
            axis for axis in offered.axes.values() if words.is_numeric(axis) and axis.name not in overridden
        )
    alike = [name for name in dict.fromkeys(measures) if name and (name in offered.curves) == is_curve]
    return sweep.changed(measures=alike, x=x, y=y, figure=None)


def has_rivals(sweep: SweepParameters, figure: Figure) -> bool:
    return all(rival.values in [method.values for method in sweep.methods] for rival in figure.rivals)


def with_rivals(sweep: SweepParameters, figure: Figure, together: bool) -> SweepParameters:
    """The published method, with our default or without. Other methods stay."""
    published, default = figure.rivals
    others = [method for method in sweep.methods if method.values not in (published.values, default.values)]
    return sweep.changed(methods=[published, *others, *[default] * together])


def with_fixed(sweep: SweepParameters, fixed: Parameters) -> SweepParameters:
    data = fixed.paths().get("data")
    base = fixed.model_dump(exclude=words.varied(sweep) | {"data", "seed"})
    return sweep.changed(base=base, data=data, figure=sweep.figure if data != sweep.data else None)
