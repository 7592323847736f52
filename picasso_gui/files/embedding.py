"""Features for pictures. Each is computed once for a content, a model and a size."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from picasso_gui.arrays import Floats, Pixels
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files import cache, descriptor
from picasso_gui.files.albums import Album, Picture
from picasso_gui.files.dinov2 import Dinov2
from picasso_gui.files.model import SIZE, Descriptor, find_model
from picasso_gui.files.reading import give_way, in_batches, one_blas_thread, reading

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
            f"DINOv2 is not on this machine. Download it ({SIZE / 1e6:.0f} MB; in Python, download=True), "
            "choose a model folder, or use the plain descriptor."
        )
    return weights


def embed(album: Album, weights: Path | None) -> Floats:
    """A row of features a picture. The cache is written as the work goes on, so a cancel loses little."""
    require_memory(4000 * len(album), "Embedding these pictures", "Use fewer.")
    name = f"dinov2 {_digest(weights)}" if weights else "plain 1"
    side, known = _choose_side(album, name) if weights else _cached(album, name, descriptor.SIDE)
    if new := {picture.cache_key: picture for picture in album if picture.cache_key not in known}:
        with one_blas_thread():
            network = Dinov2(weights, side) if weights else descriptor.describe
            work = partial(_embed_batch, network, side, f"{name} {side}")
            known.update(in_batches("Embedding pictures", work, [*new.values()], 4 if side == FINE else 16))
    features = np.empty((len(album), len(known[album[0].cache_key]) // 4), np.float32)
    for row, picture in zip(features, album, strict=True):
        row[:] = np.frombuffer(known[picture.cache_key], "<f4")
    return features


def _choose_side(album: Album, name: str) -> tuple[int, dict[str, bytes]]:
    """Fine for a few pictures that have the detail. A size stays once most of the pictures have it."""
    fine, coarse = _cached(album, name, FINE), _cached(album, name, COARSE)
    for side, known in (fine, coarse):
        if 2 * len(known) > len(album):
            return side, known
    has_detail = np.median([picture.longest_side for picture in album[:FEW]]) > 1.3 * COARSE
    return fine if has_detail and len(album) <= FEW else coarse


def _cached(album: Album, name: str, side: int) -> tuple[int, dict[str, bytes]]:
    return side, cache.recall(f"{name} {side}", [picture.cache_key for picture in album])


def _embed_batch(
    network: Callable[[Pixels], Floats], side: int, kind: str, batch: Sequence[Picture]
) -> list[tuple[str, bytes]]:
    squares = []
    for picture in batch:
        give_way("Embedding pictures")
        squares.append(np.asarray(picture.image().resize((side, side), Image.Resampling.BICUBIC)))
    rows = network(np.stack(squares)).astype("<f4")
    records = {picture.cache_key: row.tobytes() for picture, row in zip(batch, rows, strict=True)}
    cache.remember(kind, records)
    return list(records.items())


def _digest(weights: Path) -> str:
    with reading(weights, "the weights of DINOv2"), weights.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
