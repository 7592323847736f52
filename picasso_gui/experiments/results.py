"""A whole run with no screen, and the files it leaves."""

import json
from itertools import chain
from pathlib import Path

from picasso_gui.experiments import experiment_named
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.experiments.presets import preset_bytes
from picasso_gui.files.output_folders import check_replaceable, write_together
from picasso_gui.files.reading import list_folder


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
    write_together(folder, files, inputs=[*_inputs(parameters), *kept])


def check_destination(folder: Path, parameters: Parameters, *kept: Path) -> None:
    """Refuse, before a long run, a folder that `write_results` would refuse whatever the run gives."""
    names = ["summary.json", "preset.json", *_foreseen_outputs(parameters)]
    check_replaceable(folder, names, [*_inputs(parameters), *kept])


def _inputs(parameters: Parameters) -> list[Path]:
    """A NIfTI file is read with its partners."""
    from picasso_gui.files.scans import scan_files
    from picasso_gui.files.scans.nifti_series import is_nifti

    paths = list(parameters.paths().values())
    scans = [path for path in paths if is_nifti(path) and path.is_file()]
    return [*paths, *chain.from_iterable(map(scan_files, scans))]


def _foreseen_outputs(parameters: Parameters) -> list[str]:
    """The outputs whose names are known beforehand. Classes go by name, so that no other panel loads."""
    values = dict(parameters)
    data = values.get("data")
    match type(parameters).__name__:
        case "SearchParameters":
            return ["answers.csv", "subspaces.csv"]
        case "PpmParameters":
            return ["states.csv", *(["pieces.csv", "disagreeing.csv"] if data else ["errors.csv"])]
        case "ShapesParameters":
            return ["rotations.csv", *(f"aligned/{file.name}" for file in _shape_files(data))]
        case "MatchingParameters":
            return ["tracks.csv", "frames.csv"]
        case "DixonParameters" if values["export_as"] == "npz":
            return ["water_fat.npz"]
        case "DixonParameters":
            return [
                "water.nii.gz",
                "fat.nii.gz",
                "fat_fraction.nii.gz",
                *(["confidence.nii.gz"] if data else []),
            ]
        case "CompressParameters":
            return ["distortion.csv"]
    return []


def _shape_files(data: Path | None) -> list[Path]:
    from picasso_gui.files.meshes import SUFFIXES

    files = [] if data is None else list_folder(data).files if data.is_dir() else [data]
    return [file for file in files if file.suffix.lower() in SUFFIXES]
