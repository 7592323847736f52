"""Frames of landmarks as a file gives them, and which of their points and frames are left out.

The files that go with frames of landmarks: their pictures, and their shape contexts.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats
from picasso_gui.errors import InputError
from picasso_gui.files import pictures
from picasso_gui.files.reading import (
    FolderListing,
    list_folder,
    natural_key,
    normalise_name,
    paced,
    reading,
    require_at_most,
)
from picasso_gui.files.tables import read_table
from picasso_gui.notes import listed, ranges
from picasso_gui.ppm.matching.pairwise_shape_contexts import MAX_POINTS

MAX_FRAMES = 5000
MIN_POINTS = 3
_MARKERS = (0, -1, -9, -99, -100, -999, -1000, -9999, 9999)
"""What programs write as both x and y of a point that is absent."""
_ACTIVITY = "Checking landmarks"


@dataclass(frozen=True, eq=False)
class LandmarkFrame:
    """One frame."""

    name: str
    points: Floats
    """NaN in a row that holds the place of an absent point."""
    ids: list[str] | None = None
    """Empty for a point that is no landmark."""
    only_counts: bool = False
    """Whether the ids merely count the points, which says nothing of the truth."""
    flagged: dict[str, Bools] = field(default_factory=dict)
    """The points that the file marks as absent, by a reason such as “whose visibility is 0”."""
    picture: str = ""
    """The name of its picture, if that is not the frame's own."""
    y_up: bool = False

    @property
    def present(self) -> Bools:
        return ~np.isnan(self.points[:, 0])

    def describe(self, chosen: Bools) -> str:
        """Name some of its points in a note."""
        places = np.flatnonzero(chosen).tolist()
        if self.ids and not self.only_counts:
            return f"“{self.name}” ({listed([self.ids[k] or f'point {k + 1}' for k in places])})"
        return f"“{self.name}” (point{'s' * (len(places) > 1)} {ranges(k + 1 for k in places)})"


class FrameList(NamedTuple):
    frames: list[LandmarkFrame]
    notes: tuple[str, ...] = ()


def require_few_points(reading: FrameList) -> FrameList:
    require_at_most(len(reading.frames), MAX_FRAMES, "frames")
    for marks in reading.frames:
        if len(marks.points) > MAX_POINTS and (count := marks.present.sum()) > MAX_POINTS:
            raise InputError(_wrong_size(marks, count))
    return reading


def usable(reading: FrameList) -> FrameList:
    """Absent points become NaN, frames with too few others go, and each frame gets a name of its own."""
    require_at_most(len(reading.frames), MAX_FRAMES, "frames")
    if len(reading.frames) < 2:
        raise InputError("This holds one frame. Add others, or open a folder with a file for each frame.")
    frames, flagged = _without(_named_apart(reading.frames), [_flags(marks) for marks in reading.frames])
    markers, doubts = _markers(frames)
    frames, marked = _without(frames, markers)
    kept = [marks for marks in frames if marks.present.sum() >= MIN_POINTS]
    small = [marks for marks in frames if marks.present.sum() < MIN_POINTS]
    if len(kept) < 2:
        causes = "".join(f" {note.partition(': ')[0]}." for note in flagged + marked)
        raise InputError(_wrong_size(small[0], small[0].present.sum()) + causes)
    notes = reading.notes + flagged + marked + doubts
    if small:
        names = listed([f"“{marks.name}”" for marks in small])
        notes += (f"Frames with fewer than {MIN_POINTS} points are left out: {names}.",)
    return FrameList(kept, notes)


def _wrong_size(marks: LandmarkFrame, count: int) -> str:
    return f"Frame “{marks.name}” should have from {MIN_POINTS} to {MAX_POINTS:,} points, not {count:,}."


def _named_apart(frames: list[LandmarkFrame]) -> list[LandmarkFrame]:
    counts = Counter(marks.name for marks in frames)
    return [
        replace(marks, name=f"{marks.name} ({k})", picture=marks.picture or marks.name)
        if counts[marks.name] > 1
        else marks
        for k, marks in enumerate(frames, 1)
    ]


def _flags(marks: LandmarkFrame) -> dict[str, Bools]:
    empty = ~marks.present
    for flagged in marks.flagged.values():
        empty &= ~flagged
    return marks.flagged | {"with no coordinates": empty}


def _without(frames: list[LandmarkFrame], absent: list[dict[str, Bools]]) -> FrameList:
    changed, places = [], defaultdict(list)
    for marks, reasons in paced(_ACTIVITY, zip(frames, absent, strict=True)):
        for reason, chosen in reasons.items():
            if chosen.any():
                places[reason].append(marks.describe(chosen))
                marks = replace(marks, points=np.where(chosen[:, None], np.nan, marks.points))
        changed.append(marks)
    notes = (f"Points {reason} are left out: {listed(names)}." for reason, names in places.items())
    return FrameList(changed, tuple(notes))


def _markers(frames: list[LandmarkFrame]) -> tuple[list[dict[str, Bools]], tuple[str, ...]]:
    """A place such as −1, −1 marks absence if two points of a frame share it, or if no others reach it."""
    sizes = [len(marks.points) for marks in frames]
    x, y = np.concatenate([marks.points for marks in frames]).T
    frame_of = np.repeat(np.arange(len(frames)), sizes)
    is_ordinary = ~np.isnan(x) & ~((x == y) & np.isin(x, _MARKERS))
    others = np.concatenate([x[is_ordinary], y[is_ordinary]])
    absent: list[dict[str, Bools]] = [{} for _ in frames]
    notes = []
    for value in paced(_ACTIVITY, _MARKERS):
        if not (there := (x == value) & (y == value)).any():
            continue
        place = f"at {value}, {value}".replace("-", "−")
        chosen = np.split(there, np.cumsum(sizes)[:-1])
        is_shared = np.bincount(frame_of[there]).max() > 1
        reach = others >= value if value > 0 else others <= value
        # Pixel coordinates stray a little below 0, but centred ones are often negative.
        is_reached = reach.any() and (value >= 0 or np.mean(others < 0) > 0.1)
        if is_shared or (value and not is_reached):
            for reasons, own in zip(absent, chosen, strict=True):
                reasons[place] = own
        elif value or not is_reached:
            names = [marks.describe(own) for marks, own in zip(frames, chosen, strict=True) if own.any()]
            notes.append(f"Points {place} are kept. If they are absent, write NaN there: {listed(names)}.")
    return absent, tuple(notes)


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


def _listing(folder: Path) -> FolderListing:
    """The folders round the landmarks need not be readable."""
    try:
        return list_folder(folder)
    except InputError:
        return FolderListing(folder)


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
            pair = f"“{name}” with {normalise_name(file.relative_to(place.parent).as_posix())}"
            return Companions(
                numbered, (f"Files are paired with frames by their numbers: {pair}, and so on.",)
            )
        if named:
            return Companions(named)
    return Companions({})


def _by_name(names: list[str], files: list[Path]) -> dict[str, Path]:
    """A name may be a path. Its last part counts, unless frames from several folders share that."""
    known = {normalise_name(name).casefold(): file for file in files for name in (file.stem, file.name)}
    owners: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        owners.setdefault(PureWindowsPath(normalise_name(name)).name.casefold(), []).append(name)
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
    return next((part for part in reversed(natural_key(name)) if isinstance(part, int)), None)
