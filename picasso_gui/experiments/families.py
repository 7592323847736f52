"""The built-in demo: six families of drawings, each a subspace of four visible parameters."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from picasso_gui.arrays import Floats, Ints, Pixels
from picasso_gui.errors import InputError
from picasso_gui.files.collections import Catalogue

FAMILIES = {
    "birds": "bird",
    "butterflies": "butterfly",
    "faces": "face",
    "fish": "fish",
    "flowers": "flower",
    "houses": "house",
}
"""Each family, and the word for one of it, which also names its drawing."""
MEMBERS = 200
_TRAITS = 3
_CANDIDATES = 6
COLOUR_WEIGHT = 1.4
"""Gold against blue stands out more than the two ends of any one trait."""
SEPARATION = 1.7
"""Puts any two families farther apart than any two members of one."""


def draw(family: str, parameters: Sequence[float] | Floats, side: int) -> Pixels:
    """The picture for a colour and three traits. Values beyond 0 and 1 are drawn as 0 and 1."""
    from picasso_gui.experiments import drawings

    values = np.asarray(parameters, float)
    if family not in FAMILIES or values.shape != (1 + _TRAITS,) or np.isnan(values).any() or side < 1:
        raise InputError(
            f"Give one of {', '.join(FAMILIES)}, four numbers from 0 to 1, and a side in pixels."
        )
    pixels: Pixels = getattr(drawings, FAMILIES[family])(side, *values.clip(0, 1).tolist()).pixels()
    return pixels


@cache
def demo_catalogue() -> Catalogue:
    count = len(FAMILIES) * MEMBERS
    family, number = np.divmod(np.arange(count), MEMBERS)
    groups = np.array(list(FAMILIES))[family]
    parameters = _evenly_spread().reshape(count, -1)
    names = [f"{FAMILIES[group]} {index + 1}" for group, index in zip(groups, number, strict=True)]
    return Catalogue(
        names=names,
        keys=names,
        groups=groups,
        features=features_of(family, parameters),
        draw=lambda item, side: draw(groups[item], parameters[item], side),
    )


def _evenly_spread() -> Floats:
    """(family, member, parameter), by Mitchell's best candidate, so that no two members are near twins."""
    # Sessions record these items by name, and only the legacy generator promises never to change.
    shape = len(FAMILIES), MEMBERS, _CANDIDATES, 1 + _TRAITS
    candidates = np.random.RandomState(0).random_sample(shape)
    points = candidates[:, :, 0].copy()
    for member in range(1, MEMBERS):
        gaps = candidates[:, member, :, None] - points[:, None, :member]
        roomiest = np.vecdot(gaps, gaps).min(axis=-1).argmax(axis=-1)
        points[:, member] = candidates[np.arange(len(FAMILIES)), member, roomiest]
    return points


def features_of(family: Ints, parameters: Floats) -> Floats:
    """Colour is common to all families, as it is to the eye. Each has axes of its own for its traits."""
    membership, centred = np.eye(len(FAMILIES))[family], parameters - 0.5
    traits = (membership[:, :, None] * centred[:, None, 1:]).reshape(len(centred), -1)
    return np.hstack([COLOUR_WEIGHT * centred[:, :1], traits, SEPARATION * membership], dtype=np.float32)
