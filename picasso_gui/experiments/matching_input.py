"""What a matching run starts from: the toy house or a user's landmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints, Pixels
from picasso_gui.experiments import matching_house
from picasso_gui.experiments.base import fingerprint
from picasso_gui.experiments.matching_parameters import MatchingParameters
from picasso_gui.files.landmarks import LandmarkSet, load_landmarks
from picasso_gui.files.pictures import open_picture, read_picture

UNKNOWN = -2
"""The truth of a point in a frame that is not scored. Clutter is -1."""
_PICTURE_SIDE = 900


class Picture(NamedTuple):
    pixels: Pixels
    """RGBA."""
    pitch: float
    """The size of one of these pixels, in the landmarks' units."""


@dataclass(frozen=True, eq=False)
class Footage:
    """Every list has an entry a frame, with points in the order that the solver gets them."""

    names: list[str]
    points: list[Floats]
    places: list[Ints]
    """Where each point stood among its frame's rows."""
    truth: list[Ints] | None
    contexts: list[Floats] | None
    picture: Callable[[int], Picture | None]
    """Reads or draws a frame's picture, which a run never needs."""
    notes: tuple[str, ...] = ()


def footage_for(parameters: MatchingParameters) -> Footage:
    random = np.random.default_rng(parameters.seed)
    if parameters.data:
        given = _loaded(parameters.data, parameters.columns, fingerprint(parameters.data))
        truth, notes = _truth_of(given, parameters.same_order)
        names, points, contexts = given.names, given.points, given.contexts
        rows = [np.flatnonzero(each) for each in given.present]

        def picture(frame: int) -> Picture | None:
            return _photo(path) if (path := given.pictures[frame]) else None
    else:
        views = matching_house.views(parameters.count, parameters.rotation, random)
        found = [
            view.landmarks(parameters.noise, parameters.missing, parameters.clutter, random)
            for view in progress.track("Turning the house", views)
        ]
        points, truth = [each for each, _ in found], [each for _, each in found]
        names, contexts, notes = [f"Frame {k + 1}" for k in range(len(views))], None, ()
        rows = [np.arange(len(each)) for each in points]

        def picture(frame: int) -> Picture | None:
            return Picture(np.asarray(views[frame].picture()), 1)

    # Where there is a score, the order of the rows must not give the answer away.
    orders = [random.permutation(len(each)) if truth else np.arange(len(each)) for each in points]

    def ordered(arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
        return [each[order] for each, order in zip(arrays, orders, strict=True)]

    return Footage(
        names,
        ordered(points),
        ordered(rows),
        truth and ordered(truth),
        contexts and ordered(contexts),
        picture,
        notes,
    )


@lru_cache(maxsize=1)
def _loaded(path: Path, columns: str | None, version: object) -> LandmarkSet:
    return load_landmarks(path, columns=columns)


def _truth_of(given: LandmarkSet, same_order: bool) -> tuple[list[Ints] | None, tuple[str, ...]]:
    """A frame with an unusual number of rows cannot be in the common order, so it has no truth."""
    if not same_order:
        return given.truth, given.notes
    counts = [len(rows) for rows in given.present]
    usual = int(np.bincount(counts).argmax())
    notes = tuple(
        f"“{name}” has {count} rows and most frames have {usual}, so it is matched but not scored."
        for name, count in zip(given.names, counts, strict=True)
        if count != usual
    )
    truth = [
        np.flatnonzero(rows) if len(rows) == usual else np.full(rows.sum(), UNKNOWN) for rows in given.present
    ]
    return truth, given.notes + notes


def _photo(path: Path) -> Picture:
    with open_picture(path) as image:
        side = max(image.size)
    small = read_picture(path, _PICTURE_SIDE)
    return Picture(np.asarray(small.convert("RGBA")), side / max(small.size))
