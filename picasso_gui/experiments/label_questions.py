"""Where questions come from: a search, or a sample of the whole collection."""

import hashlib
import heapq
from collections.abc import Sequence

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_items import key_blocks
from picasso_gui.files.catalogue import Catalogue
from picasso_gui.search.collection import Collection
from picasso_gui.search.search import Search


def seed_from(*parts: object) -> int:
    """The same number on every machine and with every version of numpy."""
    text = "\n".join(map(str, parts)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.sha256(text).digest()[:7])


def study_targets(catalogue: Catalogue, parameters: LabelParameters) -> list[int]:
    """Drawn by key, so the order of the items does not matter and an added one seldom changes the draw."""
    lots = (
        (seed_from(parameters.seed, key), place)
        for start, keys in key_blocks(catalogue)
        for place, key in enumerate(keys, start)
    )
    return [place for _, place in heapq.nsmallest(parameters.trials, lots)]


def search_for(items: Collection, parameters: LabelParameters, seed: int = 0) -> Search:
    listed = parameters.listed or parameters.task != "find"
    claims = listed and parameters.task != "collect"
    choices = min(parameters.choices, len(items))
    return Search(
        items, choices=choices, seed=seed, normalise=parameters.normalise, listed=listed, claims=claims
    )


class Sampler:
    """Draws a reference and its choices. Balanced, it takes the items that have had each role least often."""

    def __init__(self, count: int, parameters: LabelParameters, rng: np.random.Generator) -> None:
        self._choices, self._balanced, self._rng = parameters.choices, parameters.sampling == "balanced", rng
        self._as_reference, self._as_choice = np.zeros((2, count), np.int32)

    def count(self, reference: int | None, shown: Sequence[int], step: int) -> None:
        if self._balanced:
            self._as_choice[list(shown)] += step
            if reference is not None:
                self._as_reference[reference] += step

    def draw(self) -> tuple[int, tuple[int, ...]]:
        (reference,) = self._rarest(self._as_reference, 1, [])
        shown = self._rarest(self._as_choice, self._choices, [reference])
        return reference, tuple(self._rng.permutation(shown).tolist())

    def _rarest(self, uses: Ints, wanted: int, taken: list[int]) -> list[int]:
        drawn: list[int] = []
        level = uses.min()
        while len(drawn) < wanted:
            rare = uses == level
            rare[taken] = False
            pool = np.flatnonzero(rare)
            drawn += self._rng.choice(pool, min(len(pool), wanted - len(drawn)), replace=False).tolist()
            level += 1
        return drawn
