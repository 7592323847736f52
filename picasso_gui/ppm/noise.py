"""Simulated measurements."""

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Ints
from picasso_gui.ppm.operators import PAIRS_AT_ONCE, Differences


def random_corruption(truth: Ints, m: int, pi0: float, rng: np.random.Generator) -> Differences:
    """Every pair i > j once, row by row: the true difference with probability π₀, else a uniform draw."""
    n = len(truth)
    i, j, y = np.empty((3, n * (n - 1) // 2), np.int32)
    rows_at_once = max(1, PAIRS_AT_ONCE // n)
    for first in progress.track("Measuring", range(0, n, rows_at_once)):
        rows, columns = np.nonzero(np.tri(min(rows_at_once, n - first), n, first - 1, dtype=bool))
        batch = slice(start := first * (first - 1) // 2, start + len(rows))
        i[batch], j[batch] = rows + first, columns
        clean = rng.random(len(rows)) < pi0
        y[batch] = np.where(clean, (truth[i[batch]] - truth[columns]) % m, rng.integers(m, size=len(rows)))
    return Differences(i, j, y, n, m)
