"""One group of items in its own coordinates."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import require_memory
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, row_blocks

FULL_RANK = 16
"""Up to this rank a subspace keeps all its components; beyond it, the leading ones."""
LEADING = 10
NEGLIGIBLE = 1e-6
"""A share of the largest variance below which a component is rounding error."""
DEFAULT_SHARPNESS = 4.0
"""γ × spread where γ is not given."""


@dataclass(frozen=True, eq=False)
class Subspace:
    """A group's items as `points`, where features = origin + spread × points.

    The spread, √(Σλ² / Σλ) over the principal variances λ, is the items' standard deviation along the
    line through a typical pair. Lengths in spreads make everything after this blind to the features' scale.
    """

    members: Ints
    origin: Floats
    spread: float
    points: Floats
    basis: Floats
    """(d, rank): the principal components that are kept, largest first."""
    variances: Floats
    """Of the points along each column of the basis."""
    shares: Floats
    """The same, as shares of the whole variance."""
    residual: float
    """The variance of the points along a typical direction that the basis leaves out."""

    @property
    def rank(self) -> int:
        return int(self.basis.shape[1])

    def rows(self, items: int | tuple[int, ...]) -> Ints:
        """Where these items of the collection stand among the points."""
        return np.asarray(self.members.searchsorted(items))

    def sharpness(self, gamma: float | None) -> float:
        """γ per spread, capped where single precision could no longer tell the answers from certain ones."""
        return DEFAULT_SHARPNESS if gamma is None else min(gamma * self.spread, 1e4)

    def bisectors(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """a and b of equation (1): a·w − b is how far w lies on the first row's side. Zero for duplicates."""
        p, q = self.points[first], self.points[second]
        normals = p - q
        lengths = np.linalg.norm(normals, axis=-1, keepdims=True)
        normals /= np.where(lengths > 0, lengths, 1)
        return normals, np.vecdot(normals, p + q) / 2


_fitted: WeakKeyDictionary[Collection, dict[int, Subspace]] = WeakKeyDictionary()


def subspace_of(items: Collection, group: int) -> Subspace:
    """Fitted on first use, and kept for as long as the collection is."""
    known = _fitted.setdefault(items, {})
    if group not in known:
        known[group] = _fit(items.features, items.members[group])
    return known[group]


def _fit(features: NDArray[Any], members: Ints) -> Subspace:
    points, origin, unit = _centred(features, members)
    variances, directions = principal_components(_sample(points), FULL_RANK)
    spread = float(np.sqrt(_typical(variances))) or 1.0
    points /= spread
    variances /= spread**2
    rank = len(variances) if len(variances) <= FULL_RANK else LEADING
    basis, _ = np.linalg.qr(directions[:, :rank])
    return Subspace(
        members,
        origin,
        unit * spread,
        points,
        basis.astype(np.float32),
        variances[:rank],
        shares=variances[:rank] / variances.sum(),
        residual=_typical(variances[rank:]),
    )


def _typical(variances: Floats) -> float:
    return float(variances @ variances / variances.sum()) if len(variances) else 0.0


def _centred(features: NDArray[Any], members: Ints) -> tuple[Floats, Floats, float]:
    """Points of about unit size, their origin and their unit: single precision then suits any scale."""
    shape = len(members), features.shape[1]
    require_memory(4 * shape[0] * shape[1], "Searching these features", "Use fewer items or features.")
    blocks = row_blocks(*shape)
    anchor = features[members[0]].astype(float)
    reach = max(
        np.abs(features[members[rows]] - anchor).max() for rows in track("Fitting a subspace", blocks)
    )
    unit = float(reach) or 1.0
    points = np.empty(shape, np.float32)
    for rows in track("Fitting a subspace", blocks):
        points[rows] = (features[members[rows]] - anchor) / unit
    mean = points.mean(axis=0, dtype=float)
    points -= mean.astype(np.float32)
    return points, anchor + unit * mean, unit


def _sample(points: Floats) -> Floats:
    size = max(512, 2**18 // points.shape[1])
    if len(points) <= size:
        return points.astype(float)
    rows = np.random.default_rng(0).choice(len(points), size, replace=False)
    if (points[rows] == points[rows[0]]).all():
        # Nearly all the items are copies of one; the sample must still hold one that differs.
        rows[0] = np.vecdot(points, points).argmax()
    return points[rows].astype(float)


def principal_components(sample: Floats, most: int) -> tuple[Floats, Floats]:
    """Variances, falling, and the first `most` directions, unnormalised, from the smaller Gram matrix."""
    tall = len(sample) >= sample.shape[1]
    values, vectors = np.linalg.eigh(sample.T @ sample if tall else sample @ sample.T)
    kept = np.flatnonzero(values > NEGLIGIBLE * values[-1])[::-1]
    leading = vectors[:, kept[:most]]
    return values[kept] / len(sample), leading if tall else sample.T @ leading
