"""The two-echo signal Sₖ = (W + cₖF)·exp(iφₖ), with W and F real (Berglund et al., MRM 2011)."""

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Complexes, Floats

HERTZ_PER_PPM_TESLA = 42.577478
FAT_SHIFTS_PPM = (-3.80, -3.40, -2.60, -1.94, -0.39, 0.60)
FAT_AMPLITUDES = (0.087, 0.693, 0.128, 0.004, 0.039, 0.048)


def fat_phasors(echo_times: ArrayLike, field_strength: float) -> Complexes:
    """cₖ: the signal of unit fat, relative to water, at each echo time (seconds, tesla)."""
    cycles = HERTZ_PER_PPM_TESLA * field_strength * np.multiply.outer(echo_times, FAT_SHIFTS_PPM)
    return np.asarray(np.average(np.exp(2j * np.pi * cycles), axis=-1, weights=FAT_AMPLITUDES), np.complex64)


def unit(values: Complexes) -> Complexes:
    """`values` at length 1; zeros stay zero."""
    return np.asarray(values * (1 / np.maximum(np.abs(values), 1e-30)))


def candidate_fractions(power: Floats, fat: Complexes) -> Floats:
    """The two q = F/(W+F) that explain (|S₁|², |S₂|²), the smaller first: the roots of Aq² + 2Bq + C."""
    d = fat - 1
    first, second = power[..., 0], power[..., 1]
    a = first * abs(d[1]) ** 2 - second * abs(d[0]) ** 2
    b = first * d[1].real - second * d[0].real
    root = np.sqrt(np.maximum(b * b - a * (first - second), 0))
    a = np.where(np.abs(a) < 1e-12, 1e-12, a)
    root = np.copysign(root, a)
    return np.clip(np.stack([(-b - root) / a, (-b + root) / a], axis=-1), -1e3, 1e3)


def candidate_phasors(cross: Complexes, fractions: Floats, fat: Complexes) -> Complexes:
    """P = exp(i(φ₂−φ₁)) for each candidate fraction, from `cross` = S₂·conj(S₁)."""
    d = fat - 1
    return unit(cross[..., None] * (1 + fractions * d[0]) * np.conj(1 + fractions * d[1]))


def unmix(images: Complexes, phasor: Complexes, fat: Complexes) -> tuple[Floats, Floats]:
    """|W| and |F| once the phasor is known."""
    fat_signal = (images[..., 1] * phasor.conj() - images[..., 0]) / (fat[1] - fat[0])
    return np.abs(images[..., 0] - fat[0] * fat_signal), np.abs(fat_signal)
