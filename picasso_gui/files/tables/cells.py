"""A text file, workbook or Parquet file as rows of text cells, each with the number its editor shows.

The sheet of a workbook that holds the table, as rows of text.
"""

import csv
import io
import os
import re
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

from picasso_gui import progress
from picasso_gui.errors import GIB, InputError
from picasso_gui.files.reading import NOT_TEXT, encoding_notes, open_text, require_at_most, require_few_lines
from picasso_gui.files.tables import parquet
from picasso_gui.notes import listed

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_WORKBOOK_BYTES = GIB


def is_workbook(path: Path) -> bool:
    """ImageJ and many instruments save tab-separated text as .xls."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in SUFFIXES
    with path.open("rb") as file:
        return file.read(4) in (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")


def read_sheet(
    path: Path, is_value: Callable[[str], bool]
) -> tuple[str, Iterator[list[str]], tuple[str, ...]]:
    """The name and rows of the one visible sheet with values, else of the first; and notes on the others."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_at_most(unpacked, MAX_WORKBOOK_BYTES, "bytes in the unpacked workbook")
    try:
        book = CalamineWorkbook.from_path(path)
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    with book:
        worksheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        hidden = [about.name for about in worksheets if about.visible != SheetVisibleEnum.Visible]
        names = [about.name for about in worksheets if about.name not in hidden]
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in progress.track(f"Reading {path.name}", names)
        ]
    if not (sheets := [sheet for sheet in sheets if sheet.start]):
        raise InputError("No visible sheet holds anything. Save the workbook again with its data.")
    tables = [
        sheet
        for sheet in sheets
        if sum(any(map(is_value, cells)) for cells in islice(filter(any, _rows(sheet)), 50)) > 1
    ]
    if len(tables) > 1:
        titles = listed([f"“{sheet.name}”" for sheet in tables])
        raise InputError(f"Several sheets hold numbers: {titles}. Save the one you want on its own.")
    chosen = (tables or sheets)[0]
    others = [f"“{sheet.name}”" for sheet in sheets if sheet is not chosen]
    others += [f"“{name}” (hidden)" for name in hidden]
    notes = (f"Sheet “{chosen.name}” is read. Sheets left out: {listed(others)}.",) if others else ()
    return chosen.name, _rows(chosen), notes


def _rows(sheet: "CalamineSheet") -> Iterator[list[str]]:
    """From A1, so that rows and columns have the numbers that the spreadsheet shows."""
    margin = [""] * (sheet.start or (0, 0))[1]
    for values in sheet.iter_rows(preserve_errors=True):
        yield margin + [
            repr(value).removesuffix(".0") if type(value) is float else str(getattr(value, "value", value))
            for value in values
        ]


MAX_LINE = 2**21
_CHUNK_CHARACTERS = 2**17
_NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
TRUTHS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"), 1.0),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), 0.0),
}
"""As Python, R and spreadsheets in several languages write them."""
_ENTRY = r"(?:np\.\w+\()?[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\)?"
# The start of a list in brackets, as in array([0.1, 0.2, or of three fractions with nothing round them.
_VECTOR = re.compile(rf"\w*[\[({{]+\s*{_ENTRY}[,;\s]+{_ENTRY}[,;\s\])}}]|(?:{_ENTRY}(?:[,;]\s*|\s+|$)){{3}}")
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_COMMENT = re.compile(r"#(?!\w+[\t;|,])")
_SPACED_DECIMAL_COMMAS = re.compile(r"(^|\s)-?\d+,\d+\s+-?\d+,\d+(\s|$)")


class TextRow(NamedTuple):
    number: int
    cells: list[str]


class LineFeed:
    """The lines that rows are split from. Between two rows, a quicker parser may take a passage of them."""

    def __init__(self, file: TextIO) -> None:
        self._file, self._unread, self._handed_back = file, read_lines(file), deque[str]()
        self.numbers = count(1)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        return self._handed_back.popleft() if self._handed_back else next(self._unread)

    def take(self) -> str:
        """The next passage; nothing until the last one that was handed back has been split into rows."""
        return "" if self._handed_back else read_chunk(self._file)

    def hand_back(self, text: str) -> None:
        self._handed_back.extendleft(reversed(list(io.StringIO(text))))


class RowSource(NamedTuple):
    rows: Iterator[TextRow]
    separator: str
    description: str
    share_done: Callable[[], float | None]
    feed: LineFeed | None = None
    notes: tuple[str, ...] = ()


@contextmanager
def open_rows(path: Path, *, of_words: bool = False) -> Iterator[RowSource]:
    """Rows come without their empty last cells, and empty rows are left out.

    A table `of_words` needs no numbers, and is never split at spaces.
    """
    if is_workbook(path):
        name, cells, notes = read_sheet(path, is_value)
        yield RowSource(_numbered(cells), "", f"Sheet “{name}”", lambda: None, notes=notes)
        return
    if path.suffix.lower() in parquet.SUFFIXES:
        with parquet.open_parquet(path) as stored:
            yield RowSource(_numbered(parquet.rows(stored)), "", "Parquet", lambda: None)
        return
    size = path.stat().st_size
    with open_text(path) as file:
        separator = _word_separator(path, read_lines(file)) if of_words else _find_separator(read_lines(file))
        file.seek(0)
        feed, description = LineFeed(file), f"Separated by {_SEPARATORS[separator]}"
        rows = _split(feed, separator, lenient=separator in "\t ")
        yield RowSource(
            rows,
            separator,
            description,
            lambda: os.lseek(file.fileno(), 0, os.SEEK_CUR) / size,
            feed,
            encoding_notes(file),
        )


def require_few_rows(path: Path, limit: int, things: str) -> None:
    if path.suffix.lower() not in (*SUFFIXES, *parquet.SUFFIXES):
        require_few_lines(path, rb"[ \t,;|]*+[^\s#]", limit, things)


def read_lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE + 1):
        require_at_most(len(line), MAX_LINE, "characters in a line")
        yield line


def read_chunk(file: TextIO) -> str:
    """The next whole lines, as many as parse in a few milliseconds."""
    return file.read(_CHUNK_CHARACTERS) + next(read_lines(file), "")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_vector(cell: str) -> bool:
    """Whether a cell holds a list of numbers, such as an embedding that pandas saved."""
    found = _VECTOR.match(cell := cell.strip())
    if found is None or (not cell[0].isdecimal() and cell[0] not in "-+."):
        return found is not None
    # Without brackets, 1 234 567.5 and 1,234,567.5 are single numbers.
    return cell[:200].count(".") > 1 and cell[-1].isdecimal()


def is_value(cell: str) -> bool:
    """Whether a cell is data rather than a word: a number, TRUE or FALSE, or a list of numbers."""
    return is_number(cell) or cell.strip().lower() in TRUTHS or is_vector(cell)


def take_rows(rows: Iterable[TextRow], cells: int, at_least: int = 1) -> list[TextRow]:
    """The next rows, until they hold about that many cells."""
    taken = []
    for row in rows:
        taken.append(row)
        cells -= len(row.cells) + 2
        if cells <= 0 and len(taken) >= at_least:
            break
    return taken


def _find_separator(text: Iterable[str]) -> str:
    """The first separator that splits a value off most rows. Commas come late, as they may be decimal."""
    sample: list[str] = []
    size = 0
    for line in text:
        if line.strip(" \t\n,;|") and not _COMMENT.match(line):
            sample.append(line if '"' in line else line[:2000].rstrip("\n") + "\n")
            size += len(sample[-1])
            if (size > _CHUNK_CHARACTERS and len(sample) > 8) or len(sample) == 2000:
                break
    if any("\0" in line for line in sample):
        raise InputError(NOT_TEXT)
    for separator in "\t;|,":
        rows = list(islice(_split(LineFeed(io.StringIO("".join(sample))), separator, lenient=True), 60))
        rows = rows[len(rows) // 2 :]
        unquoted = (sample[row.number - 1] for row in rows if not any(map(is_vector, row.cells)))
        if separator == "," and any(map(_SPACED_DECIMAL_COMMAS.search, unquoted)):
            break
        if 2 * sum(len(cells) > 1 and any(map(is_value, cells)) for _, cells in rows) >= len(rows):
            return separator
    return " "


def _word_separator(path: Path, text: Iterable[str]) -> str:
    sample = list(islice(filter(str.strip, text), 60))
    common = (mark for mark in "\t;|," if 3 * sum(mark in line for line in sample) >= 2 * len(sample))
    mark = next(common, "\t")
    # The one column of a .tsv may hold phrases with commas, unlike a header such as name,group.
    is_header = sample and re.fullmatch(rf"\w[\w ]*([{mark}]\w[\w ]*)+\s*", sample[0])
    return mark if is_header or path.suffix.lower() != ".tsv" else "\t"


def _split(feed: LineFeed, separator: str, *, lenient: bool) -> Iterator[TextRow]:
    """Where it is `lenient`, a quotation mark that quotes no cell is a character like any other.

    Word vectors and TensorBoard's files have such marks, and quote nothing.
    """
    width = 0
    for line in feed:
        spanned = [line]
        cells = _quoted(spanned, feed, separator) if '"' in line else _unquoted(line, separator)
        if cells is None or (len(spanned) > 1 and _are_whole_rows(spanned, separator, (width, len(cells)))):
            if not lenient:
                raise InputError(
                    f"Row {next(feed.numbers)} has a stray quotation mark or an overlong cell. Mend it."
                )
            feed.hand_back("".join(spanned[1:]))
            cells = _unquoted(line, separator)
        number, length = next(feed.numbers), len(cells)
        if _trim(cells):
            width = length
            yield TextRow(number, cells)


def _unquoted(line: str, separator: str) -> list[str]:
    if separator != " ":
        return line.rstrip("\n").split(separator)
    return [cell for cell in _spaced(line).split(" ") if cell]


def _spaced(line: str) -> str:
    """Other white space, such as a no-break space, can be a word."""
    return line.replace("\t", " ").strip(" \n")


def _quoted(spanned: list[str], unread: Iterator[str], separator: str) -> list[str] | None:
    """The cells of the row that starts on the one line in `spanned`, to which its other lines are added."""

    def further() -> Iterator[str]:
        for line in unread:
            spanned.append(line)
            yield line

    text: Iterable[str] = chain(spanned[:1], further())
    if separator == " ":
        text = (_spaced(line) + "\n" for line in text)
    try:
        return next(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _are_whole_rows(spanned: list[str], separator: str, widths: tuple[int, ...]) -> bool:
    """Whether two stray quotation marks have swallowed rows, rather than quoted text with line breaks."""
    found = {len(_unquoted(line, separator)) for line in spanned if line.strip()}
    return len(found) == 1 and found.pop() in widths


def _numbered(rows: Iterable[list[str]]) -> Iterator[TextRow]:
    return (TextRow(number, cells) for number, cells in enumerate(rows, 1) if _trim(cells))


def _trim(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
