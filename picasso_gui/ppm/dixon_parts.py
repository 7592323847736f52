"""The connected parts of a scan, and how well the echoes tell each part's reading from its swapped twin."""

from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.dixon_blocks import Blocks

CONNECTING_SIGNAL = 0.2
"""Blocks under this share of a bright one's signal, such as noise in the air, join no parts."""
FEWEST_BLOCKS = 20
"""A smaller part is left to its neighbours, since noise may decide its fit."""
MISFIT_FLOOR = 0.01
"""The search's grids leave about this much of a perfect signal."""
COST_WEIGHT = 20.0
"""Log odds for each unit that a swap costs a block. Chosen on generated vials and bodies."""


class Parts(NamedTuple):
    numbers: Ints
    """Of each node's part. Nodes in none have 0."""
    log_odds: Floats
    """For each part as it stands, against all of it swapped, with no preference for water."""

    @classmethod
    def of(cls, blocks: Blocks, states: Bools, misfit_cost: float, ratio_weight: float) -> "Parts":
        """Water-fat borders count, and so does the ratio of the misfits, which is large in a clean scan."""
        from scipy.ndimage import label, maximum_filter

        cores = label(blocks.weights > CONNECTING_SIGNAL, np.ones((3, 3, 3)))[0]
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
        return cls(numbers, log_odds)

    def chances(self, blocks: Blocks) -> Floats:
        """(z, x, y): the chance that each block is not swapped along with its whole part."""
        by_part = (1 + np.tanh(self.log_odds / 2)) / 2
        sizes = np.bincount(self.numbers, blocks.weights[blocks.tissue])[1:]
        # Dim tissue follows the parts around it, so it is no surer than they are.
        by_part[0] = np.average(by_part[1:], weights=sizes) if sizes.any() else 1
        chances = np.full_like(blocks.weights, by_part[0])
        chances[blocks.tissue] = by_part[self.numbers]
        return chances
