"""Angles from measurements of their differences, unrounded (angular synchronisation)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.notes import counted
from picasso_gui.ppm.differences import (
    Alignment,
    aligned,
    angle_fits,
    has_many_compact_pieces,
    piece_notes,
    steps_suffice,
)
from picasso_gui.ppm.differences.checks import checked_angles
from picasso_gui.ppm.differences.confidence import angle_confidence
from picasso_gui.ppm.differences.graphs import fit_iteratively
from picasso_gui.ppm.differences.least_squares import LEAST_SPREAD, Angles, wrapped
from picasso_gui.ppm.differences.operators import Differences
from picasso_gui.ppm.solver import Stop

_START_STATES = 360
"""PPM finds a start in whole degrees."""
_MOST_STEPS = 30
_GRADIENT_STEPS = 200
_SETTLED = 0.02
"""In spreads: the root mean square move at which reweighting stops."""


@dataclass(frozen=True, eq=False)
class AngleAlignment:
    angles: Floats
    """In radians, from 0 to 2π. The first variable of each piece is at 0."""
    confidence: Floats
    """The chance that each angle is within 1% of a turn, beside most of its piece; 0 if unmeasured."""
    disagreeing: Ints
    """The positions in the input of the measurements that are taken for outliers."""
    clean: float
    """The estimated share of the measurements that are not."""
    spread: float
    """The standard deviation of those, in radians, at the median weight."""
    pieces: int
    piece_of: Ints
    unmeasured: Ints
    stop: Stop
    steps: int
    notes: tuple[str, ...]


class _Solution(NamedTuple):
    angles: Floats
    confidence: Floats
    kept: Bools
    clean: float
    spread: float
    piece_of: Ints
    stop: Stop
    steps: int
    notes: tuple[str, ...] = ()


def align_angles(
    i: ArrayLike, j: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None, *, seed: int = 0
) -> AngleAlignment:
    """Find angles x from measurements y[e] ≈ x[i[e]] − x[j[e]] in radians, of which some may be outliers.

    The result is the least-squares fit to the others. `weights` are inverse variances, on any scale.
    """
    rounded, radians, counts = checked_angles(i, j, y, weights, _START_STATES)
    measured = Angles.of(rounded, radians)
    if rounded.weights is not None:
        # PPM counts weights as votes, but a precise measurement is as likely to be an outlier as any other.
        rounded = replace(rounded, weights=np.minimum(rounded.weights, 1))
    rng = np.random.default_rng(seed)
    graph, is_well_connected = measured.graph, steps_suffice(rounded, rng)
    if is_well_connected or has_many_compact_pieces(rounded, graph.piece_of) or not graph.is_narrow():
        found = _by_reweighting(measured, aligned(rounded, "best", seed, is_well_connected))
    else:
        found = _by_leaving_out(measured, rounded, rng)
    _, firsts = np.unique(found.piece_of, return_index=True)
    # Rounding error must not turn 0 into a full turn.
    angles = (found.angles - found.angles[firsts][found.piece_of] + LEAST_SPREAD) % math.tau - LEAST_SPREAD
    notes = piece_notes(len(firsts), counts) + found.notes
    if (widest := np.abs(radians).max()) > 2 * math.tau:
        notes += (
            f"y reaches {widest:g}, which is over two turns in radians. If it is in degrees, convert it.",
        )
    return AngleAlignment(
        angles=np.maximum(angles, 0),
        confidence=np.where(rounded.degrees > 0, found.confidence, 0),
        disagreeing=np.flatnonzero(counts)[~found.kept],
        clean=found.clean,
        spread=found.spread if found.spread > LEAST_SPREAD else 0.0,
        pieces=len(firsts),
        piece_of=found.piece_of,
        unmeasured=np.flatnonzero(rounded.degrees == 0),
        stop=found.stop,
        steps=found.steps,
        notes=notes,
    )


def _by_leaving_out(measured: Angles, rounded: Differences, rng: np.random.Generator) -> _Solution:
    fits = angle_fits(measured, rounded, rng)
    best = fits[0]
    notes: tuple[str, ...] = ()
    if unchecked := np.count_nonzero(~best.checked):
        notes = (
            f"No cycle confirms {counted(int(unchecked), 'measurement')}, so an error there cannot be seen.",
        )
    sure, clean = angle_confidence(measured, fits, rng), float(best.kept.mean())
    return _Solution(
        best.angles,
        sure,
        best.kept,
        clean,
        best.spread,
        measured.graph.piece_of,
        best.stop,
        best.rounds,
        notes,
    )


def _by_reweighting(measured: Angles, start: Alignment) -> _Solution:
    """PPM on the rounded values, then expectation maximisation. Here an outlier shows in its own residual."""
    state = math.tau / _START_STATES
    angles, clean, spread = (
        start.states * state,
        start.noise.clean,
        math.hypot(start.noise.spread, 0.5) * state,
    )
    residuals, weights = measured.residuals(angles), measured.weights
    steps, settled = 0, False
    while not settled and steps < _MOST_STEPS:
        # A heavy measurement gains its weight by steps, so that the others test it before it can move them.
        precisions = np.minimum(weights, 10.0**steps)
        widths = np.maximum(spread / np.sqrt(precisions), measured.rounding)
        exponents = np.minimum(np.square(residuals / widths) / 2, 60)
        inlier = clean * math.sqrt(math.tau) / widths * np.exp(-exponents)
        trust = inlier / (inlier + 1 - clean)
        moves = fit_iteratively(measured.graph, trust * precisions, residuals, _GRADIENT_STEPS)
        angles = angles + moves
        residuals = wrapped(residuals - measured.graph.differences(moves))
        free = max(trust.sum() - len(angles) + start.pieces, 0.1 * trust.sum())
        spread = max(math.sqrt(trust * precisions @ residuals**2 / free), LEAST_SPREAD)
        clean = min(float(trust.mean()), 1 - 1e-9)
        settled = bool(moves.std() < _SETTLED * spread and (precisions == weights).all())
        steps += 1
    # Among many outliers no one measurement is likely to be an inlier, yet those near the fit agree with it.
    kept = (trust > 0.5) | (np.abs(residuals) <= 3.5 * widths)
    stop = start.stop if settled else Stop.STEP_LIMIT
    return _Solution(angles, start.confidence, kept, clean, spread, start.piece_of, stop, start.steps + steps)
