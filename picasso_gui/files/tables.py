"""The one reader for tables of features, measurements and points. It gives no column a role."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress
from pathlib import Path

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.cells import Row, Source, batch, is_number, open_rows, require_few_rows
from picasso_gui.files.layout import MISSING, Layout, cell_at, find_layout, is_comment
from picasso_gui.files.plain_rows import parse_plain
from picasso_gui.files.reading import give_way, reading, require_at_most, stack_rows

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx")
MAX_ROWS = 20_000_000
MAX_COLUMNS = 66_000
_CHUNK_CELLS = 10_000
_TO_POINTS = {".": {}, ",": str.maketrans(",.", ".,"), ".,": str.maketrans(",", ".")}


@dataclass
class Column:
    """`text` is None in a numeric column.

    `flaw` is the row and text of the first cell with no number, and `word` of the first such cell that does
    not mark a missing value either.
    """

    position: int
    heading: str
    text: list[str] | None
    flaw: tuple[int, str] | None = None
    word: tuple[int, str] | None = None
    is_empty: bool = True

    @property
    def is_numeric(self) -> bool:
        return self.text is None

    def record_flaws(self, flaws: Iterable[tuple[int, str]]) -> None:
        for row, cell in flaws:
            self.flaw = self.flaw or (row, cell)
            if self.word or cell.lower() not in MISSING:
                self.word = self.word or (row, cell)
                return

    def __str__(self) -> str:
        return f"column {self.position + 1}" + (f" (“{self.heading}”)" if self.heading else "")


@dataclass(frozen=True)
class Table:
    """`rows` holds each row's number in the file, from 1. `description` says how the file was read."""

    columns: list[Column]
    rows: Ints
    header_row: int | None
    description: str
    notes: tuple[str, ...]
    _values: Floats = field(repr=False)

    def numbers(self, columns: Sequence[Column], *, missing: bool = False) -> Floats:
        """A (rows, columns) array of finite numbers, or an InputError that names the first cell at fault.

        With `missing`, a cell that is empty or holds NaN, NA, inf or the like gives NaN.
        """
        if flaws := [(flaw, each) for each in columns if (flaw := each.word if missing else each.flaw)]:
            (row, cell), column = min(flaws, key=lambda flaw: flaw[0][0])
            fault = f"holds “{cell[:40]}”, which is not a plain number" if cell else "is empty"
            raise InputError(f"Row {row}, {column} {fault}. Put a number there, or delete the row.")
        positions = [column.position for column in columns]
        if positions and positions == list(range(positions[0], positions[-1] + 1)):
            return self._values[:, positions[0] : positions[-1] + 1]  # A view saves a copy of a large table.
        return self._values.take(positions, axis=1)

    def text(self, column: Column) -> list[str]:
        if column.text is not None:
            return column.text
        return [f"{value:.15g}" for value in self.numbers([column]).flat]


def read_table(
    path: Path,
    is_label: Callable[[str], bool] = lambda heading: False,
    header: bool | None = None,
    *,
    edges: bool = False,
) -> Table:
    """Read CSV, TSV, spaced text or .xlsx.

    A column whose heading `is_label` keeps its text, so that 007 stays 007. `header` overrides
    the finding of whether there is a header. In a list of `edges` a first row of 0, 1, 2 is data,
    and the first two columns keep their text unless a heading is a label.
    """
    with reading(path, "a table"), open_rows(path) as source:
        head = batch(source.rows, _CHUNK_CELLS, at_least=16)
        require_at_most(max((len(row.cells) for row in head), default=0), MAX_COLUMNS, "columns")
        layout = find_layout(head, source.separator, is_label, header, edges)
        require_few_rows(path, MAX_ROWS, "rows")
        head = [row for row in head if row.number >= layout.first_row]
        return _read_body(head, source, layout, f"Reading {path.name}")


def _read_body(head: list[Row], source: Source, layout: Layout, activity: str) -> Table:
    columns = [
        Column(k, heading, None if layout.numeric[k] else []) for k, heading in enumerate(layout.headings)
    ]
    blocks: list[Floats] = []
    numbers, count = [], 0
    for block, rows in _blocks(head, source, columns, layout):
        give_way(activity, share := source.share_done())
        count += len(rows)
        require_at_most(count, MAX_ROWS, "rows")
        if len(blocks) % 256 == 32:
            require_memory(16 * count * len(columns) / (share or 1), "This table", "Save a part of it.")
        blocks.append(block)
        numbers.append(rows)
    if not count:
        raise InputError("There are no rows under the header. Save the table again with its data.")
    filled = [column for column in columns if not column.is_empty]
    description = _describe(source, layout, count, len(filled))
    values = stack_rows(blocks, len(columns), activity)
    return Table(filled, np.concatenate(numbers), layout.header_row, description, source.notes, values)


def _blocks(
    head: list[Row], source: Source, columns: list[Column], layout: Layout
) -> Iterator[tuple[Floats, Ints]]:
    """Values and row numbers: quickly where the text is plain, and else cell by cell."""
    for rows in chain([head], iter(lambda: batch(source.rows, _CHUNK_CELLS), [])):
        rows = [row for row in rows if not is_comment(row) or _is_hash_name(row, layout)]
        yield _read_block(rows, columns, layout), np.array([row.number for row in rows], np.int64)
        while (feed := source.feed) and (text := feed.take()):
            plain = parse_plain(text, source.separator, layout.numeric, _TO_POINTS[layout.decimal_marks])
            if plain is None:
                feed.hand_back(text)
                break
            numbers = np.fromiter(feed.numbers, np.int64, len(plain[0]))
            yield _with_text(*plain, numbers, columns, layout), numbers
            for column in compress(columns, layout.numeric):
                column.is_empty = False


def _is_hash_name(row: Row, layout: Layout) -> bool:
    """A row of data whose name starts with #, such as a colour, is no comment."""
    return not layout.numeric[0] and any(map(is_number, compress(row.cells, layout.numeric)))


def _read_block(rows: list[Row], columns: list[Column], layout: Layout) -> Floats:
    width = len(columns)
    for number, cells in rows:
        if len(cells) > width:
            raise InputError(
                f"Row {number} has {len(cells)} cells, but the table has {width} columns. "
                "Remove the extra cells, or put quotes round text that holds the separator."
            )
        cells += [""] * (width - len(cells))
    numeric = list(compress(columns, layout.numeric))
    cells = list(chain.from_iterable(compress(row.cells, layout.numeric) for row in rows))
    values = _parse(cells, _TO_POINTS[layout.decimal_marks]).reshape(len(rows), len(numeric))
    values[flawed := ~np.isfinite(values)] = np.nan
    for k, (column, is_flawed) in enumerate(zip(numeric, np.atleast_1d(flawed.any(axis=0)), strict=True)):
        if is_flawed:
            at_fault = compress(rows, flawed[:, k])
            column.record_flaws((row.number, cell_at(row, column.position)) for row in at_fault)
        column.is_empty = column.is_empty and not any(cell_at(row, column.position) for row in rows)
    words = [[row.cells[column.position] for row in rows] for column in columns if not column.is_numeric]
    return _with_text(values, words, np.array([row.number for row in rows]), columns, layout)


def _with_text(
    values: Floats, words: list[list[str]], rows: Ints, columns: list[Column], layout: Layout
) -> Floats:
    """Give the columns of text their `words`. The block has those as numbers too, while they all are."""
    if not words:
        return values
    block, unread = np.empty((len(rows), len(columns))), iter(words)
    block[:, layout.numeric] = values
    for column in columns:
        if column.text is None:
            continue
        text = list(map(sys.intern, map(str.strip, next(unread))))
        column.text += text
        column.is_empty = column.is_empty and not any(text)
        block[:, column.position] = np.nan if column.word else _parse(text, _TO_POINTS[layout.decimal_marks])
        flawed = np.flatnonzero(~np.isfinite(block[:, column.position]))
        block[flawed, column.position] = np.nan
        column.record_flaws((int(rows[k]), text[k]) for k in flawed)
    return block


def _parse(cells: list[str], to_points: dict[int, int]) -> Floats:
    if to_points and cells:
        cells = "\0".join(cells).translate(to_points).split("\0")
    try:
        return np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return np.array([_number_or_nan(cell) for cell in cells])


def _number_or_nan(cell: str) -> float:
    try:
        return float(cell.replace("−", "-"))
    except ValueError:
        return math.nan


def _describe(source: Source, layout: Layout, rows: int, columns: int) -> str:
    marks = ", with decimal commas" if layout.decimal_marks == "," else ""
    header = f"Header in row {layout.header_row}" if layout.header_row else "No header"
    body = f"{rows:,} rows of {columns:,} columns, from row {layout.first_row}"
    return f"{source.description}{marks}. {header}. {body}."
