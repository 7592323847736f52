"""The chance that a voxel's water and fat are not swapped.

The sign of the phase, on which scanners differ: the evidence from solving a scan with each sign.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.ppm.dixon.blocks import Blocks, chosen
from picasso_gui.ppm.dixon.echoes import MODEL_ERROR
from picasso_gui.ppm.dixon.signal import blur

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


# The weights turn each clue into log odds. They were set on subsets of the echoes of all five real scans.
RESIDUAL_WEIGHT, MISFIT_WEIGHT, SURFACE_WEIGHT, FAT_WEIGHT = 5.0, 4.0, 18.0, 4.0
CLEAR_SURFACE = 0.1
"""Fat under the skin is there or not: a larger excess than this proves no more."""
AS_STORED = 0.7
"""Prior log odds, since most files follow the toolbox's convention."""
STRONG_CHANCE = 0.9
"""Evidence that makes neither sign this likely is called weak."""
HARMLESS = 0.05
"""A sign that changes less than this share of the signal matters only to the field map."""
BODY = 0.12
"""Signal above this share of a bright voxel's is not noise or a ghost in the air."""
SKIN_BLOCKS = 3
"""About 8 mm, the depth of the fat under most people's skin."""


class Solution(NamedTuple):
    blocks: Blocks
    states: Bools
    residual: float
    """Of the best fits to single voxels. Two echoes always fit, and have 1."""

    def fat_fractions(self) -> Floats:
        return chosen(self.blocks.readings.fat_fractions, self.blocks.on_grid(self.states))

    def plausibility(self) -> float:
        """The model fits the echoes, fat lies under the skin, and there is rather less fat than more."""
        weights, fat = self.blocks.weights, self.fat_fractions()
        misfits = chosen(self.blocks.readings.misfits, self.blocks.on_grid(self.states))
        return float(
            SURFACE_WEIGHT * np.clip(_excess_at_surface(fat, weights), -CLEAR_SURFACE, CLEAR_SURFACE)
            - RESIDUAL_WEIGHT * np.log(self.residual)
            - MISFIT_WEIGHT * np.log(np.average(misfits, weights=weights) + MODEL_ERROR)
            - FAT_WEIGHT * np.average(fat, weights=weights)
        )


class SignEvidence(NamedTuple):
    log_odds: float
    """For the sign as stored, against the other."""
    differing: float
    """The share of the signal that is water with one sign and fat with the other."""

    @classmethod
    def between(cls, stored: Solution, conjugate: Solution) -> "SignEvidence":
        differs = (stored.fat_fractions() > 0.5) != (conjugate.fat_fractions() > 0.5)
        log_odds = AS_STORED + stored.plausibility() - conjugate.plausibility()
        return cls(log_odds, float(np.average(differs, weights=stored.blocks.weights)))

    @property
    def is_weak(self) -> bool:
        return max(self.chance(False), self.chance(True)) < STRONG_CHANCE

    def chance(self, is_conjugated: bool) -> float:
        """That this sign is the right one."""
        return float(1 + np.tanh((-1 if is_conjugated else 1) * self.log_odds / 2)) / 2

    def doubt(self, is_conjugated: bool) -> float:
        """The share of the signal that is expected to be swapped because this sign is wrong."""
        return (1 - self.chance(is_conjugated)) * self.differing

    def note(self, is_conjugated: bool, *, is_stated: bool) -> str:
        used = "the images are conjugated" if is_conjugated else "the images are used as stored"
        if self.is_weak and self.differing < HARMLESS:
            verdict = (
                "The evidence is weak. The other sign swaps little or nothing, but negates the field map."
            )
        elif self.is_weak:
            verdict = (
                f"The evidence is weak, and the other sign swaps {self.differing:.0%} of the signal: "
                "check that fat lies where it should, and reverse the precession if not."
            )
        elif self.chance(is_conjugated) > 0.5:
            verdict = "The scan clearly supports that."
        else:
            verdict = "The scan clearly supports the other sign: reverse the precession."
        return f"The sign of the phase is {'given' if is_stated else 'not stated'}, and {used}. {verdict}"


def _excess_at_surface(fat: Floats, weights: Floats) -> float:
    """How much higher `fat` (z, x, y) is just under the skin than deeper in; 0 if no skin is seen."""
    from scipy.ndimage import label, minimum_filter

    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1, 1] = in_plane[1, :, 1] = True
    dark, count = label(weights < BODY, in_plane)
    # Air reaches the edge of the slice; lungs and bone do not.
    is_air = np.zeros(count + 1, bool)
    is_air[dark[:, [0, -1]]] = is_air[dark[:, :, [0, -1]]] = True
    is_air[0] = False
    deep = minimum_filter(~is_air[dark], (1, *[2 * SKIN_BLOCKS + 1] * 2))
    outer, inner = fat[(dark == 0) & ~deep], fat[(dark == 0) & deep]
    return float(outer.mean() - inner.mean()) if outer.size and inner.size else 0.0
