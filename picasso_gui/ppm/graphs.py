"""What sparse graphs of measurements need. Power steps cross a chain or a bottleneck too slowly."""

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Ints
from picasso_gui.ppm.operators import Differences

_WAITING = 0.5
"""The share of groups, those with the weakest evidence, that sit a round out."""


def mixes_fast(measured: Differences, rng: np.random.Generator) -> bool:
    """Whether a few rounds of averaging over neighbours level random values: one piece, no bottleneck."""
    if measured.degrees.min() == 0:
        return False
    if measured.dense and measured.fewest_partners() > 0.6 * measured.n:
        return True
    neighbour_sum = measured.neighbour_sum()
    values = rng.standard_normal(measured.n)
    for _ in progress.track("Checking the graph", range(48)):
        values = neighbour_sum(values) / measured.degrees
        if np.ptp(values) < 1e-8:
            return True
    return False


def merge_by_votes(
    measured: Differences, guess: Ints, rng: np.random.Generator, width: int = 1
) -> tuple[Ints, Ints]:
    """States, and the piece of each variable, by joining ever larger groups (after Borůvka).

    In each round the surer groups each join the neighbour whose measurements agree most clearly on an
    offset. Ties keep `guess`. Clean measurements come out exact on any graph.
    Under smooth noise, the offsets in a bin of `width` states vote together, for their mean.
    """
    groups: Ints = np.arange(measured.n)
    states = guess.astype(np.int64)
    first, second, offsets = measured.i, measured.j, measured.residuals(states)
    weights = measured.weights
    while len(first):
        progress.report("Joining groups")
        between = Differences(first, second, offsets, int(groups.max()) + 1, measured.m, weights)
        joined, shifts = _follow(*_best_partners(between, rng, width))
        states = (states + shifts[groups]) % measured.m
        groups = joined[groups]
        apart = joined[first] != joined[second]
        first, second, offsets = joined[first[apart]], joined[second[apart]], between.residuals(shifts)[apart]
        weights = None if weights is None else weights[apart]
    return states.astype(np.int32), groups


def _best_partners(between: Differences, rng: np.random.Generator, width: int) -> tuple[Ints, Ints]:
    """For each group, the partner with the widest lead in votes, and the shift that makes it agree."""
    n, m = between.n, between.m
    low, high = np.minimum(between.i, between.j).astype(np.int64), np.maximum(between.i, between.j)
    # Bin 0 is centred on the offset 0.
    turned = (np.where(between.i == low, between.y, -between.y) + width // 2) % m
    keys = (low * n + high) * m + turned // width
    order = np.argsort(keys)
    progress.report("Joining groups")
    keys, weights = keys[order], np.ones(len(keys)) if between.weights is None else between.weights[order]
    runs = np.flatnonzero(_changes(keys))
    pairs, bins = np.divmod(keys[runs], m)
    mass = np.add.reduceat(weights, runs)
    offsets = np.rint(np.add.reduceat(weights * turned[order], runs) / mass - width // 2).astype(int) % m
    progress.report("Joining groups")
    votes = mass + np.minimum(mass, 1) * (0.4 * (bins == 0) + 0.1 * rng.random(len(runs)))
    starts = np.flatnonzero(_changes(pairs))
    most = np.maximum.reduceat(votes, starts)
    won = votes == np.repeat(most, np.diff(starts, append=len(votes)))
    leads = most - np.maximum.reduceat(np.where(won, 0, votes), starts)
    winners = np.maximum.reduceat(np.where(won, offsets, 0), starts)
    ends = np.divmod(pairs[starts], n)
    progress.report("Joining groups")
    # One strict order of the pairs, so that groups cannot choose each other in a ring.
    order = np.argsort(leads)
    best = np.full(n, -1)
    for end in ends:
        np.maximum.at(best, end[order], np.arange(len(order)))
    own, chosen = np.arange(n), order[best]
    is_low = ends[0][chosen] == own
    waits = best < np.quantile(best[best >= 0], _WAITING, method="lower")
    partners = np.where(waits, own, np.where(is_low, ends[1][chosen], ends[0][chosen]))
    return partners, np.where(is_low, winners[chosen], -winners[chosen])


def _follow(partners: Ints, shifts: Ints) -> tuple[Ints, Ints]:
    """The tree that each group falls in, and its shift against the tree's root."""
    own = np.arange(len(partners))
    is_root = (partners[partners] == own) & (own <= partners)
    partners, shifts = np.where(is_root, own, partners), np.where(is_root, 0, shifts)
    while not is_root[partners].all():
        partners, shifts = partners[partners], shifts + shifts[partners]
    return (np.cumsum(is_root) - 1)[partners], shifts


def _changes(ordered: Ints) -> Bools:
    changes: Bools = np.diff(ordered, prepend=-1) != 0
    return changes
