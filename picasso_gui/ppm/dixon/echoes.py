"""Three echoes or more: Sₖ = (W + cₖF)·exp((2πi·ψ − R₂*)·tₖ), fitted by variable projection.

W and F are linear, so only the field ψ and R₂* are searched: on grids (Hernando et al., MRM 2008), and at
last by Gauss-Newton steps.

Bipolar echoes: every second one is read out backwards, and gains a phase that is linear in position.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.dixon.signal import HERTZ_PER_PPM_TESLA, Fit, Readings, blur, fat_phasors

DECAYS = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.4, 2, 2.8, 4, 6, 9])
"""R₂* times the span of the echoes. At the last, the signal is gone before the train is half over."""
SEARCHED = (2, 6, 9)
"""The places in `DECAYS` that are tried at every field. The best fields barely move with the decay."""
NEWTON_STEPS = 2
STEP_VOXELS = 1.0
"""A step of the field is pooled over a Gaussian of this width, since one voxel's is noisy."""
FIELDS_PER_ECHO = 6
"""Steps of the field's grid. A peak of the fit is about two echoes' worth wide."""
EVEN_SPACING = 0.01
"""Echoes within this share of a spacing of an even train cannot tell a field from its aliases."""
WIDEST_FIELD_PPM = 6.0
ALIAS_VOXELS = 3.0
"""Aliases fit nearly alike, so their misfits are pooled over a Gaussian of this width."""
BIPOLAR_VOXELS = 4.0
"""The same for what is left of the difference between odd and even echoes."""
DECAY_SPREAD = 0.5
"""How far a voxel's decay is expected to lie from its neighbours'. Chosen on the pelvis."""
CHUNK = 60_000
"""Voxels times fields in one product, few enough to stay in the processor's cache."""


class EchoTrain:
    """Phasors are the field's over one `spacing`: P = exp(2πi·ψ·spacing). `times` rise."""

    def __init__(self, times: Floats, field_strength: float) -> None:
        self.times, self.fat = times, fat_phasors(times, field_strength)
        self.is_bipolar = False
        self._delays, gaps = times - times[0], np.diff(times)
        span = self._delays[-1]
        # Echoes in close pairs would otherwise call for a grid without bound.
        self.spacing = max(float(np.sort(gaps)[(len(gaps) - 1) // 2]), span / len(gaps) / 2)
        steps = self._delays / self.spacing
        reach = 0
        if np.abs(steps - steps.round()).max() > EVEN_SPACING:
            widest = WIDEST_FIELD_PPM * HERTZ_PER_PPM_TESLA * field_strength
            reach = int(np.clip(np.ceil(widest * self.spacing - 0.5), 1, 3))
        self._aliases = np.arange(-reach, reach + 1)
        self._count = max(24, round(FIELDS_PER_ECHO * (steps[-1] + 1)))
        turns = self._aliases[:, None] + np.arange(self._count) / self._count - 0.5
        self._unwind = np.exp(-2j * np.pi * turns.reshape(-1, 1) * steps).astype(np.complex64)
        self._spans = (self._delays[:, None] / span).astype(np.float32)
        signals = np.exp(-DECAYS[:, None, None] * self._spans.T) * np.stack(
            [np.ones_like(self.fat), self.fat]
        )
        # Orthonormal under the real inner product, because water and fat start in phase.
        whiten = np.linalg.inv(np.linalg.cholesky((signals.conj() @ signals.mT).real + 1e-12 * np.eye(2)))
        self._bases = (whiten @ signals.conj()).astype(np.complex64)

    def read(self, echoes: Complexes) -> Readings:
        """The two fields that fit each of `echoes` (..., echo) best. They should be of order 1."""
        flat = echoes.reshape(-1, echoes.shape[-1])
        size = max(CHUNK // len(self._unwind), 1)
        parts = [self._read(flat[start : start + size]) for start in range(0, len(flat), size)]
        return Readings(
            *(np.concatenate(each).reshape(*echoes.shape[:-1], 2) for each in zip(*parts, strict=True))
        )

    def fit(self, echoes: Complexes, phasor: Complexes) -> Fit:
        """Water, fat and R₂* of a slice (x, y, echo) whose field is known up to an alias."""
        turns = np.angle(phasor) / np.float32(2 * np.pi)
        if len(self._aliases) > 1:
            fits = [self._by_decay(self._unwound(echoes, turns + k)).max(axis=0) for k in self._aliases]
            pooled = [blur(each.reshape(turns.shape), ALIAS_VOXELS) for each in fits]
            turns = turns + self._aliases[np.argmax(pooled, axis=0)].astype(np.float32)
        unwound, span = self._unwound(echoes, turns), float(self._delays[-1])
        decay = DECAYS.astype(np.float32)[self._by_decay(unwound).argmax(axis=0)]
        for _ in range(NEWTON_STEPS):
            # The signal is holomorphic in the complex rate, so one step serves the decay and the field.
            fading = np.exp(-self._spans * decay)
            model = self._signal(unwound, fading)
            slope = self._spans * model
            slope -= self._signal(slope, fading)
            gradient, curvature = (slope.conj() * unwound).sum(axis=0), (np.abs(slope) ** 2).sum(axis=0)
            decay = (decay - (gradient.real / (curvature + 1e-12)).clip(-1, 1)).clip(0, float(DECAYS[-1]))
            pull, firmness = (
                blur(each.reshape(turns.shape), STEP_VOXELS) for each in (gradient.imag, curvature)
            )
            turns = turns + (pull / (firmness + 1e-12)).clip(-1, 1) * (self.spacing / span / (2 * np.pi))
            if self.is_bipolar and len(self.times) > 3:
                echoes = self._evened(echoes, unwound, model, slope, fading)
            unwound = self._unwound(echoes, turns)
        decay = _shrunk(
            decay,
            curvature,
            (np.abs(unwound - self._signal(unwound, fading)) ** 2).sum(axis=0) / len(self.times),
            turns.shape,
        )
        water, fat = self._amounts(unwound, np.exp(-self._spans * decay))
        # Back from the first echo to excitation, but not so far that noise in the air outshines tissue.
        gain = np.exp(np.minimum(decay * float(self.times[0] / span), 2))
        maps = np.abs(water) * gain, np.abs(fat) * gain, turns / self.spacing, decay / span
        return Fit(*(each.reshape(turns.shape) for each in maps))

    def residuals(self, echoes: Complexes) -> Floats:
        """The energy of each of `echoes` (n, echo) that its best fit leaves over."""
        return np.asarray(self.read(echoes).misfits.min(axis=1) ** 2 * (np.abs(echoes) ** 2).sum(axis=1))

    def _unwound(self, echoes: Complexes, turns: Floats) -> Complexes:
        """(echo, voxel), with the field's phase taken out."""
        phases = (-2 * np.pi * self._delays[:, None] / self.spacing).astype(
            np.float32
        ) * turns.ravel().astype(np.float32)
        unwound = np.empty(phases.shape, np.complex64)
        unwound.real, unwound.imag = np.cos(phases), np.sin(phases)
        unwound *= echoes.reshape(turns.size, -1).T
        return unwound

    def _evened(
        self, echoes: Complexes, unwound: Complexes, model: Complexes, slope: Complexes, fading: Floats
    ) -> Complexes:
        """A Gauss-Newton step on the gain and phase of every second echo, which a ramp only approximates."""
        sides = np.resize(np.array([-1, 1], np.float32), len(self.times))
        change = sides[:, None] * model
        change -= self._signal(change, fading)
        change -= slope * ((slope.conj() * change).sum(axis=0) / ((np.abs(slope) ** 2).sum(axis=0) + 1e-12))
        pull, firmness = (
            blur((change.conj() * each).sum(axis=0).reshape(echoes.shape[:2]), BIPOLAR_VOXELS)
            for each in (unwound, change)
        )
        step = pull / np.maximum(firmness.real + 1e-12, 2 * np.abs(pull))
        return np.asarray(echoes * np.exp(-sides * step[..., None]))

    def _amounts(self, unwound: Complexes, fading: Floats) -> tuple[Complexes, Complexes]:
        """Complex W and F by least squares. Centring fat's signal makes the normal equations diagonal."""
        weights, matched = fading**2, unwound * fading
        total = weights.sum(axis=0)
        mean, summed = self.fat @ weights / total, matched.sum(axis=0)
        spread = np.abs(self.fat) ** 2 @ weights - np.abs(mean) ** 2 * total
        fat = (self.fat.conj() @ matched - mean.conj() * summed) / np.maximum(spread, 1e-5)
        return summed / total - mean * fat, fat

    def _signal(self, unwound: Complexes, fading: Floats) -> Complexes:
        """The nearest signal of water and fat."""
        water, fat = self._amounts(unwound, fading)
        return np.asarray((water + self.fat[:, None] * fat) * fading)

    def _by_decay(self, unwound: Complexes) -> Floats:
        """(decay, voxel): the energy explained."""
        return np.stack([_explained(*(basis @ unwound)) for basis in self._bases])

    def _read(self, echoes: Complexes) -> Readings:
        progress.report("Finding phasors")
        tried = (_explained(*((self._unwind * row) @ echoes.T for row in self._bases[k])) for k in SEARCHED)
        by_alias = reduce(np.maximum, tried).reshape(len(self._aliases), self._count, -1)
        fits, voxels = by_alias.max(axis=0), np.arange(len(echoes))
        before, after = np.roll(fits, 1, axis=0), np.roll(fits, -1, axis=0)
        peaks = fits * ((fits > before) & (fits >= after))
        first = peaks.argmax(axis=0)
        peaks[first, voxels] = 0
        second = peaks.argmax(axis=0)
        at: Ints = np.stack([first, np.where(peaks[second, voxels] > 0, second, first)])
        turns = (at + _vertex(before[at, voxels], fits[at, voxels], after[at, voxels])) / self._count - 0.5
        aliases = self._aliases[by_alias[:, at, voxels].argmax(axis=0)]
        unwound = self._unwound(np.concatenate([echoes, echoes]), turns + aliases)
        by_decay = self._by_decay(unwound)
        energy = np.maximum((np.abs(echoes) ** 2).sum(axis=1), 1e-30)
        misfits = np.sqrt(np.maximum(1 - by_decay.max(axis=0).reshape(2, -1) / energy, 0))
        fading = np.exp(-self._spans * DECAYS.astype(np.float32)[by_decay.argmax(axis=0)])
        water, fat = np.abs(self._amounts(unwound, fading)).reshape(2, 2, -1)
        fractions = fat / np.maximum(water + fat, 1e-30)
        both = np.exp(2j * np.pi * turns).astype(np.complex64), fractions, misfits
        return Readings(*(np.where(fractions[0] > fractions[1], each[::-1], each).T for each in both))


def _shrunk(decay: Floats, curvature: Floats, noise: Floats, shape: tuple[int, ...]) -> Floats:
    """Draw each decay towards its neighbours' as far as noise leaves it open. A wild one blows up W and F."""
    total, weight, variance = (
        blur(each.reshape(shape), STEP_VOXELS).ravel() for each in (decay * curvature, curvature, noise)
    )
    pooled = total / (weight + 1e-12)
    return np.asarray(
        pooled + (decay - pooled) * curvature / (curvature + variance / DECAY_SPREAD**2 + 1e-12)
    )


def _explained(first: Complexes, second: Complexes) -> Floats:
    """The energy explained by W and F of one phase, from two coordinates (Bydder et al., MRI 2011)."""
    first, second = first * first, second * second
    return np.asarray((np.abs(first) + np.abs(second) + np.abs(first + second)) / 2)


def _vertex(low: Floats, middle: Floats, high: Floats) -> Floats:
    """Where the parabola through three values at −1, 0 and 1 is highest, within that range."""
    return np.asarray(((high - low) / np.maximum(2 * (2 * middle - low - high), 1e-20)).clip(-1, 1))


TRIED_PHASES = 16
"""Over half a turn. Half a turn more is the same as another field, so it does no harm."""
OFFSETS = 256
SLOPES_PER_VOXEL = 32
MOST_LEFT = 0.8
"""Of the residual. A ramp leaves 0.17 on the bipolar bottles, and over 0.95 on the four monopolar scans."""
MOST_LEFT_OF_THREE = 0.55
"""Three echoes can take fat on one side of a body for a ramp. Chosen on scans simulated from real maps."""
FLAT_DEGREES = 5
"""A phase that changes less across the image is no ramp, and so no proof of a bipolar readout."""
MODEL_ERROR = 0.02
"""Misfits under this share of the signal come from the search's grids, and are no evidence."""


class Alternation(NamedTuple):
    """The second, fourth, … echoes lead by `offset + slope * (position along axis - centre)` radians."""

    axis: int
    slope: float
    offset: float

    def phases(self, places: Ints | Floats, length: int) -> Floats:
        return np.asarray(self.offset + self.slope * (places - length // 2))

    def note(self, shape: tuple[int, ...]) -> str:
        first, last = (
            np.degrees(self.phases(np.array([0, shape[self.axis] - 1]), shape[self.axis])).round() + 0
        )
        if abs(last - first) < FLAT_DEGREES:
            return (
                f"Every second echo is off in phase by about {round((first + last) / 2)}°. "
                "That is corrected. It may come from bipolar echoes, or a wrong precession or field strength."
            )
        return (
            f"The echoes seem bipolar: every second one is off in phase by {first:g}° to {last:g}° along "
            f"{'xyz'[self.axis]}. That is corrected."
        )

    def removed(self, images: Complexes) -> Complexes:
        length = images.shape[self.axis]
        turns = np.exp(-1j * self.phases(np.arange(length), length)).astype(np.complex64)
        corrected = images.copy()
        corrected[..., 1::2] *= turns.reshape(-1, *[1] * (3 - self.axis))
        return corrected


def find_alternation(
    train: EchoTrain, echoes: Complexes, places: Ints, shape: tuple[int, ...]
) -> tuple[Alternation | None, float]:
    """The ramp that best fits voxels `echoes` (n, echo) at `places` (3, n), if any, and the residual.

    Each voxel's residual is a Fourier series in the phase, so one FFT along an axis scores every slope.
    """
    tried = np.pi * np.arange(TRIED_PHASES)[:, None] / TRIED_PHASES
    table = _residuals(train, echoes, tried)
    series = np.fft.rfft(table, axis=0)
    harmonics, options = np.arange(len(series))[:, None], []
    for axis, length in enumerate(shape):
        count = SLOPES_PER_VOXEL * length
        along = np.zeros((len(series), count), complex)
        np.add.at(along, (harmonics, (places[axis] - length // 2) % count), series)
        # The echo is off centre by a few samples of k-space at most. A short axis is no readout.
        slopes = np.arange(-(reach := SLOPES_PER_VOXEL * min(length // 16, 16)), reach + 1)
        sums = np.fft.ifft(along, norm="forward")[harmonics, harmonics * slopes % count]
        costs = np.fft.irfft(sums, OFFSETS, axis=0)
        offset, slope = np.unravel_index(costs.argmin(), costs.shape)
        centred = float(np.pi * ((offset / OFFSETS + 0.5) % 1 - 0.5))
        options.append((costs.min(), Alternation(axis, np.pi * float(slopes[slope]) / count, centred)))
    best = min(options)[1]
    left = float(_residuals(train, echoes, best.phases(places[best.axis], shape[best.axis])).sum())
    plain, *_ = totals = table.sum(axis=1)
    # With three echoes a constant phase can stand in for a slightly wrong fat spectrum. Only a ramp counts.
    rival, most_left = (plain, MOST_LEFT) if echoes.shape[1] > 3 else (totals.min(), MOST_LEFT_OF_THREE)
    floor = MODEL_ERROR**2 * float((np.abs(echoes) ** 2).sum())
    if left + floor < most_left * (rival + floor):
        return best, left + floor
    return None, float(plain) + floor


def _residuals(train: EchoTrain, echoes: Complexes, phases: Floats) -> Floats:
    is_backward = np.arange(echoes.shape[1]) % 2
    corrected = (echoes * np.exp(-1j * phases[..., None] * is_backward)).astype(np.complex64)
    return train.residuals(corrected.reshape(-1, echoes.shape[1])).reshape(corrected.shape[:-1])
