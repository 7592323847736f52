"""How two runs differ: in their parameters, and in how well they did."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments.parameters import Control, Parameters
from picasso_gui.notes import counted

_METHODS = ("method", "strategy", "localiser")


@dataclass(frozen=True, eq=False)
class Measure:
    """What a curve shows. Runs are compared only on the very same one."""

    template: str
    """A format for one value, such as "{:.1f}% wrong"."""
    best: Callable[[float, float], float] | None = None
    """`min` or `max`; None where there is no truth to be nearer to."""
    step: str = ""
    """What the curve counts, if that is the same for every method. Fewer of them break a tie."""
    open_ended: bool = False
    """Whether more steps would go on improving it, so that runs are judged after equally many."""


Traces = Mapping[Measure, Floats]
"""A run's curves, a value a step. The first that two runs share decides their race."""


def other_methods(parameters: Parameters) -> list[tuple[str, object]]:
    """The name and value of each other method that applies."""
    return [
        (name, value)
        for name, control in parameters.controls().items()
        if name in _METHODS and _applies(control, parameters)
        for value in get_args(type(parameters).model_fields[name].annotation)
        if value != getattr(parameters, name)
    ]


def describe_differences(parameters: Parameters, other: Parameters) -> str:
    """The values that set `parameters` apart from `other`, in the form's words."""
    controls, parts = parameters.controls(), []
    symbols = [control.symbol for control in controls.values()]
    for name, control in controls.items():
        if (value := getattr(parameters, name)) == getattr(other, name) or not _applies(control, parameters):
            continue
        title = control.symbol if control.symbol and symbols.count(control.symbol) == 1 else control.title
        words = value_text(control, value)
        parts.append(words if name in _METHODS else f"{title} = {words}")
    if (edits := getattr(parameters, "edits", ())) != getattr(other, "edits", ()):
        parts.append(counted(len(edits), "edit") if edits else "no edits")
    return ", ".join(parts)


def value_text(control: Control, value: Any) -> str:
    if value is None or value == "":
        return control.empty
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, int | float):
        return "∞" if value == math.inf else f"{value:.10g} {control.unit}".strip().replace(" °", "°")
    return value.name if isinstance(value, Path) else control.names.get(value, str(value))


def describe_progress(measure: Measure, curves: Mapping[str, Floats]) -> str:
    """Where each of the named curves has got to."""
    return "; ".join(f"{name}: {measure.template.format(curve[-1])}" for name, curve in curves.items())


def verdict(measure: Measure, curves: Mapping[str, Floats]) -> str:
    """Who won, of two finished runs: the better end or, if they read the same, the sooner there for good."""
    if measure.best is None:
        return f"With no truth there is no winner. {describe_progress(measure, curves)}"
    if measure.open_ended:
        curves = {name: curve[: min(map(len, curves.values()))] for name, curve in curves.items()}
    ends = {name: measure.template.format(curve[-1]) for name, curve in curves.items()}
    first, second = curves
    if ends[first] != ends[second]:
        leads = measure.best(curves[first][-1], curves[second][-1]) == curves[first][-1]
        winner, loser = (first, second) if leads else (second, first)
        won, lost = (ends[name] + _after(measure, len(curves[name]) - 1) for name in (winner, loser))
        return f"{winner} wins: {won}, against {lost} for {loser}"
    (fewer, winner), (more, loser) = sorted((_settled(curve), name) for name, curve in curves.items())
    if fewer == more or not measure.step:
        return f"A tie: {first} and {second} both end with {ends[first]}"
    lead = _steps(measure, more - fewer)
    return f"{winner} wins by {lead}: {ends[winner]} after {fewer:,}, against {more:,} for {loser}"


def _steps(measure: Measure, count: int) -> str:
    return counted(count, measure.step)


def _after(measure: Measure, count: int) -> str:
    return f" after {_steps(measure, count)}" if measure.step else ""


def _settled(curve: Floats) -> int:
    """The step from which a curve keeps its last value."""
    return int(np.flatnonzero(curve != curve[-1]).max(initial=-1)) + 1


def _applies(control: Control, parameters: Parameters) -> bool:
    return control.when is None or control.when(parameters)
