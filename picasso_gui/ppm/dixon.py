"""Two-point Dixon separation: PPM picks one of two phasors at each voxel (Zhang et al., MRM 2017)."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.errors import InputError
from picasso_gui.ppm.dixon_blocks import BACKGROUND, Blocks, blur, chosen, nearer, squared_jump
from picasso_gui.ppm.dixon_checks import checked_images, checked_timing, checked_voxel_size
from picasso_gui.ppm.dixon_graph import Settled, settle_coarse_to_fine, settle_plainly
from picasso_gui.ppm.dixon_signal import fat_phasors, read, unit, unmix
from picasso_gui.ppm.solver import Stop

__all__ = ["DixonProblem", "DixonStep", "Method", "WaterFat", "fat_phasors", "separate_water_fat"]

Method = Literal["best", "paper"]

USUAL_DECAY = 35.0
"""R₂* of soft tissue, per second."""
FAT_COST = 0.05
"""Of a bright block, where a swap costs about 1 a link. It leans detached organs towards water."""
LEAN_FAT_COST = 1.0
NEARLY_ALL = 0.85
WEAK_EVIDENCE = 0.1
LARGE_REGION = 0.05
SMOOTHING_VOXELS = 1.5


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
    """How many groups of voxels this step decided on. It falls as they merge, then grows as they part."""
    stop: Stop | None
    """Set on the last step only."""


class DixonProblem:
    """A checked scan: complex `images` (x, y, z, 2), seconds, tesla, mm. Bad input raises InputError.

    `candidates` (x, y, z, 2) holds both unit phasors, the more watery reading first. `tissue` (x, y, z) is
    False where `magnitude`, the stronger echo's, is background. A choice is a boolean (x, y, z) array, True
    for candidate 1: `~choice` swaps all, and `choice ^ region_at(choice, voxel)` is a click. To reverse the
    precession, pass `images.conj()`.
    """

    def __init__(
        self,
        images: ArrayLike,
        echo_times: ArrayLike,
        field_strength: float,
        voxel_size: ArrayLike | None = None,
    ) -> None:
        self._times, self.fat = checked_timing(echo_times, field_strength)
        self._voxel_size = checked_voxel_size(voxel_size)
        self.images = checked_images(images)
        self.magnitude: Floats = np.maximum(np.abs(self.images[..., 0]), np.abs(self.images[..., 1]))
        signal = self.magnitude[self.magnitude > 0]
        self._bright = float(np.percentile(signal[:: signal.size // 100_000 | 1], 99))
        self.tissue: Bools = self.magnitude > BACKGROUND * self._bright
        self.candidates: Complexes = np.empty_like(self.images)
        for plane in self._slices("Finding phasors"):
            self.candidates[plane] = read(self.images[plane] / self._bright, self.fat).phasors

    def settle(self, method: Method = "best") -> Iterator[DixonStep]:
        """Yield the choice as it settles; the last step is the answer."""
        if method == "best":
            blocks, steps = self._blocks, _settle_best(self._blocks)
        elif method == "paper":
            blocks = self._averaged(decay=0)
            steps = settle_plainly(blocks.link(squared_jump).graph)
        else:
            raise InputError(f"There is no method {method!r}. Choose {' or '.join(get_args(Method))}.")
        for step in steps:
            yield DixonStep(partial(blocks.choice, step.states, self.candidates), step.groups, step.stop)

    def phasor(self, choice: Bools) -> Complexes:
        """The chosen candidate at each voxel."""
        return chosen(self.candidates, choice)

    def separate(self, choice: Bools, stop: Stop | None = None) -> WaterFat:
        """Water and fat for any choice."""
        phasor = self.phasor(choice)
        water, fat = np.empty_like(self.magnitude), np.empty_like(self.magnitude)
        for plane in self._slices("Separating water and fat"):
            # Where the candidates meet, the magnitudes barely fix the mixture, so the neighbours know better.
            gap = np.abs(np.diff(self.candidates[plane])[..., 0])
            trust = self.magnitude[plane] / self._bright * (gap**2 + 0.01)
            smooth = unit(blur(phasor[plane] * trust, SMOOTHING_VOXELS))
            water[plane], fat[plane] = unmix(self.images[plane], smooth, self.fat)
        return WaterFat(water, fat, fat / np.maximum(water + fat, 1e-37), stop)

    def region_at(self, choice: Bools, voxel: tuple[int, int, int]) -> Bools:
        """The voxels that a click flips, bounded by jumps of the phasor or by background; none there."""
        from scipy.ndimage import binary_dilation, binary_erosion

        x, y, z = voxel
        if not all(0 <= place < size for place, size in zip(voxel, self.tissue.shape, strict=True)):
            raise InputError(f"Voxel {voxel} is outside the images, whose shape is {self.tissue.shape}.")
        blocks, region = self._blocks, np.zeros_like(self.tissue)
        clicked = (z, x // blocks.size[0], y // blocks.size[1])
        if not (self.tissue[x, y, z] and blocks.tissue[clicked]):
            return region
        weighted = self.phasor(choice) * self.magnitude
        averaged = np.stack([blocks.shrink(weighted[plane]) for plane in self._slices("Finding the region")])
        states = nearer(blocks.readings.phasors, averaged)[blocks.tissue]
        numbers = np.full(blocks.tissue.shape, -1)
        numbers[blocks.tissue] = blocks.regions(states)
        inside = numbers == numbers[clicked]
        # A border need not follow the blocks: along it, take the voxels that the flipped blocks would change.
        changed = blocks.choice(states ^ inside[blocks.tissue], self.candidates) != choice
        for plane, part in zip(self._slices("Finding the region"), inside, strict=True):
            core = binary_erosion(part | ~blocks.tissue[plane[2]], np.ones((3, 3), bool), border_value=1)
            reach = binary_dilation(part, np.ones((3, 3), bool))
            region[plane] = (
                blocks.enlarge(reach) & (blocks.enlarge(core) | changed[plane]) & self.tissue[plane]
            )
        return region

    @cached_property
    def _blocks(self) -> Blocks:
        return self._averaged(USUAL_DECAY)

    def _averaged(self, decay: float) -> Blocks:
        gains = np.exp(decay * (self._times - self._times.min())) / self._bright
        return Blocks(self.images, gains.astype(np.float32), self.fat, self._voxel_size)

    def _slices(self, activity: str) -> Iterator[tuple[slice, slice, int]]:
        return ((slice(None), slice(None), z) for z in progress.track(activity, range(self.images.shape[2])))


def _settle_best(blocks: Blocks) -> Iterator[Settled]:
    for step in settle_coarse_to_fine(blocks.graph(FAT_COST)):
        if step.stop and _seems_lean_and_swapped(blocks, step.states):
            yield from settle_coarse_to_fine(blocks.graph(LEAN_FAT_COST))
        else:
            yield step


def _seems_lean_and_swapped(blocks: Blocks, states: Bools) -> bool:
    """Whether swapping everything would cost little, and a large region came out nearly all fat.

    A lean body has few water-fat borders to fix its sign, and is likelier than much fat with no water by it.
    """
    weights = blocks.weights[blocks.tissue] / blocks.weights.sum()
    if blocks.graph(0).bias @ np.where(states, 2, -2) > WEAK_EVIDENCE * blocks.weights.sum():
        return False
    regions = blocks.regions(states)
    size, fat = np.bincount(regions, weights), np.bincount(regions, weights * states)
    return bool(((size > LARGE_REGION) & (fat > NEARLY_ALL * size)).any())


def separate_water_fat(
    images: ArrayLike,
    echo_times: ArrayLike,
    field_strength: float,
    voxel_size: ArrayLike | None = None,
    *,
    method: Method = "best",
) -> WaterFat:
    """Water and fat from two complex echoes (x, y, z, 2). Units are seconds, tesla and millimetres."""
    problem = DixonProblem(images, echo_times, field_strength, voxel_size)
    (last,) = deque(problem.settle(method), maxlen=1)
    return problem.separate(last.choice(), last.stop)
