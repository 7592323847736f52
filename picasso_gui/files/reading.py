"""What every reader shares: errors, encodings, file names, cancellable loops, threads and folder listings."""

import io
import itertools
import math
import os
import re
import threading
import time
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import GIB, InputError
from picasso_gui.notes import count_of, join_names, join_ranges

T = TypeVar("T")
R = TypeVar("R")
MAX_FILE_BYTES = 8 * GIB
NOT_TEXT = "This is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
_SAMPLES, _SAMPLE_BYTES = 256, 4096
# UTF-8 is preferred, because text that is valid UTF-8 is hardly ever meant as anything else.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_FILES = 2_000_000
_LISTING = "Listing files"
# Ordinary words such as “trash” are not listed, because they may be the names of a user's classes.
_SYSTEM_FOLDER = re.compile(
    r"""\..*                                                                     # Hidden
    | \$recycle\.bin | (?-i:RECYCLE[RD]) | system\ volume\ information | found\.\d{3}    # Windows
    | __macosx | network\ trash\ folder | temporary\ items | lost\+found         # macOS, Linux
    | @(eadir|tmp|sharebin|sharesnap) | \#(recycle|snapshot)                     # Synology
    | @(recycle|recently-snapshot|transcode|__thumb) | ~snapshot                 # QNAP, NetApp
    | .*\.lrdata | thmbnl                                                        # Lightroom, Sony cameras
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These files hold none of the user's data, so they are skipped without a note.
_SYSTEM_FILE = re.compile(
    r"""\.[^.]* | \._.* | \..*\.(lock|part|ini|swp|db) | \.~lock\..* | ~\$.*
    | (eh)?thumbs(_vista)?\.db | desktop\.ini | icon\r | .*zone\.identifier
    """,
    re.IGNORECASE | re.VERBOSE,
)
_OWN_JOURNAL = re.compile(rb'"format": ?"picasso-gui ')


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Check the file, and turn any error in the block into an InputError that names it.

    `kind` says what the file should be, as in “a table”.
    """
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"This is not a file. Choose {kind}.")
        if not size:
            raise InputError("The file is empty. Save or copy it again.")
        require_at_most(size, MAX_FILE_BYTES, "bytes")
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name}: {NOT_TEXT}") from error
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}. Check the path.") from error
        raise InputError(
            f"{path.name}: This is not {kind}, or it is damaged. Save or copy it again. ({error})"
        ) from error


def open_text(path: Path, newline: str | None = None) -> io.TextIOWrapper:
    """Open a text file in whichever of the usual encodings it was saved in."""
    return path.open(encoding=_encoding_of(path), newline=newline)


def encoding_notes(file: io.TextIOWrapper) -> tuple[str, ...]:
    """Windows-1252 gets a note, because other one-byte encodings cannot be told from it."""
    note = "The text is read as Windows-1252. If letters look wrong, save it as UTF-8."
    return (note,) if file.encoding == "cp1252" else ()


def _encoding_of(path: Path) -> str:
    """Detect the encoding from the first block that is not plain ASCII."""
    with path.open("rb") as file:
        blocks = paced(f"Reading {path.name}", iter(lambda: file.read(2**16), b""))
        if not (sample := next((block for block in blocks if not block.isascii()), b"")):
            return "utf-8"
        while sample[-1] > 127 and len(sample) < 2**17 and (more := file.read(2)):
            sample += more  # The sample must not end inside a character.
    from charset_normalizer import from_bytes

    # With the default threshold, tables full of symbols such as ± and ° are rejected as noise.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(NOT_TEXT)
    return min((match.encoding for match in matches), key=_ENCODINGS.index).replace("utf_8", "utf-8-sig")


def require_at_most(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"There are more than {limit:,} {things}, which is the limit. Use fewer.")


def require_few_lines(path: Path, start: bytes, limit: int, things: str) -> None:
    """Quickly refuse a text file in which far more than `limit` lines begin with the regex `start`.

    The lines are counted in evenly spaced samples, because a file's first lines are often its shortest.
    """
    size = path.stat().st_size
    if size < 2 * max(limit, _SAMPLES * _SAMPLE_BYTES):
        return
    line, counts = re.compile(rb"[\n\r][ \t]*+" + start), []
    with path.open("rb") as file:
        for place in paced(f"Reading {path.name}", np.linspace(0, size - _SAMPLE_BYTES, _SAMPLES)):
            file.seek(int(place))
            counts.append(len(line.findall(file.read(_SAMPLE_BYTES))))
    # Successive differences estimate the standard error of a systematic sample.
    error = np.sqrt(np.mean(np.diff(counts) ** 2) / (2 * _SAMPLES))
    require_at_most(int((np.mean(counts) - 4 * error) * size / _SAMPLE_BYTES), limit, things)


def normalise_name(name: str) -> str:
    """Return a file name as the same text in every locale and on macOS, which decomposes accents."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="replace"))


def path_as_text(path: str) -> str:
    """Prepare a path for storing. Bytes that the locale could not decode are read as UTF-8."""
    escape = "surrogateescape"
    return re.sub(r"[\udc80-\udcff]+", lambda run: run[0].encode(errors=escape).decode(errors=escape), path)


def text_as_path(text: str) -> str:
    """Convert a stored path to this locale's spelling. This is the inverse of `path_as_text`."""
    try:
        return os.fsdecode(os.fsencode(text))
    except UnicodeEncodeError:
        return os.fsdecode(text.encode(errors="surrogateescape"))


def quoted(names: Iterable[object]) -> str:
    """List names in quotation marks, for a note."""
    return join_names([f"“{name}”" for name in names])


def name_numbers(noun: str, numbers: Sequence[int]) -> str:
    """Name rows or points in a note, as in “row 3” or “rows 3, 7–12”."""
    return f"{noun}{'s' if len(numbers) > 1 else ''} {join_ranges(paced(f'Listing {noun}s', numbers))}"


def natural_key(name: str) -> list[str | int]:
    """Return a sort key that puts chair2 before chair10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def yield_gil(activity: str, share_done: float | None = None) -> None:
    """Report progress and, if a window has asked for that, hand over the GIL.

    Each small read from a file drops the GIL and takes it straight back. That restarts the 5 ms after which
    a waiting thread may demand it, so without a real sleep the window can starve for a whole file.
    """
    progress.report(activity, share_done)
    if progress.is_sharing_gil():
        time.sleep(2e-4)


def paced(activity: str, parts: Iterable[T]) -> Iterator[T]:
    """Iterate over many small parts, calling `yield_gil` every few milliseconds."""
    due = 0.0
    for part in parts:
        if time.monotonic() > due:
            yield_gil(activity)
            due = time.monotonic() + 0.005
        yield part


def stack_rows(blocks: list[Floats], width: int, activity: str) -> Floats:
    """Join blocks of rows, emptying the list so that the rows are not in memory twice."""
    end = sum(map(len, blocks))
    rows = np.empty((end, width))
    while blocks:
        progress.report(activity)
        block = blocks.pop()
        rows[end - len(block) : end] = block
        end -= len(block)
    return rows


def in_batches(
    activity: str, work: Callable[[Sequence[T]], list[R]], parts: Sequence[T], size: int
) -> list[R]:
    """Run `work` on `size` parts at a time in a cancellable thread pool, and join the results in order."""
    stopped = threading.Event()

    def watch(activity: str, share_done: float | None) -> None:
        if stopped.is_set():
            raise progress.Cancelled

    def run(start: int) -> list[R]:
        with progress.watched_by(watch):
            progress.report(activity)
            return work(parts[start : start + size])

    results: list[R] = []
    threads = min(os.cpu_count() or 1, 6)
    with ThreadPoolExecutor(threads, "picasso-pictures") as pool:
        try:
            futures = (pool.submit(run, start) for start in range(0, len(parts), size))
            running = deque(itertools.islice(futures, 2 * threads))
            while running:
                progress.report(f"{activity}: {len(results):,} of {len(parts):,}", len(results) / len(parts))
                if wait([running[0]], timeout=0.05).done:
                    results += running.popleft().result()
                    running.extend(itertools.islice(futures, 1))
        finally:
            stopped.set()
    return results


@dataclass(frozen=True)
class FolderListing:
    """The contents of a folder.

    `files` are the user's own, in natural order. `subfolders` are those that were not entered. `hidden` are
    hidden and system items, and `faults` are notes on folders that could not be read.
    """

    folder: Path
    files: list[Path] = field(default_factory=list)
    subfolders: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def notes(self, used: Iterable[Path]) -> tuple[str, ...]:
        """Name everything that is not in `used`: the paths that were read, or that have another note."""
        used = set(used)
        files = [file for file in paced(_LISTING, self.files) if file not in used]
        unread = {
            "file": [file for file in files if not _is_own_journal(file)],
            "subfolder": [folder for folder in self.subfolders if folder not in used],
            "hidden or system item": self.hidden,
        }
        return (
            *self.faults,
            *(
                f"{count_of(len(paths), kind)} not read: {join_names(list(map(self.name_of, paths)))}."
                for kind, paths in unread.items()
                if paths
            ),
        )

    def name_of(self, path: Path) -> str:
        return normalise_name("/".join(path.parts[len(self.folder.parts) :]))


def list_folder(folder: Path, *, recursive: bool = False) -> FolderListing:
    """List a folder, with its files before those of its subfolders. Links are followed, but only once."""
    listing, seen = FolderListing(folder), set()

    def failed(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from error
        listing.faults.append(normalise_name(f"{error.filename}: {error.strerror}."))

    for top, folders, names in os.walk(folder, onerror=failed, followlinks=True):
        if (real := (parent := Path(top)).resolve()) in seen:
            listing.faults.append(f"{listing.name_of(parent)} leads to a folder that is read already.")
            folders.clear()
            continue
        seen.add(real)
        require_at_most(len(listing.files) + len(names), MAX_FILES, f"files in {folder}")
        keyed = [(natural_key(name.rpartition(".")[0] or name), name) for name in paced(_LISTING, names)]
        for _, name in paced(_LISTING, sorted(keyed)):
            if not _SYSTEM_FILE.fullmatch(name):
                (listing.hidden if name.startswith(".") else listing.files).append(parent / name)
        folders.sort(key=lambda name: (natural_key(name), name))
        listing.hidden.extend(parent / name for name in filter(_SYSTEM_FOLDER.fullmatch, folders))
        folders[:] = [name for name in folders if not _SYSTEM_FOLDER.fullmatch(name)]
        if not recursive:
            listing.subfolders.extend(parent / name for name in folders)
            break
    return listing


def _is_own_journal(file: Path) -> bool:
    """Sessions and shape corrections are often saved beside their data, and need no note."""
    if file.suffix.lower() == ".jsonl" and file.is_file():
        with suppress(OSError), file.open("rb") as content:
            return bool(_OWN_JOURNAL.search(content.read(100)))
    return False
