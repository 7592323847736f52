"""One of two states a node, at the least total cost: PPM on a graph, plain or from coarse to fine."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.solver import Stop, Weights, iterate

SMALL_GROUP = 16
CHUNK = 500_000
"""Links handled between two progress reports."""


@dataclass(frozen=True)
class Graph:
    """With s = −1 in state 0 and +1 in state 1, the cost is −Σ coupling·s[first]·s[second] − Σ bias·s.

    Any sum of 2×2 cost tables has this form, up to a constant. Couplings are float32.
    """

    first: Ints
    second: Ints
    coupling: Floats
    bias: Floats

    def chunks(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        for start in range(0, max(len(self.coupling), 1), CHUNK):
            progress.report("Choosing phasors")
            part = slice(start, start + CHUNK)
            yield self.first[part], self.second[part], self.coupling[part]

    def pull(self, weights: Weights) -> Floats:
        """Half of what each node saves in state 1 against state 0, while the others stay."""
        from scipy.sparse import coo_array

        signs, total = weights[:, 1] - weights[:, 0], self.bias.copy()
        for first, second, coupling in self.chunks():
            links = coo_array((coupling, (first, second)), (len(signs),) * 2)
            total += np.asarray(links @ signs) + np.asarray(links.T @ signs)
        return total


class Grouping(NamedTuple):
    """Each node's group, and whether its state is the opposite of the group's."""

    group: Ints
    opposite: Bools

    def spread(self, states: Bools) -> Bools:
        return np.asarray(states[self.group] ^ self.opposite)


class Settled(NamedTuple):
    """The states of all nodes after a step that decided on so many groups of them."""

    states: Bools
    groups: int
    stop: Stop | None


def settle_plainly(graph: Graph) -> Iterator[Settled]:
    """The published iteration: all nodes step at once, and are projected onto the simplex."""

    def operator(weights: Weights) -> Weights:
        return graph.pull(weights)[:, None] * np.array([-1, 1], np.float32)

    n = len(graph.bias)
    # μ = 10/σ(L), with σ estimated as eight of the strongest links.
    mu = 10 / (8 * float(np.abs(graph.coupling).max(initial=1e-6)))
    for step in iterate(operator, onto_simplex, np.full((n, 2), 0.5, np.float32), mu):
        yield Settled(step.weights[:, 1] > 0.5, n, step.stop)


def settle_coarse_to_fine(graph: Graph) -> Iterator[Settled]:
    """Solve the graph of merged nodes first, where whole regions turn in a step, then descend."""
    states = graph.bias > 0
    yield Settled(states, len(states), None)
    if graph.coupling.any():
        grouping = _group_by_strongest_link(graph)
        for coarse in settle_coarse_to_fine(_merge(graph, grouping)):
            states = grouping.spread(coarse.states)
            yield Settled(states, coarse.groups, None)
    yield from _descend(graph, states)


def cohesive_groups(graph: Graph) -> Ints:
    """Number the groups left by merging any two whose links sum above zero.

    Whole borders are weighed, so a group does not leak through a few links.
    """
    groups: Ints = np.arange(len(graph.bias), dtype=np.int32)
    while (graph.coupling > 0).any():
        grouping = _group_by_strongest_link(
            replace(graph, coupling=np.maximum(graph.coupling, 0)), np.bincount(groups)
        )
        graph, groups = _merge(graph, grouping), grouping.group[groups]
    return groups


def _descend(graph: Graph, states: Bools) -> Iterator[Settled]:
    """Hard steps. Of two linked nodes that want to turn, the less eager waits, so the cost only falls."""

    def operator(weights: Weights) -> Weights:
        gain = (weights[:, 0] - weights[:, 1]) * graph.pull(weights)
        turning = gain > 0
        for first, second, _ in graph.chunks():
            both = np.flatnonzero(turning.take(first) & turning.take(second))
            i, j = first[both], second[both]
            turning[np.where(gain[i] < gain[j], i, j)] = False
        return np.where(turning[:, None], 1 - weights, weights)

    for step in iterate(operator, onto_simplex, one_hot(states.astype(np.intp), 2)):
        yield Settled(step.weights[:, 1] > 0, len(states), step.stop)


def _group_by_strongest_link(graph: Graph, sizes: Ints | None = None) -> Grouping:
    """A round of Borůvka's algorithm. A negative link joins opposite states; a zero link, nothing.

    Given `sizes`, a large node follows its link only if that is the other end's strongest too. Otherwise two
    regions that repel each other could be joined through a third.
    """
    nodes = np.arange(len(graph.bias))
    best, done = np.zeros(len(nodes), np.int64), 0
    for first, second, coupling in graph.chunks():
        # Positive floats sort as their bits do. The link's number breaks ties, which rules out cycles.
        keys = np.abs(coupling).view(np.int32).astype(np.int64) << 32 | np.arange(done, done + len(coupling))
        np.maximum.at(best, first, keys)
        np.maximum.at(best, second, keys)
        done += len(coupling)
    link = best & 0xFFFFFFFF
    parent = np.where(best >> 32, graph.first[link] + graph.second[link] - nodes, nodes)
    if sizes is not None:
        follows = (parent[parent] == nodes) | (sizes <= np.maximum(SMALL_GROUP, sizes[parent] / SMALL_GROUP))
        parent = np.where(follows, parent, nodes)
    root = (parent[parent] == nodes) & (nodes <= parent)
    parent[root] = nodes[root]
    opposite = (graph.coupling[link] < 0) & ~root
    while not root[parent].all():
        progress.report("Choosing phasors")
        opposite, parent = opposite ^ opposite[parent], parent[parent]
    return Grouping((np.cumsum(root, dtype=np.int32) - 1)[parent], opposite)


def _merge(graph: Graph, grouping: Grouping) -> Graph:
    """The graph of the groups, whose cost differs from that of their members by a constant."""
    from scipy.sparse import coo_array, csr_array

    signs = 1 - 2 * grouping.opposite.astype(np.float32)
    bias = np.bincount(grouping.group, graph.bias * signs).astype(np.float32)
    total = csr_array((len(bias),) * 2, dtype=np.float32)
    for first, second, coupling in graph.chunks():
        i, j = grouping.group.take(first), grouping.group.take(second)
        signed = coupling * signs.take(first) * signs.take(second) * (i != j)
        total = total + coo_array((signed, (np.minimum(i, j), np.maximum(i, j))), total.shape).tocsr()
    links = total.tocoo()
    return Graph(links.row, links.col, links.data, bias)
