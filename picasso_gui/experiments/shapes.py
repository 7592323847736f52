"""Shapes turn into agreement: generated chairs, or the user's own meshes and point clouds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.experiments.base import Experiment, Frame, fingerprint
from picasso_gui.experiments.chairs import chair
from picasso_gui.experiments.parameters import Parameters, setting
from picasso_gui.experiments.shapes_scenery import Dots, Surfaces, dots_of, surfaces_of
from picasso_gui.files.meshes import ShapeSet, load_shapes
from picasso_gui.files.writing import csv_bytes
from picasso_gui.ppm.shape import Shape
from picasso_gui.ppm.shape_poses import Up, common_turn, degrees_off, standardise, turns_about, wrapped
from picasso_gui.ppm.shapes import Estimate, Stage, estimates
from picasso_gui.ppm.solver import Stop

CLOSE_DEGREES = 10


class ShapesParameters(Parameters):
    data: Path | None = setting(
        None,
        "Shapes",
        "A folder of meshes or point clouds of one kind of object, or an .npz of points.",
        empty="Generated chairs",
        suffixes=("/", ".npz"),
    )
    count: int = setting(
        50,
        "Chairs",
        "How many chairs to generate.",
        symbol="n",
        bounds=(2, 2000),
        slider=(2, 200),
        when=lambda p: p.data is None,
    )
    up: Up = setting(
        "z", "Up axis", "The axis that points up in every file.", when=lambda p: p.data is not None
    )
    scramble: bool = setting(
        False,
        "Scramble",
        "For a set that is already aligned: turn each shape at random first, and measure the errors.",
        when=lambda p: p.data is not None,
    )
    noise: float = setting(
        0.02,
        "Noise",
        "Gaussian noise on the points that the solver sees, as a share of each shape's RMS radius.",
        symbol="σ",
        bounds=(0, 2),
        slider=(0, 1),
        when=lambda p: p.knows_truth,
    )

    @property
    def knows_truth(self) -> bool:
        return self.data is None or self.scramble


@dataclass(frozen=True, eq=False)
class Scenery:
    """What all frames of a run share. Shapes are in the standard pose, at their files' headings."""

    names: tuple[str, ...]
    up: Up
    clouds: Sequence[Floats]
    surfaces: Surfaces
    dots: Dots


@dataclass(frozen=True, kw_only=True, eq=False)
class ShapesFrame(Frame):
    scenery: Scenery
    angles: Floats
    """The turn of each shape from its file, in radians."""
    confidence: Floats
    errors: Floats | None
    """In degrees; None where the truth is unknown."""
    trend: tuple[float, ...]
    """For each frame so far, the share within 10° or, without errors, the mean confidence."""
    stop: Stop | None = None

    @property
    def scored(self) -> bool:
        """False for the first frame, which shows the input."""
        return len(self.trend) > 1


def frames(parameters: ShapesParameters) -> Iterator[ShapesFrame]:
    if parameters.data:
        scenery, notes = _opened(parameters.data, fingerprint(parameters.data), parameters.up)
    else:
        scenery, notes = _generated(parameters.count, parameters.seed), ()
    n, random = len(scenery.names), np.random.default_rng(parameters.seed)
    start = np.zeros(n)
    if parameters.knows_truth:
        start = random.uniform(-np.pi, np.pi, n)
        scenery = _with_noise(scenery, parameters.noise, random)
    trend: list[float] = []

    def frame(words: str, angles: Floats, confidence: Floats, stop: Stop | None = None) -> ShapesFrame:
        errors = degrees_off(angles, np.zeros(n)) if parameters.knows_truth else None
        trend.append(float(np.mean(confidence if errors is None else errors <= CLOSE_DEGREES)))
        return ShapesFrame(
            caption=f"{words}: {_verdict(errors, confidence)}" if len(trend) > 1 else words,
            notes=notes,
            scenery=scenery,
            angles=angles,
            confidence=confidence,
            errors=errors,
            trend=tuple(trend),
            stop=stop,
        )

    state = "turned at random" if parameters.knows_truth else "as they are in the files"
    yield frame(f"{n:,} shapes, {state}", start, np.zeros(n))
    turns = turns_about("z", start).astype(np.float32)
    clouds = [cloud @ turn.T for cloud, turn in zip(scenery.clouds, turns, strict=True)]
    path = list(estimates(clouds, parameters.seed))
    # A scrambled set goes back to its own heading; any other takes that of its first shape.
    heading = common_turn(start + path[-1].angles) if parameters.knows_truth else path[-1].angles[0]
    for estimate in _steadied(path, path[-1].angles - heading):
        yield frame(_title(estimate), wrapped(start + estimate.angles), estimate.confidence, estimate.stop)


@lru_cache(maxsize=1)
def _generated(count: int, seed: int) -> Scenery:
    return _scenery([chair(number, seed) for number in progress.track("Making chairs", range(count))], "z")


@lru_cache(maxsize=1)
def _opened(path: Path, version: object, up: Up) -> tuple[Scenery, tuple[str, ...]]:
    shapes = _loaded(path, version)
    return _scenery(shapes, up), tuple(shapes.skipped)


@lru_cache(maxsize=1)
def _loaded(path: Path, version: object) -> ShapeSet:
    """Kept apart from the scenery, so that trying another up axis reads no file again."""
    return load_shapes(path)


def _scenery(shapes: Sequence[Shape], up: Up) -> Scenery:
    posed = [standardise(shape, up, shape.name) for shape in progress.track("Centring shapes", shapes)]
    clouds, poses = zip(*posed, strict=True)
    names = tuple(shape.name for shape in shapes)
    return Scenery(names, up, clouds, surfaces_of(shapes, poses), dots_of(clouds))


def _with_noise(scenery: Scenery, noise: float, random: np.random.Generator) -> Scenery:
    clouds = [
        cloud + noise * random.standard_normal(cloud.shape, np.float32)
        for cloud in progress.track("Adding noise", scenery.clouds)
    ]
    points = scenery.dots.points.copy()
    points[:, :3] = np.concatenate(clouds)[scenery.dots.rows]
    return replace(scenery, clouds=clouds, dots=replace(scenery.dots, points=points))


def _steadied(path: Sequence[Estimate], final: Floats) -> Iterator[Estimate]:
    """Take out the drift of the whole set, and the iterations in which no shape visibly turns."""
    shown = None
    for estimate in progress.track("Iterating", path):
        angles = estimate.angles - common_turn(estimate.angles - final)
        turned = shown is None or np.degrees(np.abs(wrapped(angles - shown))).max() > CLOSE_DEGREES
        if turned or estimate.stage != Stage.ALL_TURNS:
            shown = angles
            yield replace(estimate, angles=angles)


def _title(estimate: Estimate) -> str:
    if estimate.stage == Stage.ALL_TURNS:
        return f"Iteration {estimate.step}"
    if estimate.stage == Stage.QUARTER_TURNS:
        return "Half and quarter turns checked"
    return "Angles refined" + ("" if estimate.stop == Stop.CONVERGED else f" ({estimate.stop})")


def _verdict(errors: Floats | None, confidence: Floats) -> str:
    if errors is None:
        return f"mean confidence {confidence.mean():.2f}, lowest {confidence.min():.2f}"
    close = (errors <= CLOSE_DEGREES).sum()
    return f"{close:,} of {len(errors):,} within {CLOSE_DEGREES}°, median error {np.median(errors):.1f}°"


def summary(frame: ShapesFrame) -> dict[str, object]:
    result: dict[str, object] = {
        "shapes": len(frame.angles),
        "stop": frame.stop,
        "mean_confidence": float(frame.confidence.mean()),
        "least_confident": [frame.scenery.names[k] for k in frame.confidence.argsort()[:5]],
    }
    if frame.errors is not None:
        result["share_within_10_degrees"] = frame.trend[-1]
        result["median_error_degrees"] = float(np.median(frame.errors))
    return result


def outputs(frame: ShapesFrame) -> Iterator[tuple[str, bytes]]:
    """The rotations apply to the files as they are, whether or not the run scrambled them."""
    entries = turns_about(frame.scenery.up, frame.angles).reshape(-1, 9)
    numbers = np.column_stack([np.degrees(frame.angles), frame.confidence, entries]).round(9) + 0.0
    header = ["name", "degrees", "confidence", *(f"r{row}{column}" for row in "123" for column in "123")]
    rows = ([name, *row] for name, row in zip(frame.scenery.names, numbers.tolist(), strict=True))
    yield "rotations.csv", csv_bytes(header, rows)


EXPERIMENT = Experiment(ShapesParameters, frames, summary, outputs, pace=1.0)
