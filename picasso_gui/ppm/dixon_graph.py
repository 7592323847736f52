"""One of two states a node, at the least total cost: PPM on ever finer versions of a graph."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Stop, Weights, iterate


@dataclass(frozen=True)
class Graph:
    """With s = ±1 for states 1 and 0, the cost is −Σ coupling·s[first]·s[second] − Σ bias·s."""

    first: Ints
    second: Ints
    coupling: Floats
    bias: Floats


def descend(graph: Graph, start: Floats) -> Iterator[tuple[Bools, Stop | None]]:
    from scipy.sparse import coo_array

    n = len(graph.bias)
    links = coo_array((graph.coupling, (graph.first, graph.second)), (n, n))

    def operator(weights: Weights) -> Weights:
        progress.report("Choosing phasors")
        signs = weights[:, 1] - weights[:, 0]
        pull = links @ signs + links.T @ signs + graph.bias
        return np.stack([-pull, pull], axis=1)

    for step in iterate(operator, onto_simplex, np.stack([1 - start, start], axis=1), max_steps=30):
        yield step.weights[:, 1] > 0.5, step.stop
