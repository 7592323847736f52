"""The chance that a voxel's water and fat are not swapped."""

from collections.abc import Sequence

import numpy as np

from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.ppm.dixon_blocks import chosen
from picasso_gui.ppm.dixon_signal import blur

DOUBTFUL = 0.8
"""Confidence under this is marked."""
EVEN_MIXTURE = 0.1
NOTED_SHARE = 0.05
"""The edges of any body hold a few percent of doubtful signal."""
RIVAL_COSTS = ((0.3, 2.0, 1.0), (3.0, 0.3, 1.0))
"""Factors on the `Costs`. A region that flips under either hangs on a guess."""
NEAR_VOXELS = 3.0
INTERCEPT, WEIGHTS = -1.0, (-1.3, -5.5, -4.4, 8.8, 0.6)
"""Logistic regression on `clues`, fitted to the liver, the pelvis and two phantoms."""


def clues(
    candidates: Complexes,
    choice: Bools,
    smooth: Complexes,
    signal: Floats,
    fraction: Floats,
    rivals: Sequence[Bools],
) -> list[Floats]:
    """Of one slice. `smooth` is the phasor that was used, and `rivals` are the choices of other solves.

    They are the roughness of the chosen field, the rivals' dissent nearby and in the whole slice, the
    distance of the fat fraction from one half, and the signal.
    """
    gap = np.abs(candidates[..., 1] - candidates[..., 0]) ** 2
    scatter = np.abs(chosen(candidates, choice) - smooth) ** 2
    dissent = np.mean([rival != choice for rival in rivals], axis=0, dtype=np.float32)
    total = blur(gap * signal, NEAR_VOXELS) + 1e-6
    return [
        np.log(blur(scatter * signal, NEAR_VOXELS) / total + 0.01),
        blur(dissent * gap * signal, NEAR_VOXELS) / total,
        np.full_like(total, np.sqrt((dissent * gap * signal).sum() / total.sum())),
        np.abs(fraction - 0.5),
        np.log(signal + 0.02),
    ]


def chance_of_no_swap(found: Sequence[Floats]) -> Floats:
    log_odds = INTERCEPT + sum(weight * clue for weight, clue in zip(WEIGHTS, found, strict=True))
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2, np.float32)


def is_doubtful(confidence: Floats, fraction: Floats) -> Bools:
    """A nearly even mixture reads much the same when swapped, so its low confidence is no cause for alarm."""
    return np.asarray((confidence < DOUBTFUL) & (np.abs(fraction - 0.5) > EVEN_MIXTURE))


def doubt_notes(share: float) -> tuple[str, ...]:
    """From the share of the signal that is doubtful."""
    note = (
        f"{share:.0%} of the signal has a confidence under {DOUBTFUL:.0%}: "
        "water and fat may be swapped there. See the confidence map."
    )
    return (note,) * (share >= NOTED_SHARE)
