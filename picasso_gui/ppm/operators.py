"""The matrix L of measured differences, applied without being built."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import coo_array

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.solver import Weights

PAIRS_AT_ONCE = 2**20
STATES_AT_ONCE = 32


def memory_needed(n: int, m: int, pairs: int) -> float:
    """Peak bytes to solve a problem of this size."""
    return 100.0 * pairs + 1000.0 * n + 4.0 * n * m * (min(m, STATES_AT_ONCE) + 12)


def modulo(values: Ints, m: int) -> Ints:
    """values % m, several times faster: numpy vectorises only the division."""
    return values - values // m * m


@dataclass(frozen=True, eq=False)
class Differences:
    """Measurements y[e] ≈ x[i[e]] − x[j[e]] mod m of n variables, with 0 ≤ y < m and i ≠ j.

    Block (i, j) of L holds 1 where a − b ≡ y, less the block's mean: up to a factor, the log-likelihood
    of the states (a, b) under random corruption.
    """

    i: Ints
    j: Ints
    y: Ints
    n: int
    m: int

    @cached_property
    def degrees(self) -> Floats:
        counts = np.zeros(self.n, np.float32)
        for i, j, _ in self._batches():
            counts += np.bincount(i, minlength=self.n) + np.bincount(j, minlength=self.n)
        return counts

    @property
    def dense(self) -> bool:
        """Whether an n×n table costs no more than the measurements do."""
        return self.n**2 <= 12 * len(self.y)

    def residuals(self, states: Ints) -> Ints:
        """Zero for each measurement that agrees with `states`."""
        return modulo(self.y - states.take(self.i) + states.take(self.j), self.m)

    def agreement(self, states: Ints) -> float:
        return 1 - int(np.count_nonzero(self.residuals(states))) / len(self.y)

    def restricted(self, variables: Ints, pairs: Ints) -> Self:
        """The problem of some `pairs` alone, renumbered to the sorted `variables` that they join."""
        i, j = (np.searchsorted(variables, ends[pairs]).astype(ends.dtype) for ends in (self.i, self.j))
        return type(self)(i, j, self.y[pairs], len(variables), self.m)

    def times(self, weights: Weights) -> Weights:
        """L z: each measurement passes on its partner's weights, shifted by the difference."""
        # shifts[j, s, a] is weights[j, a + s].
        shifts = sliding_window_view(np.hstack([weights, weights[:, :-1]], dtype=np.float32), self.m, axis=1)
        votes = np.zeros((self.n, self.m), np.float32)
        for first in range(0, self.m, STATES_AT_ONCE):
            states = slice(first, first + STATES_AT_ONCE)
            table = np.ascontiguousarray(shifts[:, :, states]).reshape(self.n * self.m, -1)
            for selector in self._selectors:
                progress.report("Iterating")
                votes[:, states] += selector @ table
        votes -= votes.mean(axis=1, keepdims=True)
        return votes

    def at_frequency(self, k: int) -> Callable[[Complexes], Complexes]:
        """The Hermitian n×n matrix by which L acts on the k-th Fourier coefficient of every row."""
        phasors = np.exp(-2j * np.pi * k * np.arange(self.m) / self.m).astype(np.complex64)
        if not self.dense:
            return self._sparse_product(phasors)
        half = np.empty((self.n, self.n), np.complex64)
        # np.zeros would leave the page faults to np.add.at, which holds the GIL.
        for part in progress.track("Finding a start", np.array_split(half, 1 + half.size // PAIRS_AT_ONCE)):
            part[:] = 0
        for i, j, y in self._batches():
            np.add.at(half.ravel(), i.astype(np.intp) * self.n + j, phasors.take(y))
        return lambda vector: half @ vector + (vector.conj() @ half).conj()

    def fewest_partners(self) -> int:
        """The least degree, not counting repeats. Takes n² bytes."""
        measured = np.zeros((self.n, self.n), bool)
        for i, j, _ in self._batches():
            measured.ravel()[i.astype(np.intp) * self.n + j] = True
        return int(np.bitwise_count(np.packbits(measured | measured.T, axis=1)).sum(axis=1).min())

    def neighbour_sum(self) -> Callable[[Floats], Floats]:
        """The adjacency matrix of the graph of measured pairs."""
        return self._sparse_product(np.ones(self.m))

    def _sparse_product(self, entry_for: Floats | Complexes) -> Callable[[Any], Any]:
        halves = [coo_array((entry_for.take(y), (i, j)), (self.n, self.n)) for i, j, y in self._batches()]
        mirrored = [(half, half.T) for half in halves]
        return lambda vector: sum(half @ vector + (other @ vector.conj()).conj() for half, other in mirrored)

    @cached_property
    def _selectors(self) -> list[Any]:
        """n × nm matrices that pick, for each measurement, its partner's row and shift."""
        ones = np.ones(min(len(self.y), PAIRS_AT_ONCE), np.float32)
        shape = self.n, self.n * self.m
        return [coo_array((ones[: len(i)], (i, j * self.m + s)), shape) for i, j, s in self._both_ways()]

    def _both_ways(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Each measurement as seen from either end: (variable, partner, partner's state less its own)."""
        for i, j, y in self._batches():
            yield i, j, (self.m - y) * (y > 0)
            yield j, i, y

    def _batches(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        for first in progress.track("Reading the measurements", range(0, len(self.y), PAIRS_AT_ONCE)):
            batch = slice(first, first + PAIRS_AT_ONCE)
            yield self.i[batch], self.j[batch], self.y[batch]
