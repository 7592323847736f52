"""Spectral starts, and the published method that continues from one (Chen & Candès, 2018).

The blocks of L are circulant, so it splits into one n×n eigenproblem per frequency.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.differences.operators import Differences
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import SolverStep, Weights, iterate

PAPER_MU, _GAUSSIAN_MU = 10.0, 20.0
"""The paper's μ: in units of 1/σ₂(L) under random corruption, and of 1/σₘ(L) under Gaussian noise."""

# These were set by hand.
LANCZOS_STEPS = 40
"""The limit on products with L for the published start."""
_ROUGH_STEPS, _ROUGH_TOLERANCE = 50, 0.02
"""The limit and the tolerance for the default start, which may be rough."""


class TopEigenvector(NamedTuple):
    angles: Floats
    """2π/m times each variable's estimated state."""
    signal: float
    """The top eigenvalue, scaled so that pure noise gives 2."""

    @property
    def strength(self) -> float:
        """The signal strength θ, where the eigenvalue is θ + 1/θ. It is floored just above 1."""
        return (max(self.signal, 2.05) + math.sqrt(max(self.signal, 2.05) ** 2 - 4)) / 2

    def states(self, m: int) -> Ints:
        states: Ints = np.rint(self.angles * m / (2 * np.pi)).astype(np.int32) % m
        return states

    @property
    def mu(self) -> float:
        """The scaling of the scores. The angles' precision grows as the squared signal strength."""
        return self.strength**2 / 2

    def scores(self, m: int) -> Floats:
        return np.cos(self.angles[:, None] - np.linspace(0, 2 * np.pi, m, endpoint=False, dtype=np.float32))

    def weights(self, m: int) -> Weights:
        return onto_simplex(self.scores(m), self.mu)


def top_eigenvector(measured: Differences, rng: np.random.Generator) -> TopEigenvector:
    """The default start: the top eigenvector at frequency 1.

    Normalising by the degrees keeps it from localising on the most measured variables.
    """
    n, scale, times = measured.n, measured.degrees**-0.5, measured.at_frequency(1)
    values, vectors = lanczos(lambda v: scale * times(scale * v), n, rng, _ROUGH_STEPS, _ROUGH_TOLERANCE)
    angles = -np.angle(vectors[-1])
    # The global phase is arbitrary, so rotate it until the angles fall on states, not between them.
    angles -= np.angle(np.exp(1j * measured.m * angles).sum()) / measured.m
    noise = abs(measured.gains[1]) * np.sqrt((measured.sum_of_squares() * scale**4).mean())
    return TopEigenvector(angles, float(values[-1] / max(noise, 1e-12)))


class LowRank(NamedTuple):
    column: Weights
    """A random column of the rank-m approximation of L, with one row per variable."""
    sigma2: float
    """The second largest singular value of L."""
    sigma_m: float
    """The m-th largest singular value. It converges slowly, so it needs a tolerance of 0."""


def low_rank_column(
    measured: Differences, rng: np.random.Generator, steps: int = LANCZOS_STEPS, tolerance: float = 1e-4
) -> LowRank:
    """Compute the published start and σ₂ and σₘ, from at most `steps` products with L."""
    n, m = measured.n, measured.m
    chosen = rng.integers(n)
    # Each term is (singular value, frequency, its part of the column). Frequency m − k mirrors k.
    terms: list[tuple[float, int, Complexes]] = []
    for k in range(1, m // 2 + 1):
        values, vectors = lanczos(measured.at_frequency(k), n, rng, steps, tolerance)
        for value, vector in zip(values.tolist(), vectors, strict=True):
            term = value * vector * vector[chosen].conj()
            terms += [(abs(value), k, term)] if 2 * k == m else [(abs(value), k, term / 2)] * 2
        terms = sorted(terms, key=lambda term: -term[0])[:m]
    spectrum = np.zeros((n, m // 2 + 1), np.complex64)
    for _, k, term in terms:
        spectrum[:, k] += term
    # The floor keeps μ finite where the measurements cancel out.
    return LowRank(np.fft.irfft(spectrum, m), max(terms[:2][-1][0], 1e-6), max(terms[-1][0], 1e-6))


class PublishedRun(NamedTuple):
    column: Weights
    """The start, before it is scaled by μ and projected."""
    mu: float
    """The μ of the most strongly measured piece."""
    scales: Floats
    """Each variable's own μ divided by `mu`, as a column."""

    @property
    def start(self) -> Weights:
        return onto_simplex(self.column, self.mu)

    def steps(self, measured: Differences, start: Weights, max_steps: int) -> Iterator[SolverStep]:
        def times(weights: Weights) -> Weights:
            return self.scales * measured.times(weights)

        # The start is within about 10/n of the centre, so a coarser tolerance would stop there.
        return iterate(times, onto_simplex, start, self.mu, max_steps=max_steps, tolerance=0.1 / measured.n)


def published_run(
    measured: Differences, piece_of: Ints, seed: int, *, gaussian: bool = False, factor: float | None = None
) -> PublishedRun:
    """Prepare the published method, with a start and a μ for each piece: a column of L covers only one."""
    # Use a stream independent of a simulation that has the same seed.
    rng = np.random.default_rng([seed, 1])
    column, sigmas = np.zeros((measured.n, measured.m), np.float32), np.zeros((measured.n, 1))
    parts = measured.parts(piece_of, np.unique(piece_of[measured.i])) if piece_of.any() else None
    for variables, part in parts or [(np.arange(measured.n), measured)]:
        column[variables], sigma2, sigma_m = low_rank_column(part, rng, tolerance=0 if gaussian else 1e-4)
        sigmas[variables] = sigma_m if gaussian else sigma2
    largest = float(sigmas.max())
    scales = (largest / np.where(sigmas > 0, sigmas, largest)).astype(np.float32)
    factor = factor or (_GAUSSIAN_MU if gaussian else PAPER_MU)
    return PublishedRun(scales * column, factor / largest, scales)


def top_of_spectrum(measured: Differences, rng: np.random.Generator, count: int) -> Floats:
    """Estimates of the `count` largest eigenvalues of L, descending. Takes time in proportion to m."""
    found: list[float] = []
    for k in range(1, measured.m // 2 + 1):
        values, _ = lanczos(measured.at_frequency(k), measured.n, rng, steps=60, tolerance=0)
        found += values.tolist() * (1 if 2 * k == measured.m else 2)
    return np.sort(found)[::-1][:count]


def lanczos(
    times: Callable[[Complexes], Complexes], n: int, rng: np.random.Generator, steps: int, tolerance: float
) -> tuple[Floats, Complexes]:
    """Ritz values, ascending, and vectors (rows) of a Hermitian matrix, from at most `steps` products.

    Unlike ARPACK it gives its best estimate when the steps run out, which is all that a start needs.
    """
    steps = min(steps, n)
    basis = np.empty((steps, n), np.complex64)
    tridiagonal = np.zeros((steps, steps))
    vector = rng.standard_normal(2 * n, np.float32).view(np.complex64)
    length = float(np.linalg.norm(vector))
    for step in range(steps):
        progress.report("Finding a start")
        basis[step] = vector / length
        vector = times(basis[step])
        tridiagonal[step, step] = np.vdot(basis[step], vector).real
        if step:
            tridiagonal[step, step - 1] = length
        found = basis[: step + 1]
        # Reorthogonalise twice, because once is not enough in single precision.
        for _ in range(2):
            vector = vector - (found @ vector.conj()).conj() @ found
        length = float(np.linalg.norm(vector))
        values, mixtures = np.linalg.eigh(tridiagonal[: step + 1, : step + 1])
        if length * abs(mixtures[-1, -1]) <= tolerance * np.abs(values).max() or length <= 1e-6 * values[-1]:
            break
    return values, mixtures.T.astype(np.complex64) @ found
