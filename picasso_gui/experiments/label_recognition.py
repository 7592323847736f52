"""Giving items the keys under which they are known already, whatever has been done to their collection."""

import itertools
from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from picasso_gui.experiments.label_linkage import Links, Records, link
from picasso_gui.experiments.label_log import Census
from picasso_gui.files.collections.catalogue import SEPARATOR
from picasso_gui.notes import counted, listed


class Recognition(NamedTuple):
    keys: list[str]
    """For each listed item, the key that it is known by, or else one that no known item has."""
    found: int
    notes: tuple[str, ...]


def recognise(known: Sequence[Census], new: Census) -> Recognition:
    """`known` is oldest first. An item is looked for as it was last seen."""
    found: dict[int, str] = {}
    seen: set[str] = set()
    notes: list[str] = []
    for old in reversed(known):
        if not seen.issuperset(old.keys):
            links = _links(old, new)
            links = {i: j for i, j in links.items() if old.keys[i] not in seen and j not in found}
            found |= {j: old.keys[i] for i, j in links.items()}
            notes += _notes(old, new, links)
            seen.update(old.keys)
    keys = [found[j] if j in found else unused_key(key, seen) for j, key in enumerate(new.keys)]
    return Recognition(keys, len(found), tuple(dict.fromkeys(notes)))


def unused_key(key: str, taken: Container[str]) -> str:
    others = (f"{key}{SEPARATOR}new{number}" for number in itertools.count(1))
    return next(each for each in itertools.chain([key], others) if each not in taken)


def keys_disagree(old: Census, new: Census) -> bool:
    """For collections too large to list: whether the sampled items that share a key are mostly others."""
    if not (old.sample and new.sample):
        return False
    before, after = old.sample.keys, new.sample.keys
    kept = sum(before[i] == after[j] for i, j in _links(old.sample, new.sample).items())
    return 2 * kept < len(set(before) & set(after))


def names_disagree(old: Census, new: Census, keys: Sequence[str]) -> bool:
    """Whether most of the names that both have stand for other items, as in two folders of 1.png, 2.png…

    `keys` are those of `new`, as they were recognised.
    """
    before, after = set(old.keys), set(keys)
    gone = {name for key, name in zip(old.keys, old.names, strict=True) if key not in after}
    arrived = {name for key, name in zip(keys, new.names, strict=True) if key not in before}
    return 2 * len(gone & arrived) > len(set(old.names) & set(new.names))


def _links(old: Census, new: Census) -> Links:
    if old.rows and new.rows:
        named = old.rows.named and new.rows.named
        sides = (
            Records(names if named else [""] * len(names), rows.checksum_list(), rows.value_array())
            for names, rows in ((old.names, old.rows), (new.names, new.rows))
        )
        return link(*sides)
    places = {key: place for place, key in enumerate(new.keys)}
    # With no values on record, only their order tells namesakes apart.
    is_in_order = old.names == new.names[: len(old.names)]
    unsure = set() if is_in_order else _namesakes(old) | _namesakes(new)
    pairs = enumerate(zip(old.keys, old.names, strict=True))
    return {i: places[key] for i, (key, name) in pairs if key in places and name not in unsure}


def _namesakes(census: Census) -> set[str]:
    """The names that several items have, and that their keys rest on."""
    pairs = zip(census.keys, census.names, strict=True)
    uses = Counter(name for key, name in pairs if key.partition(SEPARATOR)[0] == name)
    return {name for name, count in uses.items() if count > 1}


def _notes(old: Census, new: Census, links: Links) -> list[str]:
    if not (old.rows and new.rows):
        guessed = sorted(_namesakes(old) & {old.names[i] for i in links})
        return [f"Items that share a name are matched by their order: {listed(guessed)}."] * bool(guessed)
    notes = []
    renamed = [f"{old.names[i]} → {new.names[j]}" for i, j in links.items() if old.names[i] != new.names[j]]
    if renamed and old.rows.named and new.rows.named:
        notes.append(f"{counted(len(renamed), 'item')} renamed, and known by the values: {listed(renamed)}.")
    before, after = old.rows.checksum_list(), new.rows.checksum_list()
    changed = [new.names[j] for i, j in links.items() if before[i] != after[j]]
    if 2 * len(changed) > len(new.names):
        notes.append("Most items have other values now, and are known by their names or remaining values.")
    elif changed:
        notes.append(f"The values have changed for {listed(changed)}.")
    return notes
