"""Spectral starts. The blocks of L are circulant, so it splits into one n×n eigenproblem a frequency."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.operators import Differences
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Weights


class LowRank(NamedTuple):
    column: Weights
    """A random column of the rank-m approximation of L, a row a variable."""
    sigma2: float
    """The second largest singular value of L."""
    sigma_m: float
    """The m-th largest. It settles late, so it needs a tolerance of 0."""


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
        for _ in range(2):  # Once is not enough in single precision.
            vector = vector - (found @ vector.conj()).conj() @ found
        length = float(np.linalg.norm(vector))
        values, mixtures = np.linalg.eigh(tridiagonal[: step + 1, : step + 1])
        if length * abs(mixtures[-1, -1]) <= tolerance * np.abs(values).max() or length <= 1e-6 * values[-1]:
            break
    return values, mixtures.T.astype(np.complex64) @ found


def low_rank(
    measured: Differences, rng: np.random.Generator, steps: int = 40, tolerance: float = 1e-4
) -> LowRank:
    """What the published start needs, from at most `steps` products with L."""
    n, m = measured.n, measured.m
    chosen = rng.integers(n)
    # (singular value, frequency, its term in the chosen column). Frequency m − k mirrors k.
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


def top_of_spectrum(measured: Differences, rng: np.random.Generator, count: int) -> Floats:
    """Estimates of the `count` largest eigenvalues of L, descending. Takes time in proportion to m."""
    found: list[float] = []
    for k in range(1, measured.m // 2 + 1):
        values, _ = lanczos(measured.at_frequency(k), measured.n, rng, steps=60, tolerance=0)
        found += values.tolist() * (1 if 2 * k == measured.m else 2)
    return np.sort(found)[::-1][:count]


class Phases(NamedTuple):
    angles: Floats
    """2π/m times each variable's estimated state."""
    signal: float
    """The eigenvalue in units of which noise alone gives 2."""

    @property
    def strength(self) -> float:
        """θ, where the eigenvalue is θ + 1/θ: the signal's own part, taken to be at least just visible."""
        return (max(self.signal, 2.05) + math.sqrt(max(self.signal, 2.05) ** 2 - 4)) / 2

    def states(self, m: int) -> Ints:
        states: Ints = np.rint(self.angles * m / (2 * np.pi)).astype(np.int32) % m
        return states

    def weights(self, m: int) -> Weights:
        """A start that is as sure as the angles are: their precision grows as the squared signal."""
        turns = np.linspace(0, 2 * np.pi, m, endpoint=False, dtype=np.float32)
        return onto_simplex(np.cos(self.angles[:, None] - turns), self.strength**2 / 2)


def phases(measured: Differences, rng: np.random.Generator) -> Phases:
    """The top eigenvector at frequency 1.

    Dividing by the degrees keeps it from gathering on the most measured variables.
    """
    scale = measured.degrees**-0.5
    times = measured.at_frequency(1)
    values, vectors = lanczos(lambda v: scale * times(scale * v), measured.n, rng, steps=50, tolerance=0.02)
    angles = -np.angle(vectors[-1])
    # The eigenvector's own phase is arbitrary: turn it so that the angles fall on states, not between them.
    angles -= np.angle(np.exp(1j * measured.m * angles).sum()) / measured.m
    noise = abs(measured.gains[1]) * np.sqrt((measured.sum_of_squares() * scale**4).mean())
    return Phases(angles, float(values[-1] / max(noise, 1e-12)))
