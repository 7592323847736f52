"""align_differences against the published method on a sparse nm×nm matrix."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from benchmarks.common import Row, timed
from picasso_gui import align_differences
from picasso_gui.ppm.noise import random_corruption
from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.theory import corruption_threshold, misclassified


def published(i, j, y, m):
    """Build L, start from up to 20 block power steps, and project until the states stay put."""
    rng = np.random.default_rng(0)
    n = max(i.max(), j.max()) + 1
    states = np.arange(m, dtype=np.int32)
    rows = (i[:, None] * m + (states + y[:, None]) % m).ravel()
    columns = (j[:, None] * m + states).ravel()
    half = csr_array((np.ones(len(rows)), (rows, columns)), (n * m, n * m))
    matrix = half + half.T

    def times(block):
        product = (matrix @ block).reshape(n, m, -1)
        return (product - product.mean(axis=1, keepdims=True)).reshape(block.shape)

    basis, before = np.linalg.qr(rng.standard_normal((n * m, m)))[0], 0
    for _ in range(20):
        product = times(basis)
        core = basis.T @ product
        singular = np.linalg.svd(core, compute_uv=False)
        if np.allclose(singular[:-1], before, rtol=1e-3):
            break
        basis, before = np.linalg.qr(product)[0], singular[:-1]
    mu = 10 / singular[1]
    weights = onto_simplex((product @ basis[rng.integers(n * m)]).reshape(n, m), mu)
    for _ in range(100):
        weights, previous = onto_simplex(times(weights.ravel()).reshape(n, m), mu), weights
        if np.abs(weights - previous).max() < 0.02:
            break
    return weights.argmax(axis=1)


def measure():
    for n, m, near in [(1000, 10, 1.3), (600, 30, 1.6)]:
        threshold = corruption_threshold(n, m).value
        for pi0 in (near * threshold, 0.3):
            rng = np.random.default_rng(1)
            truth = rng.integers(m, size=n)
            measured = random_corruption(truth, m, pi0, rng)
            edges = measured.i, measured.j, measured.y, m
            seconds, ours = timed(partial(align_differences, *edges), repeats=5)
            baseline, theirs = timed(partial(published, *edges))
            yield Row(
                f"`align_differences`, n={n:,}, m={m}, π₀={pi0:.3f} ({pi0 / threshold:.1f}× the threshold)",
                f"{misclassified(ours.states, truth, m)} wrong, {seconds * 1000:.0f} ms, "
                f"{baseline / seconds:.0f}× faster",
                f"published sparse method: {misclassified(theirs, truth, m)} wrong, {baseline:.2f} s",
                "exact, 20× faster",
            )
