"""List the user's files in a folder, and sort, compare and store file names alike on every system."""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.reading import require_at_most
from picasso_gui.notes import count_of, join_names
from picasso_gui.progress import iter_yielding_gil

MAX_FILES = 2_000_000
_LISTING = "Listing files"
# These folders are hidden or belong to the system, and are not entered. Ordinary words such as “trash” are
# not among them, because a user may have a class of that name.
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
"""Matches the header of a journal that this app wrote."""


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
        """Return notes that name everything in the folder except the paths in `used`.

        `used` should hold the paths that were read, and those that another note mentions already.
        """
        used = set(used)
        files = [file for file in iter_yielding_gil(_LISTING, self.files) if file not in used]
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
    """List a folder, with its files before those of its subfolders.

    No link is followed to a folder that has been listed already.
    """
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
        keyed = [
            (natural_key(name.rpartition(".")[0] or name), name)
            for name in iter_yielding_gil(_LISTING, names)
        ]
        for _, name in iter_yielding_gil(_LISTING, sorted(keyed)):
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
    """Whether this is one of the app's journals. They often lie beside their data, and need no note."""
    if file.suffix.lower() == ".jsonl" and file.is_file():
        with suppress(OSError), file.open("rb") as content:
            return bool(_OWN_JOURNAL.search(content.read(100)))
    return False


def natural_key(name: str) -> list[str | int]:
    """Return a sort key that puts chair2 before chair10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.casefold()))]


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


def name_key(name: str) -> str:
    """Return a key that is equal for names that Windows or macOS treats as the same file."""
    return normalise_name(name).casefold()
