"""What the default method charges a block for its reading, and the solve under those costs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Bools
from picasso_gui.ppm.dixon_blocks import Blocks
from picasso_gui.ppm.dixon_graph import Settled, settle_coarse_to_fine
from picasso_gui.ppm.dixon_parts import Parts


class Costs(NamedTuple):
    """Of a bright block, where a swap costs about 1 a link."""

    fat: float
    """It leans detached organs towards water."""
    misfit: float
    ratio: float
    """Log odds for each e-fold between the misfits of a whole part's two readings. Two echoes always fit."""


PAIR_COSTS = Costs(0.05, 2.0, 0.0)
TRAIN_COSTS = Costs(0.1, 1.5, 8.0)
"""Chosen on the liver, whose spleen swaps at a fat cost of 0.05, and the pelvis, which worsens at 0.15.

The ratio's weight was chosen on generated vials of water and oil.
"""
OVERRULING_ODDS = 0.7
"""Log odds, two to one, by which the echoes overrule the preference for water in a whole part."""
LEAN_FAT_COST = 1.0
NEARLY_ALL = 0.85
WEAK_EVIDENCE = 0.1
LARGE_REGION = 0.05


def settle_best(blocks: Blocks, costs: Costs) -> Iterator[Settled]:
    for step in _settle_towards_water(blocks, costs):
        if step.stop and costs.ratio:
            parts = Parts.of(blocks, step.states, costs.misfit, costs.ratio)
            yield step._replace(states=step.states ^ (parts.log_odds < -OVERRULING_ODDS)[parts.numbers])
        else:
            yield step


def _settle_towards_water(blocks: Blocks, costs: Costs) -> Iterator[Settled]:
    for step in settle_coarse_to_fine(blocks.graph(costs.fat, costs.misfit)):
        if step.stop and _seems_lean_and_swapped(blocks, step.states, costs):
            yield from settle_coarse_to_fine(blocks.graph(LEAN_FAT_COST, costs.misfit))
        else:
            yield step


def _seems_lean_and_swapped(blocks: Blocks, states: Bools, costs: Costs) -> bool:
    """Whether swapping everything would cost little, and a large region came out nearly all fat.

    A lean body has few water-fat borders to fix its sign, and is likelier than much fat with no water by it.
    """
    weights = blocks.weights[blocks.tissue] / blocks.weights.sum()
    if blocks.graph(0, costs.misfit).bias @ np.where(states, 2, -2) > WEAK_EVIDENCE * blocks.weights.sum():
        return False
    regions = blocks.regions(states)
    size, fat = np.bincount(regions, weights), np.bincount(regions, weights * states)
    return bool(((size > LARGE_REGION) & (fat > NEARLY_ALL * size)).any())
