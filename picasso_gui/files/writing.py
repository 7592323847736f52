"""Write single files atomically, never over a user's input, and write CSV that is safe in a spreadsheet."""

import csv
import io
import itertools
import os
import sys
import uuid
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.folders import path_as_text


def write_whole(path: Path, content: bytes, *, inputs: Iterable[Path] = ()) -> None:
    """Write or replace `path` atomically.

    Raise InputError if that would overwrite one of the user's `inputs`, or a file inside an input folder.
    """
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


def flush_to_disk(fd: int) -> None:
    """Return once the open file or folder would survive a power cut."""
    if sys.platform == "darwin":
        import fcntl

        # On macOS, fsync only reaches the drive's cache. Some network and FAT drives support nothing more.
        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def draft_path(folder: Path) -> Path:
    """Return an unused name in `folder` for a temporary file or folder.

    `tempfile` is avoided: its files are private to their owner, and on Windows it hangs if writing is denied.
    """
    return folder / f".{uuid.uuid4().hex}.part"


def refuse_inputs(path: Path, inputs: Iterable[Path]) -> None:
    if not path.exists():
        return
    for source in filter(Path.exists, inputs):
        if path.samefile(source) or path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"Writing {path} would overwrite your input. Choose another place.")


def is_among(path: Path, others: Sequence[Path]) -> bool:
    """Whether `path` exists and is the same file as one of `others`, under whatever name or link."""
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def unused_name(path: Path, reusable: Container[Path] = ()) -> Path:
    """Return the first of `path`, name-2, name-3, … that does not exist or is `reusable`."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if name in reusable or not name.exists())


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Encode a table as CSV. Text beyond ASCII gets the UTF-8 byte order mark that Excel needs."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escape_cell, header))
    writer.writerows(map(_escape_cell, row) for row in rows)
    content = text.getvalue()
    return content.encode("ascii" if content.isascii() else "utf-8-sig", errors="replace")


def _escape_cell(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    if not isinstance(cell, str):
        return cell
    return path_as_text(f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell)
