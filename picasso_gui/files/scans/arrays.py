"""Scans as named arrays: .mat files, such as the ISMRM fat-water toolbox's, and .npz.

The arrays of a MATLAB file of any version, with the fields of structs under dotted names.
"""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.files.arrays import StoredArray, open_arrays
from picasso_gui.files.reading import reading
from picasso_gui.files.scans.scan import RawScan, combined, magnitude_only, require_room
from picasso_gui.notes import listed

KIND = "a MATLAB file"
_HEADER_BYTES, _COMPRESSED, _STRUCT_CLASS, _COMPLEX_FLAG = 128, 15, 2, 0x800


class Variable(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: str
    """As in NumPy: "c" is complex, and "O" a cell array, a struct array or another object."""
    read: Callable[[], NDArray[Any]]


class Header(NamedTuple):
    size: int
    may_be_complex: bool


@contextmanager
def open_mat(path: Path) -> Iterator[list[Variable]]:
    """Errors in the `with` block get the file's name."""
    import h5py
    from scipy.io import loadmat

    with reading(path, KIND):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                yield _datasets(file)
            return
        require_room(sum(header.size for header in headers(path)))
        progress.report(f"Reading {path.name}")
        content = {name: value for name, value in loadmat(str(path)).items() if not name.startswith("__")}
        yield [variable for name, value in content.items() for variable in _flattened(name, value)]


def headers(path: Path) -> list[Header]:
    """A variable of version 5 to 7 starts with its length and flags, inside the compression if any."""
    found = []
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        order = {b"\0\1IM": "<", b"\1\0MI": ">"}.get(start[-4:])
        while order and len(tag := file.read(8)) == 8:
            kind, length = struct.unpack(f"{order}II", tag)
            end, start = file.tell() + length, file.read(1024)
            start = zlib.decompressobj().decompress(start, 20) if kind == _COMPRESSED else tag + start
            _, length, _, _, flags = struct.unpack_from(f"{order}5I", start.ljust(20, b"\0"))
            found.append(Header(length, bool(flags & _COMPLEX_FLAG) or flags & 0xFF == _STRUCT_CLASS))
            file.seek(end)
    return found


def _flattened(name: str, value: Any) -> Iterator[Variable]:
    if type(value) is not np.ndarray:  # A sparse matrix, a function or an object.
        yield Variable(name, (), "O", partial(np.empty, 0, object))
    elif value.size == 1 and value.dtype.names:
        for field in value.dtype.names:
            yield from _flattened(f"{name}.{field}", value.flat[0][field])
    elif value.size == 1 and value.dtype.hasobject:
        yield from _flattened(name, value.flat[0])
    else:
        yield Variable(name, value.shape, "O" if value.dtype.hasobject else value.dtype.kind, lambda: value)


def _datasets(file: Any) -> list[Variable]:
    """Version 7.3 stores axes in reverse, complex numbers as pairs, and the content of cells under #refs#."""
    found = []

    def add(name: str, item: Any) -> None:
        if hasattr(item, "dtype") and not name.startswith("#"):
            kind = "c" if item.dtype.names == ("real", "imag") else item.dtype.kind
            kind = "U" if item.attrs.get("MATLAB_class") in ("char", b"char") else kind
            found.append(Variable(name.replace("/", "."), item.shape[::-1], kind, partial(_read, item)))

    file.visititems(add)
    return found


def _read(dataset: Any) -> NDArray[Any]:
    if dataset.attrs.get("MATLAB_empty"):  # It holds its shape.
        return np.empty(0)
    require_room(dataset.size * dataset.dtype.itemsize)
    if not dataset.dtype.names:
        return np.asarray(dataset).T
    values = np.empty(dataset.shape, np.complex64)
    for index in progress.track("Reading the scan", list(np.ndindex(dataset.shape[:-3]))):
        pairs = dataset[index]
        values[index].real, values[index].imag = pairs["real"], pairs["imag"]
    return values.T


_STRUCT = "imdataparams"
_FACTS = ("echotimes", "fieldstrength", "clockwise", "voxelsize")
_SYNONYMS = {
    "te": "echotimes",
    "tes": "echotimes",
    "echotime": "echotimes",
    "precessionisclockwise": "clockwise",
}
_KSPACE = ("kspace", "ksp", "kdata")
_QUICK_BYTES = 2**24


def _keys(variable: Variable) -> list[str]:
    """Of the structs that it is in, and last its own."""
    return [_SYNONYMS.get(key, key) for key in variable.name.lower().replace("_", "").split(".")]


def _is_complex_image(variable: Variable) -> bool:
    return variable.kind == "c" and sum(length > 1 for length in variable.shape) > 1


def _holds_scan(variables: list[Variable]) -> bool:
    keys = {key for variable in variables for key in _keys(variable)}
    is_complex = any(variable.kind == "c" and len(variable.shape) > 2 for variable in variables)
    return is_complex or _STRUCT in keys or {"images", "echotimes"} <= keys


def _variables(stored: list[StoredArray]) -> list[Variable]:
    return [Variable(array.name, array.shape, array.dtype.kind, array.read) for array in stored]


def npz_holds_scan(path: Path) -> bool:
    with open_arrays(path) as stored:
        return _holds_scan(_variables(stored))


def mat_holds_scan(path: Path) -> bool:
    """Before version 7.3, the fields of a struct show only once it is read, which a large one is not."""
    with reading(path, KIND):
        found = headers(path)
    if sum(header.size for header in found) > _QUICK_BYTES:
        return any(header.may_be_complex for header in found)
    with open_mat(path) as variables:
        return _holds_scan(variables)


def read_npz(path: Path) -> RawScan:
    with open_arrays(path) as stored:
        require_room(sum(math.prod(array.shape) * array.dtype.itemsize for array in stored))
        if not any(map(_is_complex_image, variables := _variables(stored))):
            for array in stored:
                array.refuse_objects()
        return _scan(variables)


def read_mat(path: Path) -> RawScan:
    with open_mat(path) as variables:
        return _scan(variables)


def _scan(variables: list[Variable]) -> RawScan:
    source = _images(variables)
    facts = {key: fact for key in _FACTS if (fact := _nearest(key, source, variables))}
    times, field, clockwise, size = (_numbers(facts[key]) if key in facts else [] for key in _FACTS)
    images, shape_notes = _five_axes(source.read(), times, has_voxel_size=bool(size))
    images, value_notes = combined(images, conjugate=bool(clockwise) and clockwise[0] <= 0)
    notes = [*shape_notes, *value_notes]
    if _keys(source)[-1] != "images":
        notes.insert(0, f"The complex array “{source.name}” is taken for the images.")
    if unread := [f"“{each.name}”" for each in variables if each not in (source, *facts.values())]:
        notes.append(f"Not read: {listed(unread)}.")
    return RawScan(
        images,
        times,
        field[0] if field else None,
        size,
        notes=tuple(notes),
        precession="clockwise" if clockwise else "auto",
    )


def _images(variables: list[Variable]) -> Variable:
    """The complex array, or of several the one with the toolbox's names."""
    complexes = list(filter(_is_complex_image, variables))
    found = [variable for variable in complexes if _keys(variable)[-1] not in _KSPACE]
    for key in (_STRUCT, "images"):
        found = [variable for variable in found if key in _keys(variable)] or found
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"It holds {len(found)} complex arrays: {_described(found)}. "
            "Save one scan to a file, with its images named “images”."
        )
    if complexes:
        raise InputError(f"By its name, {_described(complexes)} is k-space. Save the reconstructed images.")
    if any(_keys(variable)[-1] == "images" and variable.kind in "iuf" for variable in variables):
        raise magnitude_only("its images are not complex")
    advice = "Save the echoes as one complex array, such as magnitude × exp(i × phase)"
    if any(variable.kind == "O" for variable in variables):
        advice += ", outside any cell or struct array"
    raise InputError(f"It holds no complex images, only {_described(variables) or 'nothing'}. {advice}.")


def _described(variables: list[Variable]) -> str:
    return ", ".join(f"“{each.name}” {each.shape}" for each in variables[:8]) + ", …" * (len(variables) > 8)


def _nearest(key: str, images: Variable, variables: list[Variable]) -> Variable | None:
    """The variable in the images' own struct, or else the only one of that name."""
    found = [variable for variable in variables if _keys(variable)[-1] == key and variable.kind in "biuf"]
    found = [variable for variable in found if _keys(variable)[:-1] == _keys(images)[:-1]] or found
    if len(found) > 1 and len({tuple(_numbers(variable)) for variable in found}) > 1:
        raise InputError(f"{_described(found)} disagree. Save only the one that belongs to the images.")
    return found[0] if found else None


def _numbers(variable: Variable) -> list[float]:
    return [float(value) for value in variable.read().flat]


def _five_axes(
    images: NDArray[Any], times: list[float], *, has_voxel_size: bool
) -> tuple[NDArray[Any], list[str]]:
    """As (x, y, z, coil, echo). MATLAB and `squeeze` drop axes of length 1, and other tools add them."""
    stored = images.shape
    shape = list(stored)
    if sum(length > 1 for length in shape) < 3 or (len(times) == 1 and (len(shape) < 5 or shape[-1] == 1)):
        return images.reshape(-1, 1, 1, 1, 1), []  # It is refused as one echo.
    while shape[-1] == 1:
        shape.pop()
    # A single slice keeps its axis if a voxel size is stated, as that follows the axes.
    while len(shape) > 3 + has_voxel_size and 1 in shape[:2]:
        shape.remove(1)
    while len(shape) > 5 and 1 in shape:
        del shape[len(shape) - 1 - shape[::-1].index(1)]
    is_misplaced = len(times) in shape[:-1] and len(times) != shape[-1]
    if len(shape) > 5 or not images.size or is_misplaced:
        raise InputError(
            f"The images have the shape {stored}. Save them with the echoes last: "
            "(x, y, z, coil, echo), (x, y, z, echo) or (x, y, echo)."
        )
    axes = (*shape[:-1], *[1] * (5 - len(shape)), shape[-1])
    note = f"The images have the shape {stored}, and are read as (x, y, z, coil, echo) = {axes}."
    return images.reshape(axes), [note] * (len(shape) < len(stored))
