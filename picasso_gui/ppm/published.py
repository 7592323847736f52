"""The projected power method for differences, as published (Chen & Candès, 2018)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.ppm.operators import Differences
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Step, Weights, iterate
from picasso_gui.ppm.spectral import low_rank

PAPER_MU = 10.0
"""In units of 1/σ₂(L)."""
GAUSSIAN_MU = 20.0
"""In units of 1/σₘ(L)."""


class PublishedRun(NamedTuple):
    column: Weights
    """The start, before it is scaled by μ and projected."""
    mu: float
    """That of the most strongly measured piece."""
    scales: Floats
    """Each variable's own μ over that one, as a column."""

    @property
    def start(self) -> Weights:
        return onto_simplex(self.column, self.mu)

    def steps(self, measured: Differences, start: Weights, max_steps: int) -> Iterator[Step]:
        def times(weights: Weights) -> Weights:
            return self.scales * measured.times(weights)

        # The start is within about 10/n of the centre, so a coarser tolerance would stop there.
        return iterate(times, onto_simplex, start, self.mu, max_steps=max_steps, tolerance=0.1 / measured.n)


def published_run(
    measured: Differences,
    piece_of: Ints,
    seed: int,
    *,
    gaussian: bool = False,
    factor: float | None = None,
) -> PublishedRun:
    """Each piece gets a start and a μ of its own: a column of L is zero outside one piece."""
    rng = np.random.default_rng([seed, 1])  # Apart from the draws of a simulation with this seed.
    column, sigmas = np.zeros((measured.n, measured.m), np.float32), np.zeros((measured.n, 1))
    parts = measured.parts(piece_of, np.unique(piece_of[measured.i])) if piece_of.any() else None
    for variables, part in parts or [(np.arange(measured.n), measured)]:
        column[variables], sigma2, sigma_m = low_rank(part, rng, tolerance=0 if gaussian else 1e-4)
        sigmas[variables] = sigma_m if gaussian else sigma2
    largest = float(sigmas.max())
    scales = (largest / np.where(sigmas > 0, sigmas, largest)).astype(np.float32)
    return PublishedRun(
        scales * column, (factor or (GAUSSIAN_MU if gaussian else PAPER_MU)) / largest, scales
    )
