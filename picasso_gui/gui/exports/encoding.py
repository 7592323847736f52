"""Pictures into an animation. Each is written as it comes, so memory does not grow with the length."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image, TiffImagePlugin

from picasso_gui import progress
from picasso_gui.errors import InputError

Shots = Iterator[tuple[Image.Image, int]]
"""RGB pictures of one size, each with the milliseconds that it stays."""
TICK = 50
"""Every picture stays for a multiple of this many milliseconds."""
_EXACT_COLOURS, _CLEAR = 96, 255


def encoder_for(path: Path) -> Callable[[Shots, Path], None]:
    encoders = {".gif": _gif, ".webp": _webp, ".mp4": _mp4, ".png": _png}
    suffix = path.suffix.lower()
    if suffix not in encoders:
        raise InputError(f"{path.name} should end in one of {', '.join(encoders)}.")
    if suffix == ".mp4" and not find_spec("imageio_ffmpeg"):
        raise InputError('MP4 needs the video extra: pip install "picasso-gui[video]". GIF and WebP do not.')
    return encoders[suffix]


def _png(shots: Shots, path: Path) -> None:
    deque(shots, maxlen=1)[0][0].save(path)


def _gif(shots: Shots, path: Path) -> None:
    """Each picture stores only the pixels that changed, with a palette of its own."""
    before = None
    with path.open("wb") as file:
        for picture, milliseconds in shots:
            pixels = np.frombuffer(picture.tobytes("raw", "RGBX"), "<u4").reshape(picture.size[::-1])
            if before is None:
                file.writelines(GifImagePlugin.getheader(Image.new("P", picture.size), info={"loop": 0})[0])
            changed = np.ones(pixels.shape, bool) if before is None else pixels != before
            changed[0, 0] |= not changed.any()
            rows, columns = np.flatnonzero(changed.any(1)), np.flatnonzero(changed.any(0))
            box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            patch, corner = _indexed(pixels[box], changed[box]), (int(columns[0]), int(rows[0]))
            details = {"duration": milliseconds, "transparency": _CLEAR, "disposal": 1}
            file.writelines(GifImagePlugin.getdata(patch, corner, include_color_table=True, **details))
            before = pixels
        file.write(b";")


def _indexed(pixels: NDArray[np.uint32], changed: NDArray[np.bool_]) -> Image.Image:
    """The commonest colours stay exact, so that what moves leaves no trace on a flat background."""
    colours, of_pixel, counts = np.unique(pixels[changed], return_inverse=True, return_counts=True)
    rgb = colours.view(np.uint8).reshape(-1, 4)[:, :3]
    rough = Image.fromarray(rgb[None]).quantize(_CLEAR - _EXACT_COLOURS, Image.Quantize.FASTOCTREE)
    palette, places = np.zeros((256, 3), np.uint8), np.array(rough)[0]
    shared = np.reshape(rough.getpalette() or [], (-1, 3))
    palette[: len(shared)] = shared
    common = counts.argsort()[-_EXACT_COLOURS:]
    places[common] = _CLEAR - 1 - np.arange(len(common))
    palette[places[common]] = rgb[common]
    indices = np.full(pixels.shape, _CLEAR, np.uint8)
    indices[changed] = places[of_pixel]
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    return image


def _webp(shots: Shots, path: Path) -> None:
    """Pillow would hold a list of pictures in memory, but reads the pages of a TIFF one by one."""
    pages, durations = path.with_suffix(".tiff"), []
    with TiffImagePlugin.AppendingTiffWriter(str(pages), new=True) as spool:
        for picture, milliseconds in shots:
            picture.save(spool, "TIFF", compression="tiff_lzw")
            spool.newFrame()
            durations.append(milliseconds)
    progress.report("Compressing")
    with Image.open(pages) as reel:
        reel.save(path, save_all=True, duration=durations, lossless=True, quality=20, method=1, kmax=0)


def _mp4(shots: Shots, path: Path) -> None:
    import imageio_ffmpeg

    first = next(shots)
    width, height = (side - side % 2 for side in first[0].size)  # H.264 takes only even sides.
    flags = ["-preset", "veryfast", "-crf", "18", "-movflags", "+faststart"]
    writer = imageio_ffmpeg.write_frames(
        str(path), (width, height), fps=1000 / TICK, quality=None, macro_block_size=2,
        ffmpeg_log_level="error", output_params=flags,
    )  # fmt: skip
    with closing(writer):
        writer.send(None)
        for picture, milliseconds in chain([first], shots):
            pixels = picture.crop((0, 0, width, height)).tobytes()
            for _ in range(milliseconds // TICK):
                writer.send(pixels)
