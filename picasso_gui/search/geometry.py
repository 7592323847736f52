"""A whole collection in single precision, and the distances that answer models read from it."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, row_blocks

TINY = 1e-12
_SAMPLE = 400


@dataclass(frozen=True, eq=False)
class Points:
    """Centred coordinates (..., d), with their squared lengths and their groups (...)."""

    coordinates: Floats
    squares: Floats
    groups: Ints

    @classmethod
    def at(cls, coordinates: Floats, groups: Ints) -> "Points":
        return cls(coordinates, np.einsum("...i,...i", coordinates, coordinates), groups)

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: slice | Ints | list[int]) -> "Points":
        return Points(self.coordinates[rows], self.squares[rows], self.groups[rows])


@dataclass(frozen=True, eq=False)
class Comparison:
    """How shown items (first axis) stand to possible targets (last axis)."""

    products: Floats
    shown_squares: Floats
    target_squares: Floats
    inside: Bools
    """Whether the shown item is in the target's subspace."""

    @classmethod
    def of(cls, shown: Points, targets: Points) -> "Comparison":
        # With the long side first, BLAS streams the targets and does not copy them.
        products = np.ascontiguousarray((targets.coordinates @ shown.coordinates.T).T)
        return cls(products, shown.squares[:, None], targets.squares, shown.groups[:, None] == targets.groups)

    @cached_property
    def squared_distances(self) -> Floats:
        return np.asarray(np.maximum(self.shown_squares + self.target_squares - 2 * self.products, 0))

    @cached_property
    def distances(self) -> Floats:
        return np.sqrt(self.squared_distances)

    @cached_property
    def chords(self) -> Floats:
        """The distances once every point is scaled to unit length."""
        cosines = self.products / np.sqrt(self.shown_squares + TINY) / np.sqrt(self.target_squares + TINY)
        return np.asarray(np.sqrt(np.maximum(2 - 2 * cosines, 0)))


@dataclass(frozen=True, eq=False)
class Geometry:
    """features = origin + unit × points. The deviations make sharpness blind to the features' scale."""

    points: Points
    origin: Floats
    unit: float
    distance_deviation: float
    """The standard deviation of the distances from a typical item to the others."""
    chord_deviation: float
    spread: float
    """As `Subspace.spread`, pooled over the groups."""


_measured: WeakKeyDictionary[Collection, Geometry] = WeakKeyDictionary()


def geometry_of(items: Collection) -> Geometry:
    """Made on first use, and kept for as long as the collection is."""
    if items not in _measured:
        _measured[items] = _measure(items)
    return _measured[items]


def _measure(items: Collection) -> Geometry:
    features = items.features
    require_memory(4 * features.size, "Searching these features", "Use fewer items or features.")
    rng = np.random.default_rng(0)
    origin = _trimmed_mean(features[rng.choice(len(items), min(len(items), 2048), replace=False)])
    blocks = row_blocks(*features.shape)
    unit = max(float(np.abs(features[rows] - origin).max()) for rows in track("Measuring", blocks)) or 1.0
    # A typical item gets a length near 1, unless that would let an outlier overflow.
    unit = max(float(np.median(np.abs(features[blocks[0]] - origin).max(axis=1))), 1e-6 * unit)
    coordinates = np.empty(features.shape, np.float32)
    for rows in track("Centring the features", blocks):
        coordinates[rows] = (features[rows] - origin) / unit
    points = Points.at(coordinates, items.group_index)
    sample = points[rng.choice(len(items), min(len(items), _SAMPLE), replace=False)]
    among = Comparison.of(sample, sample)
    return Geometry(
        points, origin, unit, _deviation(among.distances), _deviation(among.chords), _spread(sample)
    )


def _trimmed_mean(sample: Floats) -> Floats:
    """One wild value must not carry the origin away from the items, where single precision is coarse."""
    cut = len(sample) // 200
    return np.asarray(np.sort(sample.astype(float), axis=0)[cut : len(sample) - cut].mean(axis=0))


def _deviation(distances: Floats) -> float:
    others = np.sort(distances)[:, 1:]
    cut = others.shape[1] // 200
    deviation = float(np.median(others[:, : others.shape[1] - cut].std(axis=1)))
    return max(deviation, 0.01 * float(np.median(others))) or 1.0


def _spread(sample: Points) -> float:
    """The deviation along the line through two items of a group, from differences within groups."""
    order = np.argsort(sample.groups, kind="stable")
    steps = np.diff(sample.coordinates[order].astype(float), axis=0)[np.diff(sample.groups[order]) == 0]
    lengths = np.linalg.norm(steps, axis=1)
    if not lengths.any():
        return 1.0
    steps = steps[lengths <= 10 * np.median(lengths[lengths > 0])]
    gram = steps @ steps.T
    # Steps that share an item are correlated.
    apart = gram[np.triu_indices(len(gram), 2)] if len(gram) > 8 else gram
    return float(np.sqrt(np.mean(apart**2) / np.mean(gram.diagonal()) / 2)) or 1.0
