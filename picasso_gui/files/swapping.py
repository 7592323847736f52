"""Putting new files in the place of old ones: all of them, or none."""

import errno
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.writing import draft_path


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
