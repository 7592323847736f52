"""The one walk over a user's folder, and the notes on what a reader did not take from it."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.reading import natural, paced, readable, require_at_most
from picasso_gui.notes import counted, listed

MAX_FILES = 2_000_000
_ACTIVITY = "Listing files"
# Plain words, such as "trash" and "thumbs", may be a user's classes, so none is here.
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
# These hold nothing of the user's, so no note names them.
_SYSTEM_FILE = re.compile(
    r"""\.[^.]* | \._.* | \..*\.(lock|part|ini|swp|db) | \.~lock\..* | ~\$.*
    | (eh)?thumbs(_vista)?\.db | desktop\.ini | icon\r | .*zone\.identifier
    """,
    re.IGNORECASE | re.VERBOSE,
)
_OWN_JOURNAL = re.compile(rb'"format": ?"picasso-gui ')


@dataclass(frozen=True)
class Listing:
    """`files` are the user's own, in natural order. `subfolders` are those that were not entered."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    subfolders: list[Path] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def notes(self, used: Iterable[Path]) -> tuple[str, ...]:
        """Name all but `used`: the files and subfolders that were read, or that another note explains."""
        used = set(used)
        files = [file for file in paced(_ACTIVITY, self.files) if file not in used]
        unread = {
            "file": [file for file in files if not _is_own_journal(file)],
            "subfolder": [folder for folder in self.subfolders if folder not in used],
            "hidden or system item": self.hidden,
        }
        return (
            *self.faults,
            *(
                f"{counted(len(paths), kind)} not read: {listed(list(map(self.name_of, paths)))}."
                for kind, paths in unread.items()
                if paths
            ),
        )

    def name_of(self, path: Path) -> str:
        return readable("/".join(path.parts[len(self.folder.parts) :]))


def list_folder(folder: Path, *, recursive: bool = False) -> Listing:
    """Links are followed, but no folder is entered twice. A folder's files come before its subfolders'."""
    listing, seen = Listing(folder), set()

    def failed(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from error
        listing.faults.append(readable(f"{error.filename}: {error.strerror}."))

    for top, folders, names in os.walk(folder, onerror=failed, followlinks=True):
        if (real := (parent := Path(top)).resolve()) in seen:
            listing.faults.append(f"{listing.name_of(parent)} leads to a folder that is read already.")
            folders.clear()
            continue
        seen.add(real)
        require_at_most(len(listing.files) + len(names), MAX_FILES, f"files in {folder}")
        keyed = [(natural(name.rpartition(".")[0] or name), name) for name in paced(_ACTIVITY, names)]
        for _, name in paced(_ACTIVITY, sorted(keyed)):
            if not _SYSTEM_FILE.fullmatch(name):
                (listing.hidden if name.startswith(".") else listing.files).append(parent / name)
        folders.sort(key=lambda name: (natural(name), name))
        listing.hidden.extend(parent / name for name in filter(_SYSTEM_FOLDER.fullmatch, folders))
        folders[:] = [name for name in folders if not _SYSTEM_FOLDER.fullmatch(name)]
        if not recursive:
            listing.subfolders.extend(parent / name for name in folders)
            break
    return listing


def _is_own_journal(file: Path) -> bool:
    """Sessions and shape corrections are often saved beside the files that they are about."""
    if file.suffix.lower() == ".jsonl" and file.is_file():
        with suppress(OSError), file.open("rb") as content:
            return bool(_OWN_JOURNAL.search(content.read(100)))
    return False
