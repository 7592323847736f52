"""A whole collection in single precision, and the distances that answer models read from it."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, principal_components, row_blocks

TINY = 1e-12
_SAMPLE = 400
_GIST_RANK = 128
_OTHER_GEOMETRY = 0.1
"""Below this share of differing answers, the lapses of the plain models cover a standardising answerer."""


@dataclass(frozen=True, eq=False)
class Points:
    """Centred coordinates (..., d), with their squared lengths and their groups (...)."""

    coordinates: Floats
    squares: Floats
    groups: Ints
    blur: Floats
    """(d, r): maps coordinates to their gist, in which the minor principal components count for less."""
    gist_squares: Floats

    @classmethod
    def at(cls, coordinates: Floats, groups: Ints, blur: Floats) -> "Points":
        squares, gist_squares = np.empty((2, len(groups)), np.float32)
        for rows in track("Measuring the items", row_blocks(*coordinates.shape)):
            block, gist = coordinates[rows], coordinates[rows] @ blur
            squares[rows], gist_squares[rows] = np.vecdot(block, block), np.vecdot(gist, gist)
        return cls(coordinates, squares, groups, blur, gist_squares)

    def __len__(self) -> int:
        return len(self.squares)

    def __getitem__(self, rows: slice | Ints | list[int]) -> "Points":
        return Points(
            self.coordinates[rows], self.squares[rows], self.groups[rows], self.blur, self.gist_squares[rows]
        )

    @cached_property
    def gists(self) -> Floats:
        """Scaled to unit length."""
        return np.asarray(times(self.coordinates, self.blur) / np.sqrt(self.gist_squares + TINY)[..., None])


def times(vectors: Floats, matrix: Floats) -> Floats:
    """`vectors @ matrix` as one product, where numpy would make one for each leading index."""
    return (vectors.reshape(-1, len(matrix)) @ matrix).reshape(*vectors.shape[:-1], matrix.shape[1])


def distances_among(points: Floats) -> Floats:
    """(n, n): the distance between every two points."""
    products = points @ points.T
    return np.asarray(np.sqrt(np.abs(products.diagonal()[:, None] + products.diagonal() - 2 * products)))


def gap_among(coordinates: Floats) -> Floats:
    """The root mean square distance between points (k, ..., d): for a pair, ‖p − q‖."""
    squares = ((coordinates - coordinates.mean(axis=0)) ** 2).sum(axis=(0, -1))
    return np.asarray(np.sqrt(2 * squares / (len(coordinates) - 1) + TINY))


@dataclass(frozen=True, eq=False)
class Comparison:
    """How shown items (k, n) stand to n targets, one for each question; or items (k, 1) to every target."""

    shown: Points
    targets: Points

    @classmethod
    def of(cls, shown: Points, targets: Points) -> "Comparison":
        """Each shown item against each target."""
        return cls(shown[np.arange(len(shown))[:, None]], targets)

    def products_with(self, vectors: Floats) -> Floats:
        """Of the targets' coordinates and a vector for each shown item."""
        if vectors.shape[1] == 1:
            return vectors[:, 0] @ self.targets.coordinates.T
        return np.asarray(np.vecdot(vectors, self.targets.coordinates))

    @cached_property
    def products(self) -> Floats:
        return self.products_with(self.shown.coordinates)

    @cached_property
    def inside(self) -> Bools:
        """Whether the shown item is in the target's subspace."""
        return np.asarray(self.shown.groups == self.targets.groups)

    @cached_property
    def squared_distances(self) -> Floats:
        return np.asarray(np.maximum(self.shown.squares + self.targets.squares - 2 * self.products, 0))

    @cached_property
    def distances(self) -> Floats:
        return np.sqrt(self.squared_distances)

    def weighted_distances(self, weights: Floats) -> Floats:
        """The distances when each feature's squared difference counts by its weight."""
        shown, targets = self.shown.coordinates, self.targets.coordinates
        squares = np.square(shown) @ weights + np.square(targets) @ weights
        return np.asarray(np.sqrt(np.maximum(squares - 2 * self.products_with(shown * weights), 0)))

    @cached_property
    def chords(self) -> Floats:
        """The distances once every point is scaled to unit length."""
        doubled = self.products * (2 / np.sqrt(self.shown.squares + TINY))
        return np.asarray(np.sqrt(np.abs(2 - doubled / np.sqrt(self.targets.squares + TINY))))


@dataclass(frozen=True, eq=False)
class Geometry:
    """features = origin + unit × points. The deviations make sharpness blind to the features' scale."""

    points: Points
    origin: Floats
    unit: float
    distance_deviation: float
    """The standard deviation of the distances from a typical item to the others."""
    chord_deviation: float
    gist_deviation: float
    """The same, of the cosines between gists."""
    spread: float
    """As `Subspace.spread`, pooled over the groups."""
    precisions: Floats | None
    """Weights that standardise the features; None where that would hardly change which item is closer."""
    standardised_deviation: float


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
    points = Points.at(coordinates, items.group_index, _blur(coordinates, rng))
    sample = points[rng.choice(len(items), min(len(items), _SAMPLE), replace=False)]
    among = Comparison.of(sample, sample)
    gist_distances = 1 - sample.gists @ sample.gists.T
    distance, chord, gist = map(_deviation, (among.distances, among.chords, gist_distances))
    precisions = _precisions(coordinates)
    standardised = among.weighted_distances(precisions)
    is_other = items.may_mix_units and _disagreement(among.distances, standardised) > _OTHER_GEOMETRY
    return Geometry(
        points, origin, unit, distance, chord, gist, _spread(sample),
        precisions if is_other else None, _deviation(standardised),
    )  # fmt: skip


def _precisions(coordinates: Floats) -> Floats:
    """One over each feature's variance, from evenly spaced rows; 0 for a feature that does not vary."""
    sample = coordinates[:: max(1, coordinates.size // 2**21)]
    # In parts, as `var` makes a copy in double precision.
    variances = np.concatenate([part.var(axis=0, dtype=float) for part in np.array_split(sample, 4, axis=1)])
    varies = (np.ptp(sample, axis=0) > 0) & (variances > 1e-30)
    return np.asarray(varies / np.where(varies, variances, 1), np.float32)


def _disagreement(distances: Floats, others: Floats) -> float:
    """The share of triplets in which two geometries name different items as the closer."""
    return float(np.mean(np.diff(distances) * np.diff(others) < 0))


def _blur(coordinates: Floats, rng: np.random.Generator) -> Floats:
    """A Wiener filter: two observers agree on the major components and differ on the minor ones.

    The noise level is the variance of the component at which half of all variance is reached.
    """
    count, width = coordinates.shape
    sample = coordinates[rng.choice(count, min(count, max(256, 2**20 // width)), replace=False)]
    variances, directions = principal_components(sample.astype(float), _GIST_RANK)
    if not len(variances):
        return np.zeros((width, 1), np.float32)
    noise, kept = variances[variances.cumsum().searchsorted(variances.sum() / 2)], variances[:_GIST_RANK]
    gains = np.sqrt(kept / (kept + noise)) / np.linalg.norm(directions, axis=0)
    return np.asarray(directions * gains, np.float32)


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
