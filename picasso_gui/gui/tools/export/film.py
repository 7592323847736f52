"""A run or a lesson as an animation, drawn off screen and as fast as it can be.

Pictures into an animation. Each is written as it comes, so memory does not grow with the length.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image, TiffImagePlugin

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments import PANELS, experiment_named, parameters_of
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.lessons import LessonStep
from picasso_gui.files.output_folders import require_writable
from picasso_gui.files.writing import refuse_inputs
from picasso_gui.gui.jobs import MEMORY_BUDGET
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.tools.export.renderer import start_qt

if TYPE_CHECKING:
    from picasso_gui.gui.tools.export.renderer import OffscreenRenderer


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


MOST_PICTURES = 240
"""Shared between a film's steps."""
MOST_SECONDS = 20
"""A longer run is hurried along to last this long, before the film's own speed applies."""
_WORDS_A_SECOND, _LEAST_REST = 3.5, 1.5
_ROOMY = (1100, 620)
"""A larger picture enlarges everything in it."""


@dataclass(frozen=True)
class Film:
    steps: tuple[LessonStep, ...]
    title: str = ""
    size: tuple[int, int] = (1024, 640)
    theme: Theme = LIGHT
    speed: float = 1.0
    source: Path | None = None
    """The lesson or preset."""

    def inputs(self) -> list[Path]:
        paths = [value for step in self.steps for value in step.values.values() if isinstance(value, Path)]
        return [*paths, *filter(None, [self.source])]

    def check(self, out: Path) -> None:
        """Refuse, before the work, a file that could not be written after it."""
        encoder_for(out)
        if out.is_dir():
            raise InputError(f"{out} is a folder. Name a file to write.")
        require_writable(out.parent)
        refuse_inputs(out, self.inputs())


class _Moment(NamedTuple):
    number: int
    previous: Any
    frame: Any


def film_bytes(film: Film, suffix: str, scratch: Path | None = None) -> bytes:
    """Call it on the main thread. A .png is the final picture alone."""
    from picasso_gui.gui.tools.export.renderer import OffscreenRenderer

    ratio = max(1, math.floor(4 * min(film.size[0] / _ROOMY[0], film.size[1] / _ROOMY[1])) / 4)
    start_qt(opengl=any(step.panel == "shapes" for step in film.steps), ratio=ratio)
    with (
        TemporaryDirectory(dir=scratch) as folder,
        closing(OffscreenRenderer(film.theme, film.size, ratio)) as studio,
    ):
        path = Path(folder, f"film{suffix.lower()}")
        encoder_for(path)(_shots(film, studio, only_last=path.suffix == ".png"), path)
        return path.read_bytes()


def _shots(film: Film, studio: "OffscreenRenderer", *, only_last: bool) -> Shots:
    count = len(film.steps)
    most = 1 if only_last else max(2, MOST_PICTURES // count)
    for place in range(count - 1 if only_last else 0, count):
        step = film.steps[place]
        heading = f"{film.title}  ·  {place + 1} of {count}" if film.title else ""
        try:
            for share, milliseconds in _play(step, heading, studio, most, film.speed):
                progress.report("Drawing", (place + share) / count)
                yield studio.picture(), milliseconds
        except InputError as error:
            if not film.source:
                raise
            raise InputError(f"{film.source.name}{f', step {place + 1}' * bool(heading)}: {error}") from None


def _play(
    step: LessonStep, heading: str, studio: "OffscreenRenderer", most: int, speed: float
) -> Iterator[tuple[float, int]]:
    """Pose each picture in turn, and yield the share done and how long the picture stays."""
    parameters, seconds = parameters_of(step.panel).checked(step.values), 0.0
    if PANELS[step.panel].plays:
        experiment = experiment_named(step.panel)
        moments = _sample(experiment.frames(parameters), step, most)
        studio.set_up(step, parameters, heading, moments[0].frame)
        first, last = moments[0].number, moments[-1].number
        seconds = min((last - first) / (experiment.pace * step.speed), MOST_SECONDS)
        ticks = round(1000 * seconds / speed / TICK)
        pictures = min(ticks, most - 1, ticks if studio.glides else last - first)
        for picture in range(pictures):
            position = first + (last - first) * picture / pictures
            if pictures <= last - first:
                position = round(position)  # Too few pictures to glide.
            moment = next(each for each in moments if each.number >= position)
            behind = moment.number - position
            studio.pose(moment.previous, moment.frame, 1 - behind if behind < 1 else 1)
            yield picture / pictures, TICK * ((picture + 1) * ticks // pictures - picture * ticks // pictures)
        studio.pose(moments[-1].previous, moments[-1].frame, 1)
    else:
        studio.set_up(step, parameters, heading, None)
    reading = len(step.text.split()) / _WORDS_A_SECOND
    yield 1, TICK * math.ceil(1000 * max(reading - seconds / 2, _LEAST_REST) / speed / TICK)


def _sample(frames: Iterator[Frame], step: LessonStep, most: int) -> list[_Moment]:
    """The step's first and last frames, and as many between, evenly spread, as can be shown and kept."""
    kept: list[_Moment] = []
    stride, latest = 1, None
    for number, frame in enumerate(frames):
        progress.report(f"Running: frame {number:,}")
        latest = _Moment(number, latest.frame if latest else frame, frame)
        if number >= step.to_frame:
            break
        if number >= step.from_frame and (number - step.from_frame) % stride == 0:
            kept.append(latest)
            if len(kept) > max(2, min(2 * most, MEMORY_BUDGET // (2 * frame.nbytes))):
                kept, stride = kept[::2], 2 * stride
    assert latest
    return [*kept, latest]
