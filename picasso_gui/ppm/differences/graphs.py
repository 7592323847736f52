"""Algorithms on the graph of measurements: a mixing test, merging by votes, and Laplacian solvers.

Thin graphs need them, because power steps cross a chain or a bottleneck too slowly.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, cg, splu

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.differences.measurements import Differences

# These were set by hand.
_DENSE, _MIXING_ROUNDS = 0.6, 48
"""A graph mixes fast if each variable meets this fraction of all, or this many rounds level random values."""
_WAITING = 0.5
"""The fraction of groups, those with the weakest evidence, that skip a round of merging."""
_NARROW, _WORK_PER_EDGE = 1000, 3000
"""A dense block of 1,000 variables factorises in about 0.1 s. A larger one is accepted if its size cubed is
at most this much per edge, as on any square grid."""


@dataclass(frozen=True, eq=False)
class MeasurementGraph:
    """Edges (i[e], j[e]) between n variables. They may repeat, in either direction."""

    i: Ints
    j: Ints
    n: int

    @classmethod
    def of(cls, measured: Differences) -> "MeasurementGraph":
        return cls(measured.i, measured.j, measured.n)

    @cached_property
    def piece_of(self) -> Ints:
        return connected_components(self.matrix(np.ones(len(self.i))), directed=False)[1]

    @cached_property
    def firsts(self) -> Ints:
        """The first variable of each piece."""
        return np.unique(self.piece_of, return_index=True)[1]

    def matrix(self, entries: Floats | Complexes) -> Any:
        return coo_array((entries, (self.i, self.j)), (self.n, self.n))

    def subgraph(self, edges: Bools | Ints) -> "MeasurementGraph":
        return MeasurementGraph(self.i[edges], self.j[edges], self.n)

    def degrees(self, weights: Floats) -> Floats:
        return self._sums(self.i, weights) + self._sums(self.j, weights)

    def differences(self, values: Floats) -> Floats:
        return values.take(self.i, axis=0) - values.take(self.j, axis=0)

    def divergence(self, flows: Floats) -> Floats:
        """The transpose of `differences`."""
        if flows.ndim == 2:
            return np.column_stack([self.divergence(column) for column in flows.T])
        return self._sums(self.i, flows) - self._sums(self.j, flows)

    def _sums(self, ends: Ints, values: Floats) -> Floats:
        return np.asarray(np.bincount(ends, values, self.n), float)

    def spanning_forest(self, costs: Floats) -> Bools:
        """A mask of the edges of a minimum spanning forest."""
        order = np.argsort(costs, kind="stable")
        ranked = self.subgraph(order)
        # A sparse matrix would add up the costs of a repeated pair.
        pairs = np.minimum(ranked.i, ranked.j).astype(np.int64) * self.n + np.maximum(ranked.i, ranked.j)
        ranks = np.unique(pairs, return_index=True)[1]
        forest = minimum_spanning_tree(ranked.subgraph(ranks).matrix(ranks + 1.0))
        chosen = np.zeros(len(costs), bool)
        chosen[order[forest.data.astype(int) - 1]] = True
        return chosen

    def is_narrow(self) -> bool:
        """Whether factorising is cheap. The bandwidth and the number of cycles both bound the dense block."""
        order = reverse_cuthill_mckee(self.matrix(np.ones(len(self.i))).tocsr())
        bandwidth = int(np.abs(self.differences(np.argsort(order).astype(float))).max())
        block = min(bandwidth, len(self.i) - self.n + len(self.firsts))
        return block <= _NARROW or block**3 <= _WORK_PER_EDGE * len(self.i)


def mixes_fast(measured: Differences, rng: np.random.Generator) -> bool:
    """Test for one piece with no bottleneck: repeated averaging over neighbours must level random values."""
    if measured.degrees.min() == 0:
        return False
    if measured.dense and measured.min_neighbours() > _DENSE * measured.n:
        return True
    neighbour_sum = measured.neighbour_sum()
    values = rng.standard_normal(measured.n)
    for _ in progress.track("Checking the graph", range(_MIXING_ROUNDS)):
        values = neighbour_sum(values) / measured.degrees
        if np.ptp(values) < 1e-8:
            return True
    return False


def merge_by_votes(
    measured: Differences, guess: Ints, rng: np.random.Generator, width: int = 1
) -> tuple[Ints, Ints]:
    """Return states, and the piece of each variable, by merging ever larger groups (after Borůvka).

    In each round the groups with the strongest evidence each join the neighbour whose measurements agree most
    clearly on an offset. Ties keep `guess`. Clean measurements come out exact on any graph. Under smooth
    noise, the offsets in a bin of `width` states vote together, for their mean.
    """
    groups: Ints = np.arange(measured.n)
    states = guess.astype(np.int64)
    first, second, offsets = measured.i, measured.j, measured.residuals(states)
    weights = measured.weights
    while len(first):
        progress.report("Joining groups")
        between = Differences(first, second, offsets, int(groups.max()) + 1, measured.m, weights)
        joined, shifts = _find_roots(*_best_partners(between, rng, width))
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
    oriented = (np.where(between.i == low, between.y, -between.y) + width // 2) % m
    keys = (low * n + high) * m + oriented // width
    order = np.argsort(keys)
    progress.report("Joining groups")
    keys, weights = keys[order], np.ones(len(keys)) if between.weights is None else between.weights[order]
    runs = np.flatnonzero(_changes(keys))
    pairs, bins = np.divmod(keys[runs], m)
    mass = np.add.reduceat(weights, runs)
    offsets = np.rint(np.add.reduceat(weights * oriented[order], runs) / mass - width // 2).astype(int) % m
    progress.report("Joining groups")
    votes = mass + np.minimum(mass, 1) * (0.4 * (bins == 0) + 0.1 * rng.random(len(runs)))
    starts = np.flatnonzero(_changes(pairs))
    most = np.maximum.reduceat(votes, starts)
    won = votes == np.repeat(most, np.diff(starts, append=len(votes)))
    leads = most - np.maximum.reduceat(np.where(won, 0, votes), starts)
    winners = np.maximum.reduceat(np.where(won, offsets, 0), starts)
    ends = np.divmod(pairs[starts], n)
    progress.report("Joining groups")
    # Rank the pairs in one strict order, so that groups cannot choose each other in a cycle.
    order = np.argsort(leads)
    best = np.full(n, -1)
    for end in ends:
        np.maximum.at(best, end[order], np.arange(len(order)))
    own, chosen = np.arange(n), order[best]
    is_low = ends[0][chosen] == own
    waits = best < np.quantile(best[best >= 0], _WAITING, method="lower")
    partners = np.where(waits, own, np.where(is_low, ends[1][chosen], ends[0][chosen]))
    return partners, np.where(is_low, winners[chosen], -winners[chosen])


def _find_roots(partners: Ints, shifts: Ints) -> tuple[Ints, Ints]:
    """Find each group's tree, and its shift relative to the root, by pointer jumping."""
    own = np.arange(len(partners))
    is_root = (partners[partners] == own) & (own <= partners)
    partners, shifts = np.where(is_root, own, partners), np.where(is_root, 0, shifts)
    while not is_root[partners].all():
        partners, shifts = partners[partners], shifts + shifts[partners]
    return (np.cumsum(is_root) - 1)[partners], shifts


def _changes(ordered: Ints) -> Bools:
    changes: Bools = np.diff(ordered, prepend=-1) != 0
    return changes


class FactorisedLaplacian:
    """A sparse factorisation of the Laplacian of edges that span every piece.

    Each piece's first variable is fixed at 0. With `phasors` it is the connection Laplacian, whose null
    vector has those ratios along the edges.
    """

    def __init__(self, graph: MeasurementGraph, weights: Floats, phasors: Complexes | None = None) -> None:
        progress.report("Solving least squares")
        self._graph, self._weights, used = graph, weights, weights > 0
        half = graph.subgraph(used).matrix((weights if phasors is None else weights * phasors)[used])
        diagonal = graph.degrees(weights)
        diagonal[graph.firsts] += 1
        matrix = (diags_array(diagonal) - half - half.T.conj()).tocsc()
        # The matrix is positive definite, so it needs no pivoting, which would undo the ordering.
        self.factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def fit(self, differences: Floats) -> Floats:
        """Solve least squares for the values with these differences, or for each column of them."""
        progress.report("Solving least squares")
        return self.factors.solve(self._graph.divergence((self._weights * differences.T).T))

    def log_determinant(self) -> float:
        return float(np.log(np.abs(self.factors.U.diagonal())).sum())


def fit_iteratively(graph: MeasurementGraph, weights: Floats, differences: Floats, steps: int) -> Floats:
    """As `FactorisedLaplacian.fit`, but to about 1%, by at most `steps` of conjugate gradients."""
    n, half = graph.n, graph.matrix(weights)
    mirror = half.T
    # A small ridge keeps the system definite where a variable's edges have no weight.
    degrees = (half @ np.ones(n) + mirror @ np.ones(n)) * (1 + 1e-6) + 1e-3 * weights.mean()
    values: Floats = cg(
        LinearOperator((n, n), lambda v: degrees * v - half @ v - mirror @ v, dtype=float),
        graph.divergence(weights * differences),
        rtol=1e-2,
        maxiter=steps,
        M=LinearOperator((n, n), lambda v: v / degrees, dtype=float),
        callback=lambda _: progress.report("Iterating"),
    )[0]
    return values
