"""Read multi-echo MRI scans, and write their maps. The formats are described in docs/formats/scans.md.

    mat_npz.py        MATLAB .mat files of any version, and NumPy .npz files
    nifti.py          NIfTI images and the scale of their phase; writing maps
    nifti_series.py   which NIfTI files and JSON sidecars make up one scan
    scan.py           `Scan`, its checks, and the combination of coils

DICOM is not read. This file recognises it, in order to tell the user how to convert it.
"""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.folders import list_folder
from picasso_gui.files.scans.mat_npz import mat_holds_scan, npz_holds_scan, read_mat, read_npz
from picasso_gui.files.scans.nifti import nifti_bytes, read_nifti
from picasso_gui.files.scans.nifti_series import find_series, is_nifti
from picasso_gui.files.scans.scan import RawScan, Scan, complete_scan

SUFFIXES = (".mat", ".npz", ".nii", ".nii.gz")
_READERS = {".mat": read_mat, ".npz": read_npz}
_RECOGNISERS = {".mat": mat_holds_scan, ".npz": npz_holds_scan}

_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
# “DICM” follows a 128-byte preamble. Old files have neither, and start directly with a tag of group 2 or 8.
_DICOM_START = re.compile(
    rb".{128}DICM|\x02\0\0\0UL|\x08\0(\0\0(UL|\x04\0\0\0)|[\x05\x08]\0(CS|.\0\0\0[A-Z]))", re.S
)
_DICOM_COMPANIONS = (".txt", ".xml", ".json", ".htm", ".html", ".pdf", ".inf", ".ini", ".db", ".exe")
"""The files that discs and archives put beside DICOM images."""
_MAX_FOLDERS, _MAX_FILES = 20, 8
"""In looking for DICOM, at most this many folders are entered, and this many files are sampled."""


def load_scan(
    path: str | Path,
    *,
    echo_times: Sequence[float] | None = None,
    field_strength: float | None = None,
    voxel_size: Sequence[float] | None = None,
) -> Scan:
    """Read a multi-echo MRI scan.

    Parameters
    ----------
    path : str or Path
        A .mat or .npz file, any NIfTI file of the scan, or a folder that holds one scan.
    echo_times : sequence of float, optional
        In seconds. These three keywords replace what the files state.
    field_strength : float, optional
        In tesla.
    voxel_size : sequence of 3 floats, optional
        In millimetres.

    Returns
    -------
    Scan
        The complex images with the coils combined, the acquisition's values, and notes on any guesses.

    Raises
    ------
    InputError
        If the files cannot be read, hold no phase, or lack a value that is not given either.
    """
    return complete_scan(read_scan(Path(path)), echo_times, field_strength, voxel_size)


def read_scan(path: Path) -> RawScan:
    """Read what the files state, without checking that it is complete."""
    source = _resolve_source(path)
    if source.is_dir() or is_nifti(source):
        return read_nifti(source)
    scan = _READERS[source.suffix.lower()](source)
    return scan if source == path else replace(scan, notes=(*scan.notes, *list_folder(path).notes([source])))


def holds_scan(path: Path) -> bool:
    """Tell from names and headers whether a file or folder is meant as a scan. It may be unusable."""
    try:
        if recognise := path.is_file() and _RECOGNISERS.get(path.suffix.lower()):
            return recognise(path)
        return _holds_nifti(path) or _holds_dicom(path)
    except (InputError, OSError):
        return False


def scan_files(path: Path) -> list[Path]:
    """List every file that `read_scan` takes values from."""
    path = _resolve_source(path)
    if not (path.is_dir() or is_nifti(path)):
        return [path]
    files = find_series(path).metadata.items()
    return list(dict.fromkeys(file for image, metadata in files for file in (image, *metadata.sidecars)))


def map_files(maps: Mapping[str, Floats], scan: Scan, *, as_nifti: bool) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each output file for these maps of `scan`."""
    if as_nifti:
        yield from ((f"{name}.nii.gz", nifti_bytes(values, scan)) for name, values in maps.items())
        return
    arrays: dict[str, Any] = {**maps, "voxel_size": scan.voxel_size}
    if scan.header:
        arrays["affine"] = scan.header.get_best_affine()
    content = io.BytesIO()
    np.savez(content, **arrays)
    yield "water_fat.npz", content.getvalue()


def _resolve_source(path: Path) -> Path:
    """Return the path to read. For a folder with no NIfTI files, that is its only .mat or .npz scan."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if _holds_nifti(path) or (path.suffix.lower() in _READERS and not path.is_dir()):
        return path
    files = list_folder(path).files if path.is_dir() else []
    files = [file for file in files if file.suffix.lower() in _READERS and holds_scan(file)]
    if len(files) == 1:
        return files[0]
    if not files and _holds_dicom(path):
        raise _dicom_error(path)
    if path.is_dir():
        raise InputError(f"{path} holds {len(files) or 'no'} scans. Open the file of the one you want.")
    raise InputError(f"{path.name} is not a {', '.join(SUFFIXES)} file. Convert the scan to one of these.")


def _holds_nifti(path: Path) -> bool:
    return any(map(is_nifti, path.iterdir() if path.is_dir() else [path]))


def _holds_dicom(path: Path) -> bool:
    """Whether a file is DICOM, or a folder holds mostly DICOM.

    A folder is judged by a sample of its files or, if it has none, by those of its first subfolder with
    files.
    """
    if not path.is_dir():
        return _is_dicom(path)
    for top, folders, names in islice(os.walk(path), _MAX_FOLDERS):
        if "DICOMDIR" in map(str.upper, names):
            return True
        names = sorted(n for n in names if n[0] != "." and not n.lower().endswith(_DICOM_COMPANIONS))
        if sample := names[:: len(names) // _MAX_FILES + 1]:
            return 2 * sum(_is_dicom(Path(top, name)) for name in sample) >= len(sample)
        folders[:] = sorted(name for name in folders if name[0] != ".")
    return False


def _is_dicom(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as content:
        return file.suffix.lower() in _DICOM_SUFFIXES or bool(_DICOM_START.match(content.read(132)))


def _dicom_error(path: Path) -> InputError:
    folder = (path if path.is_dir() else path.parent).absolute()
    return InputError(
        f"{path.name or folder} {'holds' if path.is_dir() else 'is'} DICOM, so convert it to NIfTI. "
        f'Install dcm2niix, make a folder OUT and run: dcm2niix -o OUT "{folder}". '
        "Include the magnitude and the phase series, then open OUT."
    )
