"""The probability that a voxel's water and fat are not swapped, alone or with its whole connected part."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.dixon.block_solver import COST_WEIGHT, BlockCosts, Blocks, ConnectedParts, take_chosen
from picasso_gui.ppm.dixon.signal import blur, unit_phasors

# The logistic model of a voxel, fitted to the liver, the pelvis and two phantoms.
_INTERCEPT, _WEIGHTS = -1.0, (-1.3, -5.5, -4.4, 8.8, 0.6)  # The features are listed in `voxel_confidence`.
_NEAR_VOXELS = 3.0  # Local features are pooled over a Gaussian of this σ.
RIVAL_COSTS = ((0.3, 2.0, 1.0), (3.0, 0.3, 1.0))  # Two more solves multiply the `BlockCosts` by these.

# The model of a connected part. The costs of noise were chosen on generated vials.
_NOISE_COST, _NOISE_SPREAD = 0.4, 7.0  # Noise makes a swap cost up to roughness × (first + second/√blocks).
_BORDERED_FRACTION = 0.2  # A part with this fraction of both water and fat, in whole regions, has borders.

# Thresholds for warnings, set by hand.
DOUBTFUL = 0.8  # A voxel with a lower confidence is marked.
_EVEN_MIXTURE = 0.1  # A fat fraction this close to one half is not marked, as a swap hardly changes it.
_NOTED_FRACTION = 0.05  # Less doubtful signal gets no note, since the edges of any body hold a few percent.


def voxel_confidence(
    candidates: Complexes,
    choice: Bools,
    smooth: Complexes,
    signal: Floats,
    fraction: Floats,
    rivals: Sequence[Bools],
) -> Floats:
    """Return the probability that each voxel of a slice is not swapped, by a logistic model.

    `smooth` is the phasor that was used, and `rivals` are the choices of other solves. The features are the
    roughness of the chosen field, the rivals' disagreement nearby and in the whole slice, the distance of the
    fat fraction from one half, and the signal.
    """
    gap = np.abs(candidates[..., 1] - candidates[..., 0]) ** 2
    scatter = np.abs(take_chosen(candidates, choice) - smooth) ** 2
    disagreement = np.mean([rival != choice for rival in rivals], axis=0, dtype=np.float32)
    total = blur(gap * signal, _NEAR_VOXELS) + 1e-6
    features = [
        np.log(blur(scatter * signal, _NEAR_VOXELS) / total + 0.01),
        blur(disagreement * gap * signal, _NEAR_VOXELS) / total,
        np.full_like(total, np.sqrt((disagreement * gap * signal).sum() / total.sum())),
        np.abs(fraction - 0.5),
        np.log(signal + 0.02),
    ]
    log_odds = _INTERCEPT + sum(weight * each for weight, each in zip(_WEIGHTS, features, strict=True))
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2, np.float32)


def part_confidence(blocks: Blocks, states: Bools, costs: BlockCosts) -> Floats:
    """Return the probability that each block (z, x, y) is not swapped together with its whole part."""
    parts = ConnectedParts.of(blocks, states, costs.misfit, costs.ratio)
    sizes = np.bincount(parts.labels, blocks.weights[blocks.tissue]) + 1e-12
    by_noise = parts.costs.clip(0, _noise_costs(blocks, states, parts.labels, sizes))
    by_part = (1 + np.tanh((parts.log_odds - COST_WEIGHT * by_noise) / 2)) / 2
    # Dim tissue follows the parts around it, so it gets their mean confidence.
    by_part[0] = np.average(by_part[1:], weights=sizes[1:]) if len(sizes) > 1 else 1
    probabilities = np.full_like(blocks.weights, by_part[0])
    probabilities[blocks.tissue] = by_part[parts.labels]
    return probabilities


def _noise_costs(blocks: Blocks, states: Bools, labels: Ints, sizes: Floats) -> Floats:
    """Estimate what swapping each part would cost through noise alone, since the solver fits that too."""

    def blurred(values: Floats | Complexes, sigma: float) -> NDArray[Any]:
        return np.stack([blur(plane, sigma) for plane in values * blocks.weights])

    grid = blocks.on_grid(states)
    phasors = take_chosen(blocks.candidates.phasors, grid)
    roughness, fatty = (
        np.bincount(labels, (blocks.weights * each)[blocks.tissue]) / sizes
        for each in (np.abs(phasors - unit_phasors(blurred(phasors, 1))), blurred(grid - 0.5, 2) > 0)
    )
    uniformity = np.maximum(1 - np.minimum(fatty, 1 - fatty) / _BORDERED_FRACTION, 0)
    return np.asarray(roughness * (_NOISE_COST * uniformity + _NOISE_SPREAD / np.sqrt(sizes)))


def is_doubtful(confidence: Floats, fraction: Floats) -> Bools:
    """Return where the confidence is low, and a swap would clearly change the fat fraction."""
    return np.asarray((confidence < DOUBTFUL) & (np.abs(fraction - 0.5) > _EVEN_MIXTURE))


def doubt_notes(fraction: float) -> tuple[str, ...]:
    """Return a warning if the doubtful `fraction` of the signal is large enough to matter."""
    note = (
        f"{fraction:.0%} of the signal has a confidence under {DOUBTFUL:.0%}: "
        "water and fat may be swapped there. See the confidence map."
    )
    return (note,) if fraction >= _NOTED_FRACTION else ()
