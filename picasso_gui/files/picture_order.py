"""Which order of a folder's pictures the rows of a file follow, when no names say so."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.files import descriptor
from picasso_gui.files.albums import Album

_ROWS_COMPARED = 100
_SHUFFLES = 100
_CLEAR_LEAD = 3.0
"""In standard deviations of the agreement under shuffled orders."""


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
    points = points - points.mean(axis=0)
    products = points @ points.T
    distances = np.sqrt(np.abs(products.diagonal()[:, None] + products.diagonal() - 2 * products))
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()
    np.fill_diagonal(centred, 0)
    return np.asarray(centred)
