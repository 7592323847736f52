"""The items of a run, synthetic or from a file. The last ones are kept, so that a slider restarts at once."""

from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

import numpy as np

from picasso_gui.errors import require_memory
from picasso_gui.experiments.base import fingerprint
from picasso_gui.experiments.search_parameters import SearchParameters
from picasso_gui.experiments.search_views import Atlas, atlas_of
from picasso_gui.files.collections import load_collection
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, row_blocks


def synthetic_world(subspaces: int, items: int, dimensions: int, rank: int, seed: int) -> Collection:
    """Section 3 of the paper: each subspace is a Gaussian with a random covariance of the given rank."""
    require_memory(items * (8 * dimensions + 100), "This world", "Use fewer items or dimensions.")
    rng = np.random.default_rng([seed, 1])
    features = np.empty((items, dimensions), np.float32)
    for group in track("Making the world", range(subspaces)):
        # Scaled so that a subspace's spread is about 1, and γ means the same at any d and rank.
        factor = rng.standard_normal((rank, dimensions)) / np.sqrt(dimensions + rank)
        members = features[group::subspaces]
        for rows in track("Making the world", row_blocks(*members.shape)):
            members[rows] = rng.standard_normal((len(members[rows]), rank)) @ factor
    return Collection(features, 1 + np.arange(items) % subspaces)


def world_for(parameters: SearchParameters) -> tuple[Collection, Atlas]:
    if parameters.data:
        return _from_file(parameters.data, fingerprint(parameters.data))
    rank = parameters.rank or max(parameters.dimensions // 2, 1)
    return _synthetic(parameters.subspaces, parameters.items, parameters.dimensions, rank, parameters.seed)


@lru_cache(maxsize=1)
def _from_file(path: Path, version: Hashable) -> tuple[Collection, Atlas]:
    items = load_collection(path)
    return items, atlas_of(items)


@lru_cache(maxsize=1)
def _synthetic(*recipe: int) -> tuple[Collection, Atlas]:
    items = synthetic_world(*recipe)
    return items, atlas_of(items)
