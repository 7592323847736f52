"""A scan averaged over small blocks in each slice, and the cost of choosing a reading for each block."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.ppm.dixon_graph import Graph
from picasso_gui.ppm.dixon_signal import Readings, read, unit

BACKGROUND = 0.02
"""Signal below this share of a bright voxel's is not tissue."""
BLOCK_MM = 2.4
NEIGHBOURS = ((1, 0, 0), (0, 1, 0), (1, 1, 0), (1, -1, 0), (0, 0, 1))
GRADIENT_BLOCKS = 3.0
PHASOR_NOISE = 0.1
LARGEST_JUMP = 1.3
MISFIT_COST = 2.0

T = TypeVar("T", bound=np.generic)
LinkCost = Callable[[Complexes, Floats], Floats]
"""Maps Pᵢ·conj(Pⱼ) for the four pairs of readings (2, 2, x, y), and the links' weights (x, y), to costs."""


def blur(plane: Complexes, sigma: float) -> Complexes:
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(plane, sigma, truncate=3))


def chosen(pairs: Complexes, choice: Bools) -> Complexes:
    return np.where(choice, pairs[..., 1], pairs[..., 0])


def nearer(candidates: Complexes, phasor: Complexes) -> Bools:
    """True where candidate 1 is the nearer to `phasor`."""
    return np.asarray(((candidates[..., 1] - candidates[..., 0]) * phasor.conj()).real > 0)


def squared_jump(turns: Complexes, _weights: Floats) -> Floats:
    """The published |Pᵢ − Pⱼ|²."""
    return np.asarray(np.abs(turns - 1) ** 2)


def jump_beyond_gradient(turns: Complexes, weights: Floats) -> Floats:
    """|Pᵢ − Pⱼ| less the field's local gradient, rounded off at the noise and capped, as fields do jump at air."""
    gradient = unit(blur((turns[0, 0] + turns[1, 1]) * weights, GRADIENT_BLOCKS))
    # Water-fat borders bend that estimate, so make it again from the pairs of readings that agree with it.
    agreement = np.exp(4 * ((turns * gradient.conj()).real - 1))
    gradient = unit(blur((turns * agreement).sum(axis=(0, 1)) * weights, GRADIENT_BLOCKS))
    return np.asarray(np.minimum(np.sqrt(np.abs(turns - gradient) ** 2 + PHASOR_NOISE**2), LARGEST_JUMP))


class Blocks:
    """Arrays here put the slice first: (z, x, y). Graph nodes are the `tissue` blocks, in that order."""

    def __init__(self, images: Complexes, gains: Floats, fat: Complexes, voxel_size: Floats) -> None:
        """`gains` scale each echo, so that bright tissue is about 1."""
        self.plane = images.shape[:2]
        wanted = np.maximum(np.round(BLOCK_MM / voxel_size[:2]), 2)
        self.size = np.clip(np.array(self.plane) // 24, 1, wanted).astype(int)
        self.spacing = voxel_size * (*self.size, 1)
        readings, sizes = [], []
        for z in progress.track("Averaging voxels", range(images.shape[2])):
            echoes = self.shrink(images[:, :, z] * gains)
            readings.append(read(echoes, fat))
            sizes.append(np.sqrt((np.abs(echoes) ** 2).mean(axis=-1)))
        self.readings = Readings(*map(np.stack, zip(*readings, strict=True)))
        signal = np.stack(sizes)
        self.tissue: Bools = signal >= min(BACKGROUND, signal.max())
        self.weights: Floats = np.minimum(signal, 1) * self.tissue

    def shrink(self, plane: Complexes) -> Complexes:
        for axis, size in enumerate(self.size):
            plane = np.add.reduceat(plane, np.arange(0, plane.shape[axis], size), axis) / np.float32(size)
        return plane

    def enlarge(self, plane: NDArray[T]) -> NDArray[T]:
        return plane.repeat(self.size[0], axis=0).repeat(self.size[1], axis=1)[: self.plane[0], : self.plane[1]]

    def on_grid(self, flags: Bools) -> Bools:
        """A flag for each node as a flag for each block."""
        grid = np.zeros_like(self.tissue)
        grid[self.tissue] = flags
        return grid

    def choice(self, states: Bools, candidates: Complexes) -> Bools:
        """At each voxel (x, y, z), the candidate nearest to the phasor that the nodes' `states` give there."""
        grid, choice = self.on_grid(states), np.empty(candidates.shape[:3], bool)
        for z in progress.track("Choosing phasors", range(len(grid))):
            phasor = self.enlarge(chosen(self.readings.phasors[z], grid[z]) * self.weights[z])
            choice[:, :, z] = nearer(candidates[:, :, z], blur(phasor, self.size.mean() / 2))
        return choice

    def graph(self, cost: LinkCost) -> Graph:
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
                linked = weights > 0
                links.append((nodes[here][linked], nodes[there][linked], (c01 + c10 - c00 - c11)[linked]))
        first, second, coupling = map(np.concatenate, zip(*links, strict=True))
        return Graph(first, second, coupling, bias[self.tissue])

    @cached_property
    def evidence(self) -> Graph:
        """What the data say: the phasor is smooth, and neither water nor fat is negative."""
        return self._charged(self.graph(jump_beyond_gradient), MISFIT_COST * self.readings.misfits)

    def leaning_to_water(self, fat_cost: float) -> Graph:
        return self._charged(self.evidence, fat_cost * self.readings.fat_fractions)

    def _charged(self, graph: Graph, costs: Floats) -> Graph:
        saving = self.weights * (costs[..., 0] - costs[..., 1])
        return replace(graph, bias=graph.bias + saving[self.tissue] / 2)


def _overlap(shift: int) -> slice:
    """The places along an axis that are reached by a step of `shift`."""
    return slice(shift, None) if shift >= 0 else slice(shift)
