"""Landmark frames, checked and padded to one size, and their shape contexts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.errors import InputError

MAX_POINTS = 500
RINGS, SECTORS = 5, 12

T = TypeVar("T", bound=np.generic)


@dataclass(frozen=True)
class Frames:
    points: Complexes
    """(frames, most points), as x + iy. Each frame has mean 0 and RMS radius 1; padding is 0."""
    counts: Ints

    @property
    def real(self) -> Bools:
        """False on the padding."""
        return np.arange(self.points.shape[1]) < self.counts[:, None]

    def reflected(self, which: Bools) -> "Frames":
        """With these frames flipped left to right."""
        return Frames(np.where(which[:, None], -self.points.conj(), self.points), self.counts)

    def padded(self, rows: list[Ints]) -> Ints:
        table = np.full(self.points.shape, -1)
        table[self.real] = np.concatenate(rows)
        return table

    def unpadded(self, rows: NDArray[T]) -> list[NDArray[T]]:
        return [row[:count].copy() for row, count in zip(rows, self.counts, strict=True)]


def checked_frames(given: Sequence[ArrayLike]) -> Frames:
    tables = _tables("frames", given)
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
    return Frames(points, counts)


def checked_descriptors(given: Sequence[ArrayLike], frames: Frames) -> Floats:
    """(frames, most points, columns)."""
    tables = _tables("descriptors", given)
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


def _tables(name: str, given: Sequence[ArrayLike]) -> list[Floats]:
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


def shape_contexts(frames: Frames, rotated: bool) -> Floats:
    """Log-polar histograms of the other points (Belongie et al., 2002), as unit vectors of square roots.

    A point is shared between neighbouring bins. If `rotated`, angles count from the way to the centre.
    """
    contexts = np.zeros((*frames.points.shape, RINGS * SECTORS), np.float32)
    for number in progress.track("Describing points", np.flatnonzero(frames.counts)):
        points = frames.points[number, : frames.counts[number]]
        offsets = points - points[:, None]
        ring = np.clip(np.log2(np.abs(offsets) + 1e-9) * 1.25 + 2.5, 0, RINGS - 1)
        sector = (np.angle(offsets) - rotated * np.angle(points)[:, None]) * np.float32(SECTORS / 2 / np.pi)
        in_ring = np.maximum(1 - np.abs(ring[..., None] - np.arange(RINGS, dtype=np.float32)), 0)
        apart = sector[..., None] - np.arange(SECTORS, dtype=np.float32)
        in_sector = np.maximum(1 - np.abs(apart - SECTORS * np.rint(apart / SECTORS)), 0)
        in_ring[offsets == 0] = 0
        counts = (in_ring.transpose(0, 2, 1) @ in_sector).reshape(len(points), -1)
        contexts[number, : len(points)] = np.sqrt(counts / max(len(points) - 1, 1))
    return contexts
