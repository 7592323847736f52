"""Parquet files, through pyarrow, which is the extra “parquet”."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError

SUFFIXES = (".parquet", ".pq")
_SHOWN_OF_A_LIST = 3


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError("Parquet needs pyarrow. Run “pip install pyarrow”, or save a CSV.") from None
    with path.open("rb") as raw, ParquetFile(raw) as file:
        yield file


def headings(file: Any) -> dict[int, str]:
    """By the column's place in the file. pandas' index comes first and has no heading, as in its CSV."""
    names = dict(enumerate(file.schema_arrow.names))
    index = {k: "" for k, name in names.items() if name.startswith("__index_level_")}
    return index | {k: name for k, name in names.items() if k not in index}


def rows(file: Any) -> Iterator[list[str]]:
    yield list((titled := headings(file)).values())
    for batch in file.iter_batches(256):
        yield from map(list, zip(*(as_text(batch.column(k)) for k in titled), strict=True))


def holds_numbers(kind: Any) -> bool:
    from pyarrow import types

    return any(
        test(kind) for test in (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    )


def holds_vectors(kind: Any) -> bool:
    from pyarrow import types

    is_list = any(test(kind) for test in (types.is_list, types.is_large_list, types.is_fixed_size_list))
    return is_list and holds_numbers(kind.value_type)


def as_numbers(cells: Any) -> Floats:
    """A null is NaN."""
    return np.asarray(cells.cast("float64", safe=False))


def as_vectors(cells: Any) -> Floats | None:
    """None unless all the lists have one length."""
    from pyarrow import compute

    lengths = np.asarray(compute.list_value_length(cells).fill_null(0))
    if not len(lengths) or not lengths.all() or np.ptp(lengths):
        return None
    return as_numbers(compute.list_flatten(cells)).reshape(len(lengths), -1)


def as_text(cells: Any) -> list[str]:
    """A list is cut short, and the bytes of a picture or other nested data are only named."""
    from pyarrow import compute, types

    if holds_vectors(cells.type):
        starts = compute.list_slice(cells, 0, _SHOWN_OF_A_LIST).to_pylist()
        return [f"{str(start)[:-1]}, …]" if start else "" for start in starts]
    if types.is_nested(cells.type):
        return ["(nested data)"] * len(cells)
    return [
        "" if value is None else value[:200].decode(errors="replace") if type(value) is bytes else str(value)
        for value in cells.to_pylist()
    ]
