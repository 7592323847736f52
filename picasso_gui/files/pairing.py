"""Which items of two files belong together: by their names, or else by the order that fits the pictures."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np
from PIL import Image

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.files import descriptor, pictures
from picasso_gui.files.albums import Album
from picasso_gui.files.reading import paced, readable
from picasso_gui.search.geometry import distances_among

_ROWS_COMPARED = 100
_SHUFFLES = 100
_CLEAR_LEAD = 3.0
"""In standard deviations of the agreement under shuffled orders."""


def best_match(ours: Sequence[list[str]], theirs: Sequence[list[str]]) -> tuple[list[str], list[int]]:
    """Of each side's columns of names, ours that matches most, and where each name stands; −1 for nowhere.

    Only the first columns count for a match of under half: further ones may share a few values by chance.
    """
    best = ours[0], [-1] * len(ours[0])
    forms: list[Callable[[str], str]] = [str, *(partial(_path_ending, parts=n) for n in (99, 4, 3, 2, 1))]
    for names, others in product(ours, theirs):
        if names == others:
            return names, list(range(len(names)))
        for form in forms:
            if not (missing := (places := _places(names, others, form)).count(-1)):
                return names, places
            counts = (names is ours[0] and others is theirs[0]) or 2 * missing < len(names)
            if counts and missing < best[1].count(-1):
                best = names, places
    return best


def _places(names: list[str], others: list[str], form: Callable[[str], str]) -> list[int]:
    """−1 where a name is absent, or there more than once."""
    place: dict[str, int] = {}
    for k, other in enumerate(paced("Matching names", map(form, others))):
        place[other] = -1 if other in place else k
    return [place.get(name, -1) for name in paced("Matching names", map(form, names))]


def _path_ending(name: str, parts: int) -> str:
    """In one letter case, and without a picture's suffix or the zeros that pad a number."""
    name = readable(name).casefold().replace("\\", "/")
    name = name.rpartition(".")[0] if name.endswith(pictures.SUFFIXES) else name
    ending = "/".join(name.split("/")[-parts:])
    return ending.lstrip("0") if parts == 1 and ending.isdecimal() else ending


def order_of_rows(
    names: Sequence[str], album: Album, features: Floats | None
) -> tuple[list[int], tuple[str, ...]]:
    """Each row's place among the pictures, whose `names` are in natural order; and a note if that is a guess.

    File managers sort 2.jpg before 10.jpg, and most scripts after it. Rows that are alike belong to pictures
    that look alike, which tells the orders apart.
    """
    natural = list(range(len(names)))
    sortings = [sorted(natural, key=[key(name) for name in names].__getitem__) for key in (str, str.casefold)]
    orders = list(map(list, dict.fromkeys(map(tuple, [natural, *sortings]))))
    if len(orders) == 1:
        return natural, ()
    scores = np.zeros(len(orders)) if features is None else _agreements(orders, album, features)
    # Natural order stands unless another is clearly better.
    best = int(scores.argmax()) if scores.max() >= _CLEAR_LEAD + max(scores[0], 0) else 0
    rival = max((k for k in range(len(orders)) if k != best), key=scores.__getitem__)
    row = next(row for row in natural if orders[best][row] != orders[rival][row])
    note = (
        f"Rows are paired with pictures in {'alphabetical' if best else 'natural'} order: "
        f"number {row + 1} is {names[orders[best][row]]}, not {names[orders[rival][row]]}."
    )
    is_clear = scores[best] >= _CLEAR_LEAD + max(scores[rival], 0)
    reason = (
        "The features fit the pictures best so."
        if is_clear
        else "This is a guess. To be sure, name the rows."
    )
    return orders[best], (f"{note} {reason}",)


def _agreements(orders: list[list[int]], album: Album, features: Floats) -> Floats:
    """Mantel's test: how distances among rows correlate with those among their pictures, as a z-score."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(np.ptp(orders, axis=0)))[:_ROWS_COMPARED]
    places = {order[row] for order in orders for row in rows}
    looks = {place: _look(album, place) for place in progress.track("Comparing pictures with rows", places)}
    stored = _centred_distances(features[rows].astype(float))
    scores = []
    for order in orders:
        seen = _centred_distances(np.array([looks[order[row]] for row in rows]))
        shuffles = (rng.permutation(len(rows)) for _ in range(_SHUFFLES))
        chance = [np.vdot(stored, seen[np.ix_(shuffle, shuffle)]) for shuffle in shuffles]
        scores.append((np.vdot(stored, seen) - np.mean(chance)) / (np.std(chance) + 1e-12))
    return np.array(scores)


def _look(album: Album, place: int) -> Floats:
    pixels = album[place].pixels(2 * descriptor.SIDE)
    image = Image.new("RGB", (1, 1)) if pixels is None else Image.fromarray(pixels).convert("RGB")
    return np.asarray(descriptor.describe(np.asarray(image.resize((descriptor.SIDE,) * 2))[None])[0], float)


def _centred_distances(points: Floats) -> Floats:
    distances = distances_among(points - points.mean(axis=0))
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()
    np.fill_diagonal(centred, 0)
    return np.asarray(centred)
