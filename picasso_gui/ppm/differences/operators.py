"""The matrix L of measured differences, applied without being built.

Spectral starts. The blocks of L are circulant, so it splits into one n×n eigenproblem a frequency.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import coo_array

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Weights

PAIRS_AT_ONCE = 2**20
STATES_AT_ONCE = 32
_IN_CACHE = 2**15
_LEAST_CHANCE = 1e-12
"""Stands in for the zeros of P₀, as a share of its peak."""


def memory_needed(n: int, m: int, pairs: int) -> float:
    """Peak bytes to iterate with m weights a variable."""
    return 100.0 * pairs + 1000.0 * n + 50.0 * n * m + 4.0 * min(n * m, 2 * pairs) * min(m, STATES_AT_ONCE)


def modulo(values: Ints, m: int) -> Ints:
    """values % m, several times faster: numpy vectorises only the division."""
    return values - values // m * m


def centred(values: Ints, m: int) -> Ints:
    """The values mod m that lie nearest to 0."""
    return modulo(values + m // 2, m) - m // 2


@dataclass(frozen=True, eq=False)
class Differences:
    """Measurements y[e] = x[i[e]] − x[j[e]] + noise mod m of n variables, with 0 ≤ y < m and i ≠ j.

    Block (i, j) of L holds log P₀(y − a + b) for the states (a, b), less the block's mean. With no P₀ it
    holds 1 where a − b ≡ y, less the mean, which is the same up to a factor under random corruption.
    """

    i: Ints
    j: Ints
    y: Ints
    n: int
    m: int
    weights: Floats | None = None
    """Positive float32 factors for the blocks, about 1 for an ordinary measurement."""
    noise: Floats | None = None
    """P₀, if it is known: the chance of each error 0 … m−1. It may be lopsided and hold zeros."""

    @cached_property
    def degrees(self) -> Floats:
        """The weight of each variable's measurements."""
        counts = np.zeros(self.n, np.float32)
        for i, j, _, weights in self._batches():
            counts += np.bincount(i, weights, self.n) + np.bincount(j, weights, self.n)
        return counts

    def sum_of_squares(self) -> Floats:
        """Of the weights of each variable's measurements."""
        return self.degrees if self.weights is None else replace(self, weights=self.weights**2).degrees

    @property
    def mean_degree(self) -> float:
        return 2 * len(self.y) / self.n

    @property
    def dense(self) -> bool:
        """Whether an n×n table costs no more than the measurements do."""
        return self.n**2 <= 12 * len(self.y)

    @cached_property
    def gains(self) -> Complexes:
        """The factor that log P₀ puts on each frequency 0 … m/2."""
        if self.noise is None:
            return np.ones(self.m // 2 + 1, np.complex64)
        logs = np.log(np.maximum(self.noise, _LEAST_CHANCE * self.noise.max()))
        return np.fft.rfft(logs).conj().astype(np.complex64)

    def residuals(self, states: Ints) -> Ints:
        """Zero for each measurement that agrees with `states`."""
        residuals = np.empty(len(self.y), np.int32)
        for first in range(0, len(self.y), _IN_CACHE):
            part = slice(first, first + _IN_CACHE)
            gaps = self.y[part] - states.take(self.i[part]) + states.take(self.j[part])
            residuals[part] = modulo(gaps, self.m)
        return residuals

    def restricted(self, variables: Ints, pairs: Ints) -> Self:
        """The problem of some `pairs` alone, renumbered to the sorted `variables` that they join."""
        i, j = (np.searchsorted(variables, ends[pairs]).astype(ends.dtype) for ends in (self.i, self.j))
        weights = None if self.weights is None else self.weights[pairs]
        return replace(self, i=i, j=j, y=self.y[pairs], n=len(variables), weights=weights)

    def parts(self, label_of: Ints, wanted: Ints) -> Iterator[tuple[Ints, Self]]:
        """The variables and the problem of each wanted label. No measurement may join two labels."""

        def members(labels: Ints) -> Iterator[Ints]:
            order = np.argsort(labels, kind="stable")
            for start, end in np.searchsorted(labels[order], [wanted, wanted + 1]).T:
                yield order[start:end]

        for variables, pairs in zip(members(label_of), members(label_of[self.i]), strict=True):
            yield variables, self.restricted(variables, pairs)

    def thinned(self, every: int) -> Self:
        weights = None if self.weights is None else self.weights[::every]
        return replace(self, i=self.i[::every], j=self.j[::every], y=self.y[::every], weights=weights)

    def times(self, weights: Weights) -> Weights:
        """L z: each measurement passes on its partner's weights, blurred by log P₀ and shifted by y."""
        if self.noise is None:
            return self.passed_on(weights, weights)
        return self.passed_on(*blurred(weights, self.gains))

    def passed_on(self, to_i: Weights, to_j: Weights) -> Weights:
        """For each variable, the sum of its partners' rows, shifted by the differences, less the mean."""
        votes = np.zeros((self.n, self.m), np.float32)
        if to_i is to_j:
            self._add_votes(votes, to_i, slice(None))
        else:
            self._add_votes(votes, to_i, slice(0, None, 2))
            self._add_votes(votes, to_j, slice(1, None, 2))
        votes -= votes.mean(axis=1, keepdims=True)
        return votes

    def at_frequency(self, k: int) -> Callable[[Complexes], Complexes]:
        """The Hermitian n×n matrix by which L acts on the k-th Fourier coefficient of every row."""
        phasors = self.gains[k] * np.exp(-2j * np.pi * k * np.arange(self.m) / self.m).astype(np.complex64)
        if not self.dense:
            return self._sparse_product(phasors)
        half = np.empty((self.n, self.n), np.complex64)
        # np.zeros would leave the page faults to np.add.at, which holds the GIL.
        for part in progress.track("Finding a start", np.array_split(half, 1 + half.size // PAIRS_AT_ONCE)):
            part[:] = 0
        for i, j, entries in self._entries(phasors):
            np.add.at(half.ravel(), i.astype(np.intp) * self.n + j, entries)
        return lambda vector: half @ vector + (vector.conj() @ half).conj()

    def fewest_partners(self) -> int:
        """The least degree, not counting repeats. Takes n² bytes."""
        measured = np.zeros((self.n, self.n), bool)
        for i, j, *_ in self._batches():
            measured.ravel()[i.astype(np.intp) * self.n + j] = True
        return int(np.bitwise_count(np.packbits(measured | measured.T, axis=1)).sum(axis=1).min())

    def neighbour_sum(self) -> Callable[[Floats], Floats]:
        """The adjacency matrix of the graph of measured pairs."""
        return self._sparse_product(np.ones(self.m))

    def both_ways(self) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
        """Batches seen from i, then from j: (variable, partner, partner's state less its own, weight)."""
        ones = np.ones(min(len(self.y), PAIRS_AT_ONCE), np.float32)
        for i, j, y, given in self._batches():
            weights = ones[: len(y)] if given is None else given
            yield i, j, (self.m - y) * (y > 0), weights
            yield j, i, y, weights

    def _add_votes(self, votes: Weights, rows: Weights, ways: slice) -> None:
        # shifts[j, s, a] is rows[j, a + s].
        shifts = sliding_window_view(np.hstack([rows, rows[:, :-1]], dtype=np.float32), self.m, axis=1)
        for first in range(0, self.m, STATES_AT_ONCE):
            states = slice(first, first + STATES_AT_ONCE)
            if not self._few_shifts:
                table = np.ascontiguousarray(shifts[:, :, states]).reshape(self.n * self.m, -1)
            for selector, j, s in self._selectors[ways]:
                progress.report("Iterating")
                votes[:, states] += selector @ (shifts[j, s, states] if self._few_shifts else table)

    @property
    def _few_shifts(self) -> bool:
        """Whether a table of every shift of every row would hold many that no measurement picks."""
        return self.n * self.m > 2 * len(self.y)

    @cached_property
    def _selectors(self) -> list[tuple[Any, Ints | None, Ints | None]]:
        """Matrices that pick, for each measurement, its partner's row and shift."""
        return [
            (coo_array((weights, (i, np.arange(len(i), dtype=i.dtype))), (self.n, len(i))), j, s)
            if self._few_shifts
            else (coo_array((weights, (i, j * self.m + s)), (self.n, self.n * self.m)), None, None)
            for i, j, s, weights in self.both_ways()
        ]

    def _sparse_product(self, entry_for: Floats | Complexes) -> Callable[[Any], Any]:
        halves = [
            coo_array((entries, (i, j)), (self.n, self.n)) for i, j, entries in self._entries(entry_for)
        ]
        mirrored = [(half, half.T) for half in halves]
        return lambda vector: sum(half @ vector + (other @ vector.conj()).conj() for half, other in mirrored)

    def _entries(self, entry_for: Floats | Complexes) -> Iterator[tuple[Ints, Ints, Any]]:
        for i, j, y, weights in self._batches():
            yield i, j, entry_for.take(y) if weights is None else entry_for.take(y) * weights

    def _batches(self) -> Iterator[tuple[Ints, Ints, Ints, Floats | None]]:
        for first in progress.track("Reading the measurements", range(0, len(self.y), PAIRS_AT_ONCE)):
            part = slice(first, first + PAIRS_AT_ONCE)
            yield (
                self.i[part],
                self.j[part],
                self.y[part],
                None if self.weights is None else self.weights[part],
            )


def blurred(rows: Weights, gains: Complexes) -> tuple[Weights, Weights]:
    """The rows' circular convolutions with a kernel and its mirror image: one array if they are equal."""
    m, spectrum = rows.shape[1], np.fft.rfft(rows)
    forward = np.fft.irfft(spectrum * gains, m)
    symmetric = np.abs(gains.imag).max() <= 1e-6 * np.abs(gains).max()
    return forward, forward if symmetric else np.fft.irfft(spectrum * gains.conj(), m)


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
