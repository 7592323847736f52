"""What a panel offers to a sweep, generated from its parameters and from one trial."""

from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np

from picasso_gui.experiments import parameters_of
from picasso_gui.experiments.parameters import Control, Parameters
from picasso_gui.experiments.sweep import Axis, Method
from picasso_gui.experiments.sweep.trials import measured

_POINTS = 10
_WAYS = ("method", "strategy", "localiser")


class Sweepable(NamedTuple):
    axes: dict[str, Axis]
    """By parameter, with values over its useful range."""
    measures: tuple[str, ...]
    curves: tuple[str, ...]
    """The measures that have a value at each step."""
    methods: tuple[Method, ...]


def choices(panel: str, base: dict[str, Any]) -> Sweepable:
    parameters = parameters_of(panel).checked(base)
    found = measured(panel, parameters)
    curves = tuple(name for name, value in found.items() if isinstance(value, list))
    numbers = tuple(name for name in found if name not in curves)
    return Sweepable(axes_of(parameters), numbers, curves, methods_of(parameters))


def axes_of(parameters: Parameters) -> dict[str, Axis]:
    """The numbers and choices that have an effect with these parameters."""
    offered = {
        name: _values(type(parameters).model_fields[name].annotation, control)
        for name, control in parameters.controls().items()
        if name != "seed" and (control.when is None or control.when(parameters))
    }
    return {name: Axis(name=name, values=values) for name, values in offered.items() if values}


def methods_of(parameters: Parameters) -> tuple[Method, ...]:
    axes, controls = axes_of(parameters), parameters.controls()
    return tuple(
        Method(label=controls[name].names.get(str(value), str(value)), values={name: value})
        for name in _WAYS
        if name in axes
        for value in axes[name].values
    )


def _values(annotation: Any, control: Control) -> tuple[Any, ...]:
    kinds = get_args(annotation) or (annotation,)
    if get_origin(annotation) is Literal:
        return tuple(kind for kind in kinds if kind is not None)
    if bool in kinds:
        return False, True
    ends = control.slider or control.bounds
    if ends is None or not np.isfinite(ends).all():
        return ()
    spread = np.geomspace(*ends, _POINTS) if control.log and ends[0] > 0 else np.linspace(*ends, _POINTS)
    return tuple(dict.fromkeys(round(value) if int in kinds else float(f"{value:.3g}") for value in spread))
