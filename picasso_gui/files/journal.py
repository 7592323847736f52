"""An append-only JSON Lines file that loses nothing it has accepted. See docs/formats/sessions.md."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple, Self

from filelock import FileLock, Timeout

from picasso_gui.errors import InputError
from picasso_gui.files.reading import give_way, reading, require_at_most

SUFFIX = ".jsonl"
MAX_LINE_BYTES = 64 * 2**20
Record = dict[str, Any]


def now() -> str:
    """The time, as every journal writes it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Format(NamedTuple):
    name: str
    version: int

    @property
    def opening(self) -> bytes:
        """How the first line starts."""
        return json.dumps({"format": self.name}).encode()[:-1]


@dataclass
class Contents:
    header: Record
    records: list[tuple[int, Record]] = field(default_factory=list)
    """Each with its line number, counting from 1."""
    end: int = 0
    """The offset after the last whole record."""
    tail: bytes = b""
    """What follows it: blank lines, or a line that a crash cut short."""


def is_journal(path: Path, kind: Format) -> bool:
    """Whether the file says that it is one, sound or not."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        line = file.readline(MAX_LINE_BYTES)
    return line.startswith(kind.opening) or (_parse(line) or {}).get("format") == kind.name


def is_vacant(path: Path, kind: Format) -> bool:
    """Whether a journal may start here: there is no file, an empty one, or only a torn header."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        line = file.readline(MAX_LINE_BYTES)
    begun = line.startswith(kind.opening) or kind.opening.startswith(line)
    return begun and not line.endswith(b"\n") and b"\r" not in line and _parse(line) is None


def read_journal(path: Path, kind: Format) -> Contents:
    """Takes no lock, so it works while the journal is being written."""
    with reading(path, f"a {kind.name}"), path.open("rb") as file:
        lines = iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
        contents = Contents(_checked_header(next(lines), kind), end=file.tell())
        broken, unread = None, []
        for number, line in enumerate(lines, 2):
            require_at_most(len(line), MAX_LINE_BYTES, f"bytes in line {number}")
            if number % 500 == 0:
                give_way(f"Reading {path.name}")
            if broken and line.strip():
                raise InputError(f"Line {broken} is damaged. Mend or delete that line in a text editor.")
            if (record := _parse(line)) is None:
                unread.append(line)
                broken = number if line.strip() else broken
            else:
                contents.records.append((number, record))
                contents.end, unread = file.tell(), []
            if not line.endswith(b"\n"):
                break  # The rest of it may be arriving now, and would look like a line of its own.
        contents.tail = b"".join(unread)
    return contents


class Journal:
    """The one writer of a journal; get one from `create` or `reopen`. Any one thread at a time may use it."""

    def __init__(self, path: Path) -> None:
        self.path, self._end, self._tail, self._in_doubt = path, 0, b"", False
        # The lock is on a file of its own, because Windows keeps readers out of a locked one.
        real = path.resolve()
        self._lock = FileLock(real.with_name(f".{real.name}.lock"), thread_local=False)
        try:
            real.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(blocking=False)
            self._file = FileIO(real, "r+" if real.exists() else "x+")
        except Timeout:
            raise InputError(f"{path.name} is open in another window. Close it there first.") from None
        except OSError as error:
            self._lock.release()
            raise _unwritable(path, error) from error

    @classmethod
    def create(cls, path: Path, kind: Format, header: Mapping[str, object]) -> Self:
        _require_vacant(path, kind)
        journal = cls(path)
        try:
            _require_vacant(path, kind)  # Another window may have been quicker.
            journal._in_doubt = True
            journal.append({"format": kind.name, "version": kind.version, **header})
            _sync_folders(path)
        except BaseException:
            journal.close()
            raise
        return journal

    @classmethod
    def reopen(cls, path: Path, kind: Format) -> tuple[Self, Contents]:
        """The file stays as it is until the first `append`."""
        if not is_journal(path, kind):
            read_journal(path, kind)  # Says why, and leaves no lock beside a file that is not ours.
        journal = cls(path)
        try:
            contents = read_journal(path, kind)
        except BaseException:
            journal.close()
            raise
        journal._end, journal._tail = contents.end, contents.tail
        return journal, contents

    def append(self, record: Mapping[str, object]) -> None:
        """Return once the record is on disk. After an InputError it is not, and the call can be repeated."""
        if self._file.closed:
            raise InputError(f"{self.path.name} has been closed. Open it again to go on.")
        lines = _encode(record)
        if self._tail.strip():
            lines = _encode({"event": "torn", "text": self._tail.decode("latin-1")}) + lines
        try:
            self._require_untouched()
            self._replace_tail(self._missing_newline() + lines)
        except OSError as error:
            self._in_doubt = True
            with suppress(OSError):
                self._replace_tail(self._tail)
            raise _unwritable(self.path, error) from error
        self._end, self._tail = self._file.tell(), b""

    def close(self) -> None:
        self._file.close()
        self._lock.release()

    def _require_untouched(self) -> None:
        status = os.fstat(self._file.fileno())
        if not status.st_nlink or (status.st_size != self._end + len(self._tail) and not self._in_doubt):
            raise InputError(
                f"Another program has changed or deleted {self.path.name}. Open it again to go on."
            )

    def _missing_newline(self) -> bytes:
        self._file.seek(max(self._end - 1, 0))
        return b"\n" if self._end and self._file.read(1) != b"\n" else b""

    def _replace_tail(self, content: bytes) -> None:
        self._file.seek(self._end)
        while content:
            content = content[self._file.write(content) :]
        self._file.truncate()
        os.fsync(self._file.fileno())
        self._in_doubt = False


def _encode(record: Mapping[str, object]) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def _parse(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _checked_header(line: bytes, kind: Format) -> Record:
    header = _parse(line)
    if header is None and line.startswith(kind.opening):
        raise InputError("Line 1, which describes the rest, is damaged. Restore it from a copy.")
    if header is None or header.get("format") != kind.name:
        raise InputError(f'This is not a {kind.name}: its first line lacks "format": "{kind.name}".')
    if header.get("version") not in range(1, kind.version + 1):
        raise InputError(
            f"This has format version {header.get('version')!s:.20}, and this picasso-gui reads up to "
            f"version {kind.version}. Update picasso-gui."
        )
    return header


def _require_vacant(path: Path, kind: Format) -> None:
    if not is_vacant(path, kind):
        raise InputError(f"{path} exists already, and is left as it is. Choose another name.")


def _sync_folders(path: Path) -> None:
    """A new file outlasts a power cut only if its folder, which may be new too, is on disk."""
    for folder in path.resolve().parents[:3]:
        with suppress(OSError):  # Windows and some network drives cannot sync a folder.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"Could not save to {path}: {error.strerror or error}. Free some space or make the folder and "
        "file writable, then try again. What was saved before is safe."
    )
