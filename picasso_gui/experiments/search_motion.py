"""A target that drifts among the items of its subspace, and now and then jumps to another."""

from collections.abc import Mapping

import numpy as np

from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, subspace_of


def target_path(
    items: Collection,
    start: int,
    steps: int,
    drift: float,
    jump: int | None,
    seed: int,
    moves: Mapping[int, int] | None = None,
) -> tuple[int, ...]:
    """The target at first and after each answer: the item nearest to a wandering point.

    Along each principal component the point moves by `drift` deviations a step, and is drawn back just
    enough to keep the items' own spread (an autoregression of order 1). `moves` puts it on an item at a step.
    """
    rng, placed = np.random.default_rng([seed, 3]), {0: start, **(moves or {})}
    path: list[int] = []
    for step in track("Moving the target", range(steps + 1)):
        if step in placed or (jump and step % jump == 0):
            path.append(placed[step] if step in placed else _elsewhere(items, path[-1], rng))
            space = subspace_of(items, int(items.group_index[path[-1]]))
            places = space.points @ space.basis
            point = places[space.rows(path[-1])]
        elif drift and space.rank:
            push = drift * np.sqrt(space.variances) * rng.standard_normal(space.rank)
            point = np.sqrt(1 - drift**2) * point + push
            path.append(int(space.members[np.linalg.norm(places - point, axis=1).argmin()]))
        else:
            path.append(path[-1])
    return tuple(path)


def _elsewhere(items: Collection, item: int, rng: np.random.Generator) -> int:
    """An item of another subspace or, if there is only one, any item."""
    others = np.flatnonzero(items.group_index != items.group_index[item])
    return int(rng.choice(others if len(others) else len(items)))
