"""Find the picture and the .scf file of shape contexts that belong to each frame, and read the .scf files."""

import re
from pathlib import Path, PureWindowsPath

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files import pictures, tables
from picasso_gui.files.folders import FolderListing, list_folder, natural_key, normalise_name
from picasso_gui.files.reading import reading


def find_companions(
    names: list[str], folder: Path, suffixes: tuple[str, ...], folder_words: str
) -> tuple[dict[str, Path], tuple[str, ...]]:
    """Map frame names to their pictures or .scf files, with a note if the pairing is a guess.

    Files are sought in `folder`, then in folders inside or beside it whose names start or end with one of
    `folder_words`.
    """
    near = [*_try_listing(folder).subfolders, *_try_listing(folder.parent).subfolders]
    pattern = re.compile(rf"^(?:{folder_words})|(?:{folder_words})s?$", re.IGNORECASE)
    for place in [folder, *(entry for entry in near if pattern.search(entry.name))]:
        files = [file for file in _try_listing(place).files if file.suffix.lower() in suffixes]
        named, numbered = _by_name(names, files), _by_number(names, files)
        if len(numbered) > len(named):
            name, file = next(iter(numbered.items()))
            pair = f"“{name}” with {normalise_name(file.relative_to(place.parent).as_posix())}"
            return numbered, (f"Files are paired with frames by their numbers: {pair}, and so on.",)
        if named:
            return named, ()
    return {}, ()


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
    table = tables.read_table(path, header=False)
    with reading(path, "a table of shape contexts"):
        return table.numbers(table.columns)


def _try_listing(folder: Path) -> FolderListing:
    """List a folder. An unreadable one counts as empty, because pictures and .scf files are optional."""
    try:
        return list_folder(folder)
    except InputError:
        return FolderListing(folder)


def _by_name(names: list[str], files: list[Path]) -> dict[str, Path]:
    """Pair frames with files by name.

    If a frame's name is a path, only its last component is compared, and no other frame may share that.
    """
    known = {normalise_name(name).casefold(): file for file in files for name in (file.stem, file.name)}
    owners: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        owners.setdefault(PureWindowsPath(normalise_name(name)).name.casefold(), []).append(name)
    return {own[0]: known[last] for last, own in owners.items() if last in known and len(own) == 1}


def _by_number(names: list[str], files: list[Path]) -> dict[str, Path]:
    """Pair frames with files by the last number in their names.

    One series may count from 0 and the other from 1. Nothing is paired unless over half of the frames are.
    """
    # Frames that name their picture files are never paired by number.
    if any(name.lower().endswith(pictures.SUFFIXES) for name in names) and _by_name(names, files):
        return {}
    ours, theirs = _distinct_numbers(names), _distinct_numbers([file.stem for file in files])
    if not (ours and theirs):
        return {}
    shift = min(theirs) - min(ours) if {min(ours), min(theirs)} == {0, 1} else 0
    numbered = {number - shift: file for file in files if (number := _last_number(file.stem)) is not None}
    found = {name: numbered[number] for name in names if (number := _last_number(name)) in numbered}
    return found if 2 * len(found) > len(names) else {}


def _distinct_numbers(names: list[str]) -> list[int]:
    """Return the numbers in the names, or nothing if two names have the same number."""
    numbers = [number for number in map(_last_number, names) if number is not None]
    return numbers if len(set(numbers)) == len(numbers) else []


def _last_number(name: str) -> int | None:
    return next((part for part in reversed(natural_key(name)) if isinstance(part, int)), None)
