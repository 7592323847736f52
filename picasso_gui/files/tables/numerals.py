"""Numbers as tables write them: which mark is the decimal one, and their values.

The quick way through a table: a passage of plain, complete rows is parsed by NumPy in one call.
"""

import math
import re
from itertools import compress, groupby

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.tables.cells import TRUTHS, TextRow, is_number

UNDECIDED = ""
"""In place of a decimal mark, while every number has been whole."""
TO_POINTS = {UNDECIDED: {}, ".": {}, ",": str.maketrans(",.", ".,")}
_ONE_GROUP = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([,'’\s])\d{3}(\1\d{3})*(\.\d+)?")
_GROUPED_WITH_DECIMALS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?!\1)([.,])\d+")


def decimal_mark(rows: list[TextRow], numeric: list[bool], separator: str) -> tuple[str, tuple[str, ...]]:
    """The decimal mark of these rows, and a note if that is a guess."""
    written = "".join(cell for row in rows for cell in compress(row.cells, numeric))
    if "." not in written and "," not in written:
        return UNDECIDED, ()
    marked: dict[str, list[tuple[int, int, str]]] = {".": [], ",": []}
    whole_columns = set()
    for row in rows:
        for column, (cell, wanted) in enumerate(zip(map(str.strip, row.cells), numeric, strict=False)):
            if wanted and is_number(cell):
                if mark := "." * ("." in cell) or "," * ("," in cell):
                    marked[mark].append((row.number, column, cell))
                else:
                    whole_columns.add(column)
            elif wanted and (grouped := _GROUPED_WITH_DECIMALS.fullmatch(cell)):
                marked[grouped[2]].append((row.number, column, cell))
    clear = {
        mark: sum(not _ONE_GROUP.fullmatch(cell) for *_, cell in cells) for mark, cells in marked.items()
    }
    mark = max(marked, key=lambda mark: (clear[mark], len(marked[mark])))
    if not marked[mark]:
        return UNDECIDED, ()
    # The separator shows the locale: commas go with decimal points, and semicolons with decimal commas.
    if clear[mark] or (separator, mark) in ((",", "."), (";", ","), ("", ".")):
        return mark, ()
    number, _, cell = marked[mark][0]
    beside_whole = [entry for entry in marked[mark] if entry[1] in whole_columns]
    # Whoever writes 950 with no decimals does not write 1.2 as 1.200.
    doubtful = [entry for entry in beside_whole if separator == ";" or entry[2].endswith("0")]
    if mark == "," or doubtful:
        number, _, cell = (doubtful or marked[mark])[0]
        raise InputError(
            f"In row {number}, the {'comma' if mark == ',' else 'point'} of “{cell}” could mark decimals or "
            "thousands. Save the numbers with no thousands separators, or with another number of decimals."
        )
    return mark, (f"Points are read as decimal points, as in “{cell}” in row {number}.",) * (separator == ";")


def parse_numbers(cells: list[str], mark: str) -> Floats:
    """NaN where a cell holds no number."""
    if TO_POINTS[mark] and cells:
        cells = "\0".join(cells).translate(TO_POINTS[mark]).split("\0")
    try:
        return np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return np.array([_number_or_nan(cell) for cell in cells])


def without_grouping(cells: list[str], mark: str) -> list[str] | None:
    """A column's cells without their thousands separators; None if it has none that can be trusted."""
    pointed = [cell.translate(TO_POINTS[mark]) for cell in cells]
    found = [_GROUPED.fullmatch(cell) for cell in pointed]
    grouped = [each[0] for each in found if each]
    # A lone 1,234 among numbers such as 7.1 may be a decimal comma typed by mistake.
    if not grouped or (all(map(_ONE_GROUP.fullmatch, grouped)) and any("." in cell for cell in pointed)):
        return None
    plain = (cell.replace(each[1], "") if each else cell for cell, each in zip(pointed, found, strict=True))
    return [cell.translate(TO_POINTS[mark]) for cell in plain]


def _number_or_nan(cell: str) -> float:
    if (truth := TRUTHS.get(cell.strip().lower())) is not None:
        return truth
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan


# NumPy and `csv` differ over quotes and over what counts as a space, and a # may start a comment.
_DOUBTFUL = '"#\0\v\f\x1c\x1d\x1e\x1f'
_WIDE_SPACE = re.compile(r"[^\S\0-\x7f]")


def parse_plain(
    text: str, separator: str, numeric: list[bool], to_points: dict[int, int]
) -> tuple[Floats, list[list[str]]] | None:
    """A row of finite numbers for each line, and the cells of each column of text; None on any doubt."""
    if '"' in text:  # R quotes every word. Quotes round a whole, simple cell mean nothing.
        text = re.sub(rf'"(?<![^{separator}\n]")([^"{separator}\t\n]+)"(?![^{separator}\n])', r"\1", text)
    if not any(numeric) or text.isspace() or any(mark in text for mark in _DOUBTFUL):
        return None
    if ord(separator) in to_points or (not text.isascii() and _WIDE_SPACE.search(text)):
        return None
    lines = (text.translate(to_points) if to_points else text).removesuffix("\n").split("\n")
    runs = [(float if is_numeric else object, len(list(run))) for is_numeric, run in groupby(numeric)]
    kinds = np.dtype([(str(k), kind, (width,)) for k, (kind, width) in enumerate(runs)])
    try:
        records = np.loadtxt(lines, kinds, None, None if separator == " " else separator, ndmin=1)
    except ValueError:
        return None
    parts = [records[name] for name in kinds.names or ()]
    numbers = np.hstack([part for part in parts if part.dtype == float])
    words = [column for part in parts if part.dtype == object for column in part.T.tolist()]
    is_altered = to_points and any(re.search("[.,]", "".join(column)) for column in words)
    is_whole = len(records) == len(lines) and np.isfinite(numbers).all()
    return (numbers, words) if is_whole and not is_altered else None
