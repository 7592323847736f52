"""The sheet of a workbook that holds the table, as rows of text."""

import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from picasso_gui import progress
from picasso_gui.errors import GIB, InputError
from picasso_gui.files.reading import require_at_most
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
