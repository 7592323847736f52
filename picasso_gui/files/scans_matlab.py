"""The arrays of a MATLAB file of any version, with the fields of structs under dotted names."""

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
from picasso_gui.files.reading import reading
from picasso_gui.files.scans_content import require_room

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
