"""Weighted least squares on a graph of differences: systems in its Laplacian."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, cg, splu

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints

_NARROW = 1000
"""A dense block of this many variables factorises in about 0.1 s."""
_WORK_PER_EDGE = 3000
"""Past that, the cube of the block's size may be this much an edge. Any square grid passes."""


@dataclass(frozen=True, eq=False)
class Graph:
    """Edges (i[e], j[e]) between n variables. They may repeat, in either direction."""

    i: Ints
    j: Ints
    n: int

    @cached_property
    def piece_of(self) -> Ints:
        labels: Ints = connected_components(self.matrix(np.ones(len(self.i))), directed=False)[1]
        return labels

    @cached_property
    def firsts(self) -> Ints:
        """The first variable of each piece."""
        return np.unique(self.piece_of, return_index=True)[1]

    def matrix(self, entries: Floats | Complexes) -> Any:
        return coo_array((entries, (self.i, self.j)), (self.n, self.n))

    def only(self, edges: Bools | Ints) -> "Graph":
        return Graph(self.i[edges], self.j[edges], self.n)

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
        """The cheapest edges that keep each piece together."""
        order = np.argsort(costs, kind="stable")
        ranked = self.only(order)
        # A sparse matrix would add up the costs of a repeated pair.
        pairs = np.minimum(ranked.i, ranked.j).astype(np.int64) * self.n + np.maximum(ranked.i, ranked.j)
        ranks = np.unique(pairs, return_index=True)[1]
        forest = minimum_spanning_tree(ranked.only(ranks).matrix(ranks + 1.0))
        chosen = np.zeros(len(costs), bool)
        chosen[order[forest.data.astype(int) - 1]] = True
        return chosen

    def is_narrow(self) -> bool:
        """Whether factorising is cheap. The bandwidth and the number of cycles both bound the dense block."""
        order = reverse_cuthill_mckee(self.matrix(np.ones(len(self.i))).tocsr())
        bandwidth = int(np.abs(self.differences(np.argsort(order).astype(float))).max())
        block = min(bandwidth, len(self.i) - self.n + len(self.firsts))
        return block <= _NARROW or block**3 <= _WORK_PER_EDGE * len(self.i)


class Factorised:
    """The Laplacian of some edges that span every piece, with each piece's first variable tied to 0.

    With `phasors` it is the connection Laplacian, whose null vector has those ratios along the edges.
    """

    def __init__(self, graph: Graph, weights: Floats, phasors: Complexes | None = None) -> None:
        progress.report("Solving least squares")
        self._graph, self._weights, used = graph, weights, weights > 0
        half = graph.only(used).matrix((weights if phasors is None else weights * phasors)[used])
        diagonal = graph.degrees(weights)
        diagonal[graph.firsts] += 1
        matrix = (diags_array(diagonal) - half - half.T.conj()).tocsc()
        # It is positive definite, so it needs no pivoting, which would undo the ordering.
        self.factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def fit(self, differences: Floats) -> Floats:
        """The values whose differences come nearest to these, or to each column of them."""
        progress.report("Solving least squares")
        values: Floats = self.factors.solve(self._graph.divergence((self._weights * differences.T).T))
        return values

    def log_determinant(self) -> float:
        return float(np.log(np.abs(self.factors.U.diagonal())).sum())


def fit_iteratively(graph: Graph, weights: Floats, differences: Floats, steps: int) -> Floats:
    """As `Factorised.fit`, but to about 1%, by at most `steps` of conjugate gradients."""
    n, half = graph.n, graph.matrix(weights)
    mirror = half.T
    # The small extra ties down a variable whose edges weigh nothing.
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
