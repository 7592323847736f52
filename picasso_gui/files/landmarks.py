"""Landmarks in many frames: a folder with a file a frame, or one table of frame, x, y."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files import pictures, tables
from picasso_gui.files.landmark_formats import Marks, names_landmarks, read_contexts, read_frame, read_frames
from picasso_gui.files.reading import natural, require_at_most

SUFFIXES = (*tables.SUFFIXES, ".mat")
MAX_FRAMES = 5000
_NOT_FRAMES = ("readme", "license", "licence")
_PICTURE_FOLDERS = ("image", "img", "picture", "photo", "frame")
_CONTEXT_FOLDERS = ("context", "scf")


@dataclass(frozen=True, eq=False)
class LandmarkSet(Sequence[Floats]):
    """A sequence of each frame's points, as `match_landmarks` takes. Every list has an entry a frame."""

    names: list[str]
    points: list[Floats]
    """(points, 2): x to the right and y down, in the order of the file."""
    present: list[Bools]
    """Which of the frame's rows hold a point."""
    truth: list[Ints] | None
    """Which landmark each point is, or -1 for none. Only a landmark column gives it, never the order."""
    pictures: list[Path | None]
    contexts: list[Floats] | None = None
    """Shape contexts from .scf files, a row a point."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, frames: int | slice) -> Any:
        return self.points[frames]


def load_landmarks(path: str | Path, *, columns: str | None = None) -> LandmarkSet:
    """Read a folder of landmark files, a folder above that one, or a table of frame, x, y.

    `columns` gives the columns of such a table roles, as in "t=frame, u=x, v=y".
    """
    path = Path(path)
    if not path.is_dir():
        return _assemble(read_frames(path, columns), path)
    folder = _landmark_folder(path.absolute())
    files = _candidates(folder)
    require_at_most(len(files), MAX_FRAMES, "landmark files")
    if len(files) == 1:
        return _assemble(read_frames(files[0], columns), files[0])
    read, faults = {}, []
    for file in progress.track("Reading landmarks", files):
        try:
            read[file] = read_frame(file)
        except InputError as error:
            faults.append(str(error))
    if len(read) < 2:
        raise InputError(f"{path} needs at least two landmark files. {' '.join(faults[:1])}".strip())
    stems = Counter(map(_stem, read))
    frames = {_stem(file) if stems[_stem(file)] == 1 else file.name: marks for file, marks in read.items()}
    found = _assemble(frames, files[0], [_stem(file) for file in files], [file in read for file in files])
    return replace(found, notes=(*(f"Skipped {fault}" for fault in faults), *found.notes))


def holds_landmarks(path: Path) -> bool:
    """Whether a table's header, or a few of a folder's files, look like landmarks."""
    try:
        if not path.is_dir():
            return path.suffix.lower() in tables.SUFFIXES and names_landmarks(path)
        files = _candidates(_landmark_folder(path.absolute()))
        return names_landmarks(files[0]) if len(files) == 1 else _are_frames(files)
    except (InputError, OSError):
        return False


def _listed(folder: Path) -> list[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$"))]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check the path.") from error
    return sorted(entries, key=lambda entry: natural(entry.name))


def _stem(file: Path) -> str:
    """The name without its suffix, unless that is the frame's number, as in house.seq3."""
    return file.name if file.suffix[-1:].isdigit() else file.stem


def _candidates(folder: Path) -> list[Path]:
    return [
        file
        for file in _listed(folder)
        if (file.suffix.lower() in SUFFIXES or _stem(file) == file.name)
        and not file.name.lower().startswith(_NOT_FRAMES)
        and file.is_file()
    ]


def _are_frames(files: list[Path]) -> bool:
    """Judged by up to five small files from all over the list."""
    good = 0
    for file in files[:: max(len(files) // 4, 1)][:5]:
        try:
            good += file.stat().st_size < 100_000 and bool(read_frame(file))
        except InputError:
            continue
    return good >= 2


def _landmark_folder(folder: Path) -> Path:
    files = _candidates(folder)
    if _are_frames(files):
        return folder
    inner = [entry for entry in _listed(folder) if entry.is_dir() and _are_frames(_candidates(entry))]
    if len(inner) > 1:
        names = ", ".join(entry.name for entry in inner[:5])
        raise InputError(f"Several folders in {folder} hold landmarks: {names}. Open one of them.")
    if not inner and not files:
        raise InputError(
            f"{folder} holds no landmark files. Give each frame a file with a row of x, y a point."
        )
    return inner[0] if inner else folder


def _assemble(
    frames: dict[str, Marks], beside: Path, stems: list[str] | None = None, kept: list[bool] | None = None
) -> LandmarkSet:
    """`stems` includes the files that were not `kept`, so that a skipped one shifts no picture."""
    require_at_most(len(frames), MAX_FRAMES, "frames")

    def companions(suffixes: tuple[str, ...], folder_words: tuple[str, ...]) -> list[Path | None]:
        found = _companions(stems or list(frames), beside.absolute().parent, suffixes, folder_words)
        return [file for k, file in enumerate(found) if kept is None or kept[k]]

    points = [marks.points[marks.present] for marks in frames.values()]
    present = [marks.present for marks in frames.values()]
    contexts, notes = _contexts(companions((".scf",), _CONTEXT_FOLDERS), points)
    photos = companions(pictures.SUFFIXES, _PICTURE_FOLDERS)
    truth, remarks = _truth(frames)
    return LandmarkSet(list(frames), points, present, truth, photos, contexts, notes + remarks)


def _truth(frames: dict[str, Marks]) -> tuple[list[Ints] | None, tuple[str, ...]]:
    if not any(marks.ids for marks in frames.values()) or all(m.only_counts for m in frames.values()):
        return None, ()
    numbers: dict[str, int] = {}
    truth = []
    for name, marks in progress.track("Reading landmarks", list(frames.items())):
        named = Counter(filter(None, marks.ids or ()))
        if marks.ids is None or max(named.values(), default=0) > 1:
            fault = "has none" if marks.ids is None else f"has “{named.most_common(1)[0][0]}” twice"
            return None, (f"The landmark column is not used as the truth: frame “{name}” {fault}.",)
        ids = [numbers.setdefault(each, len(numbers)) if each else -1 for each in marks.ids]
        truth.append(np.array(ids)[marks.present])
    is_shared = len(numbers) < sum(int((each >= 0).sum()) for each in truth)
    return truth if is_shared else None, ()


def _contexts(files: list[Path | None], points: list[Floats]) -> tuple[list[Floats] | None, tuple[str, ...]]:
    if not any(files):
        return None, ()
    try:
        contexts = [read_contexts(file) for file in progress.track("Reading shape contexts", files) if file]
    except InputError as error:
        return None, (f"The .scf files are not used. {error}",)
    if [each.shape for each in contexts] != [(len(each), contexts[0].shape[1]) for each in points]:
        return None, ("The .scf files are not used: each frame needs one, with a row for each point.",)
    return contexts, ()


def _companions(
    stems: list[str], folder: Path, suffixes: tuple[str, ...], folder_words: tuple[str, ...]
) -> list[Path | None]:
    """Each frame's file of another kind, from its folder or an aptly named one inside or beside it."""
    near = [*sorted(folder.glob("*/")), *sorted(folder.parent.glob("*/"))]
    apt = [entry for entry in near if any(word in entry.name.lower() for word in folder_words)]
    for place in [folder, *apt]:
        files = [file for file in sorted(place.glob("[!.]*")) if file.suffix.lower() in suffixes]
        by_name = {name.casefold(): file for file in files for name in (file.stem, file.name)}
        named = [by_name.get(stem.casefold()) for stem in stems]
        found = max(named, _by_number(stems, files), key=lambda paired: sum(map(bool, paired)))
        if any(found):
            return found
    return [None] * len(stems)


def _by_number(stems: list[str], files: list[Path]) -> list[Path | None]:
    """Pair two numbered series, of which one may count from 0 and the other from 1."""
    ours, theirs = _series(stems), _series([file.stem for file in files])
    if not (ours and theirs):
        return []
    shift = min(theirs) - min(ours) if {min(ours), min(theirs)} == {0, 1} else 0
    numbered = {_number(file.stem): file for file in files}
    found = [None if number is None else numbered.get(number + shift) for number in map(_number, stems)]
    return found if 2 * sum(map(bool, found)) > len(stems) else []


def _series(names: list[str]) -> list[int]:
    """The numbers of the names that have one, if no two share it."""
    numbers = [number for number in map(_number, names) if number is not None]
    return numbers if len(set(numbers)) == len(numbers) else []


def _number(name: str) -> int | None:
    return next((part for part in reversed(natural(name)) if isinstance(part, int)), None)
