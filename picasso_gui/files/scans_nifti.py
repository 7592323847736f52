"""Scans in NIfTI files with JSON sidecars, and maps written back in the same geometry."""

import gzip
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.reading import reading
from picasso_gui.files.scans_content import RawScan, Scan, combined, magnitude_only, require_room
from picasso_gui.files.scans_series import Series, find_series, sidecar_of
from picasso_gui.ppm.dixon_signal import HERTZ_PER_PPM_TESLA

_KIND = "a NIfTI file"
_SIGN_NOTE = "NIfTI does not record the sign of the phase. If most tissue is swapped, reverse the precession."
_MILLIMETRES = {"meter": 1000, "micron": 0.001}
_WHOLE_TURNS = (1, 2, 360, 4096, 2000 * math.pi, 8192, 65536)
"""What a turn of phase measures in the scales that scanners and converters use, radians aside."""
_GEOMETRY = (
    "dim_info", "pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d",
    "qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z",
)  # fmt: skip


def read_nifti(path: Path) -> RawScan:
    parts = _parts(find_series(path))
    opened = {file: _open(file) for files in parts.values() for file in files}
    _require_one_grid(opened)
    require_room(sum(8 * math.prod(image.shape) for image in opened.values()))
    first, *others = (_read([(file, opened[file]) for file in files]) for files in parts.values())
    if others and first.shape != others[0].shape:
        counts = f"{first.shape[-1]} and {others[0].shape[-1]} echoes"
        raise InputError(f"{path.name}: The {' and the '.join(parts)} have {counts}. Export both in full.")
    if "phase" in parts:
        first = _from_polar(first, others[0], parts["phase"][0])
    elif others:
        first = first + 1j * others[0]
    images, notes = combined(first[:, :, :, None])
    header = next(iter(opened.values())).header
    scale = _MILLIMETRES.get(header.get_xyzt_units()[0], 1)
    size = [float(side) * scale for side in header["pixdim"][1:4]]
    return RawScan(images, *_acquisition(parts), size, header, (*notes, _SIGN_NOTE))


def _parts(series: Series) -> dict[str, list[Path]]:
    """The files of the parts that make complex images, by echo."""
    for one, other in (("magnitude", "phase"), ("real", "imaginary")):
        if one in series and other in series:
            if lone := series[one].keys() ^ series[other].keys():
                lacking = other if min(lone) in series[one] else one
                raise InputError(f"Echo {min(lone)} has no {lacking} file. Put it beside the others.")
            return {part: [file for _, file in sorted(series[part].items())] for part in (one, other)}
    part, numbered = next(iter(series.items()))
    files = [file for _, file in sorted(numbered.items())]
    if _open(files[0]).get_data_dtype().kind == "c":
        return {"complex": files}
    if part == "magnitude":
        raise magnitude_only(f"beside {files[0].name} is no such file named with _ph, _phase or part-phase")
    partner = {"phase": "magnitude", "real": "imaginary", "imaginary": "real"}[part]
    raise InputError(f"{files[0].name} has no {partner} file of the same name beside it. Put it there.")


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


def _from_polar(magnitude: Floats, phase: Floats, source: Path) -> NDArray[Any]:
    """Only the phase's scale matters: an offset is the same in every echo."""
    to_radians = 2 * math.pi / _whole_turn(phase, source)
    images = np.empty(magnitude.shape, np.complex64, order="F")
    for z in progress.track("Joining magnitude and phase", range(magnitude.shape[2])):
        with np.errstate(invalid="ignore"):
            images[:, :, z] = magnitude[:, :, z] * np.exp(1j * to_radians * phase[:, :, z])
    return images


def _whole_turn(phase: Floats, source: Path) -> float:
    """Wrapped phase fills its scale, which runs from 0 or is centred on it."""
    finite = np.isfinite(phase)
    low, high = (
        float(phase.min(where=finite, initial=np.inf)),
        float(phase.max(where=finite, initial=-np.inf)),
    )
    if not low < high:
        raise magnitude_only(f"the phase in {source.name} is the same everywhere")
    for turn in _WHOLE_TURNS:
        if 0.97 < (high - low) / turn < 1.001 and min(abs(low), abs(low + turn / 2)) < 0.03 * turn:
            return turn
    if max(-low, high) < 2.01 * math.pi:
        return 2 * math.pi
    raise InputError(
        f"{source.name}: The phase runs from {low:g} to {high:g}, which is no known scale. "
        "Save it in radians, from −π to π."
    )


def _acquisition(parts: dict[str, list[Path]]) -> tuple[list[float], float | None]:
    """The echo times and the field strength, from the sidecars of either part."""
    times, field = list[float](), None
    for files in parts.values():
        stated = list[float]()
        for sidecar in filter(Path.exists, map(sidecar_of, files)):
            with reading(sidecar, "a JSON sidecar"):
                facts = json.loads(sidecar.read_bytes())
                stated += map(float, np.ravel(facts.get("EchoTime") or facts.get("EchoTimes") or []))
                # The nominal field can be 4% off: a “3 T” magnet may run at 2.89 T.
                nominal = float(facts.get("MagneticFieldStrength") or 0)
                exact = float(facts.get("ImagingFrequency") or 0) / HERTZ_PER_PPM_TESLA
                field = field or (exact if not nominal or abs(exact / nominal - 1) < 0.1 else nominal) or None
        times = max(times, stated, key=len)
    return times, field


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
