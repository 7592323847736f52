"""The files that go with frames of landmarks: their pictures, and their shape contexts."""

import re
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files import pictures
from picasso_gui.files.reading import Listing, list_folder, natural, readable, reading
from picasso_gui.files.tables import read_table


class Companions(NamedTuple):
    files: dict[str, Path]
    """By the name of the frame."""
    notes: tuple[str, ...] = ()


def find_pictures(names: list[str], folder: Path) -> Companions:
    return _find(names, folder, pictures.SUFFIXES, ("image", "img", "picture", "photo", "frame"))


def find_contexts(names: list[str], folder: Path) -> Companions:
    return _find(names, folder, (".scf",), ("context", "scf"))


def read_contexts(
    files: list[Path | None], points: list[Floats]
) -> tuple[list[Floats] | None, tuple[str, ...]]:
    if not any(files):
        return None, ()
    try:
        contexts = [_read_context(file) for file in progress.track("Reading shape contexts", files) if file]
    except InputError as error:
        return None, (f"The .scf files are not used. {error}",)
    if [each.shape for each in contexts] != [(len(each), contexts[0].shape[1]) for each in points]:
        return None, ("The .scf files are not used: each frame needs one, with a row for each point.",)
    return contexts, ()


def _read_context(path: Path) -> Floats:
    table = read_table(path, header=False)
    with reading(path, "a table of shape contexts"):
        return table.numbers(table.columns)


def _listing(folder: Path) -> Listing:
    """The folders round the landmarks need not be readable."""
    try:
        return list_folder(folder)
    except InputError:
        return Listing(folder)


def _find(
    names: list[str], folder: Path, suffixes: tuple[str, ...], folder_words: tuple[str, ...]
) -> Companions:
    """Each frame's file of another kind, from its folder or an aptly named one inside or beside it."""
    near = [*_listing(folder).subfolders, *_listing(folder.parent).subfolders]
    # A folder that only mentions such a word, as “my frame notes” does, is about something else.
    apt_name = re.compile(r"^(?:{0})|(?:{0})s?$".format("|".join(folder_words)), re.IGNORECASE)
    apt = [entry for entry in near if apt_name.search(entry.name)]
    for place in [folder, *apt]:
        files = [file for file in _listing(place).files if file.suffix.lower() in suffixes]
        named, numbered = _by_name(names, files), _by_number(names, files)
        if len(numbered) > len(named):
            name, file = next(iter(numbered.items()))
            pair = f"“{name}” with {readable(file.relative_to(place.parent).as_posix())}"
            return Companions(
                numbered, (f"Files are paired with frames by their numbers: {pair}, and so on.",)
            )
        if named:
            return Companions(named)
    return Companions({})


def _by_name(names: list[str], files: list[Path]) -> dict[str, Path]:
    """A name may be a path. Its last part counts, unless frames from several folders share that."""
    known = {readable(name).casefold(): file for file in files for name in (file.stem, file.name)}
    owners: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        owners.setdefault(PureWindowsPath(readable(name)).name.casefold(), []).append(name)
    return {own[0]: known[last] for last, own in owners.items() if last in known and len(own) == 1}


def _by_number(names: list[str], files: list[Path]) -> dict[str, Path]:
    """Pair two numbered series, of which one may count from 0 and the other from 1."""
    # A frame that names its picture gets no other.
    if any(name.lower().endswith(pictures.SUFFIXES) for name in names) and _by_name(names, files):
        return {}
    ours, theirs = _series(names), _series([file.stem for file in files])
    if not (ours and theirs):
        return {}
    shift = min(theirs) - min(ours) if {min(ours), min(theirs)} == {0, 1} else 0
    numbered = {number - shift: file for file in files if (number := _number(file.stem)) is not None}
    found = {name: numbered[number] for name in names if (number := _number(name)) in numbered}
    return found if 2 * len(found) > len(names) else {}


def _series(names: list[str]) -> list[int]:
    """The numbers of the names that have one, if no two share it."""
    numbers = [number for number in map(_number, names) if number is not None]
    return numbers if len(set(numbers)) == len(numbers) else []


def _number(name: str) -> int | None:
    return next((part for part in reversed(natural(name)) if isinstance(part, int)), None)
