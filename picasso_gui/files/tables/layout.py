"""Work out from a table's first rows where its header and data are."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from textwrap import shorten

from picasso_gui.errors import InputError
from picasso_gui.files.tables.cells import TRUTHS, TextRow, is_number, is_value, is_vector
from picasso_gui.files.tables.numerals import decimal_mark
from picasso_gui.notes import ranges

_NOT_FINITE = {sign + word for sign in ("", "+", "-") for word in ("nan", "nan(ind)", "inf", "infinity")}
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "?", "-", *_NOT_FINITE}
# Such as 12%, $5 and 1,234.5: meant as numbers, so better refused than passed over as text.
_DRESSED_NUMBER = re.compile(r"[(\[]*[-+−]?[$€£]?\s?\d+([.,'’\s]\d{3})*([.,]\d+)?\s?[%$€£]?[)\]]*")
# Such as #DIV/0!, #NAME?, #N/A and their translations.
_SPREADSHEET_ERROR = re.compile(r"#([^\W\d_]|[¡¿])[\w/]*[!?]|#(N/[ABD]|NV|GETTING_DATA)", re.IGNORECASE)
_YEARS = range(1800, 2200)


@dataclass(frozen=True)
class TableLayout:
    headings: list[str]
    numeric: list[bool]
    header_row: int | None
    first_row: int
    decimal_mark: str
    sizes: TextRow | None
    """A line above the data that states its number of rows, and perhaps of dimensions."""
    notes: tuple[str, ...]
    truths: frozenset[int] = frozenset()
    """The columns of TRUE and FALSE."""


def find_layout(
    head: list[TextRow],
    separator: str,
    is_label: Callable[[str], bool],
    header: bool | None,
    edges: bool = False,
) -> TableLayout:
    body = [row for row in head if not is_comment(row) and _holds_data(row)]
    body = body or [row for row in head if any(map(_is_data, row.cells))]
    if not body:
        raise InputError("No row holds a number. Save a table with a number in each cell of data.")
    later = body[len(body) // 2 :]
    width = Counter(len(row.cells) for row in reversed(body)).most_common(1)[0][0]
    numeric = [k for k in range(width) if _is_numeric(_column(later, k))]
    sizes = body[0] if len(body) > 1 and _states_sizes(body[0], body[1:], width, numeric) else None
    if sizes:
        head, body = [row for row in head if row is not sizes], body[1:]
    # A name may start with #, but a number may not.
    candidates = body if 0 in numeric or not numeric else head
    first = next((row for row in candidates if all(_is_data(cell_at(row, k)) for k in numeric)), body[0])
    above = [row for row in head if row.number < first.number]
    below = [row for row in body if row.number > first.number]

    headings: list[str] = []
    header_row, notes = None, []
    if header is not False:
        # R writes no heading over its row names, which are text or 1, 2, 3, …
        has_row_names = width > 2 and (0 not in numeric or _counts_from(1, _column([first, *below], 0)))
        header_row, headings = _find_header(above, width, numeric, separator, is_label, has_row_names)
        may_be_numbered = not (edges or sizes)
        if not headings and (
            header or (may_be_numbered and _is_numbered_header(first, below, numeric, is_label))
        ):
            header_row, headings = first.number, [cell.strip() for cell in first.cells]
            notes += [f"Row {header_row} is read as the header, though it holds numbers."] * (not header)
    first_row = header_row + 1 if header_row else _first_data_row(above, first, numeric, separator)
    first_row = max(first_row, sizes.number + 1) if sizes else first_row

    data = [row for row in head if row.number >= first_row and not is_comment(row)] or later
    headings += [""] * (width - len(headings))
    columns = (_column(data, k) for k in range(len(headings)))
    kinds = [
        not is_label(name) and _is_numeric(cells) and not holds_vectors(cells)
        for name, cells in zip(headings, columns, strict=True)
    ]
    if edges and not any(map(is_label, headings)):
        kinds[:2] = [False] * len(kinds[:2])
    if sizes and sizes.cells[1:] == [str(width - 1)]:
        kinds[0] = False  # It is not among the dimensions, so it holds names.
    titles = [row for row in head if row.number < first_row and row.number != header_row]
    mark, guesses = decimal_mark(data, kinds, separator)
    starts = (next(filter(None, (cell_at(row, k) for row in data)), "") for k in range(len(kinds)))
    truths = frozenset(k for k, cell in enumerate(starts) if kinds[k] and cell.lower() in TRUTHS)
    notes += [*title_notes(titles, separator), *guesses]
    return TableLayout(headings, kinds, header_row, first_row, mark, sizes, tuple(notes), truths)


def holds_vectors(cells: list[str]) -> bool:
    sample = [cell for cell in cells[:20] if cell]
    return bool(sample) and not is_number(sample[0]) and 2 * sum(map(is_vector, sample)) > len(sample)


def title_notes(titles: list[TextRow], separator: str) -> list[str]:
    titles = [
        row for row in titles if row.cells[0].lower() != "sep="
    ]  # Excel's line that names the separator.
    if not titles:
        return []
    start = (separator or " ").join(titles[0].cells).strip()
    rows = "Row {} is" if len(titles) == 1 else "Rows {} are"
    numbers = ranges(row.number for row in titles)
    return [f"{rows.format(numbers)} above the table, and left out: “{shorten(start, 60, placeholder='…')}”."]


def is_comment(row: TextRow) -> bool:
    return row.cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cell_at(row, 0))


def cell_at(row: TextRow, column: int) -> str:
    return row.cells[column].strip() if column < len(row.cells) else ""


def _column(rows: list[TextRow], column: int) -> list[str]:
    return [cell_at(row, column) for row in rows]


def _holds_data(row: TextRow) -> bool:
    """A depth scan may start with thousands of points that are all NaN."""
    return any(map(_is_data, row.cells)) or all(cell.strip().lower() in _NOT_FINITE for cell in row.cells)


def _is_data(cell: str) -> bool:
    return is_value(cell) or _DRESSED_NUMBER.fullmatch(cell.strip()) is not None


def _is_word(cell: str) -> bool:
    return not (_is_data(cell) or cell.lower() in MISSING or _SPREADSHEET_ERROR.fullmatch(cell))


def _is_numeric(cells: list[str]) -> bool:
    return 2 * sum(map(_is_word, cells)) <= sum(cell.lower() not in MISSING for cell in cells)


def _find_header(
    above: list[TextRow],
    width: int,
    numeric: list[int],
    separator: str,
    is_label: Callable[[str], bool],
    has_row_names: bool,
) -> tuple[int | None, list[str]]:
    """The row above the data with words over the numbers: the last, unless an earlier one names a label."""
    found = []
    for row in above:
        names = [cell.strip() for cell in [row.cells[0].lstrip("#"), *row.cells[1:]]]
        if separator == " " and not names[0]:
            del names[0]
        elif not names[0]:
            names[0] = cell_at(row, 0)  # A lone # heads a count.
        if has_row_names and len(names) == width - 1 and names[0] and not is_comment(row):
            names.insert(0, "")
        if len(names) < width or (separator == " " and len(names) > width):
            continue
        over_numbers = [names[k] for k in numeric if names[k]]
        numbers = [name for name in over_numbers if is_number(name)]
        is_named = 2 * sum(map(_is_word, over_numbers)) > len(over_numbers)
        is_numbered = _counts_from(0, numbers) and (not names[0] or any(map(_is_word, over_numbers)))
        if any(map(is_label, names)) and not is_comment(row):
            return row.number, names
        if is_named or is_numbered or any(map(is_label, names)):
            found.append((row.number, names))
    return found[-1] if found else (None, [])


def _counts_from(start: int, cells: list[str]) -> bool:
    return len(cells) > 1 and cells == [str(start + k) for k in range(len(cells))]


def _is_numbered_header(
    first: TextRow, below: list[TextRow], numeric: list[int], is_label: Callable[[str], bool]
) -> bool:
    """Whether the first row of numbers is a header, such as the 0, 1, 2, … that pandas writes."""
    cells = [cell_at(first, k) for k in numeric]
    if any(is_label(cell.strip()) for cell in first.cells) and all(map(is_number, cells)):
        scale = [float(cell.replace(",", ".").replace("−", "-")) for cell in cells]
        return scale in (sorted(scale), sorted(scale, reverse=True))  # Such as wavelengths or years.
    if not (cells and cells[0].isdecimal() and _counts_from(start := int(cells[0]), cells)):
        return False
    values = [cell_at(row, k) for row in below for k in numeric]
    over_fractions = 2 * sum("." in cell or "," in cell for cell in values) > len(values)
    if (start <= 1 and not cell_at(first, 0)) or (start == 0 and over_fractions):
        return True
    if start == 0 or start in _YEARS or (over_fractions and len(cells) > 3):
        raise InputError(
            f"Row {first.number} counts {cells[0]}, {cells[1]}, …, so it could be a header or data. "
            "Give the table a header of words, such as x1, x2."
        )
    return False


def _first_data_row(above: list[TextRow], first: TextRow, numeric: list[int], separator: str) -> int:
    """With no header, a damaged first row must still count as data, and not pass for a title."""
    start = first.number
    for row in reversed([row for row in above if not is_comment(row)]):
        cells = [cell for k in numeric if (cell := cell_at(row, k))]
        if cells and 2 * sum(map(_is_word, cells)) <= len(cells):
            start = row.number
        elif separator != " " and row.number == start - 1 and _may_be_header(row, first, separator):
            if len(row.cells) == len(first.cells):
                raise InputError(f"Row {row.number} holds words, not numbers. Read it as the header.")
            raise InputError(
                f"Row {row.number} has {len(row.cells)} headings, but row {first.number} has "
                f"{len(first.cells)} cells. Give each column one heading, "
                "or put an empty row under a title."
            )
        else:
            break
    return start


def _states_sizes(row: TextRow, below: list[TextRow], width: int, numeric: list[int]) -> bool:
    """Point clouds may start with their number of rows, and word vectors with their rows and dimensions."""
    count, *rest = (cell.strip() for cell in row.cells)
    if not (count.isdecimal() and len(count) < 12 and len(below) <= 2 * int(count)):
        return False
    if rest not in ([], [str(len(numeric))], [str(width - 1)]):
        return False
    # A line as wide as the table is one of its rows, unless it is unlike them and its count is right.
    is_unlike = int(count) == len(below) and not any(cell.strip().isdecimal() for cell in below[0].cells)
    return len(row.cells) < width or (rest == [str(width)] and is_unlike)


def _may_be_header(row: TextRow, first: TextRow, separator: str) -> bool:
    """One word over “1,5” may head a single column with decimal commas."""
    is_one_number = separator == "," and is_number(",".join(first.cells))
    return len(row.cells) > 1 or (is_one_number and " " not in row.cells[0])
