"""Bipolar echoes: every second one is read out backwards, and gains a phase that is linear in position."""

from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Complexes, Floats, Ints
from picasso_gui.ppm.dixon_echoes import EchoTrain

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
