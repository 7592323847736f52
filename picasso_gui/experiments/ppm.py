"""PPM on pairwise differences: simulated ones, or a user's own."""

import math
from collections.abc import Iterator

from picasso_gui.errors import InputError
from picasso_gui.experiments.base import Experiment
from picasso_gui.experiments.ppm_data import DataFrame, align_file, data_outputs, data_summary
from picasso_gui.experiments.ppm_parameters import PpmParameters
from picasso_gui.experiments.ppm_views import PpmFrame, Record
from picasso_gui.files.writing import csv_bytes


def frames(parameters: PpmParameters) -> Iterator[PpmFrame | DataFrame]:
    if parameters.data and parameters.edits:
        raise InputError("Edits are for simulations. Leave out either “edits” or the table.")
    if parameters.data:
        yield align_file(parameters.data, parameters)
    else:
        # This loads scipy.sparse, which the form has no need to wait for.
        from picasso_gui.experiments.ppm_simulation import simulate

        yield from simulate(parameters)


def summary(frame: PpmFrame | DataFrame) -> dict[str, object]:
    if isinstance(frame, DataFrame):
        return data_summary(frame)
    parameters, outlook = frame.problem.parameters, frame.problem.outlook
    others = {
        method: _outcome(record, parameters.n)
        for method, record in frame.records.items()
        if method != parameters.method
    }
    return {
        "method": parameters.method,
        **_outcome(frame.record, parameters.n),
        "edits": len(parameters.edits),
        "pieces": frame.problem.pieces,
        "kl_min": _finite(outlook.kl_min),
        "threshold": outlook.threshold.value,
        "over_threshold": _finite(outlook.value / outlook.threshold.value),
        "limit": outlook.limit,
        "other_methods": others,
    }


def trial(parameters: PpmParameters) -> dict[str, float | list[float]]:
    """The numbers of a simulation, with nothing drawn. A curve has a value at the start and for each step."""
    if parameters.data:
        raise InputError("A sweep needs simulated measurements, whose truth is known. Close the table.")
    from picasso_gui.experiments.ppm_runs import make_instance, solve

    record = solve(make_instance(parameters), parameters.method)
    curve = [wrong / parameters.n for wrong in record.wrong]
    return {**_scores(record, parameters.n), "misclassification_curve": curve}


def _outcome(record: Record, n: int) -> dict[str, object]:
    return {**_scores(record, n), "stop": record.stop and record.stop.value}


def _scores(record: Record, n: int) -> dict[str, float]:
    return {
        "exact": record.wrong[-1] == 0,
        "misclassified": record.wrong[-1],
        "misclassification_rate": record.wrong[-1] / n,
        "rms_error": record.miss,
        "steps": len(record.wrong) - 1,
    }


def _finite(value: float) -> float | None:
    """JSON has no infinity."""
    return value if math.isfinite(value) else None


def outputs(frame: PpmFrame | DataFrame) -> Iterator[tuple[str, bytes]]:
    if isinstance(frame, DataFrame):
        yield from data_outputs(frame)
        return
    truth = frame.problem.truth.tolist()
    states = zip(range(len(truth)), frame.states.tolist(), truth, strict=True)
    yield "states.csv", csv_bytes(["variable", "state", "true_state"], states)
    errors = (
        (method, step, wrong, wrong / len(truth), record.distances[step])
        for method, record in frame.records.items()
        for step, wrong in enumerate(record.wrong)
    )
    yield (
        "errors.csv",
        csv_bytes(["method", "iteration", "misclassified", "misclassification_rate", "distance"], errors),
    )


EXPERIMENT = Experiment(PpmParameters, frames, summary, outputs, pace=1.2, trial=trial)
