"""The trials of a sweep: their order, and running them here or in a worker.

What decides a trial's result besides its parameters: the code, the data and the picture model.
"""

import functools
import hashlib
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import picasso_gui
from picasso_gui import progress
from picasso_gui.errors import InputError, explain
from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.base import fingerprint
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.experiments.sweep import SweepParameters, trial_model
from picasso_gui.files.collections.dinov2 import find_model
from picasso_gui.files.reading import list_folder, one_blas_thread

Setup = dict[str, object]
"""Of built-in types only, so that a worker with any other code can still unpack it, and refuse it."""


@functools.cache
def code_version() -> str:
    """The version number alone would miss a solver or reader that is edited in a checkout."""
    return f"{picasso_gui.__version__}+{source_digest(Path(picasso_gui.__file__).parent)}"


def source_digest(package: Path) -> str:
    """Of every module but the window's and the command line's. It is the same on every system."""
    digest = hashlib.sha256()
    for parts in sorted(file.relative_to(package).with_suffix("").parts for file in package.rglob("*.py")):
        is_module = all(map(str.isidentifier, parts))  # Editors and macOS leave other files among them.
        if is_module and parts[0].partition("_")[0] not in ("gui", "cli"):
            source = package.joinpath(*parts).with_suffix(".py").read_bytes().replace(b"\r\n", b"\n")
            digest.update(b"\0".join([".".join(parts).encode(), source, b""]))
    return digest.hexdigest()[:12]


def has_model(parameters: SweepParameters) -> bool:
    """Downloading DINOv2 changes the features of pictures."""
    has_pictures = bool(parameters.data) or "drawn" in parameters.model_dump_json()
    return parameters.panel == "search" and has_pictures and find_model() is not None


def setup_of(parameters: SweepParameters, *, with_data: bool) -> Setup:
    """Workers on this machine read the same files, so for them the data need not be compared."""
    data = list(map(_data_digest, parameters.inputs())) if with_data else None
    return {"code": code_version(), "model": has_model(parameters), "data": data}


def require_setup(parameters: SweepParameters, wanted: Setup) -> None:
    """Called on a worker, whose results would otherwise be kept as if they were the sender's."""
    if wanted["code"] != code_version():
        raise InputError(
            f"A worker has another version of picasso-gui's code: {code_version()}, not {wanted['code']}. "
            "Give all the same code, then restart the workers and the app."
        )
    for path in parameters.inputs():
        if not path.exists():
            raise InputError(f"A worker cannot find {path}. Put it at that path on every machine.")
    found = setup_of(parameters, with_data=wanted["data"] is not None)
    if found["data"] != wanted["data"]:
        paths = " or ".join(map(str, parameters.inputs()))
        raise InputError(f"A worker has other data at {paths}. Copy it to every machine again.")
    if found["model"] != wanted["model"]:
        raise InputError("Only some of the machines have the DINOv2 model. Download it on all of them.")


def _data_digest(path: Path) -> str:
    return _content_digest(path, fingerprint(path))


@functools.lru_cache(maxsize=16)
def _content_digest(path: Path, version: object) -> str:
    """Copies differ in their times of change, so the content is compared."""
    digest = hashlib.sha256()
    files = list_folder(path, recursive=True).files if path.is_dir() else [path]
    for file in progress.track("Comparing the data", list(filter(Path.is_file, files))):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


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
