"""Output that is whole or absent, and safe to open in a spreadsheet."""

import csv
import io
import itertools
import uuid
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.flushing import flush_to_disk
from picasso_gui.files.reading import path_as_text


def write_whole(path: Path, content: bytes, *, inputs: Iterable[Path] = ()) -> None:
    """Replace `path` in one step, unless it is one of the user's `inputs` or a file in such a folder."""
    refuse_inputs(path, inputs)
    if path.parent.is_file():
        raise InputError(f"{path.parent} is a file, not a folder. Choose a folder to write into.")
    draft = draft_path(path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            flush_to_disk(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Could not write {path}: {error.strerror}. Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def draft_path(folder: Path) -> Path:
    """A new name in `folder`, for a file or folder that gets the usual permissions.

    What `tempfile` makes is for its owner alone, and on Windows it spins where writing is denied.
    """
    return folder / f".{uuid.uuid4().hex}.part"


def refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    if not path.exists():
        return
    for source in filter(Path.exists, inputs):
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"Writing {path} would overwrite your input. Choose another place.")


def unused_name(path: Path, reusable: Container[Path] = ()) -> Path:
    """The first of `path`, name-2, name-3, … that does not exist or is `reusable`."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if name in reusable or not name.exists())


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8, with the byte order mark that Excel needs. Plain ASCII needs none, and some readers show it."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)
    content = text.getvalue()
    return content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace")


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.startswith(("=", "+", "-", "@", "\t", "\r")) + path_as_text(cell)
