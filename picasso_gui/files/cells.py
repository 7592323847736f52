"""A text file or workbook as rows of text cells, each with the number its editor shows."""

import csv
import io
import os
import re
import warnings
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from picasso_gui.errors import GIB, InputError
from picasso_gui.files.reading import NOT_TEXT, encoding_notes, open_text, require_at_most, require_few_lines

MAX_LINE = 2**21
MAX_WORKBOOK_BYTES = GIB
_PASSAGE = 2**17
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_COMMENT = re.compile(r"#(?!\w+[\t;|,])")
_SPACED_DECIMAL_COMMAS = re.compile(r"(^|\s)-?\d+,\d+\s+-?\d+,\d+(\s|$)")


class Row(NamedTuple):
    number: int
    cells: list[str]


class Feed:
    """The lines that rows are split from. Between two rows, a quicker parser may take a passage of them."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._handed_back = file, deque[str]()
        self.numbers = count(1)

    def __iter__(self) -> Iterator[str]:
        unread = lines(self._file)
        while line := self._handed_back.popleft() if self._handed_back else next(unread, ""):
            yield line

    def take(self) -> str:
        """The next passage; nothing until the last one that was handed back has been split into rows."""
        return "" if self._handed_back else passage(self._file)

    def hand_back(self, text: str) -> None:
        self._handed_back.extend(io.StringIO(text))


class Source(NamedTuple):
    rows: Iterator[Row]
    separator: str
    description: str
    share_done: Callable[[], float | None]
    feed: Feed | None = None
    notes: tuple[str, ...] = ()


@contextmanager
def open_rows(path: Path, *, of_words: bool = False) -> Iterator[Source]:
    """Rows come without their empty last cells, and empty rows are left out.

    A table `of_words` needs no numbers, and is never split at spaces.
    """
    if path.suffix.lower() == ".xlsx":
        with _open_sheet(path) as sheet:
            yield Source(_sheet_rows(sheet), "", f"Sheet “{sheet.title}”", lambda: None)
        return
    size = path.stat().st_size
    with open_text(path) as file:
        separator = _word_separator(path, lines(file)) if of_words else _find_separator(lines(file))
        file.seek(0)
        feed, description = Feed(file), f"Separated by {_SEPARATORS[separator]}"
        rows = _split(feed, separator, feed.numbers)
        yield Source(
            rows,
            separator,
            description,
            lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR) / size,
            feed,
            encoding_notes(file),
        )


def require_few_rows(path: Path, limit: int, things: str) -> None:
    if path.suffix.lower() != ".xlsx":
        require_few_lines(path, rb"[ \t,;|]*+[^\s#]", limit, things)


def lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE + 1):
        require_at_most(len(line), MAX_LINE, "characters in a line")
        yield line


def passage(file: TextIO) -> str:
    """The next whole lines, as many as parse in a few milliseconds."""
    return file.read(_PASSAGE) + next(lines(file), "")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def batch(rows: Iterable[Row], cells: int, at_least: int = 1) -> list[Row]:
    """The next rows, until they hold about that many cells."""
    taken = []
    for row in rows:
        taken.append(row)
        cells -= len(row.cells) + 2
        if cells <= 0 and len(taken) >= at_least:
            break
    return taken


def _find_separator(text: Iterable[str]) -> str:
    """The first separator that splits a number off most lines. Commas come late, as they may be decimal."""
    filled = (line[:2000] for line in text if line.strip(" \t\n,;|") and not _COMMENT.match(line))
    sample = list(islice(filled, 60))
    sample = sample[len(sample) // 2 :]
    if any("\0" in line for line in sample):
        raise InputError(NOT_TEXT)
    for separator in "\t;|,":
        if separator == "," and any(map(_SPACED_DECIMAL_COMMAS.search, sample)):
            break
        rows = chain.from_iterable(_split([line], separator, count(1), strict=False) for line in sample)
        if 2 * sum(len(cells) > 1 and any(map(is_number, cells)) for _, cells in rows) >= len(sample):
            return separator
    return " "


def _word_separator(path: Path, text: Iterable[str]) -> str:
    sample = list(islice(filter(str.strip, text), 60))
    common = (mark for mark in "\t;|," if 3 * sum(mark in line for line in sample) >= 2 * len(sample))
    return "\t" if path.suffix.lower() == ".tsv" else next(common, "\t")


def _split(
    text: Iterable[str], separator: str, numbers: Iterator[int], *, strict: bool = True
) -> Iterator[Row]:
    if separator == " ":
        text = (line.replace("\t", " ").strip() for line in text)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells, number in zip(reader, numbers, strict=False):
            if _trim(cells):
                yield Row(number, cells)
    except csv.Error as error:
        raise InputError(
            f"Row {next(numbers)} has a stray quotation mark or an overlong cell. Mend it."
        ) from error


def _trim(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


@contextmanager
def _open_sheet(path: Path) -> Iterator[Any]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    require_at_most(unpacked, MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook")
    # openpyxl warns of the styles and extensions that it drops, none of which holds data.
    warnings.filterwarnings("ignore", module="openpyxl")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible" and _has_data(sheet)]
        if len(sheets) > 1:
            titles = ", ".join(f"“{sheet.title}”" for sheet in sheets)
            raise InputError(f"Several sheets hold numbers: {titles}. Save the one you want on its own.")
        yield (sheets or book.worksheets)[0]


def _has_data(sheet: Any) -> bool:
    return sum(any(map(is_number, cells)) for _, cells in islice(_sheet_rows(sheet), 50)) > 1


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs store a wrong extent, which would cut the table short.
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if cells := _trim(["" if value is None else str(value) for value in values]):
            yield Row(number, cells)
