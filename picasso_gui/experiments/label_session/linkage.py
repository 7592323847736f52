"""Record linkage: which rows of an edited table are which rows of the table as it was."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Floats
from picasso_gui.files.reading import paced

_ACTIVITY = "Matching the items"
_NEIGHBOURS = 4
_MOST_NAMESAKES = 1000
_FEWEST_CORRELATED, _LEAST_CORRELATION = 6, 0.999
_LEAST_ENTROPY = 1.75
"""As a multiple of what it takes to tell the rows apart, which is all that a full design grid has."""
_DIGITS = 6
"""The significant digits that a 32-bit float surely keeps."""
Links = dict[int, int]
"""From a row's old place to its new one."""


class Records(NamedTuple):
    names: Sequence[str]
    """All empty, unless both tables have names."""
    checksums: Sequence[int]
    values: Floats
    """The first few columns."""


def link(old: Records, new: Records) -> Links:
    """People answered about the names that they saw, so worded names come first. Values decide the rest."""
    worded = worded_names(old.names) & worded_names(new.names)
    by_name = {i: j for i, j in _unique_links(old.names, new.names).items() if old.names[i] in worded}
    links = _value_links(old, new, by_name)
    renamed = {i: j for i, j in links.items() if old.names[i] != new.names[j]}
    if not renamed or is_distinctive(old.values):
        return links
    # Common values agree by chance or by design. All they can show is that a whole table was renumbered.
    is_whole = len(links) == min(len(old.names), len(new.names))
    unsure = {i for i, j in renamed.items() if not is_whole or stem(old.names[i]) != stem(new.names[j])}
    return {i: j for i, j in links.items() if i not in unsure}


def stem(name: str) -> str:
    """What a name says apart from numbering its row, as 7, S07 and G do."""
    rest = re.sub(r"\d+", "", name)
    return "" if rest.isascii() and sum(map(str.isalpha, rest)) < 2 else rest


def worded_names(names: Sequence[str]) -> set[str]:
    """The names that identify an item by themselves: not serial numbers, and not the labels of classes."""
    unique = {name: stem(name) for name, uses in Counter(names).items() if uses == 1}
    if 2 * len(unique) <= len(names):
        return set()
    stems = Counter(unique.values())
    return {name for name, rest in unique.items() if rest and 2 * stems[rest] <= max(len(names), 2)}


def is_distinctive(values: Floats) -> bool:
    """Whether no other table would have these values, unlike a design grid or one-hot codes."""
    shares = (np.unique(column, return_counts=True)[1] / len(values) for column in values.T)
    entropy = -sum(share @ np.log(share) for share in shares)
    return bool(entropy > _LEAST_ENTROPY * np.log(len(values)))


def _value_links(old: Records, new: Records, by_name: Links) -> Links:
    """From the surest evidence to the weakest. Here a name counts only if the values bear it out."""
    rows = (zip(side.names, side.checksums, strict=True) for side in (old, new))
    same = _extended(by_name, _equal_links(*rows))
    smaller = min(len(old.names), len(new.names))
    if len(same) == smaller:
        return same
    exact = _extended(same, _unique_links(old.checksums, new.checksums))
    tries = []
    for columns in _alignments(old.values, new.values):
        cells = _Cells(old.values[:, list(columns)], new.values[:, list(columns.values())])
        links = _extended(exact, cells.unique_links())
        if any(old.names) and _names_hold(old.names, new.names, links, cells):
            links = _extended(links, _namesake_links(old.names, new.names, links, cells))
        tries.append(links)
    # Between unrelated tables, a few rows agree by chance.
    if 2 * len(best := max(tries, key=len)) >= smaller:
        return best
    return _extended(same, _rescaled_links(old, new))


class _Cells:
    """Compares values of the same columns, allowing for rounding."""

    def __init__(self, old: Floats, new: Floats) -> None:
        self._old, self._new = old.astype(float), new.astype(float)
        self._old_step, self._new_step = _last_place(self._old), _last_place(self._new)

    def agree(self, old: ArrayLike, new: ArrayLike) -> Bools:
        old, new = np.asarray(old, int), np.asarray(new, int)
        slack = np.maximum(self._old_step[old], self._new_step[new]) / 2 + 3e-7 * np.abs(self._old[old])
        agreed: Bools = np.abs(self._old[old] - self._new[new]) <= slack
        return agreed

    def unique_links(self) -> Links:
        """Rows that agree in every column with each other, and with no other row."""
        from scipy.spatial import KDTree

        scale = self._old.std(axis=0)
        scale[scale == 0] = 1
        # The tree is slow on rows that are all alike, and those have no unique link anyway.
        distinct, first, uses = np.unique(self._new / scale, axis=0, return_index=True, return_counts=True)
        tree, ranks = KDTree(distinct), np.arange(min(_NEIGHBOURS, len(distinct))) + 1
        blocks = paced(_ACTIVITY, np.array_split(self._old / scale, len(self._old) // 1000 + 1))
        near = np.concatenate([tree.query(block, ranks)[1] for block in blocks])
        old, rank = np.nonzero(self.agree(np.arange(len(near))[:, None], first[near]).all(axis=-1))
        found = near[old, rank]
        is_sole = (np.bincount(old)[old] == 1) & (np.bincount(found)[found] == 1) & (uses[found] == 1)
        return dict(zip(old[is_sole].tolist(), first[found[is_sole]].tolist(), strict=True))


def _last_place(values: Floats) -> Floats:
    """The unit of each value's last decimal, which bounds how far it may have been rounded."""
    # As a 32-bit float, 0.01 falls just short of its power of ten.
    leading = 10 ** np.floor(np.log10(np.where(values == 0, 1, np.abs(values))) + 1e-7)
    steps = np.zeros_like(values)
    for digits in reversed(range(_DIGITS)):
        unit = leading / 10**digits
        is_round = np.abs(values - np.round(values / unit) * unit) <= 1e-7 * np.abs(values)
        steps[is_round] = np.minimum(unit[is_round], 1)
    return np.where(values == 0, steps.min(axis=0), steps)


def _alignments(old: Floats, new: Floats) -> list[dict[int, int]]:
    """The columns as they stand, and as their values pair them if some were added, removed or moved."""
    width, rows = min(old.shape[1], new.shape[1]), min(len(old), len(new))
    before, after = ([Counter(column.tolist()) for column in values.T] for values in (old, new))
    overlaps = [
        ((one & other).total(), -abs(i - j), i, j)
        for i, one in paced(_ACTIVITY, enumerate(before))
        for j, other in enumerate(after)
    ]
    straight = {k: k for k in range(width)}
    moved = _extended({}, ((i, j) for shared, _, i, j in sorted(overlaps, reverse=True) if 2 * shared > rows))
    return [straight, moved] if moved != straight and 2 * len(moved) > width else [straight]


def _names_hold(old: Sequence[str], new: Sequence[str], links: Links, cells: _Cells) -> bool:
    """Whether equal names mean the same item, unlike the IDs of another table or a renumbered one."""
    if 2 * sum(old[i] == new[j] for i, j in links.items()) > min(len(old), len(new)):
        return True
    if len(pairs := _unique_links(old, new)) < 2:
        return False
    # Cohen's kappa: namesakes must agree far more than other rows do.
    partners = np.array(list(pairs.values()))
    observed = cells.agree(list(pairs), partners).mean()
    chance = cells.agree(list(pairs), np.roll(partners, len(partners) // 2)).mean()
    return bool(observed - chance >= (1 - chance) / 2 and observed > chance)


def _rescaled_links(old: Records, new: Records) -> Links:
    """All namesakes, if most of their columns have only changed units or been standardised."""
    if len(pairs := _unique_links(old.names, new.names)) < _FEWEST_CORRELATED:
        return {}
    width = min(old.values.shape[1], new.values.shape[1])
    before, after = (
        old.values[list(pairs), :width].astype(float),
        new.values[list(pairs.values()), :width].astype(float),
    )
    covariance = ((before - before.mean(axis=0)) * (after - after.mean(axis=0))).mean(axis=0)
    is_linear = covariance > _LEAST_CORRELATION * before.std(axis=0) * after.std(axis=0)
    return pairs if is_linear.mean() > 0.5 else {}


def _namesake_links(old: Sequence[str], new: Sequence[str], links: Links, cells: _Cells) -> Links:
    """Unlinked namesakes that are each other's best match, and agree in at least half their values."""
    before, after = _places(old, links), _places(new, links.values())
    found: Links = {}
    for name in paced(_ACTIVITY, before.keys() & after.keys()):
        these, those = before[name], after[name]
        if max(len(these), len(those)) <= _MOST_NAMESAKES:
            shares = cells.agree(np.array(these)[:, None], those).mean(axis=-1)
            best = (shares >= 0.5) & (shares == shares.max(axis=0)) & (shares == shares.max(axis=1)[:, None])
            sole = best & (best.sum(axis=0) == 1) & (best.sum(axis=1) == 1)[:, None]
            found |= {these[i]: those[j] for i, j in np.argwhere(sole)}
    return found


def _places(keys: Iterable[Hashable], without: Iterable[int] = ()) -> dict[Hashable, list[int]]:
    places: dict[Hashable, list[int]] = {}
    left_out = set(without)
    for place, key in enumerate(keys):
        if place not in left_out:
            places.setdefault(key, []).append(place)
    return places


def _equal_links(old: Iterable[Hashable], new: Iterable[Hashable]) -> Links:
    """Rows that are alike in everything are interchangeable, so they go in order."""
    after = _places(new)
    return {
        i: j for key, these in _places(old).items() for i, j in zip(these, after.get(key, ()), strict=False)
    }


def _unique_links(old: Iterable[Hashable], new: Iterable[Hashable]) -> Links:
    after = _places(new)
    return {
        these[0]: after[key][0]
        for key, these in _places(old).items()
        if len(these) == len(after.get(key, ())) == 1
    }


def _extended(links: Links, more: Links | Iterable[tuple[int, int]]) -> Links:
    """With those of `more` whose rows are both still free."""
    links, taken = dict(links), set(links.values())
    for old, new in more.items() if isinstance(more, dict) else more:
        if old not in links and new not in taken:
            links[old] = new
            taken.add(new)
    return links
