"""The items of a run, synthetic or from a source. The last ones are kept, so that a run restarts at once."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from picasso_gui.errors import InputError, require_memory
from picasso_gui.experiments.search_geometry import Atlas, atlas_of
from picasso_gui.experiments.search_parameters import SearchParameters
from picasso_gui.experiments.search_views import Portrait
from picasso_gui.experiments.sources import collection_for
from picasso_gui.files.collections.catalogue import Catalogue
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, row_blocks

_SIDE = 200


@dataclass(frozen=True, eq=False)
class World:
    items: Collection
    catalogue: Catalogue | None = None

    @cached_property
    def atlas(self) -> Atlas:
        return atlas_of(self.items)

    def portrait(self, item: int) -> Portrait | None:
        """None if the items have no pictures at all."""
        if not (self.catalogue and self.catalogue.has_pictures):
            return None
        try:
            pixels = self.catalogue.picture(item, _SIDE)
        except InputError:  # The file has gone. The run needs only its features.
            pixels = None
        return Portrait(self.catalogue.names[item], None if pixels is None else np.ascontiguousarray(pixels))

    def without(self, item: int) -> "World":
        items, kept = self.items, np.delete(np.arange(len(self.items)), item)
        require_memory(2 * items.features.nbytes, "Taking the target out", "Use fewer items or features.")
        fewer = Collection(
            items.features[kept],
            None if items.groups is None else items.groups[kept],
            items.names and items.names[:item] + items.names[item + 1 :],
        )
        fewer.may_mix_units = items.may_mix_units
        return World(fewer, self.catalogue and self.catalogue.subset(kept))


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
    world = Collection(features, 1 + np.arange(items) % subspaces)
    world.may_mix_units = False
    return world


def world_for(parameters: SearchParameters) -> World:
    if parameters.data or parameters.world == "drawn":
        return world_of(*collection_for(parameters))
    rank = parameters.rank or max(parameters.dimensions // 2, 1)
    return _synthetic(parameters.subspaces, parameters.items, parameters.dimensions, rank, parameters.seed)


@lru_cache(maxsize=1)
def world_of(catalogue: Catalogue, items: Collection) -> World:
    return World(items, catalogue)


@lru_cache(maxsize=1)
def _synthetic(*recipe: int) -> World:
    return World(synthetic_world(*recipe))
