"""A column with a whole vector in each cell, as data frames of embeddings are saved."""

import re
from statistics import mode

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.reading import paced
from picasso_gui.files.tables import Column, Table
from picasso_gui.files.tables.layout import holds_vectors
from picasso_gui.files.tables.numerals import parse_numbers

# What NumPy and PyTorch print round the numbers, as in array([np.float32(0.5)], dtype=float32).
_WRAPPING = re.compile(r"np\.\w+\(|^\w+(?=[(\[{])|(?<=\]),\s*\w+=.*", re.DOTALL)
_TO_SPACES = str.maketrans(dict.fromkeys("[](){},;", " "))
_ELLIPSES = {"...", "…"}


def vector_length(column: Column) -> int:
    """0 for a column of anything else, such as lists of tags or tokens, which differ in length."""
    if column.vectors is not None:
        return int(column.vectors.shape[1])
    if not (column.text and holds_vectors(column.text)):
        return 0
    lengths = [len(_entries(cell)) for cell in column.text[:20]]
    return usual if 4 * lengths.count(usual := mode(lengths)) >= 3 * len(lengths) else 0


def vectors_in(table: Table, column: Column) -> Floats:
    if column.vectors is not None:
        return column.vectors
    vectors = np.empty((len(table.rows), length := vector_length(column)))
    for k, cell in enumerate(paced("Reading vectors", table.text(column))):
        entries, place = _entries(cell), f"Row {table.rows[k]}, {column}"
        if not _ELLIPSES.isdisjoint(entries):
            raise InputError(f"{place} holds a list that was shortened with “...”. Save it with .tolist().")
        if len(entries) != length:
            raise InputError(
                f"{place} holds {len(entries):,} numbers, not {length:,}. Mend or delete the row."
            )
        vectors[k] = parse_numbers(entries, ".")
        if not (finite := np.isfinite(vectors[k])).all():
            raise InputError(f"{place} holds “{entries[finite.argmin()][:40]}”. Put a number in its place.")
    return vectors


def _entries(cell: str) -> list[str]:
    return (_WRAPPING.sub("", cell) if "(" in cell else cell).translate(_TO_SPACES).split()
