"""Doubt about whole regions. On a thin graph every variable can fit its partners and still be far off."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.fitting import fit_noise
from picasso_gui.ppm.hard import leeway
from picasso_gui.ppm.operators import Differences, centred

_BUDGET = 40_000
"""Measurements to solve again, in 2 to 8 rounds."""


def steadiness(
    measured: Differences,
    states: Ints,
    piece_of: Ints,
    solve: Callable[[Differences, np.random.Generator], Ints],
    rng: np.random.Generator,
) -> Floats:
    """How often each state is found again from measurements simulated with the fitted noise (a bootstrap)."""
    m, count = measured.m, len(measured.y)
    _, piece_of = np.unique(piece_of, return_inverse=True)
    fit = fit_noise(measured, states, int(piece_of.max()) + 1)
    # The noise's own clean share is too cautious to simulate with.
    chances = replace(fit.noise, clean=min(fit.clean, 1)).chances
    found = []
    for _ in range(min(max(_BUDGET // count, 2), 8)):
        errors = rng.choice(m, count, p=chances)
        y = (states[measured.i] - states[measured.j] + errors) % m
        again = solve(replace(measured, y=y.astype(measured.y.dtype)), rng)
        found.append(with_the_most((again - states) % m, piece_of, m))
    shares: Floats = np.mean(found, axis=0)
    return shares


def tempered(measured: Differences, sure: Floats, steady: Floats) -> Floats:
    """Confidence, scaled down where its neighbourhood is less steady. One variable's count is noisy."""
    if steady.min() == 1:
        return sure
    neighbour_sum, degrees = measured.neighbour_sum(), np.maximum(measured.degrees, 1e-30)
    claimed = sure
    for _ in range(4):
        claimed, steady = ((each + neighbour_sum(each) / degrees) / 2 for each in (claimed, steady))
    scaled: Floats = sure * np.minimum(steady / np.maximum(claimed, 1e-30), 1)
    return scaled


def with_the_most(offsets: Ints, piece_of: Ints, m: int) -> Bools:
    """Whether each offset is within the leeway of the one that suits most of its piece."""
    keys = piece_of.astype(np.int64) * 3 * m + m + offsets
    around = np.sort(np.concatenate([keys - m, keys, keys + m]))
    support = np.searchsorted(around, keys + leeway(m), "right") - np.searchsorted(around, keys - leeway(m))
    leaders = np.lexsort((support, piece_of))[np.cumsum(np.bincount(piece_of)) - 1]
    near: Bools = np.abs(centred((offsets - offsets[leaders][piece_of]) % m, m)) <= leeway(m)
    # Where no two agree, the leader is arbitrary.
    return near & (support[leaders] > 1)[piece_of]
