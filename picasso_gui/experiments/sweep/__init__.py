"""A sweep: an experiment, run many times over one or two of its parameters. See docs/methods/sweep.md."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import to_jsonable_python

from picasso_gui.experiments import EXPERIMENTS, parameters_of
from picasso_gui.experiments.parameters import ParameterError, Parameters, setting

if TYPE_CHECKING:
    from picasso_gui.experiments.sweep.choices import Sweepable
    from picasso_gui.experiments.sweep.tally import Snapshot

MOST_TRIALS = 2_000_000
MOST_CELLS = 50_000
Value = bool | int | float | str | None
Cell = tuple[int, int]
"""Row and column: an index into y's values, then into x's. It is 0 along an axis that the sweep lacks."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", defer_build=True)


class Axis(_Part):
    name: str
    values: tuple[Value, ...] = Field(min_length=1)

    @field_validator("values", mode="before")
    @classmethod
    def _infinity(cls, values: Any) -> Any:
        """JSON holds it as text."""
        is_list = isinstance(values, list)
        return [float(value) if value == "Infinity" else value for value in values] if is_list else values


class Method(_Part):
    label: str
    values: dict[str, Any] = {}
    """What it overrides in the sweep's `base`."""


class SweepParameters(Parameters):
    panel: str = "ppm"
    base: dict[str, Any] = Field(default_factory=dict)
    """The panel's fixed values. Its seed is replaced in each trial, and its `data` moves to ours."""
    data: Path | None = None
    x: Axis | None = Axis(name="pi0", values=(0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.2))
    """None if the measures are curves: then x is their step."""
    y: Axis | None = None
    measures: tuple[str, ...] = Field(("misclassification_rate",), min_length=1)
    methods: tuple[Method, ...] = Field((Method(label="Default"),), min_length=1)
    trials: int = setting(
        10, "Trials", "How many random instances at each point.",
        bounds=(1, 1_000_000), slider=(1, 1000), log=True,
    )  # fmt: skip
    figure: str | None = None
    """The ready-made sweep that this came from."""

    @model_validator(mode="before")
    @classmethod
    def _lift_data(cls, values: Any) -> Any:
        """A preset can then name the data relative to itself."""
        if not isinstance(values, dict) or not isinstance(base := values.get("base"), dict):
            return values
        fixed = {name: value for name, value in base.items() if name not in ("data", "seed")}
        lifted = {"data": base["data"]} if base.get("data") else {}
        return values | {"base": to_jsonable_python(fixed, inf_nan_mode="strings")} | lifted

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.panel not in EXPERIMENTS:
            raise ParameterError(f"“{self.panel}” cannot be swept. Choose from {', '.join(EXPERIMENTS)}.")
        swept = [axis.name for axis in self.axes]
        overridden = [name for method in self.methods for name in method.values]
        for name in (*self.base, *swept, *overridden):
            if name not in parameters_of(self.panel).model_fields:
                raise ParameterError(f"There is no parameter “{name}” in “{self.panel}”.")
        if "seed" in swept + overridden:
            raise ParameterError("Each trial has a seed of its own. Ask for more trials instead.")
        for axis in self.axes:
            if (swept + overridden).count(axis.name) > 1:
                raise ParameterError(f"“{axis.name}” is varied twice. Keep it to one axis, or the methods.")
            if len(set(axis.values)) < len(axis.values):
                raise ParameterError(f"A value of “{axis.name}” is listed twice. Remove one.")
        if len({method.label for method in self.methods}) < len(self.methods):
            raise ParameterError("Two methods have the same label. Rename one.")
        if self.total > MOST_TRIALS or self.total > MOST_CELLS * self.trials:
            raise ParameterError(
                f"This is {self.total:,} trials at {self.total // self.trials:,} points, and the limits are "
                f"{MOST_TRIALS:,} and {MOST_CELLS:,}. Use fewer trials, values or methods.",
                "trials",
            )
        return self

    @classmethod
    def upgrade_from_v1(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The swept panel's values are upgraded wherever they stand: fixed, on an axis, or in a method."""
        sweep = cls.checked(values)
        named = [
            *(axis.name for axis in sweep.axes),
            *(name for each in sweep.methods for name in each.values),
        ]
        context, model = dict.fromkeys(named) | sweep.base, parameters_of(sweep.panel)

        def upgrade(own: Mapping[str, Any]) -> dict[str, Any]:
            upgrade_from_v1 = model.upgrade_from_v1(context | dict(own))
            return {name: upgrade_from_v1[name] for name in own}

        axes = {
            key: Axis(name=axis.name, values=tuple(upgrade({axis.name: v})[axis.name] for v in axis.values))
            for key, axis in (("x", sweep.x), ("y", sweep.y))
            if axis
        }
        methods = tuple(Method(label=each.label, values=upgrade(each.values)) for each in sweep.methods)
        return {**values, "base": upgrade(sweep.base), "data": sweep.data, "methods": methods, **axes}

    @property
    def axes(self) -> list[Axis]:
        return [axis for axis in (self.x, self.y) if axis]

    @property
    def shape(self) -> tuple[int, int, int]:
        """Methods, rows and columns. Curves have one column."""
        return len(self.methods), len(self.y.values) if self.y else 1, len(self.x.values) if self.x else 1

    @property
    def total(self) -> int:
        methods, rows, columns = self.shape
        return methods * rows * columns * self.trials

    def place(self, cell: Cell) -> dict[str, Value]:
        """The values of the swept parameters in a cell."""
        indexed = zip((self.y, self.x), cell, strict=True)
        return {axis.name: axis.values[index] for axis, index in indexed if axis}

    def edge_models(self) -> list[Parameters | None]:
        """Each method's first trial along both axes, so at every swept value. None where it is impossible."""
        methods, rows, columns = self.shape
        cells = [*((row, 0) for row in range(rows)), *((0, column) for column in range(columns))]
        models: list[Parameters | None] = []
        for method, cell in product(range(methods), cells):
            try:
                models.append(trial_model(self, method, cell, 0))
            except ParameterError:
                models.append(None)
        return models

    def with_defaults(self) -> Self:
        """The same sweep with the defaults spelt out, so that a later change of default cannot change it."""
        models = self.edge_models()
        if (first := next(filter(None, models), None)) is None:
            return self
        defaults = first.model_dump(exclude={axis.name for axis in self.axes} | {"data"})
        for name in {name for method in self.methods for name in method.values} & set(defaults):
            defaults[name] = type(first).model_fields[name].default
        pinned = self.changed(base=defaults | self.base)
        # A default may follow from another value, as m does from the heights of P₀.
        return pinned if pinned.edge_models() == models else self

    def inputs(self) -> list[Path]:
        """Every file and folder that a trial may read."""
        given = [*self.base.items(), *((axis.name, value) for axis in self.axes for value in axis.values)]
        given += [pair for method in self.methods for pair in method.values.items()]
        files = {name for name, control in parameters_of(self.panel).controls().items() if control.suffixes}
        paths = {Path(str(value)) for name, value in given if name in files and value}
        return sorted(paths | set(self.paths().values()))


def trial_parameters(parameters: SweepParameters, method: int, cell: Cell, trial: int) -> dict[str, object]:
    """The values that open this very trial in its panel. Raises ParameterError in an impossible cell."""
    return dict(trial_model(parameters, method, cell, trial))


def trial_model(parameters: SweepParameters, method: int, cell: Cell, trial: int) -> Parameters:
    place = parameters.place(cell)
    data = {"data": parameters.data} if parameters.data else {}
    values = parameters.base | data | parameters.methods[method].values | place
    model = parameters_of(parameters.panel)
    if "seed" in model.edits_depend_on:
        values.pop("edits", None)
    return model.checked(values | {"seed": _seed(parameters.seed, place, trial)})


def _seed(seed: int, place: dict[str, Value], trial: int) -> int:
    """The method plays no part, so all methods meet the same instances. 1 and 1.0 are the same place."""
    where = {name: float(value) if isinstance(value, int) else value for name, value in place.items()}
    digest = hashlib.sha256(json.dumps([seed, where, trial], sort_keys=True).encode()).digest()
    return int.from_bytes(digest[:4]) >> 1


def results(
    parameters: SweepParameters, *, workers: int | None = None, scheduler: str | None = None
) -> "Iterator[Snapshot]":
    """Run what is left of a sweep, with a snapshot several times a second. The last one is complete.

    `workers` defaults to one a core. To pause, close the iterator or cancel through `progress`.
    """
    from picasso_gui.experiments.sweep.pools import open_pool
    from picasso_gui.experiments.sweep.run import Sweep

    with open_pool(workers, scheduler) as pool:
        yield from Sweep(parameters).run(pool)


def sweepable(panel: str, base: dict[str, Any]) -> "Sweepable":
    """What can be varied, measured and compared. Runs one trial, so call it off the window's thread."""
    from picasso_gui.experiments.sweep.choices import choices

    return choices(panel, base)


PARAMETERS = SweepParameters
