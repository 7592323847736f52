"""Multi-echo MRI scans for water-fat separation. The formats are described in docs/formats/scans.md."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.reading import list_folder
from picasso_gui.files.scans_arrays import mat_holds_scan, npz_holds_scan, read_mat, read_npz
from picasso_gui.files.scans_content import RawScan, Scan, completed
from picasso_gui.files.scans_dicom import dicom_refusal, holds_dicom
from picasso_gui.files.scans_nifti import nifti_bytes, read_nifti
from picasso_gui.files.scans_series import find_series
from picasso_gui.files.scans_sidecars import is_nifti

SUFFIXES = (".mat", ".npz", ".nii", ".nii.gz")
_READERS = {".mat": read_mat, ".npz": read_npz}
_RECOGNISERS = {".mat": mat_holds_scan, ".npz": npz_holds_scan}


def load_scan(
    path: str | Path,
    *,
    echo_times: Sequence[float] | None = None,
    field_strength: float | None = None,
    voxel_size: Sequence[float] | None = None,
) -> Scan:
    """Read a .mat, an .npz, a NIfTI file with its partners, or a folder that holds one scan.

    `echo_times` (s), `field_strength` (T) and `voxel_size` (mm) take the place of what the files say.
    """
    return completed(read_scan(Path(path)), echo_times, field_strength, voxel_size)


def read_scan(path: Path) -> RawScan:
    source = _source(path)
    if source.is_dir() or is_nifti(source):
        return read_nifti(source)
    scan = _READERS[source.suffix.lower()](source)
    return scan if source == path else replace(scan, notes=(*scan.notes, *list_folder(path).notes([source])))


def holds_scan(path: Path) -> bool:
    """Whether a file or folder is meant as a scan, judged by names and headers. It may still be unusable."""
    try:
        if recognise := path.is_file() and _RECOGNISERS.get(path.suffix.lower()):
            return recognise(path)
        return _holds_nifti(path) or holds_dicom(path)
    except (InputError, OSError):
        return False


def scan_files(path: Path) -> list[Path]:
    """Every file that `read_scan` takes values from."""
    path = _source(path)
    if not (path.is_dir() or is_nifti(path)):
        return [path]
    files = find_series(path).facts.items()
    return list(dict.fromkeys(file for image, facts in files for file in (image, *facts.sidecars)))


def _holds_nifti(path: Path) -> bool:
    return any(map(is_nifti, path.iterdir() if path.is_dir() else [path]))


def _source(path: Path) -> Path:
    """A folder without NIfTI files stands for the one scan file in it."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if _holds_nifti(path) or (path.suffix.lower() in _READERS and not path.is_dir()):
        return path
    files = list_folder(path).files if path.is_dir() else []
    files = [file for file in files if file.suffix.lower() in _READERS and holds_scan(file)]
    if len(files) == 1:
        return files[0]
    if not files and holds_dicom(path):
        raise dicom_refusal(path)
    if path.is_dir():
        raise InputError(f"{path} holds {len(files) or 'no'} scans. Open the file of the one you want.")
    raise InputError(f"{path.name} is not a {', '.join(SUFFIXES)} file. Convert the scan to one of these.")


def map_files(maps: Mapping[str, Floats], scan: Scan, *, as_nifti: bool) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file that holds these maps of `scan`."""
    if as_nifti:
        yield from ((f"{name}.nii.gz", nifti_bytes(values, scan)) for name, values in maps.items())
        return
    arrays: dict[str, Any] = {**maps, "voxel_size": scan.voxel_size}
    if scan.header:
        arrays["affine"] = scan.header.get_best_affine()
    content = io.BytesIO()
    np.savez(content, **arrays)
    yield "water_fat.npz", content.getvalue()
