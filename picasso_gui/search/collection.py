"""The items to search among.

One group of items in its own coordinates.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.progress import track

BLOCK = 2**20
"""Numbers handled at once: a pass over the features needs no copy of them, and can be cancelled."""


def row_blocks(rows: int, width: int) -> list[slice]:
    step = max(1, BLOCK // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def matrix_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Without the axes of length 1 that a network's output often has, as in (items, 1, features, 1)."""
    longer = tuple(length for length in shape if length != 1)
    return (*longer, 1, 1)[: max(2, len(longer))] if len(shape) > 2 else shape


class Collection:
    """N items with d features each, and optionally a subspace label and a name for each.

    `features` and `groups` are kept as given. `labels` holds the K distinct group labels, sorted, and
    `group_index` each item's position in it. Items with no groups form one group, "All items".
    `notes` says what was assumed or left out when the items were read from a file.
    """

    notes: tuple[str, ...] = ()
    may_mix_units = True
    """False for features that the app made itself, so that joint search need not try standardising them."""

    def __init__(
        self, features: ArrayLike, groups: ArrayLike | None = None, names: Iterable[object] | None = None
    ) -> None:
        self.features = _checked_features(features)
        self.groups = None if groups is None else _checked_groups(groups, len(self))
        self.names = None if names is None else [_as_text(name) for name in names]
        if self.names is not None and len(self.names) != len(self):
            raise InputError(f"There are {len(self):,} items but {len(self.names):,} names. Give one each.")
        self.labels, self.group_index = _index_groups(self.groups, len(self))

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"Collection({len(self)} items, {self.features.shape[1]} features, {len(self.labels)} groups)"

    @property
    def group_names(self) -> list[str]:
        return [_as_text(label) for label in self.labels.tolist()]

    @cached_property
    def members(self) -> list[Ints]:
        """The items of each group, in rising order."""
        order = np.argsort(self.group_index, kind="stable")
        return np.split(order, np.bincount(self.group_index).cumsum()[:-1])

    @cached_property
    def centres(self) -> Floats:
        """The mean features of each group."""
        centres = np.zeros((len(self.labels), self.features.shape[1]))
        for centre, members in zip(centres, self.members, strict=True):
            for rows in track("Averaging the groups", row_blocks(len(members), len(centre))):
                centre += self.features[members[rows]].sum(axis=0, dtype=float) / len(members)
        return centres

    def name(self, item: int) -> str:
        return f"item {item}" if self.names is None else self.names[item]


def _as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _checked_features(given: ArrayLike) -> NDArray[Any]:
    try:
        features = np.asarray(given)
        if features.dtype == object and features.ndim:  # As from a data frame with a bool column.
            features = _in_blocks(features.tolist())
        if features.ndim > 2:
            features = features.reshape(matrix_shape(features.shape))
    except ValueError:
        raise InputError("The rows of features differ in length. Give each item the same features.") from None
    if features.dtype.kind not in "biuf":
        raise InputError(f"Features must be real numbers, not {features.dtype.name}.")
    if features.ndim != 2 or not features.shape[1]:
        raise InputError(
            f"Features must be a table with a row an item and a column a feature, not shape {features.shape}."
        )
    if len(features) < 2:
        raise InputError(f"A search needs at least 2 items, and there are {len(features)}.")
    for rows in track("Checking the features", row_blocks(*features.shape)):
        if not (finite := np.isfinite(features[rows])).all():
            item, feature = np.argwhere(~finite)[0]
            raise InputError(
                f"Feature {feature} of item {rows.start + item} (counting from 0) is missing or infinite. "
                "Fill it in or remove the item."
            )
    return features


def _checked_groups(given: ArrayLike, count: int) -> NDArray[Any]:
    try:
        groups = _in_blocks(given) if isinstance(given, list | tuple) else np.asarray(given)
        if groups.dtype == object and groups.ndim:
            groups = _in_blocks(groups.tolist())
    except (ValueError, TypeError):
        raise InputError("Groups must be a flat list with one label an item.") from None
    if groups.shape == (count, 1):
        groups = groups[:, 0]
    if groups.shape != (count,):
        raise InputError(
            f"There are {count:,} items but groups has shape {groups.shape}. Give one label each."
        )
    if groups.dtype.kind not in "biufSU" or (groups.dtype.kind == "f" and not np.isfinite(groups).all()):
        raise InputError("Some group labels are missing or unusable. Give each item a word or a number.")
    return groups


def _in_blocks(labels: Sequence[object]) -> NDArray[Any]:
    """As `np.array`, which would hold the GIL throughout."""
    blocks = row_blocks(max(len(labels), 1), 64)
    return _joined([np.array(labels[rows]) for rows in track("Reading groups", blocks)])


def _joined(blocks: list[NDArray[Any]]) -> NDArray[Any]:
    """As `np.concatenate`, which would hold the GIL throughout a copy of many words."""
    whole = np.empty(
        (sum(map(len, blocks)), *blocks[0].shape[1:]), np.result_type(*{b.dtype for b in blocks})
    )
    start = 0
    for block in track("Listing groups", blocks):
        whole[start : start + len(block)] = block
        start += len(block)
    return whole


def _index_groups(groups: NDArray[Any] | None, count: int) -> tuple[NDArray[Any], Ints]:
    if groups is None:
        return np.array(["All items"]), np.zeros(count, np.intp)
    blocks = row_blocks(count, 64)
    found = _joined([np.unique(groups[rows]) for rows in track("Listing groups", blocks)])
    found.sort(kind="stable")
    is_new = np.append(True, found[1:] != found[:-1])
    labels = _joined([found[rows][is_new[rows]] for rows in row_blocks(len(found), 64)])
    return labels, np.concatenate([labels.searchsorted(groups[rows]) for rows in blocks])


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
