"""A whole run with no screen, and the files it leaves."""

import json
from itertools import chain
from pathlib import Path

from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.experiments.presets import preset_bytes
from picasso_gui.files.folders import require_writable, write_together
from picasso_gui.files.writing import refuse_inputs


def run_to_end(panel: str, parameters: Parameters) -> Frame:
    last: Frame = experiment_named(panel).last_frame(parameters)
    return last


def summary_json(panel: str, frame: Frame) -> str:
    notes = {"notes": frame.notes} if frame.notes else {}
    return json.dumps({"panel": panel} | experiment_named(panel).summary(frame) | notes, indent=2)


def write_results(folder: Path, panel: str, parameters: Parameters, frame: Frame, *kept: Path) -> None:
    """Write the run's outputs, its summary and the preset that repeats it. Files in `kept` stay untouched."""
    records = [
        ("summary.json", summary_json(panel, frame).encode() + b"\n"),
        ("preset.json", preset_bytes(panel, parameters, folder)),
    ]
    files = chain(records, experiment_named(panel).outputs(frame))
    write_together(folder, files, inputs=[*parameters.paths().values(), *kept])


def check_destination(folder: Path, parameters: Parameters, *kept: Path) -> None:
    """Refuse, before a long run, a folder that `write_results` would refuse whatever the run gives."""
    require_writable(folder)
    for name in ("summary.json", "preset.json"):
        refuse_inputs(folder / name, [*parameters.paths().values(), *kept])
