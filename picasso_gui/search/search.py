"""A search that anyone can drive: a person, a simulated answerer or a replay."""

import sys
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.search.answers import require_between, require_index
from picasso_gui.search.collection import Collection
from picasso_gui.search.localisation import CRITERIA, Localiser, LocaliserName
from picasso_gui.search.selection import Bayesian, Distilled, Selector, comparisons_per_subspace
from picasso_gui.search.strategies import Strategy, TwoPhases

StrategyName = Literal["bayesian", "distilled"]
PairsName = Literal["random", "top-two"]


class Search:
    """Find the item someone has in mind: `ask` for a question, `tell` its answer, and read `best`.

    rho: the chance that an item outside the target's subspace beats one inside it.
    gamma: the sharpness of answers within the subspace, per unit of feature distance. None suits it to the
        subspace's spread, whatever the scale of the features.
    tau, pairs: for "bayesian". It stops at a posterior of 1 − τ, and compares random candidate subspaces
        or the two most probable.
    T, delta: for "distilled". Comparisons a subspace; None takes it from Theorem 2.1 with failure chance δ.
    localiser: how pairs are chosen within the subspace.
    """

    def __init__(
        self,
        items: Collection,
        strategy: StrategyName = "bayesian",
        *,
        choices: int = 2,
        seed: int | None = 0,
        rho: float = 0.1,
        gamma: float | None = None,
        tau: float = 0.01,
        pairs: PairsName = "random",
        localiser: LocaliserName = "mcmv",
        T: int | None = None,
        delta: float = 0.01,
    ) -> None:
        if not isinstance(items, Collection):
            raise InputError("Search takes a Collection: use Collection(features) or load_collection(path).")
        _require_one_of("strategy", strategy, get_args(StrategyName))
        _require_one_of("choices", choices, [2])
        _require_one_of("pairs", pairs, get_args(PairsName))
        _require_one_of("localiser", localiser, list(CRITERIA))
        require_between("rho", rho, 0, 0.5, low_too=True)
        require_between("tau", tau, 0, 0.5)
        require_between("delta", delta, 0, 1)
        if gamma is not None:
            require_between("gamma", gamma, 0, np.inf)
        if T is not None and not (isinstance(T, int | np.integer) and T >= 1):
            raise InputError(f"T must be a whole number of at least 1, not {T!r}.")
        if seed is not None:
            require_index("seed", seed, 2 * (sys.maxsize + 1))

        self.items = items
        self.history: list[tuple[tuple[int, ...], int]] = []
        """What was shown and the position that was chosen, for every answer so far."""
        self._question: tuple[int, ...] | None = None
        rng = self._rng = np.random.default_rng(seed)
        subspaces = len(items.labels)
        selector: Selector
        if strategy == "distilled":
            selector = Distilled(subspaces, rho, T or comparisons_per_subspace(subspaces, rho, delta))
        else:
            selector = Bayesian(subspaces, rho, tau, always_top_two=pairs == "top-two")
        self.strategy: Strategy = TwoPhases(
            items, selector, lambda space: Localiser(space, gamma, localiser, rng), rng
        )

    def ask(self) -> tuple[int, ...]:
        """The items to show, in shuffled order. The question stays the same until it is answered."""
        if self._question is None:
            self._question = tuple(self._rng.permutation(self.strategy.propose()).tolist())
        return self._question

    def tell(self, chosen: int) -> None:
        """Answer the open question with the position of the closer item."""
        if self._question is None:
            raise InputError("No question is open. Call ask() before each tell().")
        self.observe(self._question, chosen)

    def observe(self, shown: Iterable[int], chosen: int) -> None:
        """Take in an answer about any items, such as one from a log. It closes the open question."""
        shown = tuple(shown)
        for item in shown:
            require_index("An item", item, len(self.items))
        if len(set(shown)) < max(len(shown), 2):
            raise InputError(f"A question shows at least two items, all different, not {shown}.")
        require_index("The answer, a position among the items shown,", chosen, len(shown))
        answer = tuple(map(int, shown)), int(chosen)
        self.strategy.observe(*answer)
        self.history.append(answer)
        self._question = None

    @property
    def subspace_posterior(self) -> Floats:
        """The probability of each group, in the order of `items.labels`."""
        return self.strategy.subspace_posterior

    @property
    def estimate(self) -> Floats:
        """The posterior mean of the target's features."""
        return self.strategy.estimate

    def best(self, count: int = 1) -> list[int]:
        """The most probable items, best first."""
        require_index("count", count, sys.maxsize)
        costs = -self.strategy.item_log_posterior
        leaders = np.argpartition(costs, min(count, len(costs) - 1))[:count]
        return [int(item) for item in leaders[np.lexsort((leaders, costs[leaders]))]]


def _require_one_of(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}.")
