"""A scan averaged over small blocks in each slice, and the cost of choosing a reading for each block.

What the default method charges a block for its reading, and the solve under those costs.

The connected parts of a scan, and how well the echoes tell each part's reading from its swapped twin.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.dixon.graph import Graph, Settled, cohesive_groups, settle_coarse_to_fine
from picasso_gui.ppm.dixon.signal import Readings, blur, unit

BACKGROUND = 0.02
"""Signal below this share of a bright voxel's is not tissue."""
BLOCK_MM = 2.4
NEIGHBOURS = ((1, 0, 0), (0, 1, 0), (1, 1, 0), (1, -1, 0), (0, 0, 1))
GRADIENT_BLOCKS = 3.0
PHASOR_NOISE = 0.1
LARGEST_JUMP = 1.3
REGION_TOLL = 0.02
"""A link must hold by more than this to join regions, which those through noise do not."""

T = TypeVar("T", bound=np.generic)
LinkCost = Callable[[Complexes, Floats], Floats]
"""Maps Pᵢ·conj(Pⱼ) for the four pairs of readings (2, 2, x, y), and the links' weights (x, y), to costs."""


class Links(NamedTuple):
    graph: Graph
    tilt_if_alike: Floats
    """|c₀₀ − c₁₁|/4 of each link's cost table."""
    tilt_if_unlike: Floats
    """|c₀₁ − c₁₀|/4."""


def chosen(pairs: NDArray[T], choice: Bools) -> NDArray[T]:
    return np.where(choice, pairs[..., 1], pairs[..., 0])


def nearer(candidates: Complexes, phasor: Complexes) -> Bools:
    """True where candidate 1 is the nearer to `phasor`."""
    return np.asarray(((candidates[..., 1] - candidates[..., 0]) * phasor.conj()).real > 0)


def squared_jump(turns: Complexes, _weights: Floats) -> Floats:
    """The published |Pᵢ − Pⱼ|²."""
    return np.asarray(np.abs(turns - 1) ** 2)


def jump_beyond_gradient(turns: Complexes, weights: Floats) -> Floats:
    """|Pᵢ − Pⱼ| less the field's local gradient, rounded off at the noise; capped, as fields jump at air."""
    gradient = unit(blur((turns[0, 0] + turns[1, 1]) * weights, GRADIENT_BLOCKS))
    # Water-fat borders bend that estimate, so make it again from the pairs of readings that agree with it.
    agreement = np.exp(4 * ((turns * gradient.conj()).real - 1))
    gradient = unit(blur((turns * agreement).sum(axis=(0, 1)) * weights, GRADIENT_BLOCKS))
    return np.asarray(np.minimum(np.sqrt(np.abs(turns - gradient) ** 2 + PHASOR_NOISE**2), LARGEST_JUMP))


class Blocks:
    """Arrays here put the slice first: (z, x, y). Graph nodes are the `tissue` blocks, in that order."""

    def __init__(
        self, images: Complexes, gains: Floats, read: Callable[[Complexes], Readings], voxel_size: Floats
    ) -> None:
        """`gains` scale each echo, so that bright tissue is about 1."""
        self.plane = images.shape[:2]
        wanted = np.maximum(np.round(BLOCK_MM / voxel_size[:2]), 2)
        self.size = np.clip(np.array(self.plane) // 24, 1, wanted).astype(int)
        self.spacing = voxel_size * (*self.size, 1)
        readings, sizes = [], []
        for z in progress.track("Averaging voxels", range(images.shape[2])):
            echoes = self.shrink(images[:, :, z] * gains)
            readings.append(read(echoes))
            sizes.append(np.sqrt((np.abs(echoes) ** 2).mean(axis=-1)))
        self.readings = Readings(*map(np.stack, zip(*readings, strict=True)))
        signal = np.stack(sizes)
        self.tissue: Bools = signal >= min(BACKGROUND, signal.max())
        self.weights: Floats = np.minimum(signal, 1) * self.tissue

    def shrink(self, plane: Complexes) -> Complexes:
        for axis, size in enumerate(self.size):
            plane = np.add.reduceat(plane, np.arange(0, plane.shape[axis], size), axis)
        return np.asarray(plane / float(self.size.prod()))

    def enlarge(self, plane: NDArray[T]) -> NDArray[T]:
        return plane.repeat(self.size[0], axis=0).repeat(self.size[1], axis=1)[
            : self.plane[0], : self.plane[1]
        ]

    def on_grid(self, flags: Bools) -> Bools:
        """A flag for each node as a flag for each block."""
        grid = np.zeros_like(self.tissue)
        grid[self.tissue] = flags
        return grid

    def choice(self, states: Bools, candidates: Complexes) -> Bools:
        """At each voxel (x, y, z), the candidate nearest to the phasor of the nodes' `states`."""
        grid, choice = self.on_grid(states), np.empty(candidates.shape[:3], bool)
        for z in progress.track("Choosing phasors", range(len(grid))):
            choice[:, :, z] = self.slice_choice(grid[z], candidates[:, :, z], z)
        return choice

    def slice_choice(self, states: Bools, candidates: Complexes, z: int) -> Bools:
        """The same for slice `z`, from the states of all its blocks."""
        phasor = self.enlarge(chosen(self.readings.phasors[z], states) * self.weights[z])
        return nearer(candidates, blur(phasor, self.size.mean() / 2))

    def link(self, cost: LinkCost) -> Links:
        """Link each block to its ten neighbours, weighted by the weaker signal over the distance."""
        nodes = np.cumsum(self.tissue, dtype=np.int32).reshape(self.tissue.shape) - 1
        phasors = np.moveaxis(self.readings.phasors, -1, 0)
        bias = np.zeros_like(self.weights)
        links = []
        for z in progress.track("Comparing neighbours", range(len(nodes))):
            for dx, dy, dz in NEIGHBOURS if z + 1 < len(nodes) else NEIGHBOURS[:-1]:
                here, there = (z, _overlap(-dx), _overlap(-dy)), (z + dz, _overlap(dx), _overlap(dy))
                distance = max(float(np.linalg.norm(self.spacing * (dx, dy, dz)) / self.spacing[:2].min()), 1)
                weights = np.minimum(self.weights[here], self.weights[there]) / distance
                turns = np.multiply(phasors[:, None, *here], phasors[None, :, *there].conj(), order="C")
                (c00, c01), (c10, c11) = cost(turns, weights) * (weights / 4)
                bias[here] += c00 + c01 - c10 - c11
                bias[there] += c00 + c10 - c01 - c11
                columns = nodes[here], nodes[there], c01 + c10 - c00 - c11, abs(c00 - c11), abs(c01 - c10)
                linked = weights > 0
                links.append([column[linked] for column in columns])
        first, second, coupling, *tilts = map(np.concatenate, zip(*links, strict=True))
        return Links(Graph(first, second, coupling, bias[self.tissue]), *tilts)

    def graph(self, fat_cost: float, misfit_cost: float) -> Graph:
        """The phasor is smooth, the reading fits the echoes, and fat has a cost."""
        graph = self._smoothness.graph
        misfit, fat = (
            np.diff(part)[..., 0][self.tissue]
            for part in (self.readings.misfits, self.readings.fat_fractions)
        )
        return replace(
            graph, bias=graph.bias - self.weights[self.tissue] * (misfit_cost * misfit + fat_cost * fat) / 2
        )

    def regions(self, states: Bools) -> Ints:
        """Number each node's region: the phasor is smooth across one, as it stands or all flipped."""
        graph, alike, unlike = self._smoothness
        same = states.take(graph.first) == states.take(graph.second)
        # Half of what a link loses when one end flips, against the better of keeping and flipping both.
        hold = np.where(same, alike + graph.coupling, unlike - graph.coupling)
        return cohesive_groups(replace(graph, coupling=hold - REGION_TOLL))

    @cached_property
    def _smoothness(self) -> Links:
        return self.link(jump_beyond_gradient)


def _overlap(shift: int) -> slice:
    """The places along an axis that are reached by a step of `shift`."""
    return slice(shift, None) if shift >= 0 else slice(shift)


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
