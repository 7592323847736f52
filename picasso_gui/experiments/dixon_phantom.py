"""A simulated MRI scan with known water and fat: an abdomen between two arms, in an uneven field."""

from collections.abc import Sequence

import numpy as np

from picasso_gui.arrays import Complexes, Floats
from picasso_gui.ppm.dixon import fat_phasors

SHAPE, VOXEL_SIZE = (128, 176, 8), (2.6, 2.6, 8.0)
ECHO_TIMES, FIELD_STRENGTH = (1.8e-3, 4.4e-3, 7.0e-3), 1.5
# Each ellipse has a centre (down, across), radii, growth through the slices, signal and fat fraction.
# Later ones are drawn over earlier ones.
_ORGANS = (
    (0.00, 0.00, 0.56, 0.68, 0.03, 1.00, 0.94),  # fat under the skin
    (0.00, 0.00, 0.47, 0.59, 0.03, 0.55, 0.04),  # muscle
    (-0.05, 0.00, 0.35, 0.52, 0.03, 0.95, 0.90),  # fat between the organs
    (-0.10, -0.24, 0.26, 0.26, 0.25, 0.70, 0.14),  # liver
    (-0.20, -0.02, 0.13, 0.19, 0.40, 0.70, 0.14),
    (0.02, 0.40, 0.16, 0.08, 0.40, 0.75, 0.02),  # spleen
    (-0.18, 0.26, 0.11, 0.12, -0.2, 0.60, 0.03),  # stomach
    (-0.22, 0.26, 0.05, 0.07, -0.2, 0.00, 0.00),  # gas
    (0.15, 0.22, 0.09, 0.07, -0.4, 0.80, 0.02),  # kidneys
    (0.17, -0.21, 0.08, 0.07, -0.4, 0.80, 0.02),
    (0.05, 0.04, 0.04, 0.04, 0.00, 0.85, 0.00),  # aorta
    (0.22, 0.00, 0.11, 0.11, 0.00, 0.05, 0.00),  # vertebra
    (0.22, 0.00, 0.09, 0.09, 0.00, 0.60, 0.65),
    *(
        (0.16, side, 1.3 * radius, radius, 0.05, signal, fat)
        for side in (-0.87, 0.87)
        for radius, signal, fat in ((0.11, 1, 0.94), (0.085, 0.55, 0.04), (0.04, 0.05, 0), (0.025, 0.9, 0.9))
    ),  # arms
)


def echo_train(count: int) -> list[float]:
    """Return `ECHO_TIMES`, extended at the same spacing until there are at least `count`."""
    first, second, *_ = ECHO_TIMES
    return [*ECHO_TIMES, *(first + k * (second - first) for k in range(len(ECHO_TIMES), count))]


def phantom(
    echo_times: Sequence[float],
    field_strength: float,
    unevenness: float,
    noise: float,
    seed: int,
    r2star: float = 0.0,
) -> tuple[Complexes, Floats]:
    """Simulate a multi-echo scan of 128 × 176 × 8 voxels, with clockwise precession.

    Parameters
    ----------
    echo_times : sequence of float
        In seconds.
    field_strength : float
        In tesla.
    unevenness : float
        The largest offset of the field in the tissue, in hertz.
    noise : float
        The σ of the Gaussian noise on the real and imaginary parts, where the brightest tissue is 1.
    seed : int
        Fixes the field and the noise.
    r2star : float, default 0
        The decay R₂*, per second.

    Returns
    -------
    images : ndarray of complex64, shape (x, y, z, echoes)
    fat_fraction : ndarray, shape (x, y, z)
        The true fat fraction, with NaN outside the tissue.
    """
    from scipy.ndimage import gaussian_filter

    random, height = np.random.default_rng(seed), SHAPE[0] / SHAPE[1]
    x, y, z = np.ix_(*(np.linspace(-end, end, n) for end, n in zip((height, 1, 1), SHAPE, strict=True)))
    signal, fraction = np.zeros(SHAPE), np.zeros(SHAPE)
    for down, across, tall, wide, growth, strength, fat_fraction in _ORGANS:
        inside = np.hypot((x - down) / tall, (y - across) / wide) < 1 + growth * z / 2
        signal[inside], fraction[inside] = strength, fat_fraction
    water, fat = (gaussian_filter(signal * part, (0.6, 0.6, 0)) for part in (1 - fraction, fraction))
    waves = random.normal(size=(6, 4)) * (2.2, 2.2, 0.25, np.pi)
    hertz = np.sum([np.cos(a * x + b * y + c * z + d) for a, b, c, d in waves], axis=0)
    hertz *= unevenness / np.abs(hertz[signal > 0]).max()
    phase = 2 * np.pi * hertz[..., None] * np.array(echo_times) + (x + y / 2)[..., None]
    mixture = water[..., None] + fat[..., None] * fat_phasors(echo_times, field_strength)
    images = mixture * np.exp(1j * phase)
    images *= np.exp(-r2star * np.array(echo_times))
    images += noise * (random.normal(size=images.shape) + 1j * random.normal(size=images.shape))
    total = water + fat
    return images.astype(np.complex64), fat / np.where(total > 0.3, total, np.nan)
