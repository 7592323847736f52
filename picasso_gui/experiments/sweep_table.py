"""A sweep's results as a CSV file, with one row for each method, point and measure."""

import json
import math
from collections.abc import Iterator

import numpy as np

from picasso_gui import __version__
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.experiments.sweep_tally import Snapshot
from picasso_gui.files.reading import paced
from picasso_gui.files.writing import csv_bytes


def table_bytes(parameters: SweepParameters, snapshot: Snapshot) -> bytes:
    """The parameters are in a cell of the first row: a line above the header would trip up most readers."""
    own = ["method", "measure", "mean", "low", "high", "trials", "note", "parameters"]
    axes = [f"swept_{axis.name}" if axis.name in own else axis.name for axis in parameters.axes]
    header = [own[0], *["step"] * (parameters.x is None), *axes, *own[1:]]
    sweep = json.dumps({"app": __version__} | json.loads(parameters.pinned().model_dump_json()))
    rows = paced("Writing the table", _rows(parameters, snapshot))
    return csv_bytes(header, ([*row, None if number else sweep] for number, row in enumerate(rows)))


def _rows(parameters: SweepParameters, snapshot: Snapshot) -> Iterator[list[object]]:
    x, y = parameters.x, parameters.y
    for measure, estimate in snapshot.estimates.items():
        for at in np.ndindex(estimate.mean.shape):
            method, row, column = at
            place = [x.values[column] if x else column, *([y.values[row]] if y else [])]
            numbers = [float(array[at]) for array in (estimate.mean, estimate.low, estimate.high)]
            known = [None if math.isnan(number) else number for number in numbers]
            note = snapshot.failures.get((method, row, column if x else 0))
            yield [parameters.methods[method].label, *place, measure, *known, int(estimate.counts[at]), note]
