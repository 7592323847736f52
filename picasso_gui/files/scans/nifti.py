"""Scans in NIfTI files with JSON sidecars, and maps written back in the same geometry."""

import gzip
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.reading import reading
from picasso_gui.files.scans.nifti_series import Series, find_series
from picasso_gui.files.scans.scan import RawScan, Scan, combined, magnitude_only, require_room

_KIND = "a NIfTI file"
_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_WHOLE_TURNS = (1, 2, 360, 4096, 2000 * math.pi, 8192, 65536)
"""What a turn of phase measures in the scales that scanners and converters use, radians aside."""
_STATED_TURNS = dict.fromkeys(("rad", "radian", "radians"), 2 * math.pi) | dict.fromkeys(
    ("deg", "degree", "degrees"), 360.0
)
_MOST_WINDINGS = 300
"""No unwrapped phase spans more turns. A scanner's integers, if taken for radians, span 650 or more."""
_GEOMETRY = (
    "dim_info", "pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d",
    "qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z",
)  # fmt: skip


def read_nifti(path: Path) -> RawScan:
    series = find_series(path)
    parts, notes = _complex_parts(series), series.notes
    opened = {file: _open(file) for files in parts.values() for file in files}
    _require_one_grid(opened)
    require_room(sum(8 * math.prod(image.shape) for image in opened.values()))
    first, *others = (_read([(file, opened[file]) for file in files]) for files in parts.values())
    if others and first.shape != others[0].shape:
        counts = f"{first.shape[-1]} and {others[0].shape[-1]} echoes"
        raise InputError(f"{path.name}: The {' and the '.join(parts)} have {counts}. Export both in full.")
    if "phase" in parts:
        units = next(filter(None, (series.facts[file].units for file in parts["phase"])), "")
        turn, scale_notes = _whole_turn(others[0], units, parts["phase"][0])
        first, notes = _from_polar(first, others[0], turn), (*notes, *scale_notes)
    elif others:
        first = first + 1j * others[0]
    images, value_notes = combined(first[:, :, :, None])
    header = next(iter(opened.values())).header
    scale = _MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    size = [float(side) * scale for side in header["pixdim"][1:4]]
    field = next(filter(None, (facts.field_strength for facts in series.facts.values())), None)
    return RawScan(images, _echo_times(series), field, size, header, (*notes, *value_notes))


def _complex_parts(series: Series) -> dict[str, list[Path]]:
    """The files of the parts that make complex images, by echo."""
    if len(series.parts) == 2:
        return series.parts
    [(part, files)] = series.parts.items()
    if _open(files[0]).get_data_dtype().kind == "c":
        return {"complex": files}
    if part == "magnitude":
        raise magnitude_only(
            f"beside {files[0].name} is no file of the same run named with _ph, _phase or part-phase"
        )
    partner = {"phase": "magnitude", "real": "imaginary", "imaginary": "real"}[part]
    raise InputError(
        f"{files[0].name} seems to be the {part} part, and no {partner} file of the same run is beside it. "
        "Export both, under names that differ only in the part."
    )


def _open(path: Path) -> Any:
    """Reads only the header."""
    import nibabel

    with reading(path, _KIND):
        image: Any = nibabel.load(path, mmap=False)
        if sum(length > 1 for length in image.shape[3:]) > 1:
            raise InputError(f"Its shape is {image.shape}. Save it as (x, y, z, echo).")
        return image


def _grid(image: Any) -> tuple[int, ...]:
    return (*image.shape, 1, 1)[:3]


def _require_one_grid(opened: dict[Path, Any]) -> None:
    (first, model), *rest = opened.items()
    for file, image in rest:
        if _grid(image) != _grid(model) or not np.allclose(image.affine, model.affine, rtol=1e-4, atol=1e-2):
            raise InputError(
                f"{first.name} {model.shape} and {file.name} {image.shape} differ in size or position. "
                "Use the files of one acquisition."
            )


def _read(files: list[tuple[Path, Any]]) -> NDArray[Any]:
    volumes = []
    for file, image in progress.track("Reading the scan", files):
        with reading(file, _KIND):
            kind = np.complex64 if image.get_data_dtype().kind == "c" else np.float32
            volumes.append(np.asarray(image.dataobj, kind).reshape((*_grid(image), -1), order="F"))
    return np.concatenate(volumes, axis=-1)


def _from_polar(magnitude: Floats, phase: Floats, turn: float) -> NDArray[Any]:
    """Only the phase's scale matters: an offset is the same in every echo."""
    to_radians = 2 * math.pi / turn
    images = np.empty(magnitude.shape, np.complex64, order="F")
    for z in progress.track("Joining magnitude and phase", range(magnitude.shape[2])):
        with np.errstate(invalid="ignore"):
            images[:, :, z] = magnitude[:, :, z] * np.exp(1j * to_radians * phase[:, :, z])
    return images


def _whole_turn(phase: Floats, units: str, source: Path) -> tuple[float, list[str]]:
    """What one turn measures, and a note if that is a guess."""
    finite = np.isfinite(phase)
    low, high = (
        float(phase.min(where=finite, initial=np.inf)),
        float(phase.max(where=finite, initial=-np.inf)),
    )
    if not low < high:
        raise magnitude_only(f"the phase in {source.name} is the same everywhere")
    if units in ("hz", "rad/s"):
        raise InputError(
            f"{source.name} is a field map in {units}, not a phase. Export the phase of each echo."
        )
    # Wrapped phase fills its scale, which runs from 0 or is centred on it.
    filled = [
        turn
        for turn in _WHOLE_TURNS
        if 0.97 < (high - low) / turn < 1.001 and min(abs(low), abs(low + turn / 2)) < 0.03 * turn
    ]
    span = f"{source.name}: The phase runs from {low:g} to {high:g}"
    if units in _STATED_TURNS:
        if high - low < _MOST_WINDINGS * _STATED_TURNS[units]:
            return _STATED_TURNS[units], []
        span += f", which cannot be the stated {units}"
    if filled:
        return filled[0], [f"{span}, so {filled[0]:g} is taken for one turn."]
    if max(-low, high) < 2.01 * math.pi:
        return 2 * math.pi, [f"{span}, and is taken for radians."] * (high - low < 0.97 * 2 * math.pi)
    raise InputError(
        f"{span}, which is no known scale. Save it in radians, and if it is unwrapped, "
        'put "Units": "rad" in its JSON sidecar.'
    )


def _echo_times(series: Series) -> list[float]:
    """From the sidecars of either part. One that all echoes share may list the times of them all."""
    by_echo = zip(*series.parts.values(), strict=True)
    stated = [max((series.facts[file].echo_times for file in files), key=len) for files in by_echo]
    if len(set(stated)) == 1 and len(stated[0]) == len(stated):
        return list(stated[0])
    return [time for times in stated for time in times]


def nifti_bytes(values: Floats, scan: Scan) -> bytes:
    """A compressed map of `scan`, with its qform, sform and units if it came from NIfTI."""
    import nibabel

    source = scan.header
    kind: Any = nibabel.Nifti2Image if isinstance(source, nibabel.Nifti2Header) else nibabel.Nifti1Image
    image = kind(np.asarray(values, np.float32), None if source else np.diag([*scan.voxel_size, 1]))
    if source:
        for name in _GEOMETRY:
            image.header[name] = source[name]
    else:
        image.header.set_xyzt_units("mm")
    return gzip.compress(image.to_bytes(), 1, mtime=0)
