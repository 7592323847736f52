"""Scans as named arrays: the ISMRM fat-water toolbox's .mat files, and .npz."""

import math
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.files.arrays import open_arrays
from picasso_gui.files.reading import reading
from picasso_gui.files.scans_content import RawScan, combined, magnitude_only, require_room

Readers = Mapping[str, Callable[[], NDArray[Any]]]
_STRUCT = "imdataparams"
_SYNONYMS = {"te": "echotimes", "precessionisclockwise": "clockwise"}
_MAT_HEADER_BYTES, _MAT_COMPRESSED = 128, 15


def _key(name: str) -> str:
    plain = name.lower().replace("_", "")
    return _SYNONYMS.get(plain, plain)


def _names_a_scan(names: Iterable[str]) -> bool:
    keys = set(map(_key, names))
    return _STRUCT in keys or {"images", "echotimes"} <= keys


def npz_holds_scan(path: Path) -> bool:
    with open_arrays(path) as stored:
        is_complex = any(array.dtype.kind == "c" and len(array.shape) > 2 for array in stored)
        return is_complex or _names_a_scan(array.name for array in stored)


def mat_holds_scan(path: Path) -> bool:
    import h5py
    from scipy.io import whosmat

    with reading(path, "a MATLAB file"):
        if not h5py.is_hdf5(path):
            return _names_a_scan(name for name, _, _ in whosmat(str(path)))
        with h5py.File(path, "r") as file:
            return _names_a_scan(file)


def read_npz(path: Path) -> RawScan:
    with open_arrays(path) as stored:
        require_room(sum(math.prod(array.shape) * array.dtype.itemsize for array in stored))
        readers = {array.name: array.read for array in stored}
        complexes = [array for array in stored if array.dtype.kind == "c"]
        if len(complexes) == 1:
            readers["images"] = complexes[0].read
        return _scan(readers)


def read_mat(path: Path) -> RawScan:
    import h5py
    from scipy.io import loadmat

    with reading(path, "a MATLAB file"):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                group = next((file[name] for name in file if _key(name) == _STRUCT), file)
                return _scan({name: partial(_read_dataset, group, name) for name in group})
        require_room(_unpacked_size(path))
        progress.report(f"Reading {path.name}")
        content = {name: value for name, value in loadmat(str(path)).items() if not name.startswith("__")}
        for name, value in content.items():
            if _key(name) == _STRUCT:
                if value.size != 1:
                    raise InputError(f"“{name}” holds {value.size} scans. Save one to a file.")
                content = {field: value.flat[0][field] for field in value.dtype.names}
                break
        return _scan({name: partial(np.asarray, value) for name, value in content.items()})


def _unpacked_size(path: Path) -> int:
    """Each variable of a version 5 to 7 file starts with its length, inside the compression if any."""
    total = 0
    with path.open("rb") as file:
        order = {b"IM": "<", b"MI": ">"}.get(file.read(_MAT_HEADER_BYTES)[-2:])
        while order and len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            end = file.tell() + length
            if kind == _MAT_COMPRESSED:
                _, length = struct.unpack(f"{order}II", zlib.decompressobj().decompress(file.read(1024), 8))
            total += length
            file.seek(end)
    return total


def _read_dataset(group: Any, name: str) -> NDArray[Any]:
    """Version 7.3 stores axes in reverse, complex numbers as pairs, and an empty array as its shape."""
    dataset = group[name]
    if dataset.attrs.get("MATLAB_empty"):
        return np.empty(0)
    require_room(dataset.size * dataset.dtype.itemsize)
    if not dataset.dtype.names:
        return np.asarray(dataset).T
    values = np.empty(dataset.shape, np.complex64)
    for index in progress.track(f"Reading {name}", list(np.ndindex(dataset.shape[:-3]))):
        pairs = dataset[index]
        values[index].real, values[index].imag = pairs["real"], pairs["imag"]
    return values.T


def _scan(named: Readers) -> RawScan:
    readers = {_key(name): read for name, read in named.items()}
    if "images" not in readers:
        found = ", ".join(list(named)[:8]) or "nothing"
        raise InputError(f"There is no “imDataParams” or complex “images”, only {found}. Choose an MRI scan.")

    def numbers(key: str) -> list[float]:
        return [float(value) for value in readers[key]().flat] if key in readers else []

    times, field, clockwise = numbers("echotimes"), numbers("fieldstrength"), numbers("clockwise")
    images = readers["images"]()
    if images.dtype.kind != "c":
        raise magnitude_only("its images are not complex")
    images, notes = combined(_five_axes(images, times), conjugate=bool(clockwise) and clockwise[0] <= 0)
    return RawScan(images, times, field[0] if field else None, numbers("voxelsize"), notes=notes)


def _five_axes(images: NDArray[Any], times: list[float]) -> NDArray[Any]:
    """MATLAB drops trailing axes of length 1, and `squeeze` those in the middle."""
    shape = images.shape
    if images.ndim < 5 and (len(times) == 1 or images.ndim == 2):
        return images.reshape(shape + (1,) * (5 - images.ndim))
    is_misplaced = len(times) in shape[:-1] and len(times) != shape[-1]
    if not 3 <= images.ndim <= 5 or not images.size or is_misplaced:
        raise InputError(
            f"The images have the shape {shape}. Save them with the echoes last: "
            "(x, y, z, coil, echo), (x, y, z, echo) or (x, y, echo)."
        )
    return images.reshape(shape[:-1] + (1,) * (5 - images.ndim) + shape[-1:])
