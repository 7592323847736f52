"""Two-point Dixon water-fat separation: PPM picks one of two phasors at each voxel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.ppm.dixon_graph import Graph, descend
from picasso_gui.ppm.dixon_signal import candidate_fractions, candidate_phasors, fat_phasors, unit, unmix
from picasso_gui.ppm.solver import Stop

__all__ = ["DixonProblem", "DixonStep", "Method", "WaterFat", "fat_phasors", "separate_water_fat"]

Method = Literal["best", "paper"]


@dataclass(frozen=True)
class WaterFat:
    """Float32 volumes (x, y, z); water and fat are magnitudes in the images' units."""

    water: Floats
    fat: Floats
    fat_fraction: Floats
    stop: Stop | None


@dataclass(frozen=True)
class DixonStep:
    """One PPM step. It is small; `choice()` builds the volume."""

    choice: Callable[[], Bools]
    """Returns (x, y, z): True where candidate 1, the fattier, is chosen."""
    regions: int
    """How many groups of voxels this step decided on. It grows as the solver goes from coarse to fine."""
    stop: Stop | None
    """Set on the last step only."""


class DixonProblem:
    """A checked scan: complex `images` (x, y, z, 2), seconds, tesla, mm. Bad input raises InputError.

    `candidates` (x, y, z, 2) holds both unit phasors, the more watery reading first. `tissue` (x, y, z) is False
    in the background. A choice is a boolean (x, y, z) array, True for candidate 1: `~choice` swaps all, and
    `choice ^ region_at(choice, voxel)` is a click. To reverse the precession, pass `images.conj()`.
    """

    def __init__(
        self, images: ArrayLike, echo_times: ArrayLike, field_strength: float, voxel_size: ArrayLike | None = None
    ) -> None:
        self.images = np.asarray(images, np.complex64)
        self.fat = fat_phasors(echo_times, field_strength)
        self.magnitude = np.abs(self.images).max(-1)
        scaled = self.images / self.magnitude.max()
        self.tissue = self.magnitude > 0.02 * np.percentile(self.magnitude, 99)
        fractions = candidate_fractions(np.abs(scaled) ** 2, self.fat)
        self.candidates = candidate_phasors(scaled[..., 1] * scaled[..., 0].conj(), fractions, self.fat)

    def settle(self, method: Method = "best") -> Iterator[DixonStep]:
        """Yield the choice as it settles; the last step is the answer."""
        nodes = np.arange(self.tissue.size).reshape(self.tissue.shape)
        i, j = np.append(nodes[1:], nodes[:, 1:]), np.append(nodes[:-1], nodes[:, :-1])
        p, m = self.candidates.reshape(-1, 2), self.magnitude.ravel()
        mean, half, w = p[:, 1] + p[:, 0], p[:, 1] - p[:, 0], np.minimum(m[i], m[j])
        bias = np.bincount(i, w * (half[i] * mean[j].conj()).real, len(m))
        bias += np.bincount(j, w * (half[j] * mean[i].conj()).real, len(m))
        graph = Graph(i, j, w * (half[i] * half[j].conj()).real, bias)
        for states, stop in descend(graph, np.full(len(m), 0.5)):
            yield DixonStep(partial(np.reshape, states, nodes.shape), len(m), stop)

    def phasor(self, choice: Bools) -> Complexes:
        """The chosen candidate at each voxel."""
        return np.where(choice, self.candidates[..., 1], self.candidates[..., 0])

    def separate(self, choice: Bools, stop: Stop | None = None) -> WaterFat:
        """Water and fat for any choice."""
        from scipy.ndimage import gaussian_filter

        phasor = unit(gaussian_filter(self.phasor(choice) * self.magnitude, (1.5, 1.5, 0)))
        water, fat = unmix(self.images, phasor, self.fat)
        return WaterFat(water, fat, fat / np.maximum(water + fat, 1e-30), stop)

    def region_at(self, choice: Bools, voxel: tuple[int, int, int]) -> Bools:
        """The voxels that a click should flip: bounded by jumps of the phasor or by background, where it is empty."""
        from scipy.ndimage import label

        labels = label(self.tissue & (choice == choice[voxel]))[0]
        return np.asarray((labels == labels[voxel]) & (labels > 0))


def separate_water_fat(
    images: ArrayLike,
    echo_times: ArrayLike,
    field_strength: float,
    voxel_size: ArrayLike | None = None,
    *,
    method: Method = "best",
) -> WaterFat:
    """Water and fat from two complex echoes (x, y, z, 2), with times in seconds, field in tesla and voxels in mm."""
    problem = DixonProblem(images, echo_times, field_strength, voxel_size)
    *_, last = problem.settle(method)
    return problem.separate(last.choice(), last.stop)
