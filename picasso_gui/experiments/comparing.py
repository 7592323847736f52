"""How two runs differ: in their parameters, and in how well they did."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments.parameters import Control, Parameters
from picasso_gui.notes import count_of


@dataclass(frozen=True, eq=False)
class Measure:
    """The quantity that a curve shows. Two runs are compared only on the same `Measure` object."""

    template: str
    """A format for one value, such as "{:.1f}% wrong"."""
    best: Callable[[float, float], float] | None = None
    """`min` or `max`; None if there is no ground truth, and so no winner."""
    step: str = ""
    """The name of one step, such as "answer", if all methods take the same kind. Fewer steps break a tie."""
    open_ended: bool = False
    """Whether it keeps improving with more steps. Runs are then compared after equally many."""


Traces = Mapping[Measure, Floats]
"""A run's curves, with one value per step. The first measure that two runs share decides their race."""


def other_methods(parameters: Parameters) -> list[tuple[str, object]]:
    """Return the parameter name and value of each method that could replace the chosen one."""
    return [
        (name, value)
        for name, control in parameters.controls().items()
        if name in parameters.method_fields and control.applies_to(parameters)
        for value in get_args(type(parameters).model_fields[name].annotation)
        if value != getattr(parameters, name)
    ]


def describe_differences(parameters: Parameters, other: Parameters) -> str:
    """List the values in which `parameters` differs from `other`, as the form shows them."""
    controls, parts = parameters.controls(), []
    symbols = [control.symbol for control in controls.values()]
    for name, control in controls.items():
        if (value := getattr(parameters, name)) == getattr(other, name) or not control.applies_to(parameters):
            continue
        title = control.symbol if control.symbol and symbols.count(control.symbol) == 1 else control.title
        text = value_text(control, value)
        parts.append(text if name in parameters.method_fields else f"{title} = {text}")
    if (edits := getattr(parameters, "edits", ())) != getattr(other, "edits", ()):
        parts.append(count_of(len(edits), "edit") if edits else "no edits")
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
    """List the latest value of each named curve."""
    return "; ".join(f"{name}: {measure.template.format(curve[-1])}" for name, curve in curves.items())


def verdict(measure: Measure, curves: Mapping[str, Floats]) -> str:
    """Name the winner of two finished runs: the better final value or, in a tie, the earlier convergence."""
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
    (fewer, winner), (more, loser) = sorted(
        (_convergence_step(curve), name) for name, curve in curves.items()
    )
    if fewer == more or not measure.step:
        return f"A tie: {first} and {second} both end with {ends[first]}"
    lead = count_of(more - fewer, measure.step)
    return f"{winner} wins by {lead}: {ends[winner]} after {fewer:,}, against {more:,} for {loser}"


def _after(measure: Measure, count: int) -> str:
    return f" after {count_of(count, measure.step)}" if measure.step else ""


def _convergence_step(curve: Floats) -> int:
    """Return the step from which a curve keeps its last value."""
    return int(np.flatnonzero(curve != curve[-1]).max(initial=-1)) + 1
