"""Multi-echo MRI scans for water-fat separation. The formats are described in docs/formats/scans.md."""

import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.scans_arrays import mat_holds_scan, npz_holds_scan, read_mat, read_npz
from picasso_gui.files.scans_content import RawScan, Scan, completed
from picasso_gui.files.scans_nifti import nifti_bytes, read_nifti
from picasso_gui.files.scans_series import find_series, is_nifti, sidecar_of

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
    path = _source(path)
    return _READERS.get(path.suffix.lower(), read_nifti)(path) if path.is_file() else read_nifti(path)


def holds_scan(path: Path) -> bool:
    """Whether a file or folder is meant as a scan, judged by names and headers. It may still be unusable."""
    try:
        if path.is_dir():
            return any(map(is_nifti, path.iterdir()))
        return _RECOGNISERS.get(path.suffix.lower(), is_nifti)(path)
    except (InputError, OSError):
        return False


def scan_files(path: Path) -> list[Path]:
    """Every file that `read_scan` looks at."""
    path = _source(path)
    if not (path.is_dir() or is_nifti(path)):
        return [path]
    images = [file for part in find_series(path).values() for file in part.values()]
    return images + list(map(sidecar_of, images))


def _source(path: Path) -> Path:
    """A folder without NIfTI files stands for the one scan file in it."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir() and not holds_scan(path):
        files = [file for file in sorted(path.iterdir()) if file.is_file() and holds_scan(file)]
        if len(files) != 1:
            raise InputError(f"{path} holds {len(files) or 'no'} scans. Open the file of the one you want.")
        return files[0]
    if not (path.is_dir() or is_nifti(path) or path.suffix.lower() in _READERS):
        raise InputError(f"{path.name} is not a {', '.join(SUFFIXES)} file. Convert DICOM with dcm2niix.")
    return path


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
