"""Many files written into a folder together, with only one of them in memory at a time."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.files.writing import refuse_inputs

_ACTIVITY = "Writing files"


class Copy(bytes):
    """Content made from the user's file `source`, which the export must therefore leave as it is."""

    source: Path

    @classmethod
    def of(cls, source: Path, content: bytes | bytearray) -> "Copy":
        copy = cls(content)
        copy.source = source
        return copy


def require_writable(folder: Path) -> Path:
    """The folder, or the nearest one above it that exists, if files can be made there."""
    nearest = next(filter(os.path.lexists, [folder, *folder.absolute().parents]))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. Choose a folder to write into.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"You have no permission to write in {nearest}. Choose another place.")
    return nearest


def write_together(folder: Path, files: Iterable[tuple[str, bytes]], inputs: Iterable[Path]) -> list[Path]:
    """Draft every file and only then move them in, so a refusal, cancel or full disk changes nothing."""
    try:
        with TemporaryDirectory(".part", ".", require_writable(folder)) as drafts:
            moves = _draft(Path(drafts), folder, files, list(inputs))
            for draft, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(target)
    except OSError as error:
        raise InputError(f"Could not write in {folder}: {error.strerror}. Choose another place.") from error
    return list(moves.values())


def _draft(
    drafts: Path, folder: Path, files: Iterable[tuple[str, bytes]], inputs: list[Path]
) -> dict[Path, Path]:
    """Where each draft belongs."""
    moves: dict[Path, Path] = {}
    sources, flushes = set(), []
    with ThreadPoolExecutor(8) as disk:  # The next file is made while the disk takes the last ones.
        for name, content in files:
            progress.report(_ACTIVITY)
            target, draft = folder / name, drafts / str(len(moves))
            require_writable(target.parent)
            if target.is_dir():
                raise InputError(f"{target} is a folder, so no file can take its name. Choose another place.")
            if isinstance(content, Copy):
                sources.add(_identity(content.source))
            refuse_inputs(target, inputs)
            _refuse_sources(target, sources)
            draft.write_bytes(content)
            flushes.append(disk.submit(_flush, draft))
            moves[draft] = target
        for flush in progress.track(_ACTIVITY, flushes):
            flush.result()
    for target in progress.track(_ACTIVITY, moves.values()):  # A later file may be a copy of this one.
        _refuse_sources(target, sources)
    return moves


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _refuse_sources(target: Path, sources: set[tuple[int, int]]) -> None:
    if target.exists() and _identity(target) in sources:
        refuse_inputs(target, [target])


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
