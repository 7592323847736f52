"""Output that is whole or absent, and safe to open in a spreadsheet.

Making what was written outlast a power cut.

Putting new files in the place of old ones: all of them, or none.
"""

import csv
import errno
import io
import itertools
import os
import shutil
import sys
import uuid
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.reading import path_as_text


def flush_to_disk(fd: int) -> None:
    """Return once the open file or folder is on the disk itself."""
    if sys.platform == "darwin":
        import fcntl

        # On macOS, fsync stops at the drive's own cache. Some network and FAT drives can do no better.
        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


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


def swap(folder: Path, old: Sequence[Path], new: Mapping[Path, Path]) -> None:
    """Move every `old` file out of `folder`, then each draft in `new` to its key, and delete the old ones.

    Windows refuses to move a file that another program has open, so a lock shows before anything is lost.
    """
    aside = draft_path(folder)
    moves = [(file, aside / file.relative_to(folder)) for file in old]
    moves += [(draft, target) for target, draft in new.items()]
    begun: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            begun.append((source, target))
            _move(source, target)
    except BaseException as error:  # Ctrl-C too.
        _undo(begun, aside)
        _tidy(folder, aside, new)
        if isinstance(error, OSError):
            raise locked(target if target in new else source, error) from error
        raise
    _tidy(folder, aside, old)


def locked(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Could not replace {path}: {error.strerror}. Nothing was changed. "
        "Close or unlock the file, or choose another folder."
    )


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(target):  # Another program has just written it.
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _undo(moves: list[tuple[Path, Path]], aside: Path) -> None:
    try:
        for source, target in reversed(moves):
            if os.path.lexists(target) and not os.path.lexists(source):
                _move(target, source)
    except OSError as error:
        raise InputError(
            f"Could not finish writing in {aside.parent}: {error.strerror}. "
            f"Any earlier results that are missing there are in {aside}."
        ) from error


def _tidy(folder: Path, aside: Path, gone: Iterable[Path]) -> None:
    """Delete what was set aside, and the subfolders that the files in `gone` have left empty."""
    shutil.rmtree(aside, ignore_errors=True)
    subfolders = {above for file in gone for above in file.relative_to(folder).parents[:-1]}
    for subfolder in sorted(subfolders, reverse=True):
        with suppress(OSError):
            (folder / subfolder).rmdir()
