"""The one reader for tables of features, measurements and points. It gives no column a role."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.reading import paced, reading, require_at_most, stack_rows, yield_gil
from picasso_gui.files.tables import cells as workbooks
from picasso_gui.files.tables import parquet
from picasso_gui.files.tables.cells import (
    RowSource,
    TextRow,
    is_number,
    is_vector,
    open_rows,
    require_few_rows,
    take_rows,
)
from picasso_gui.files.tables.layout import MISSING, TableLayout, cell_at, find_layout, is_comment
from picasso_gui.files.tables.numerals import (
    TO_POINTS,
    UNDECIDED,
    decimal_mark,
    parse_numbers,
    parse_plain,
    without_grouping,
)
from picasso_gui.notes import listed, ranges

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".vec", ".emb", *workbooks.SUFFIXES, *parquet.SUFFIXES)
MAX_ROWS = 20_000_000
MAX_COLUMNS = 66_000
_CHUNK_CELLS = 10_000


@dataclass
class Column:
    """`text` is None in a numeric column.

    `flaw` is the row and text of the first cell with no number, and `word` of the first such cell that does
    not mark a missing value either. `vectors` has a row for each cell, where the file stores lists as such.
    """

    position: int
    heading: str
    text: list[str] | None
    first_non_number: tuple[int, str] | None = None
    first_word: tuple[int, str] | None = None
    is_empty: bool = True
    has_truths: bool = False
    vectors: Floats | None = field(default=None, repr=False, compare=False)

    @property
    def is_numeric(self) -> bool:
        return self.text is None

    def record_flaws(self, flaws: Iterable[tuple[int, str]]) -> None:
        for row, cell in flaws:
            self.first_non_number = self.first_non_number or (row, cell)
            if self.first_word or cell.lower() not in MISSING:
                self.first_word = self.first_word or (row, cell)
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
    decimal_mark: str = "."

    def numbers(self, columns: Sequence[Column], *, missing: bool = False) -> Floats:
        """A (rows, columns) array of finite numbers, or an InputError that names the first cell at fault.

        With `missing`, a cell that is empty or holds NaN, NA, inf or the like gives NaN.
        """
        if flaws := [
            (flaw, each)
            for each in columns
            if (flaw := each.first_word if missing else each.first_non_number)
        ]:
            (row, cell), column = min(flaws, key=lambda flaw: flaw[0][0])
            fault = f"holds “{cell[:40]}”, which is not a plain number" if cell else "is empty"
            remedy = "Put a number there, or delete the row."
            if len(flaws) == len(columns) > 1 and {number for (number, _), _ in flaws} == {row}:
                remedy = "The row has no number at all. If it holds units or a remark, delete it."
            raise InputError(f"Row {row}, {column} {fault}. {remedy}")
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
    """Read CSV, TSV, spaced text, a workbook or Parquet.

    A column whose heading `is_label` keeps its text, so that 007 stays 007. `header` overrides
    the finding of whether there is a header. In a list of `edges` a first row of 0, 1, 2 is data,
    and the first two columns keep their text unless a heading is a label.
    """
    if path.suffix.lower() in parquet.SUFFIXES:
        with reading(path, "a Parquet file"):
            return _read_parquet(path, is_label, edges)
    with reading(path, "a table"), open_rows(path) as source:
        head = take_rows(source.rows, _CHUNK_CELLS, at_least=16)
        require_at_most(max((len(row.cells) for row in head), default=0), MAX_COLUMNS, "columns")
        layout = find_layout(head, source.separator, is_label, header, edges)
        require_few_rows(path, MAX_ROWS, "rows")
        head = [row for row in head if row.number >= layout.first_row]
        return BodyReader(source, layout).read(head, f"Reading {path.name}")


class BodyReader:
    """Reads the rows under the header, block by block."""

    def __init__(self, source: RowSource, layout: TableLayout) -> None:
        self._source, self._layout = source, layout
        self._columns = [
            Column(k, heading, None if layout.numeric[k] else [], has_truths=k in layout.truths)
            for k, heading in enumerate(layout.headings)
        ]
        self._comments: list[int] = []
        self._grouped: set[int] = set()

    def read(self, head: list[TextRow], activity: str) -> Table:
        blocks: list[Floats] = []
        numbers, count, width = [], 0, len(self._columns)
        for block, rows in self._blocks(head):
            yield_gil(activity, share := self._source.share_done())
            count += len(rows)
            require_at_most(count, MAX_ROWS, "rows")
            if len(blocks) % 256 == 32:
                require_memory(16 * count * width / (share or 1), "This table", "Save a part of it.")
            blocks.append(block)
            numbers.append(rows)
        if not count:
            raise InputError("There are no rows under the header. Save the table again with its data.")
        filled = [column for column in self._columns if not column.is_empty]
        values = stack_rows(blocks, width, activity)
        description, header_row = self._describe(count, len(filled)), self._layout.header_row
        return Table(
            filled,
            np.concatenate(numbers),
            header_row,
            description,
            self._notes(values),
            values,
            self._layout.decimal_mark or ".",
        )

    def _blocks(self, head: list[TextRow]) -> Iterator[tuple[Floats, Ints]]:
        """Values and row numbers: quickly where the text is plain, and else cell by cell."""
        source = self._source
        for rows in chain([head], iter(lambda: take_rows(source.rows, _CHUNK_CELLS), [])):
            if comments := {row.number for row in rows if self._is_comment(row)}:
                self._comments += sorted(comments)
                rows = [row for row in rows if row.number not in comments]
            if self._layout.decimal_mark == UNDECIDED:
                mark, notes = decimal_mark([*head[-1:], *rows], self._layout.numeric, source.separator)
                self._layout = replace(self._layout, decimal_mark=mark, notes=self._layout.notes + notes)
            yield self._read_block(rows), np.array([row.number for row in rows], np.int64)
            while (feed := source.feed) and (text := feed.take()):
                if (plain := self._parse_plain(text)) is None:
                    feed.hand_back(text)
                    break
                numbers = np.fromiter(feed.numbers, np.int64, len(plain[0]))
                yield self._with_text(*plain, numbers), numbers
                for column in compress(self._columns, self._layout.numeric):
                    column.is_empty = False

    def _parse_plain(self, text: str) -> tuple[Floats, list[list[str]]] | None:
        separator, mark = self._source.separator, self._layout.decimal_mark
        plain = parse_plain(text, separator, self._layout.numeric, TO_POINTS[mark])
        if plain and mark == UNDECIDED and separator != "," and "." in text:
            # The first number with a point must go to `decimal_mark`.
            return plain if text.count(".") == "".join(chain(*plain[1])).count(".") else None
        return plain

    def _is_comment(self, row: TextRow) -> bool:
        """A row of data whose name starts with #, such as a colour, is no comment."""
        if not is_comment(row):
            return False
        numeric = self._layout.numeric
        has_values = any(map(is_number, compress(row.cells, numeric))) or any(map(is_vector, row.cells))
        return numeric[0] or not has_values

    def _read_block(self, rows: list[TextRow]) -> Floats:
        columns, kinds, width = self._columns, self._layout.numeric, len(self._columns)
        for number, cells in rows:
            if len(cells) > width:
                raise InputError(
                    f"Row {number} has {len(cells)} cells, but the table has {width} columns. "
                    "Remove the extra cells, or put quotes round text that holds the separator."
                )
            cells += [""] * (width - len(cells))
        numeric = list(compress(columns, kinds))
        cells = list(chain.from_iterable(compress(row.cells, kinds) for row in rows))
        values = parse_numbers(cells, self._layout.decimal_mark).reshape(len(rows), len(numeric))
        are_flawed = np.atleast_1d(~np.isfinite(values).all(axis=0))
        for k, (column, is_flawed) in enumerate(zip(numeric, are_flawed, strict=True)):
            if is_flawed:
                values[:, k] = self._read_flawed(rows, column, values[:, k])
            column.is_empty = column.is_empty and not any(cell_at(row, column.position) for row in rows)
        words = [[row.cells[column.position] for row in rows] for column in columns if not column.is_numeric]
        return self._with_text(values, words, np.array([row.number for row in rows]))

    def _read_flawed(self, rows: list[TextRow], column: Column, values: Floats) -> Floats:
        cells, mark = [cell_at(row, column.position) for row in rows], self._layout.decimal_mark
        if plain := without_grouping(cells, mark):
            values = parse_numbers(plain, mark)
            self._grouped.add(column.position)
        flawed = ~np.isfinite(values)
        column.record_flaws((rows[k].number, cells[k]) for k in np.flatnonzero(flawed))
        return np.where(flawed, np.nan, values)

    def _with_text(self, values: Floats, words: list[list[str]], rows: Ints) -> Floats:
        """Give the columns of text their `words`. The block has those as numbers too, while they all are."""
        if not words:
            return values
        block, unread = np.empty((len(rows), len(self._columns))), iter(words)
        block[:, self._layout.numeric] = values
        for column in self._columns:
            if column.text is not None:
                text = list(map(sys.intern, map(str.strip, next(unread))))
                block[:, column.position] = _take_text(column, text, rows, self._layout.decimal_mark)
        return block

    def _describe(self, rows: int, columns: int) -> str:
        layout = self._layout
        marks = ", with decimal commas" if layout.decimal_mark == "," else ""
        header = f"Header in row {layout.header_row}" if layout.header_row else "No header"
        body = f"{rows:,} rows of {columns:,} columns, from row {layout.first_row}"
        return f"{self._source.description}{marks}. {header}. {body}."

    def _notes(self, values: Floats) -> tuple[str, ...]:
        notes = [*self._source.notes, *self._layout.notes, *self._count_notes(len(values))]
        if self._comments:
            rows = "row" if len(self._comments) == 1 else "rows"
            notes.append(f"Comments are left out: {rows} {ranges(self._comments)}.")
        if grouped := [self._columns[position] for position in sorted(self._grouped)]:
            notes.append(f"Numbers are read with thousands separators in {listed(grouped)}.")
        is_sheet = not self._source.separator
        # Programs that write formulas store no value for them, or 0, until a spreadsheet has saved the file.
        advice = (
            " If formulas are there, save the workbook in a spreadsheet, to store their values." * is_sheet
        )
        notes += _empty_notes(self._columns, advice)
        if is_sheet and (zeros := list(compress(self._columns, np.atleast_1d(~values.any(axis=0))))):
            notes.append(f"Every value is 0 in {listed(zeros)}.{advice}")
        return tuple(notes)

    def _count_notes(self, count: int) -> list[str]:
        sizes = self._layout.sizes
        if sizes is None or int(sizes.cells[0]) == count:
            return []
        mismatch = (
            f"Row {sizes.number} looks like a count of {int(sizes.cells[0]):,} rows, but {count:,} follow"
        )
        if len(sizes.cells) + 1 == len(self._columns):
            raise InputError(f"{mismatch}. It could also be a row with an empty cell. Mend it, or delete it.")
        return [f"{mismatch}. The file may be cut short."]


def _take_text(column: Column, text: list[str], rows: Ints, mark: str) -> Floats:
    """Add cells to a column of text, and give their values."""
    assert column.text is not None
    column.text += text
    column.is_empty = column.is_empty and not any(text)
    values = np.full(len(text), np.nan) if column.first_word else parse_numbers(text, mark)
    values[flawed := np.flatnonzero(~np.isfinite(values))] = np.nan
    column.record_flaws((int(rows[k]), text[k]) for k in flawed)
    return values


def _empty_notes(columns: list[Column], advice: str = "") -> list[str]:
    empty = [column for column in columns if column.is_empty and column.heading]
    return [f"Empty, and left out: {listed(empty)}.{advice}"] if empty else []


def _read_parquet(path: Path, is_label: Callable[[str], bool], edges: bool) -> Table:
    """Its header and types are stated, so nothing is guessed. Rows are numbered as in its CSV."""
    with parquet.open_parquet(path) as file:
        headings, count = parquet.headings(file), file.metadata.num_rows
        require_at_most(count, MAX_ROWS, "rows")
        require_at_most(len(headings), MAX_COLUMNS, "columns")
        if not count:
            raise InputError("There are no rows. Save the table again with its data.")
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size = 16 * count * len(headings) + 3 * sum(group.total_byte_size for group in groups)
        require_memory(size, "This table", "Save a part of it.")
        stored = file.read()
    rows, values, columns = np.arange(2, count + 2), np.empty((count, len(headings)), order="F"), []
    has_unnamed_nodes = edges and not any(map(is_label, headings.values()))
    for k, (place, heading) in enumerate(paced(f"Reading {path.name}", headings.items())):
        cells = stored.column(place)
        is_numeric = parquet.holds_numbers(cells.type) and not (
            is_label(heading) or (has_unnamed_nodes and k < 2)
        )
        columns.append(
            column := Column(k, heading, None if is_numeric else [], has_truths=cells.type == "bool")
        )
        if is_numeric:
            numbers = parquet.as_numbers(cells)
            values[:, k] = np.where(finite := np.isfinite(numbers), numbers, np.nan)
            column.is_empty = not finite.any()
            column.record_flaws((int(row), "") for row in rows[~finite][:1])
            continue
        for start in paced(f"Reading {path.name}", range(0, count, _CHUNK_CELLS)):
            part = slice(start, start + _CHUNK_CELLS)
            values[part, k] = _take_text(column, parquet.as_text(cells[part]), rows[part], ".")
        column.vectors = parquet.as_vectors(cells) if parquet.holds_vectors(cells.type) else None
    filled = [column for column in columns if not column.is_empty]
    description = f"Parquet. {count:,} rows of {len(filled):,} columns."
    return Table(filled, rows, 1, description, tuple(_empty_notes(columns)), values)
