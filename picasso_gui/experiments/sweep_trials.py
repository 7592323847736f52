"""The trials of a sweep: their order, and running them here or in a worker."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from picasso_gui.errors import InputError, explain
from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.experiments.sweep import SweepParameters, trial_model
from picasso_gui.experiments.sweep_setup import Setup, require_setup
from picasso_gui.files.reading import one_blas_thread

Measured = dict[str, Any]
"""By name, a number or a list of numbers. None stands for a number that is missing or not finite."""
_NOT_RESULTS = {
    "matching": {"frames", "points"},
    "dixon": {"field_strength_tesla", "precession_reversed", "conjugated", "edits"},
    "shapes": {"shapes", "answers"},
    "compress": {"bits", "seed"},
}
"""The numbers in a summary that only describe what the run was given."""


class Trial(NamedTuple):
    method: int
    row: int
    column: int
    number: int


class Outcome(NamedTuple):
    trial: Trial
    values: Measured
    failure: str = ""
    seconds: float = 0.0


def coarse_to_fine(parameters: SweepParameters) -> Iterator[Trial]:
    """The corners, then grids of half the spacing, and the same again for each further trial."""
    methods, rows, columns = parameters.shape
    down, across = _depths(rows), _depths(columns)
    cells = sorted(product(range(rows), range(columns)), key=lambda at: max(down[at[0]], across[at[1]]))
    for number in range(parameters.trials):
        for cell, method in product(cells, range(methods)):
            yield Trial(method, *cell, number)


def _depths(count: int) -> list[int]:
    """After how many halvings of an axis each index is reached."""
    depths, spans = [0] * count, [(0, count - 1, 1)]
    for low, high, depth in spans:
        if high - low > 1:
            middle = (low + high) // 2
            depths[middle] = depth
            spans += [(low, middle, depth + 1), (middle, high, depth + 1)]
    return depths


def measured(panel: str, parameters: Parameters) -> Measured:
    experiment = experiment_named(panel)
    if experiment.trial:
        found = dict(experiment.trial(parameters))
    else:
        summary = experiment.summary(experiment.last_frame(parameters))
        given = _NOT_RESULTS.get(panel, ())
        found = {name: value for name, value in summary.items() if np.isscalar(value) and name not in given}
    return {
        name: [_finite(step) for step in value] if np.ndim(value) else _finite(value)
        for name, value in found.items()
        if not isinstance(value, str)
    }


def input_notes(parameters: SweepParameters) -> tuple[str, ...]:
    """What the experiment's own panel would say about the files, such as which pictures were left out."""
    notes: list[str] = []
    models = filter(None, parameters.edge_models()) if parameters.inputs() else ()
    for model in {tuple(model.paths().items()): model for model in models}.values():
        with suppress(InputError):  # The trials will fail in the same way, and say why.
            notes += next(experiment_named(parameters.panel).frames(model)).notes
    return tuple(dict.fromkeys(notes))


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def run_trial(parameters: SweepParameters, trial: Trial) -> Outcome:
    """Numbers are all kept, so that another measure needs no new trials. Curves are kept if asked for."""
    start = time.perf_counter()
    try:
        model = trial_model(parameters, trial.method, (trial.row, trial.column), trial.number)
        found = measured(parameters.panel, model)
    except Exception as error:
        return Outcome(trial, {}, explain(error), time.perf_counter() - start)
    wanted = () if parameters.x else parameters.measures
    values = {name: value for name, value in found.items() if name in wanted or not isinstance(value, list)}
    return Outcome(trial, values, "", time.perf_counter() - start)


def run_batch(parameters: SweepParameters, trials: Sequence[Trial], setup: Setup) -> list[Outcome]:
    """What a worker is sent."""
    require_setup(parameters, setup)
    with one_blas_thread():
        return [run_trial(parameters, trial) for trial in trials]
