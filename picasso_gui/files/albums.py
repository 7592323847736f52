"""Where items' pictures come from: the files of a folder, or a stack in an array."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from picasso_gui.arrays import Pixels
from picasso_gui.errors import InputError
from picasso_gui.files import cache, pictures
from picasso_gui.files.arrays import StoredArray
from picasso_gui.files.pictures import open_picture, read_picture
from picasso_gui.files.reading import give_way, natural, paced, readable, require_at_most
from picasso_gui.files.workers import in_batches

MAX_PICTURES = 500_000
PREVIEW_SIDE = 1440
_QUICK_SIDE = 800
"""A picture up to this size is read about as quickly as a preview would be."""
_SMALLEST_SIDE = 8


@dataclass(frozen=True, slots=True)
class PictureFile:
    """`digest` is that of the file's content. `fault` says why the file cannot be used."""

    path: Path
    digest: str
    longest_side: int
    fault: str = ""

    def image(self) -> Image.Image:
        """Decode the file itself, and leave a preview."""
        image = read_picture(self.path, PREVIEW_SIDE)
        if self._lacks_preview():
            cache.keep_preview(self.digest, image)
        return image

    def prepare(self) -> None:
        if self._lacks_preview():
            with suppress(InputError):
                self.image()

    def pixels(self, side: int) -> Pixels | None:
        if self.longest_side > _QUICK_SIDE and cache.has_preview(self.digest):
            with suppress(InputError):
                return np.asarray(read_picture(cache.preview_path(self.digest), side))
            with suppress(OSError):
                cache.preview_path(self.digest).unlink()
        try:
            return np.asarray(pictures.shrunk(self.image(), side))
        except InputError:
            return None

    def _lacks_preview(self) -> bool:
        return self.longest_side > _QUICK_SIDE and not cache.has_preview(self.digest)


@dataclass(frozen=True, slots=True, eq=False)
class PictureArray:
    values: Pixels
    digest: str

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
Album = Sequence[Picture]


def list_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    """The picture files in and below a folder, in natural order, and a fault for each unreadable folder."""
    files: list[Path] = []
    errors: list[OSError] = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(filter(_is_visible, folders), key=lambda name: (natural(name), name))
        found = []
        for name in paced("Looking for pictures", names):
            stem, dot, suffix = name.rpartition(".")
            if _is_visible(name) and dot + suffix.lower() in pictures.SUFFIXES:
                found.append((natural(stem), name))
                require_at_most(len(files) + len(found), MAX_PICTURES, f"pictures in {folder}")
        files += [Path(parent, name) for _, name in sorted(found)]
    return files, [readable(f"{error.filename}: {error.strerror}.") for error in errors]


def _is_visible(name: str) -> bool:
    """Hidden files include macOS's ._ companions. Archives and Synology drives add the other two."""
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")


def examine(files: Sequence[Path]) -> list[PictureFile]:
    """Identify and check each file. One that has not changed since it last passed is not read again."""
    return in_batches("Reading pictures", _examine_batch, files, 32)


def _examine_batch(files: Sequence[Path]) -> list[PictureFile]:
    stamps = [stamp_of(file) for file in files]
    known, passed, examined = cache.recall("file", stamps), {}, []
    for file, stamp in zip(files, stamps, strict=True):
        if stamp in known:
            digest, side = known[stamp].decode().split()
            examined.append(PictureFile(file, digest, int(side)))
            continue
        give_way("Reading pictures")
        examined.append(picture := _examined(file))
        if stamp and not picture.fault:
            passed[stamp] = f"{picture.digest} {picture.longest_side}".encode()
    if passed:
        cache.remember("file", passed)
    return examined


def stamp_of(file: Path) -> str:
    try:
        status = file.stat()
    except OSError:
        return ""
    version = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
    return digest_of(version.encode() + os.fsencode(file.absolute()))


def _examined(file: Path) -> PictureFile:
    try:
        with open_picture(file) as image, file.open("rb") as content:
            picture = PictureFile(
                file, hashlib.file_digest(content, "sha256").hexdigest()[:32], max(image.size)
            )
        # Only decoding finds damage inside a file. A JPEG can be decoded small, which is quicker.
        if image.format in ("JPEG", "MPO"):
            read_picture(file, _SMALLEST_SIDE)
        else:
            picture.image()
        return picture
    except InputError as error:
        return PictureFile(file, digest_of(os.fsencode(file.name)), 0, readable(str(error)))


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def is_stack(array: StoredArray) -> bool:
    """Whether this is (pictures, height, width), with 1, 3 or 4 channels last or second if it has any."""
    shape = array.shape[1:]
    if len(shape) == 3:
        shape = shape[:2] if shape[2] in (1, 3, 4) else shape[1:] if shape[0] in (1, 3, 4) else ()
    return array.is_numeric and len(shape) == 2 and min(shape) >= _SMALLEST_SIDE


def read_stack(array: StoredArray) -> list[PictureArray]:
    require_at_most(array.shape[0], MAX_PICTURES, "pictures")
    stack: NDArray[Any] = array.read()
    if stack.ndim == 4:
        stack = stack if stack.shape[3] in (1, 3, 4) else np.moveaxis(stack, 1, 3)
        stack = stack[..., 0] if stack.shape[3] == 1 else stack
    scale = pictures.value_range(stack) if len(stack) else (0, 1)
    album = []
    for values in paced("Reading pictures", stack):
        pixels = values if values.dtype == np.uint8 else pictures.as_bytes(values, *scale)
        album.append(PictureArray(pixels, digest_of(str(pixels.shape).encode() + pixels.tobytes())))
    return album
