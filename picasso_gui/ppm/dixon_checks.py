"""What a scan must be like, and what to say when it is not."""

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Complexes, Floats
from picasso_gui.errors import InputError, require_memory
from picasso_gui.ppm.dixon_signal import fat_phasors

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
