"""Features that need no model: histograms of colour and of gradient direction (Dalal & Triggs, 2005)."""

import numpy as np

from picasso_gui.arrays import Floats, Ints, Pixels

SIDE = 48
_LEVELS, _DIRECTIONS, _CELLS = 4, 8, 4


def describe(pixels: Pixels) -> Floats:
    """Map (pictures, SIDE, SIDE, 3) pixels to 240 features each."""
    values = pixels / 255
    layout = values.reshape(len(values), _CELLS, SIDE // _CELLS, _CELLS, -1, 3).mean(axis=(2, 4))
    parts = 0.6 * _colours(values), 1.5 * _gradients(values.mean(axis=3)), layout.reshape(len(values), -1) / 5
    return np.hstack(parts).astype(np.float32)


def _colours(values: Floats) -> Floats:
    """Each pixel is shared among the nearest levels, so that close colours have close histograms."""
    channels = values.reshape(len(values), -1, 3, 1) * (_LEVELS - 1)
    red, green, blue = np.moveaxis(np.maximum(1 - np.abs(channels - np.arange(_LEVELS)), 0), 2, 0)
    pairs = (red[..., None] * green[..., None, :]).reshape(len(values), SIDE**2, -1)
    shares: Floats = pairs.swapaxes(1, 2) @ blue / SIDE**2
    return np.sqrt(shares).reshape(len(values), -1)


def _gradients(grey: Floats) -> Floats:
    down, right = np.gradient(grey, axis=(1, 2))
    direction: Ints = np.round(np.arctan2(down, right) / np.pi * _DIRECTIONS).astype(int) % _DIRECTIONS
    band = np.arange(SIDE) * _CELLS // SIDE
    cell = (np.arange(len(grey))[:, None, None] * _CELLS + band[:, None]) * _CELLS + band
    bins = _CELLS**2 * _DIRECTIONS
    sums = np.bincount(
        (cell * _DIRECTIONS + direction).ravel(), np.hypot(down, right).ravel(), len(grey) * bins
    )
    histograms = sums.reshape(len(grey), bins)
    # The 1 keeps the faint noise of a flat picture from counting as a pattern.
    return np.asarray(np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + 1)))
