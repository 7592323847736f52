"""The quick way through a table: a passage of plain, complete rows is parsed by NumPy in one call."""

import re
from itertools import groupby

import numpy as np

from picasso_gui.arrays import Floats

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
