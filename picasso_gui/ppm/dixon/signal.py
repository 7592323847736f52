"""The two-echo signal Sₖ = (W + cₖF)·exp(iφₖ), with W and F real (Berglund et al., MRM 2011).

What a scan must be like, and what to say when it is not.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats
from picasso_gui.errors import InputError, require_memory

HERTZ_PER_PPM_TESLA = 42.577478
FAT_SHIFTS_PPM = (-3.80, -3.40, -2.60, -1.94, -0.39, 0.60)
FAT_AMPLITUDES = (0.087, 0.693, 0.128, 0.004, 0.039, 0.048)
ALL_FAT = np.pi / 2
"""A mixture is an angle, with (W, F) along its (cosine, sine)."""


class Readings(NamedTuple):
    """The two ways to read each voxel, along the last axis, the more watery first."""

    phasors: Complexes
    """P = exp(i(φ₂−φ₁))."""
    fat_fractions: Floats
    misfits: Floats
    """The angle by which the reading misses the echoes. Two are missed only as W and F cannot be negative."""


class Fit(NamedTuple):
    """The maps of one slice. Two echoes give no R₂*."""

    water: Floats
    fat: Floats
    field: Floats
    r2star: Floats | None

    @property
    def fat_fraction(self) -> Floats:
        return np.asarray(self.fat / np.maximum(self.water + self.fat, 1e-37))


class EchoPair:
    """Phasors are the field's from the first echo to the second, which is `spacing` later."""

    def __init__(self, times: Floats, field_strength: float) -> None:
        self.times, self.fat = times, fat_phasors(times, field_strength)
        self.spacing = float(times[1] - times[0])

    def read(self, echoes: Complexes) -> Readings:
        """Both readings of `echoes` (..., 2), which should be of order 1."""
        sizes, fat = np.abs(echoes), self.fat
        mixtures = _mixtures(sizes[..., 0] ** 2, sizes[..., 1] ** 2, fat)
        w, f = np.cos(mixtures), np.sin(mixtures)
        first, second = w + fat[0] * f, w + fat[1] * f
        return Readings(
            unit(echoes[..., 1:] * echoes[..., :1].conj() * first * second.conj()),
            f / (w + f),
            np.abs(np.arctan2(np.abs(second), np.abs(first)) - np.arctan2(sizes[..., 1:], sizes[..., :1])),
        )

    def fit(self, echoes: Complexes, phasor: Complexes) -> Fit:
        """|W| and |F| once the phasor is known."""
        fat = (echoes[..., 1] * phasor.conj() - echoes[..., 0]) / (self.fat[1] - self.fat[0])
        field = np.angle(phasor) / (2 * np.pi * self.spacing)
        return Fit(np.abs(echoes[..., 0] - self.fat[0] * fat), np.abs(fat), field, None)


def fat_phasors(echo_times: ArrayLike, field_strength: float) -> Complexes:
    """cₖ: the signal of unit fat, relative to water, at each echo time (seconds, tesla)."""
    cycles = HERTZ_PER_PPM_TESLA * field_strength * np.multiply.outer(echo_times, FAT_SHIFTS_PPM)
    return np.asarray(np.average(np.exp(2j * np.pi * cycles), axis=-1, weights=FAT_AMPLITUDES), np.complex64)


def unit(values: Complexes) -> Complexes:
    """`values` at length 1; zeros stay zero."""
    return np.asarray(values * (1 / np.maximum(np.abs(values), 1e-30)))


def blur(plane: NDArray[Any], sigma: float) -> NDArray[Any]:
    """A Gaussian blur in single precision. Sparse products are faster than scipy.ndimage's filter."""
    plane = plane.astype(kind := np.complex64 if np.iscomplexobj(plane) else np.float32, copy=False)
    if not plane.size:
        return plane
    for _ in range(2):
        rows = np.ascontiguousarray(plane.T).view(np.float32)
        plane = (_gaussian(len(rows), sigma) @ rows).view(kind)
    return plane


@lru_cache(maxsize=64)
def _gaussian(length: int, sigma: float) -> Any:
    """The sparse matrix that blurs along one axis, reflecting at its ends."""
    from scipy.sparse import csr_array

    reach = int(3 * sigma + 0.5)
    taps = np.exp(-((np.arange(-reach, reach + 1) / sigma) ** 2) / 2)
    columns = sliding_window_view(np.pad(np.arange(length), reach, "symmetric"), len(taps))
    weights = np.tile(taps / taps.sum(), length).astype(np.float32)
    return csr_array((weights, columns.flatten(), np.arange(length + 1) * len(taps)), (length, length))


def _mixtures(first: Floats, second: Floats, fat: Complexes) -> Floats:
    """Solve |S₁|²·|W + c₂F|² = |S₂|²·|W + c₁F|². In twice the angle it is a sinusoid, with no pole."""
    ww = first - second
    wf = first * fat[1].real - second * fat[0].real
    ff = first * abs(fat[1]) ** 2 - second * abs(fat[0]) ** 2
    middle = np.arctan2(2 * wf, ww - ff)
    reach = np.arccos(np.clip(-(ww + ff) / (np.hypot(2 * wf, ww - ff) + 1e-30), -1, 1))
    one, other = (((middle + side * reach + ALL_FAT) / 2) % np.pi - ALL_FAT / 2 for side in (-1, 1))
    watery, fatty = np.minimum(one, other), np.maximum(one, other)
    # Noise can push both roots past one end. The other end then stays on offer, at the price of its misfit.
    watery = np.where(watery < ALL_FAT, watery, 0)
    fatty = np.where(fatty > 0, fatty, ALL_FAT)
    return np.stack([watery, fatty], axis=-1).clip(0, ALL_FAT)


USUAL_VOXEL_MM = (1.5, 1.5, 5.0)
BYTES_PER_VOXEL, BYTES_PER_ECHO = 150, 25
MOST_ECHOES = 64
LEAST_CONTRAST = 0.55
LEAST_ASYMMETRY = 0.3
"""Least |c₂ − c₁| and |c₂ − conj(c₁)|. Below either, swaps are the rule."""
SAFE_ASYMMETRY = 0.5
"""Below this, real pairs swap either nothing or half of the tissue, so the scan itself must show which."""


def checked_images(images: ArrayLike) -> Complexes:
    try:
        scan = np.asarray(images)
    except ValueError:
        raise InputError("The images differ in shape. Give one array of shape (x, y, z, echoes).") from None
    if scan.ndim != 4 or scan.shape[-1] < 2 or not scan.size:
        raise InputError(
            f"The images have shape {scan.shape}, but (x, y, z, echoes) is needed: "
            "two or more echoes last, and z = 1 for one slice."
        )
    if scan.dtype.kind not in "biufc":
        raise InputError("The images must hold complex numbers.")
    require_memory(
        BYTES_PER_VOXEL * scan[..., 0].size + BYTES_PER_ECHO * scan.size,
        "Separating this scan",
        "Use fewer slices.",
    )
    with np.errstate(over="ignore"):
        scan = scan.astype(np.complex64, copy=False)
    filled, phased = np.zeros(scan.shape[-1], bool), False
    for z in progress.track("Checking the images", range(scan.shape[2])):
        echoes = scan[:, :, z].astype(np.complex128)
        if not np.isfinite(echoes).all():
            raise InputError("The images hold NaN or infinite values. Set those voxels to zero.")
        filled |= echoes.any(axis=(0, 1))
        cross = echoes[..., 1:] * echoes[..., :1].conj()
        phased |= bool((np.abs(cross.imag) > 1e-5 * np.abs(cross.real)).any())
    if not filled.all():
        which = "One echo's images" if filled.any() else "The images"
        raise InputError(f"{which} are all zero. Check the export from the scanner.")
    if not phased:
        raise InputError(
            "The images are magnitude-only, or one echo twice: the echoes do not differ in phase. "
            "Water and fat are told apart by phase, so give complex images, or magnitude and phase."
        )
    return scan


def checked_timing(echo_times: ArrayLike, field_strength: float, echoes: int) -> tuple[Floats, float]:
    """The echo times and the field strength."""
    if echoes > MOST_ECHOES:
        raise InputError(
            f"There are {echoes} echoes, and at most {MOST_ECHOES} are used. Put the echoes last."
        )
    wanted = (
        f"The images have {echoes} echoes, the last axis of their shape. Give {echoes} echo times in seconds."
    )
    times = _numbers(echo_times, echoes, wanted)
    (tesla,) = _numbers(field_strength, 1, "Give the field strength as one number, in tesla.")
    if not 0.02 <= tesla <= 12:
        raise InputError(
            f"A field strength of {tesla:g} is outside 0.02 to 12 tesla. "
            "Give it in tesla, such as 1.5 or 3, not in millitesla, gauss or megahertz."
        )
    named = f"Echo times of {_joined(times)}"
    if times.min() < 0:
        raise InputError(f"{named} cannot be used: an echo time is never negative.")
    if len(set(times)) < echoes:
        raise InputError(f"{named} cannot be used: two are the same. Choose different echoes.")
    if not 1e-4 <= times.max() <= 0.1:
        seem = "too short" if times.max() < 1e-4 else "milliseconds" if times.max() < 100 else "microseconds"
        raise InputError(
            f"{named} are in the wrong unit: they seem to be {seem}. Give seconds, so 2.3 ms is 0.0023."
        )
    fat = fat_phasors(times, tesla)
    unusable = f"Echo times of {_joined(1000 * times)} ms are unusable at {tesla:g} T"
    remedy = "Choose other echoes, or check the times and the field strength."
    if np.abs(fat[:, None] - fat).max() < LEAST_CONTRAST:
        raise InputError(f"{unusable}: fat has nearly the same phase against water in each. {remedy}")
    if echoes == 2 and asymmetry(fat) < LEAST_ASYMMETRY:
        raise InputError(f"{unusable}: fat's phases mirror each other, so all mixtures look alike. {remedy}")
    return times, float(tesla)


def asymmetry(fat: Complexes) -> float:
    """How far fat's phasors at two echoes are from mirroring each other."""
    return float(abs(fat[1] - fat[0].conj()))


def checked_voxel_size(voxel_size: ArrayLike | None) -> Floats:
    wanted = "Give the voxel size as three lengths in millimetres, each from 0.01 to 100."
    size = _numbers(USUAL_VOXEL_MM if voxel_size is None else voxel_size, 3, wanted)
    if size.min() < 0.01 or size.max() > 100:
        raise InputError(wanted)
    return size


def _joined(times: Floats) -> str:
    return f"{', '.join(f'{time:.4g}' for time in times[:-1])} and {times[-1]:.4g}"


def _numbers(values: ArrayLike, count: int, wanted: str) -> Floats:
    try:
        numbers = np.asarray(values, float).reshape(count)
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if not np.isfinite(numbers).all():
        raise InputError(f"{wanted} One is missing, NaN or infinite.")
    return numbers
