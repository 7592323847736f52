"""Features for pictures. Each is computed once for a content, a model and a size.

Features that need no model: histograms of colour and of gradient direction (Dalal & Triggs, 2005).
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from picasso_gui.arrays import Floats, Ints, Pixels
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files import cache
from picasso_gui.files.collections.dinov2 import WEIGHTS_BYTES, Descriptor, Dinov2, find_model
from picasso_gui.files.collections.image_sources import ImageSource, Picture
from picasso_gui.files.reading import in_batches, one_blas_thread, reading, yield_gil
from picasso_gui.search.collection import row_blocks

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


COARSE, FINE = 98, 224
FEW = 300
"""The most that are embedded at the fine size, which takes six times as long."""


def weights_for(choice: Descriptor, model: str | Path | None) -> Path | None:
    """The weights to embed with, or None for the plain descriptor."""
    if choice not in get_args(Descriptor):
        raise InputError(f"There is no descriptor “{choice}”. Choose {', '.join(get_args(Descriptor))}.")
    weights = None if choice == "plain" else find_model(model)
    if choice == "dinov2" and not weights:
        raise InputError(
            f"DINOv2 is not on this machine. Download it ({WEIGHTS_BYTES / 1e6:.0f} MB; "
            "in Python, download=True), "
            "choose a model folder, or use the plain descriptor."
        )
    return weights


def embed(images: ImageSource, weights: Path | None) -> Floats:
    """A row of features a picture. The cache is written as the work goes on, so a cancel loses little."""
    require_memory(4000 * len(images), "Embedding these pictures", "Use fewer.")
    name = f"dinov2 {_digest(weights)}" if weights else "plain 1"
    side, known = _choose_side(images, name) if weights else _cached(images, name, SIDE)
    if new := {picture.cache_key: picture for picture in images if picture.cache_key not in known}:
        with one_blas_thread():
            network = Dinov2(weights, side) if weights else describe
            work = partial(_embed_batch, network, side, f"{name} {side}")
            known.update(in_batches("Embedding pictures", work, [*new.values()], 4 if side == FINE else 16))
    features = np.empty((len(images), len(known[images[0].cache_key]) // 4), np.float32)
    for row, picture in zip(features, images, strict=True):
        row[:] = np.frombuffer(known[picture.cache_key], "<f4")
    return features


def _choose_side(images: ImageSource, name: str) -> tuple[int, dict[str, bytes]]:
    """Fine for a few pictures that have the detail. A size stays once most of the pictures have it."""
    fine, coarse = _cached(images, name, FINE), _cached(images, name, COARSE)
    for side, known in (fine, coarse):
        if 2 * len(known) > len(images):
            return side, known
    has_detail = np.median([picture.longest_side for picture in images[:FEW]]) > 1.3 * COARSE
    return fine if has_detail and len(images) <= FEW else coarse


def _cached(images: ImageSource, name: str, side: int) -> tuple[int, dict[str, bytes]]:
    return side, cache.read_records(f"{name} {side}", [picture.cache_key for picture in images])


def _embed_batch(
    network: Callable[[Pixels], Floats], side: int, kind: str, batch: Sequence[Picture]
) -> list[tuple[str, bytes]]:
    squares = []
    for picture in batch:
        yield_gil("Embedding pictures")
        squares.append(np.asarray(picture.image().resize((side, side), Image.Resampling.BICUBIC)))
    rows = network(np.stack(squares)).astype("<f4")
    records = {picture.cache_key: row.tobytes() for picture, row in zip(batch, rows, strict=True)}
    cache.write_records(kind, records)
    return list(records.items())


def _digest(weights: Path) -> str:
    with reading(weights, "the weights of DINOv2"), weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


_COMPONENTS, _MOST, _SAMPLE, _STARTS = 20, 12, 5000, 10


@one_blas_thread()
def cluster(features: Floats) -> Ints:
    """k-means on the leading principal components at unit length. Cluster 1 is the largest."""
    from scipy.cluster.vq import kmeans, vq

    rng = np.random.default_rng(0)
    sample = rng.permutation(len(features))[:_SAMPLE]
    mean = features[sample].mean(axis=0)
    centred = features[sample] - mean
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -_COMPONENTS:]
    blocks = row_blocks(*features.shape)
    points = np.concatenate([(features[rows] - mean) @ axes for rows in blocks])
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    count = int(np.clip(round((len(features) / 8) ** 0.5), 1, _MOST))
    fits = []
    for start in range(_STARTS):
        yield_gil("Grouping the pictures", start / _STARTS)
        fits.append(kmeans(points[sample], count, iter=1, thresh=1e-4, rng=rng))
    centres, _ = min(fits, key=lambda fit: float(fit[1]))
    nearest = np.concatenate([vq(points[rows], centres)[0] for rows in blocks])
    ranks = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))
    return np.asarray(1 + ranks[nearest])
