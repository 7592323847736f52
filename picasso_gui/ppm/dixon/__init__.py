"""Dixon separation: PPM picks one of two phasors of the field at each voxel (Zhang et al., MRM 2017)."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats
from picasso_gui.errors import InputError
from picasso_gui.ppm.dixon import confidence
from picasso_gui.ppm.dixon.blocks import (
    BACKGROUND,
    PAIR_COSTS,
    TRAIN_COSTS,
    Blocks,
    Costs,
    Parts,
    chosen,
    nearer,
    settle_best,
    squared_jump,
)
from picasso_gui.ppm.dixon.confidence import HARMLESS, STRONG_CHANCE, SignEvidence, Solution
from picasso_gui.ppm.dixon.echoes import EchoTrain, find_alternation
from picasso_gui.ppm.dixon.graph import Settled, settle_plainly
from picasso_gui.ppm.dixon.signal import (
    SAFE_ASYMMETRY,
    EchoPair,
    Fit,
    asymmetry,
    blur,
    checked_images,
    checked_timing,
    checked_voxel_size,
    fat_phasors,
    unit,
)
from picasso_gui.ppm.solver import Stop

__all__ = ["DixonProblem", "DixonStep", "Method", "WaterFat", "fat_phasors", "separate_water_fat"]

Method = Literal["best", "paper"]
Precession = Literal["auto", "clockwise", "anticlockwise"]

USUAL_DECAY = 35.0
"""R₂* of soft tissue, per second. Two echoes cannot measure it."""
SMOOTHING_VOXELS = 1.5
SAMPLED_VOXELS, SAMPLED_SIGNAL = 400, 0.2
"""So many voxels, of at least this share of a bright one's signal, show whether echoes are bipolar."""
SIGN_SLICES = 3
"""The sign of the phase is judged on this many neighbouring slices, or on all if that costs no more."""


@dataclass(frozen=True)
class WaterFat:
    """Float32 volumes (x, y, z); water and fat are magnitudes in the images' units."""

    water: Floats
    fat: Floats
    fat_fraction: Floats
    stop: Stop | None
    field_map: Floats
    """In hertz. With evenly spaced echoes it wraps every 1/spacing."""
    r2star: Floats | None
    """Per second; None with two echoes."""
    _problem: "DixonProblem" = field(repr=False)
    _choice: Bools = field(repr=False)

    @cached_property
    def confidence(self) -> Floats:
        """The chance that a voxel is not swapped. It takes two more solves, so it waits until it is read."""
        slices = progress.track("Judging the result", range(self._choice.shape[2]))
        judge = self._problem.slice_confidence
        return np.stack([judge(self._choice[..., z], self.fat_fraction[..., z], z) for z in slices], axis=-1)

    @cached_property
    def doubtful_share(self) -> float:
        """Of the tissue's signal, so that noise in the air does not count."""
        signal = self._problem.magnitude * self._problem.tissue
        return float(
            signal[confidence.is_doubtful(self.confidence, self.fat_fraction)].sum(dtype=float)
            / signal.sum(dtype=float)
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self._problem.notes, *confidence.doubt_notes(self.doubtful_share))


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
    """A checked scan: complex `images` (x, y, z, echoes), seconds, tesla, mm. Bad input raises InputError.

    `candidates` (x, y, z, 2) holds both unit phasors, the more watery reading first. `tissue` (x, y, z) is
    False where `magnitude`, the strongest echo's, is background. A choice is a boolean (x, y, z) array, True
    for candidate 1: `~choice` swaps all, and `choice ^ region_at(choice, voxel)` is a click. The images are
    taken as clockwise; `oriented_problem` finds their sign.
    """

    def __init__(
        self,
        images: ArrayLike,
        echo_times: ArrayLike,
        field_strength: float,
        voxel_size: ArrayLike | None = None,
    ) -> None:
        self._voxel_size = checked_voxel_size(voxel_size)
        self.images = checked_images(images)
        times, tesla = checked_timing(echo_times, field_strength, self.images.shape[-1])
        self.magnitude: Floats = reduce(np.maximum, map(np.abs, np.moveaxis(self.images, -1, 0)))
        signal = self.magnitude[self.magnitude > 0]
        self._bright = float(np.percentile(signal[:: signal.size // 100_000 | 1], 99))
        self.tissue: Bools = self.magnitude > BACKGROUND * self._bright
        self.notes: tuple[str, ...] = ()
        self.is_conjugated = False
        self._sign_doubt, self._residual = 0.0, 1.0
        self.model: EchoPair | EchoTrain
        if len(times) == 2:
            self.model, self._costs, self._decay = EchoPair(times, tesla), PAIR_COSTS, USUAL_DECAY
        else:
            if (np.diff(times) < 0).any():
                self.images = self.images[..., np.argsort(times)]
            self.model, self._costs, self._decay = EchoTrain(np.sort(times), tesla), TRAIN_COSTS, 0.0
            self._correct_bipolar(self.model)

    @cached_property
    def candidates(self) -> Complexes:
        candidates = np.empty((*self.tissue.shape, 2), np.complex64)
        for plane in self._slices("Finding phasors"):
            candidates[plane] = self.model.read(self.images[plane] / self._bright).phasors
        return candidates

    def settle(self, method: Method = "best") -> Iterator[DixonStep]:
        """Yield the choice as it settles; the last step is the answer."""
        if method == "best":
            blocks, steps = self._blocks, iter(self._best)
        elif method == "paper":
            if isinstance(self.model, EchoTrain):
                raise InputError("The published method takes two echoes. Choose two, or the default method.")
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
        maps = np.empty((len(Fit._fields), *self.tissue.shape), np.float32)
        for plane in self._slices("Separating water and fat"):
            for volume, values in zip(maps, self.fit_slice(choice[plane], plane[2]), strict=True):
                if values is not None:
                    volume[plane] = values
        fit = Fit(*maps)
        r2star = fit.r2star if isinstance(self.model, EchoTrain) else None
        return WaterFat(fit.water, fit.fat, fit.fat_fraction, stop, fit.field, r2star, self, choice.copy())

    def fit_slice(self, choice: Bools, z: int) -> Fit:
        """The maps of slice `z`, for its `choice` (x, y)."""
        fit = self.model.fit(self.images[:, :, z] / self._bright, self._smoothed(choice, z))
        return fit._replace(water=fit.water * self._bright, fat=fit.fat * self._bright)

    def slice_confidence(self, choice: Bools, fat_fraction: Floats, z: int) -> Floats:
        """The chance that each voxel of slice `z` is not swapped; 0 in the background."""
        candidates, signal = self.candidates[:, :, z], np.minimum(self.magnitude[:, :, z] / self._bright, 1)
        rivals = [self._blocks.slice_choice(grid[z], candidates, z) for grid in self._rivals]
        clues = confidence.clues(candidates, choice, self._smoothed(choice, z), signal, fat_fraction, rivals)
        chance = np.minimum(confidence.chance_of_no_swap(clues), self._blocks.enlarge(self._part_chances[z]))
        return np.asarray(chance * (1 - self._sign_doubt) * self.tissue[:, :, z])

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
        return self._averaged(self._decay)

    @cached_property
    def _best(self) -> list[Settled]:
        return list(settle_best(self._blocks, self._costs))

    @cached_property
    def _rivals(self) -> list[Bools]:
        """The blocks' states in the default solution, and under other plausible costs."""
        others = (Costs(*np.multiply(self._costs, factors).tolist()) for factors in confidence.RIVAL_COSTS)
        lasts = [self._best[-1], *(deque(settle_best(self._blocks, costs), maxlen=1)[0] for costs in others)]
        return [self._blocks.on_grid(last.states) for last in lasts]

    @cached_property
    def _part_chances(self) -> Floats:
        blocks, states = self._blocks, self._best[-1].states
        return Parts.of(blocks, states, self._costs.misfit, self._costs.ratio).chances(blocks, states)

    def _solution(self) -> Solution:
        return Solution(self._blocks, self._best[-1].states, self._residual)

    def _correct_bipolar(self, train: EchoTrain) -> None:
        bright, shape = np.flatnonzero(self.magnitude > SAMPLED_SIGNAL * self._bright), self.tissue.shape
        places = np.unravel_index(np.random.default_rng(0).choice(bright, SAMPLED_VOXELS), shape)
        alternation, self._residual = find_alternation(
            train, self.images[places] / self._bright, np.array(places), shape
        )
        if alternation:
            self.images = alternation.removed(self.images)
            self.notes, train.is_bipolar = (alternation.note(shape),), True

    def _smoothed(self, choice: Bools, z: int) -> Complexes:
        candidates = self.candidates[:, :, z]
        trust = self.magnitude[:, :, z] / self._bright
        if isinstance(self.model, EchoPair):
            # Where the candidates meet, the magnitudes barely fix the mixture, so the neighbours know better.
            trust *= np.abs(candidates[..., 1] - candidates[..., 0]) ** 2 + 0.01
        return unit(blur(chosen(candidates, choice) * trust, SMOOTHING_VOXELS))

    def _averaged(self, decay: float) -> Blocks:
        gains = np.exp(decay * (self.model.times - self.model.times.min())) / self._bright
        return Blocks(self.images, gains.astype(np.float32), self.model.read, self._voxel_size)

    def _slices(self, activity: str) -> Iterator[tuple[slice, slice, int]]:
        return ((slice(None), slice(None), z) for z in progress.track(activity, range(self.images.shape[2])))


def oriented_problem(
    images: ArrayLike,
    echo_times: ArrayLike,
    field_strength: float,
    voxel_size: ArrayLike | None = None,
    *,
    conjugate: bool | None = None,
    is_stated: bool = False,
    may_refuse: bool = True,
) -> DixonProblem:
    """The problem of the images or, if `conjugate`, of their conjugates. None takes the likelier.

    Unless the sign `is_stated`, the evidence for it goes into the notes and the confidence.
    """
    pose = partial(DixonProblem, echo_times=echo_times, field_strength=field_strength, voxel_size=voxel_size)
    stored = pose(images)
    scan = np.asarray(images)
    is_risky = (
        may_refuse and isinstance(stored.model, EchoPair) and asymmetry(stored.model.fat) < SAFE_ASYMMETRY
    )
    if is_stated and not is_risky and not conjugate:
        return stored
    is_whole = scan.shape[2] <= 2 * SIGN_SLICES
    judged = scan if is_whole else scan[:, :, _brightest_slab(stored.magnitude)]
    same, other = stored if is_whole else pose(judged), pose(judged.conj())
    evidence = SignEvidence.between(same._solution(), other._solution())
    if is_risky and evidence.is_weak and evidence.differing > HARMLESS:
        raise InputError(
            "These two echoes cannot be trusted: fat's phases nearly mirror each other, and this scan fits "
            "about as well with water and fat exchanged. Use more echoes, or another pair."
        )
    conjugate = evidence.log_odds < 0 if conjugate is None else conjugate
    problem = (other if is_whole else pose(scan.conj())) if conjugate else stored
    problem.is_conjugated = conjugate
    if not is_stated or evidence.chance(conjugate) < 1 - STRONG_CHANCE:
        problem._sign_doubt = evidence.doubt(conjugate)
        problem.notes += (evidence.note(conjugate, is_stated=is_stated),)
    return problem


def _brightest_slab(magnitude: Floats) -> slice:
    sums = np.convolve(magnitude.sum(axis=(0, 1)), np.ones(SIGN_SLICES), "valid")
    return slice(start := int(sums.argmax()), start + SIGN_SLICES)


def separate_water_fat(
    images: ArrayLike,
    echo_times: ArrayLike,
    field_strength: float,
    voxel_size: ArrayLike | None = None,
    *,
    method: Method = "best",
    precession: Precession = "auto",
) -> WaterFat:
    """Water and fat from two or more complex echoes (x, y, z, echoes), in seconds, tesla and millimetres.

    `precession` is the sign of the phase: "clockwise" if fat falls behind water, or "auto" to infer it. The
    published method infers nothing, and takes "auto" for clockwise.
    """
    if precession not in get_args(Precession):
        raise InputError(f"There is no precession {precession!r}. Choose {', '.join(get_args(Precession))}.")
    is_inferred = precession == "auto" and method == "best"
    problem = oriented_problem(
        images,
        echo_times,
        field_strength,
        voxel_size,
        conjugate=None if is_inferred else precession == "anticlockwise",
        is_stated=not is_inferred,
        may_refuse=method == "best",
    )
    (last,) = deque(problem.settle(method), maxlen=1)
    return problem.separate(last.choice(), last.stop)
