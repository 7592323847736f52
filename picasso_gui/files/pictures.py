"""The one reader for pictures: any common file becomes upright 8-bit sRGB."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from picasso_gui.arrays import Pixels
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.reading import reading

SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif",
    ".ppm", ".pgm",
)  # fmt: skip
MAX_PIXELS = 300_000_000
_TOO_LARGE = f"There are more than {MAX_PIXELS:,} pixels, which is the limit. Save it smaller."
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_picture(path: Path, side: int) -> Image.Image:
    """The picture in RGB on white, shrunk if its longest side is over `side`."""
    with open_picture(path) as image:
        size = fitted(image.size, side)
        image.draft(None, size)  # A JPEG can be decoded at a half, a quarter or an eighth of its size.
        require_memory(12 * image.width * image.height, "This picture", "Save it smaller.")
        image.load()
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
        small = in_rgb(shrunk(_resizable(image), side), image.info.get("icc_profile"))
        return small if turn is None else small.transpose(turn)


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    """A picture of which only the header has been read. Its content decides the format, not its name."""
    with reading(path, "a picture"), path.open("rb") as file:
        try:
            image = Image.open(file, formats=_formats())
        except Image.DecompressionBombError:
            raise InputError(_TOO_LARGE) from None
        except UnidentifiedImageError:
            raise InputError("This is not a picture, or it is damaged. Save or copy it again.") from None
        if image.width * image.height > MAX_PIXELS:
            raise InputError(_TOO_LARGE)
        yield image


def fitted(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(side / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def shrunk(image: Image.Image, side: int) -> Image.Image:
    return image.resize(fitted(image.size, side), Image.Resampling.HAMMING, reducing_gap=2)


def in_rgb(image: Image.Image, profile: bytes | None = None) -> Image.Image:
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if profile:
        from PIL import ImageCms

        # Viewers pass over a profile that is broken, or meant for other channels.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image.convert("RGB")


def value_range(values: NDArray[Any]) -> tuple[float, float]:
    """The values of black and white: those of a usual scale if the values fill one, or else their own."""
    if values.dtype == np.uint8:
        return 0, 255
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    if not np.isfinite([low, high]).all():
        raise InputError("Some pixels are not finite numbers. Replace them.")
    usual = (top for top in (1, 255, 4095, 65535) if low >= 0 and top / 4 < high <= top)
    return min(low, 0), next(usual, high if high > min(low, 0) else high + 1)


def as_bytes(values: NDArray[Any], black: float, white: float) -> Pixels:
    scaled = (values.astype(np.float32) - black) * (255 / (white - black))
    pixels: Pixels = np.nan_to_num(scaled, copy=False).round().astype(np.uint8)
    return pixels


def _resizable(image: Image.Image) -> Image.Image:
    """In a mode of 8 bits a channel, whose pixels can be averaged."""
    if image.mode.startswith(("I", "F")):
        # In strips, as Pillow holds the GIL while it copies.
        tops = range(0, image.height, 256)
        strips = [np.asarray(image.crop((0, y, image.width, min(y + 256, image.height)))) for y in tops]
        values = np.concatenate(strips)
        return Image.fromarray(as_bytes(values, *value_range(values)))
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


@cache
def _formats() -> list[str]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.init()
    # Pillow's own limit would warn of a 100-megapixel photo.
    Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    return [name for name in _FORMATS if name in Image.OPEN]
