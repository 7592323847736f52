"""Validate the input frames, and pad them into one array that the other steps process in batches.

A frame is the set of 2D points of one image or specimen. A point is stored as the complex number x + iy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.errors import InputError

MAX_POINTS = 500

_BATCH_ENTRIES = 150_000
"""The number of array entries in a batch, so that it fits in the processor's cache. Set by hand."""

T = TypeVar("T", bound=np.generic)


@dataclass(frozen=True)
class PaddedFrames:
    """All frames in one array. Frame k has `counts[k]` points, followed by padding."""

    points: Complexes
    """x + iy, of shape (frames, most points). Each frame has mean 0 and RMS radius 1; padding is 0."""
    counts: Ints

    @property
    def valid(self) -> Bools:
        """A mask of the points, which is False on the padding."""
        return np.arange(self.points.shape[1]) < self.counts[:, None]

    def reflected(self, which: Bools) -> "PaddedFrames":
        """Return a copy with the chosen frames flipped left to right."""
        return PaddedFrames(np.where(which[:, None], -self.points.conj(), self.points), self.counts)

    def pad(self, rows: list[Ints]) -> Ints:
        table = np.full(self.points.shape, -1)
        table[self.valid] = np.concatenate(rows)
        return table

    def unpad(self, rows: NDArray[T]) -> list[NDArray[T]]:
        return [row[:count].copy() for row, count in zip(rows, self.counts, strict=True)]


def check_frames(given: Sequence[ArrayLike]) -> PaddedFrames:
    """Validate the frames, normalise each, and pad them to one size."""
    tables = _check_tables("frames", given)
    if len(tables) < 2:
        raise InputError(f"Matching needs at least two frames, and there are {len(tables)}.")
    for number, table in enumerate(tables):
        if len(table) and table.shape[1] != 2:
            raise InputError(f"frames[{number}] has shape {table.shape}. Give a row of x, y for each point.")
    counts = np.array([len(table) for table in tables])
    if np.count_nonzero(counts) < 2:
        raise InputError("Matching needs at least two frames that hold points.")
    if counts.max() > MAX_POINTS:
        raise InputError(
            f"frames[{counts.argmax()}] has {counts.max():,} points. Keep at most {MAX_POINTS:,} a frame."
        )
    points = np.zeros((len(tables), counts.max()), np.complex64)
    for row, table in zip(points, tables, strict=True):
        if len(table):
            centred = (table - table.mean(0)) @ np.array([1, 1j])
            row[: len(table)] = centred / (np.hypot.reduce(np.abs(centred)) / np.sqrt(len(table)) or 1)
    return PaddedFrames(points, counts)


def check_descriptors(given: Sequence[ArrayLike], frames: PaddedFrames) -> Floats:
    """Validate the descriptors, and pad them to the shape (frames, most points, columns)."""
    tables = _check_tables("descriptors", given)
    if len(tables) != len(frames.counts):
        raise InputError(f"There are {len(frames.counts)} frames but {len(tables)} arrays of descriptors.")
    columns = max(table.shape[1] for table in tables)
    padded = np.zeros((*frames.points.shape, columns))
    for number, (table, count) in enumerate(zip(tables, frames.counts, strict=True)):
        if len(table) != count or (count and table.shape[1] != columns):
            raise InputError(
                f"descriptors[{number}] has shape {table.shape}, and needs ({count}, {columns}): "
                "a row for each point, and the same columns in every frame."
            )
        if count:
            padded[number, :count] = table
    return padded


def _check_tables(name: str, given: Sequence[ArrayLike]) -> list[Floats]:
    try:
        arrays = [np.asarray(table) for table in given]
        tables = [array.astype(float, casting="same_kind") for array in arrays]
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a list with one table of real numbers for each frame.") from None
    for number, table in enumerate(tables):
        if table.size and table.ndim != 2:
            raise InputError(f"{name}[{number}] has shape {table.shape}. Give a table with a row a point.")
        if not np.isfinite(table).all():
            raise InputError(f"{name}[{number}] holds NaN or infinity. Leave out points that are missing.")
    return [table if table.size else np.zeros((0, 0)) for table in tables]


def batches(activity: str, count: int, entries_each: int) -> Iterator[slice]:
    """Split range(count) into slices that fit in the cache, and check for cancellation between them."""
    size = max(_BATCH_ENTRIES // max(entries_each, 1), 1)
    return progress.track(activity, [slice(start, start + size) for start in range(0, count, size)])


def pick(rows: Complexes, columns: Ints) -> Complexes:
    """Return `rows[k, columns[k]]` for each row k."""
    return rows[np.arange(len(rows))[:, None], columns]


def squared(values: Complexes) -> Floats:
    """Return the squared magnitudes."""
    return values.real**2 + values.imag**2
