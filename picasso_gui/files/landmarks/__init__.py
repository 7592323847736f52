"""Landmarks in many frames, from one file or a folder. See docs/formats/landmarks.md."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files import arrays, tables
from picasso_gui.files.landmarks import tps_pts_arrays
from picasso_gui.files.landmarks.frames import (
    MAX_FRAMES,
    MIN_POINTS,
    FrameList,
    LandmarkFrame,
    find_contexts,
    find_pictures,
    read_contexts,
    require_few_points,
    usable,
)
from picasso_gui.files.landmarks.point_tables import names_landmarks, read_landmark_table
from picasso_gui.files.pictures import open_picture
from picasso_gui.files.reading import FolderListing, list_folder, normalise_name, reading, require_at_most
from picasso_gui.notes import listed, of_files

_READERS = {
    ".tps": tps_pts_arrays.read_tps,
    ".mat": tps_pts_arrays.read_matlab,
    **dict.fromkeys(arrays.SUFFIXES, tps_pts_arrays.read_numpy),
}
SUFFIXES = (*tables.SUFFIXES, ".pts", *_READERS)
_MAX_FRAME_BYTES = 2**24
_NOT_FRAMES = ("readme", "license", "licence")
_OTHER_FORMATS = (".h5", ".hdf5", ".mp3", ".mp4", ".jp2", ".nd2", ".cr2", ".cr3", ".rw2", ".bz2")
_KIND = "a file of landmarks"


@dataclass(frozen=True, eq=False)
class LandmarkSet(Sequence[Floats]):
    """A sequence of each frame's points, as `match_landmarks` takes. Every list has an entry a frame."""

    names: list[str]
    points: list[Floats]
    """(points, 2): x to the right and y down, in the order of the file."""
    present: list[Bools]
    """Which of the frame's rows hold a point."""
    truth: list[Ints] | None
    """Which landmark each point is, or -1 for none. Only names give it, never the order."""
    pictures: list[Path | None]
    contexts: list[Floats] | None = None
    """Shape contexts from .scf files, a row a point."""
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, frames: int | slice) -> Any:
        return self.points[frames]


def load_landmarks(path: str | Path, *, columns: str | None = None) -> LandmarkSet:
    """Read a file of many frames, a folder of landmark files, or the folder above that one.

    `columns` gives the columns of a table roles, as in "t=frame, u=x, v=y".
    """
    path = Path(path)
    if path.is_dir():
        return _load_folder(path.absolute(), columns)
    found = _read(path, columns, has_frames=True)
    with reading(path, _KIND):
        kept = usable(found)
    return _assemble(kept, path.absolute().parent, list(map(_picture_name, found.frames)))[0]


def holds_landmarks(path: Path) -> bool:
    """Whether a file's start, or a few of a folder's files, look like landmarks."""
    try:
        if not path.is_dir():
            return _is_landmark_file(path)
        return _holds_frames(_candidates(_landmark_folder(list_folder(path.absolute()))))
    except (InputError, OSError):
        return False


def _is_landmark_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in arrays.SUFFIXES:
        with arrays.open_arrays(path) as stored:
            return len(stored) == 1 and tps_pts_arrays.is_sequence(stored[0].shape)
    if suffix == ".pts":
        return tps_pts_arrays.is_ibug(path)
    if suffix == ".mat":
        return len(tps_pts_arrays.read_matlab(path).frames) > 1
    return suffix == ".tps" or (suffix in tables.SUFFIXES and names_landmarks(path))


def _read(path: Path, columns: str | None = None, *, has_frames: bool = False) -> FrameList:
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        raise InputError(
            f"{path.name}: HDF5 is not read. Open the CSV, which DeepLabCut saves with save_as_csv."
        )
    is_ibug = suffix == ".pts" and tps_pts_arrays.is_ibug(path)
    if not (reader := tps_pts_arrays.read_ibug if is_ibug else _READERS.get(suffix)):
        return read_landmark_table(path, columns, has_frames=has_frames)
    found = reader(path)
    with reading(path, _KIND):
        return require_few_points(found)


def _stem(file: Path) -> str:
    """The name without its suffix, unless that is the frame's number, as in house.seq3."""
    is_number = file.suffix[-1:].isdigit() and file.suffix.lower() not in _OTHER_FORMATS
    return file.name if is_number else file.stem


def _is_about_folder(file: Path) -> bool:
    return file.name.lower().startswith(_NOT_FRAMES)


def _candidates(listing: FolderListing) -> list[Path]:
    return [
        file
        for file in listing.files
        if (file.suffix.lower() in SUFFIXES or _stem(file) == file.name) and not _is_about_folder(file)
    ]


def _holds_frames(files: list[Path]) -> bool:
    """Judged by up to five files from all over the list."""
    good = 0
    for file in files[:: max(len(files) // 4, 1)][:5]:
        try:
            if file.suffix.lower() != ".pts" and _is_landmark_file(file):
                return True
            good += file.stat().st_size < 100_000 and len(_read(file).frames[0].points) >= MIN_POINTS
        except (InputError, OSError):
            continue
    return good >= 2


def _landmark_folder(top: FolderListing) -> FolderListing:
    if _holds_frames(files := _candidates(top)):
        return top
    inner = [listing for listing in map(list_folder, top.subfolders) if _holds_frames(_candidates(listing))]
    if len(inner) > 1:
        names = ", ".join(listing.folder.name for listing in inner[:5])
        raise InputError(f"Several folders in {top.folder} hold landmarks: {names}. Open one of them.")
    if not inner and not files:
        raise InputError(
            f"{top.folder} holds no landmark files. Give each frame a file with a row of x, y a point."
        )
    return inner[0] if inner else top


def _load_folder(folder: Path, columns: str | None) -> LandmarkSet:
    top = list_folder(folder)
    listing = _landmark_folder(top)
    files = _candidates(listing)
    require_at_most(len(files), MAX_FRAMES, "landmark files")
    read, faults = _read_files(files, columns)
    frames = _frames_by_file(read)
    if sum(map(len, frames.values())) < 2:
        raise InputError(f"{folder} needs at least two landmark files. {' '.join(faults[:1])}".strip())
    notes = tuple(f"Skipped {fault}" for fault in faults)
    notes += of_files([(normalise_name(file.name), found.notes) for file, found in read.items()])
    kept = usable(FrameList([marks for own in frames.values() for marks in own], notes))
    # The names of skipped files are included, so that they shift no picture.
    names = [_picture_name(marks) for own in frames.values() for marks in own]
    if all(len(own) == 1 for own in frames.values()):
        names += [_stem(file) for file in files if file not in read]
    found, companions = _assemble(kept, listing.folder, names)
    used = {listing.folder, *files, *companions, *(file.parent for file in companions)}
    for each in [listing] if listing is top else [top, listing]:
        found = replace(
            found, notes=found.notes + each.notes(used | set(filter(_is_about_folder, each.files)))
        )
    return found


def _read_files(files: list[Path], columns: str | None) -> tuple[dict[Path, FrameList], list[str]]:
    """What each file holds, and the faults of those that are skipped."""
    read: dict[Path, FrameList] = {}
    faults = []
    table_files = [file for file in files if file.suffix.lower() not in (".pts", *_READERS)]
    # A folder's only table comes last. It must hold all the frames if no other file has any.
    last = table_files if len(table_files) == 1 else []
    for file in progress.track("Reading landmarks", [*(file for file in files if file not in last), *last]):
        has_frames = file in last and not read
        try:
            with reading(file, _KIND):
                if not has_frames:
                    require_at_most(file.stat().st_size, _MAX_FRAME_BYTES, "bytes")
            read[file] = _read(file, columns, has_frames=has_frames)
        except InputError as error:
            faults.append(str(error))
    several = [file for file, found in read.items() if len(found.frames) > 1]
    # Beside a file for each frame, such a file is most likely a copy of them all.
    if len(read) - len(several) >= max(2, len(several)):
        faults += [f"{file.name}: This holds several frames. Open it on its own." for file in several]
        read = {file: found for file, found in read.items() if file not in several}
    return {file: read[file] for file in files if file in read}, faults


def _frames_by_file(read: dict[Path, FrameList]) -> dict[Path, list[LandmarkFrame]]:
    """Where there are several files, their names are those of their frames, or the first part."""
    if len(read) == 1:
        return {file: found.frames for file, found in read.items()}
    stems, frames = Counter(map(_stem, read)), {}
    for file, found in read.items():
        stem = _stem(file) if stems[_stem(file)] == 1 else file.name
        frames[file] = [
            replace(marks, name=stem, picture=marks.picture or _stem(file))
            if len(found.frames) == 1
            else replace(marks, name=f"{stem}/{marks.name}")
            for marks in found.frames
        ]
    return frames


def _picture_name(marks: LandmarkFrame) -> str:
    return marks.picture or marks.name


def _assemble(found: FrameList, folder: Path, names: list[str]) -> tuple[LandmarkSet, list[Path]]:
    """Also returns the other files that belong to `names`, which include those of frames left out."""
    frames, notes = found
    photos, scf = find_pictures(names, folder), find_contexts(names, folder)
    pictures = [photos.files.get(_picture_name(marks)) for marks in frames]
    points = [_y_down(marks, picture) for marks, picture in zip(frames, pictures, strict=True)]
    if any(marks.y_up for marks in frames):
        notes += (
            "In a .tps file y runs upward. It is now the picture's height − y or, with no picture, −y.",
        )
    pairs = zip(frames, pictures, strict=True)
    if any(pictures) and (bare := [f"“{marks.name}”" for marks, picture in pairs if not picture]):
        notes += (f"No picture was found for {listed(bare)}.",)
    contexts, faults = read_contexts([scf.files.get(_picture_name(marks)) for marks in frames], points)
    truth, remarks = _truth(frames)
    notes += photos.notes + scf.notes + faults + remarks
    present = [marks.present for marks in frames]
    whole = LandmarkSet([marks.name for marks in frames], points, present, truth, pictures, contexts, notes)
    return whole, [*photos.files.values(), *scf.files.values()]


def _y_down(marks: LandmarkFrame, picture: Path | None) -> Floats:
    points, height = marks.points[marks.present], 0
    if marks.y_up:
        if picture:
            # The panel reports a picture that cannot be read.
            with suppress(InputError), open_picture(picture) as image:
                height = image.height
        points[:, 1] = height - points[:, 1]
    return points


def _truth(frames: list[LandmarkFrame]) -> tuple[list[Ints] | None, tuple[str, ...]]:
    if not any(marks.ids for marks in frames) or all(m.only_counts for m in frames):
        return None, ()
    numbers: dict[str, int] = {}
    truth = []
    for marks in progress.track("Reading landmarks", frames):
        named = Counter(filter(None, marks.ids or ()))
        if marks.ids is None or max(named.values(), default=0) > 1:
            fault = "has none" if marks.ids is None else f"has “{named.most_common(1)[0][0]}” twice"
            return None, (f"The landmark column is not used as the truth: frame “{marks.name}” {fault}.",)
        ids = [numbers.setdefault(each, len(numbers)) if each else -1 for each in marks.ids]
        truth.append(np.array(ids)[marks.present])
    is_shared = len(numbers) < sum(int((each >= 0).sum()) for each in truth)
    return truth if is_shared else None, ()
