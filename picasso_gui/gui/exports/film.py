"""A run or a lesson as an animation, drawn off screen and as fast as it can be."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments import PANELS, experiment_named, parameters_of
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.lessons import Step
from picasso_gui.files.output_folders import require_writable
from picasso_gui.files.writing import refuse_inputs
from picasso_gui.gui.exports.encoding import TICK, Shots, encoder_for
from picasso_gui.gui.exports.offscreen import start_qt
from picasso_gui.gui.runner import MEMORY_BUDGET
from picasso_gui.gui.theme import LIGHT, Theme

if TYPE_CHECKING:
    from picasso_gui.gui.exports.studio import Studio

MOST_PICTURES = 240
"""Shared between a film's steps."""
MOST_SECONDS = 20
"""A longer run is hurried along to last this long, before the film's own speed applies."""
_WORDS_A_SECOND, _LEAST_REST = 3.5, 1.5
_ROOMY = (1100, 620)
"""A larger picture enlarges everything in it."""


@dataclass(frozen=True)
class Film:
    steps: tuple[Step, ...]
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
    from picasso_gui.gui.exports.studio import Studio

    ratio = max(1, math.floor(4 * min(film.size[0] / _ROOMY[0], film.size[1] / _ROOMY[1])) / 4)
    start_qt(opengl=any(step.panel == "shapes" for step in film.steps), ratio=ratio)
    with (
        TemporaryDirectory(dir=scratch) as folder,
        closing(Studio(film.theme, film.size, ratio)) as studio,
    ):
        path = Path(folder, f"film{suffix.lower()}")
        encoder_for(path)(_shots(film, studio, only_last=path.suffix == ".png"), path)
        return path.read_bytes()


def _shots(film: Film, studio: "Studio", *, only_last: bool) -> Shots:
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


def _play(step: Step, heading: str, studio: "Studio", most: int, speed: float) -> Iterator[tuple[float, int]]:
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


def _sample(frames: Iterator[Frame], step: Step, most: int) -> list[_Moment]:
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
