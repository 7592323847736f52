"""Output that is whole or absent, and safe to open in a spreadsheet."""

import csv
import io
import itertools
import os
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.reading import path_as_text


def write_whole(path: Path, content: bytes, *, inputs: Iterable[Path] = ()) -> None:
    """Replace `path` in one step, unless it is one of the user's `inputs` or a file in such a folder."""
    refuse_inputs(path, inputs)
    if path.parent.is_file():
        raise InputError(f"{path.parent} is a file, not a folder. Choose a folder to write into.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror}. Choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)


def refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    if not path.exists():
        return
    for source in filter(Path.exists, inputs):
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"Writing {path} would overwrite your input. Choose another place.")


def unused_name(path: Path) -> Path:
    """`path`, or the first of name-2, name-3, … that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.startswith(("=", "+", "-", "@", "\t", "\r")) + path_as_text(cell)
