"""Where items' pictures come from: the files of a folder, or a stack in an array.

What is slow to compute from pictures, kept in the user's cache folder. Any number of processes share it.

All of it can be made again, so a cache that is full, read-only or damaged costs time and stops nothing.
"""

import hashlib
import itertools
import json
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from picasso_gui.arrays import Pixels
from picasso_gui.errors import InputError
from picasso_gui.files import pictures
from picasso_gui.files.arrays import StoredArray
from picasso_gui.files.pictures import Scale, read_picture
from picasso_gui.files.reading import (
    in_batches,
    list_folder,
    paced,
    readable,
    reading,
    require_at_most,
    yield_gil,
)
from picasso_gui.notes import counted, listed

MAX_RECORDS = 2_000_000
MAX_PREVIEW_BYTES = 2 * 2**30
_TABLE = "records_2"
"""The table “records” is not trusted: 0.1.0 could store one file's features under another's digest."""
_TRIM_EVERY = 50
_previews_written = itertools.count()


def folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("PICASSO_CACHE") or user_cache_path("picasso-gui", appauthor=False))


def recall(kind: str, keys: Sequence[str]) -> dict[str, bytes]:
    """The records that exist, among those with these keys."""
    found: dict[str, bytes] = {}
    with _database() as database:
        for start in range(0, len(keys), 500):
            yield_gil("Reading the cache", start / len(keys))
            some = keys[start : start + 500]
            query = f"SELECT key, value FROM {_TABLE} WHERE kind = ? AND key IN ({','.join('?' * len(some))})"
            found.update(database.execute(query, (kind, *some)))
    return found


def remember(kind: str, records: Mapping[str, bytes]) -> None:
    with _database() as database, database:
        rows = [(kind, key, value) for key, value in records.items()]
        database.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?, ?)", rows)
        oldest = f"DELETE FROM {_TABLE} WHERE rowid <= (SELECT max(rowid) FROM {_TABLE}) - ?"
        database.execute(oldest, (MAX_RECORDS,))


def forget(kind: str, key: str) -> None:
    with _database() as database, database:
        database.execute(f"DELETE FROM {_TABLE} WHERE kind = ? AND key = ?", (kind, key))


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    with closing(_connect()) as database:
        try:
            yield database
        except sqlite3.DatabaseError as error:
            database.close()
            _discard_if_damaged(error)


def _connect() -> sqlite3.Connection:
    """A cache that cannot be opened gives an empty database, in which every query fails."""
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder() / "records.sqlite")) as database:
            database.execute("DROP TABLE IF EXISTS records")
            database.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (kind, key, value, UNIQUE (kind, key))")
        return sqlite3.connect(folder() / "records.sqlite")
    except (OSError, sqlite3.DatabaseError) as error:
        _discard_if_damaged(error)
        return sqlite3.connect(":memory:")


def _discard_if_damaged(error: Exception) -> None:
    if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
        with suppress(OSError):
            (folder() / "records.sqlite").unlink()


def preview_path(name: str) -> Path:
    """The .jpg files that 0.1.0 left in this folder may show other pictures. They are only ever trimmed."""
    return folder() / "previews" / f"{name}.preview"


def has_preview(name: str) -> bool:
    """Also marks the preview as newly used."""
    with suppress(OSError):
        os.utime(preview_path(name))
    return os.access(preview_path(name), os.R_OK)


def keep_preview(name: str, image: Image.Image, *, lossy: bool = False) -> None:
    path = preview_path(name)
    draft = path.with_name(f"{uuid.uuid4().hex}.part")
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        if next(_previews_written) % _TRIM_EVERY == 0:
            _trim(path.parent)
        if lossy:
            image.save(draft, "JPEG", quality=90, subsampling="4:4:4", comment=b"")
        else:
            image.save(draft, "PPM")  # PNG would take many times as long to write and to read.
        draft.replace(path)


def _trim(previews: Path) -> None:
    """Remove the previews that were used longest ago."""
    files = [(file.stat(), file) for file in previews.iterdir()]
    room = MAX_PREVIEW_BYTES
    for status, file in sorted(files, key=lambda entry: -entry[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            file.unlink(missing_ok=True)


MAX_PICTURES = 500_000
PREVIEW_SIDE = 1440
_SMALLEST_SIDE = 8
_CHANGED = "The file has changed since its folder was read. Open the folder again."


class Levels(NamedTuple):
    """The range of a deep picture's values."""

    low: float
    high: float
    is_float: bool


@dataclass(frozen=True, slots=True)
class PictureFile:
    """`digest` is that of the file's content. `fault` says why the file cannot be used.

    Pixels come from that content alone. Once the path holds another, asking for them raises InputError.
    """

    path: Path
    digest: str
    longest_side: int
    is_lossy: bool = False
    has_more_frames: bool = False
    levels: Levels | None = None
    scale: Scale | None = None
    fault: str = ""

    @property
    def cache_key(self) -> str:
        """All that decides the pixels."""
        return f"{self.digest}-{digest_of(repr(self.scale).encode())}" if self.scale else self.digest

    def image(self, side: int = PREVIEW_SIDE) -> Image.Image:
        """Decode the file itself, and leave a preview."""
        with _hashed(self.path) as (file, digest):
            if digest != self.digest:
                forget("file", stamp_of(self.path))  # Some drives give two contents one stamp.
                raise InputError(_CHANGED)
            image = pictures.decode(pictures.identify(file), side, self.scale)
        self.keep_preview(image, side)
        return image

    def prepare(self) -> None:
        if (name := self._preview_name(PREVIEW_SIDE)) and not has_preview(name):
            with suppress(InputError):
                self.image()

    def pixels(self, side: int) -> Pixels | None:
        if self.fault:
            return None
        decoded_side = PREVIEW_SIDE if self.is_lossy else max(side, PREVIEW_SIDE)
        if (name := self._preview_name(decoded_side)) and has_preview(name):
            with suppress(InputError):
                return np.asarray(read_picture(preview_path(name), side))
            with suppress(OSError):
                preview_path(name).unlink()
        return np.asarray(pictures.shrunk(self.image(decoded_side), side))

    def keep_preview(self, image: Image.Image, side: int) -> None:
        if (name := self._preview_name(side)) and not has_preview(name):
            keep_preview(name, image, lossy=self.is_lossy and self.longest_side > side)

    def _preview_name(self, side: int) -> str | None:
        """None if the file is quick to read. One of many frames may be slow to hash, though each is small."""
        return f"{self.cache_key}-{side}" if self.longest_side > side or self.has_more_frames else None


@dataclass(frozen=True, slots=True, eq=False)
class PictureArray:
    """`scale` is the one that made `values` of the stored numbers, if they needed one."""

    values: Pixels
    digest: str
    scale: Scale | None = None

    @property
    def cache_key(self) -> str:
        return self.digest

    @property
    def longest_side(self) -> int:
        return int(max(self.values.shape[:2]))

    def image(self) -> Image.Image:
        return pictures.in_rgb(Image.fromarray(self.values))

    def prepare(self) -> None:
        """Nothing needs decoding."""

    def pixels(self, side: int) -> Pixels:
        return np.asarray(pictures.shrunk(self.image(), side))


Picture = PictureFile | PictureArray
ImageSource = Sequence[Picture]


def list_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    """The picture files in and below a folder, in natural order, and notes that name all the rest."""
    listing = list_folder(folder, recursive=True)
    files = list(filter(pictures.is_picture, paced("Looking for pictures", listing.files)))
    require_at_most(len(files), MAX_PICTURES, f"pictures in {folder}")
    return files, list(listing.notes(files))


def notes_of(album: ImageSource, names: Sequence[str]) -> tuple[str, ...]:
    """Which pictures are read in part, and any scale that had to be guessed."""
    notes, partial, scales = [], [], set()
    for name, picture in paced("Reading pictures", zip(names, album, strict=True)):
        scales.add(picture.scale)
        if isinstance(picture, PictureFile) and picture.has_more_frames:
            partial.append(name)
    if partial:
        notes.append(f"Only one frame or page is read of {counted(len(partial), 'file')}: {listed(partial)}.")
    for black, white in sorted(filter(None, scales - {(0, 1), (0, 65535)})):
        notes.append(f"Pictures of more than 8 bits show {black:,.6g} as black and {white:,.6g} as white.")
    return tuple(notes)


def examine(files: Sequence[Path]) -> list[PictureFile]:
    """Identify and check each file. One that has not changed since it last passed is not read again."""
    return _on_one_scale(in_batches("Reading pictures", _examine_batch, files, 32))


def _on_one_scale(album: list[PictureFile]) -> list[PictureFile]:
    """Deep pictures share a scale, so that a dim one looks dimmer than a bright one."""
    deep = [picture.levels for picture in album if picture.levels]
    if not deep:
        return album
    floats = [levels for levels in deep if levels.is_float]
    # Fractions of white would all be black on the scale of whole numbers. Filters can overshoot 1 a little.
    are_fractions = all(levels.high < 2 for levels in floats)
    scales = {}
    for is_float in {levels.is_float for levels in deep}:
        shared = [levels for levels in deep if levels.is_float == is_float or not are_fractions]
        scales[is_float] = pictures.scale_for(min(x.low for x in shared), max(x.high for x in shared))
    return [
        replace(picture, scale=scales[picture.levels.is_float]) if picture.levels else picture
        for picture in paced("Reading pictures", album)
    ]


def _examine_batch(files: Sequence[Path]) -> list[PictureFile]:
    stamps = [stamp_of(file) for file in files]
    known, passed, examined = recall("file", stamps), {}, []
    for file, stamp in zip(files, stamps, strict=True):
        if stamp in known:
            digest, side, is_lossy, more, levels = json.loads(known[stamp])
            examined.append(PictureFile(file, digest, side, is_lossy, more, levels and Levels(*levels)))
            continue
        yield_gil("Reading pictures")
        examined.append(new := _examined(file))
        if stamp and not new.fault and stamp_of(file) == stamp:
            record = new.digest, new.longest_side, new.is_lossy, new.has_more_frames, new.levels
            passed[stamp] = json.dumps(record).encode()
    if passed:
        remember("file", passed)
    return examined


def _examined(path: Path) -> PictureFile:
    """The whole file is decoded, as nothing else finds damage inside it."""
    try:
        with _hashed(path) as (file, digest):
            image = pictures.identify(file)
            picture = PictureFile(
                path, digest, max(image.size), pictures.is_lossy(image), pictures.has_more_frames(image)
            )
            if pictures.is_deep(image):  # Its preview must wait for the collection's scale.
                low, high = pictures.extremes(pictures.deep_values(image))
                return replace(picture, levels=Levels(low, high, image.mode == "F"))
            if pictures.is_jpeg(image):  # Decoding it small is quicker.
                pictures.decode(image, _SMALLEST_SIDE)
                return picture
            decoded = pictures.decode(image, PREVIEW_SIDE)
    except InputError as error:
        return PictureFile(path, digest_of(os.fsencode(path.name)), 0, fault=readable(str(error)))
    picture.keep_preview(decoded, PREVIEW_SIDE)
    return picture


@contextmanager
def _hashed(path: Path) -> Iterator[tuple[BinaryIO, str]]:
    """An open file and its digest. A rename cannot part the two, and a write raises InputError at the end."""
    with reading(path, "a picture"), path.open("rb") as file:
        version = _version(os.fstat(file.fileno()))
        yield file, hashlib.file_digest(file, "sha256").hexdigest()[:32]
        if _version(os.fstat(file.fileno())) != version:
            raise InputError(_CHANGED)


def stamp_of(file: Path) -> str:
    try:
        return digest_of(_version(file.stat()) + os.fsencode(file.absolute()))
    except OSError:
        return ""


def _version(status: os.stat_result) -> bytes:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} ".encode()


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def is_stack(array: StoredArray) -> bool:
    """Whether this is (pictures, height, width), with 1, 3 or 4 channels last or second if it has any."""
    shape = array.shape[1:]
    if len(shape) == 3:
        shape = shape[:2] if shape[2] in (1, 3, 4) else shape[1:] if shape[0] in (1, 3, 4) else ()
    return array.is_numeric and len(shape) == 2 and array.shape[0] != 1 and min(shape) >= _SMALLEST_SIDE


def read_stack(array: StoredArray) -> list[PictureArray]:
    require_at_most(array.shape[0], MAX_PICTURES, "pictures")
    stack: NDArray[Any] = array.read()
    if stack.ndim == 4:
        stack = stack if stack.shape[3] in (1, 3, 4) else np.moveaxis(stack, 1, 3)
        stack = stack[..., 0] if stack.shape[3] == 1 else stack
    is_deep = stack.dtype != np.uint8 and len(stack)
    scale = pictures.scale_for(*pictures.extremes(stack)) if is_deep else None
    album = []
    for values in paced("Reading pictures", stack):
        pixels = pictures.as_bytes(values, *scale) if scale else values
        digest = digest_of(str(pixels.shape).encode() + pixels.tobytes())
        album.append(PictureArray(pixels, digest, None if scale == (0, 255) else scale))
    return album
