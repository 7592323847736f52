"""The connected parts of a scan, and how well the echoes tell each part's reading from its swapped twin."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.dixon_blocks import Blocks, chosen
from picasso_gui.ppm.dixon_signal import blur, unit

CONNECTING_SIGNAL = 0.2
"""Blocks under this share of a bright one's signal, such as noise in the air, join no parts."""
FEWEST_BLOCKS = 20
"""A smaller part is left to its neighbours, since noise may decide its fit."""
MISFIT_FLOOR = 0.01
"""The search's grids leave about this much of a perfect signal."""
COST_WEIGHT = 20.0
"""Log odds for each unit that a swap costs a block. Chosen on generated vials and bodies."""
NOISE_COST, NOISE_SPREAD = 0.4, 7.0
"""Noise makes a swap cost up to roughness × (first + second/√blocks). Chosen on generated vials."""
BORDERED_SHARE = 0.2
"""A part with this share of both water and fat, in whole regions, has true borders."""


class Parts(NamedTuple):
    numbers: Ints
    """Of each node's part. Nodes in none have 0."""
    log_odds: Floats
    """For each part as it stands, against all of it swapped, with no preference for water."""
    costs: Floats
    """What that swap costs a block."""

    @classmethod
    def of(cls, blocks: Blocks, states: Bools, misfit_cost: float, ratio_weight: float) -> "Parts":
        """Water-fat borders count, and so does the ratio of the misfits, which is large in a clean scan."""
        from scipy.ndimage import label, maximum_filter

        # Only faces connect: through corners, specks of noise would join the parts.
        cores = label(blocks.weights > CONNECTING_SIGNAL)[0]
        cores[np.bincount(cores.ravel())[cores] < FEWEST_BLOCKS] = 0
        # A part takes its dim rim with it.
        numbers = maximum_filter(cores, (1, 3, 3))[blocks.tissue]
        weights, misfits = blocks.weights[blocks.tissue], blocks.readings.misfits[blocks.tissue]
        kept, swapped = (
            np.bincount(numbers, weights * (np.where(each, misfits[:, 1], misfits[:, 0]) + MISFIT_FLOOR))
            + 1e-12
            for each in (states, ~states)
        )
        cost = np.bincount(numbers, blocks.graph(0, misfit_cost).bias * np.where(states, 2, -2))
        size = np.bincount(numbers, weights) + 1e-12
        log_odds = COST_WEIGHT * cost / size + ratio_weight * np.log(swapped / kept)
        log_odds[0] = np.inf
        return cls(numbers, log_odds, cost / size)

    def chances(self, blocks: Blocks, states: Bools) -> Floats:
        """(z, x, y): the chance that each block is not swapped along with its whole part."""
        sizes = np.bincount(self.numbers, blocks.weights[blocks.tissue]) + 1e-12
        by_noise = self.costs.clip(0, self._noise_costs(blocks, states, sizes))
        by_part = (1 + np.tanh((self.log_odds - COST_WEIGHT * by_noise) / 2)) / 2
        # Dim tissue follows the parts around it, so it is no surer than they are.
        by_part[0] = np.average(by_part[1:], weights=sizes[1:]) if len(sizes) > 1 else 1
        chances = np.full_like(blocks.weights, by_part[0])
        chances[blocks.tissue] = by_part[self.numbers]
        return chances

    def _noise_costs(self, blocks: Blocks, states: Bools, sizes: Floats) -> Floats:
        """The solver fits the noise too, so a swap seems to cost even in a part with no water-fat border."""

        def blurred(values: Floats | Complexes, sigma: float) -> NDArray[Any]:
            return np.stack([blur(plane, sigma) for plane in values * blocks.weights])

        grid = blocks.on_grid(states)
        phasors = chosen(blocks.readings.phasors, grid)
        roughness, fatty = (
            np.bincount(self.numbers, (blocks.weights * each)[blocks.tissue]) / sizes
            for each in (np.abs(phasors - unit(blurred(phasors, 1))), blurred(grid - 0.5, 2) > 0)
        )
        uniformity = np.maximum(1 - np.minimum(fatty, 1 - fatty) / BORDERED_SHARE, 0)
        return np.asarray(roughness * (NOISE_COST * uniformity + NOISE_SPREAD / np.sqrt(sizes)))
