"""A search that anyone can drive: a person, a simulated answerer or a replay."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.progress import track
from picasso_gui.search.algorithms_1_and_2 import (
    BayesianSelector,
    DistilledSelector,
    Selector,
    Strategy,
    TwoPhases,
    comparisons_per_subspace,
)
from picasso_gui.search.answers import require_between, require_index
from picasso_gui.search.collection import Collection
from picasso_gui.search.fitting import Fit
from picasso_gui.search.joint import JointSearch
from picasso_gui.search.joint_answer_models import is_normalised
from picasso_gui.search.joint_unlisted import Unlisted, has_low_rank
from picasso_gui.search.mcmv import CRITERIA, Localiser, LocaliserName

StrategyName = Literal["joint", "bayesian", "distilled"]
Goal = Literal["item", "subspace"]
PairsName = Literal["random", "top-two"]


class _Step(NamedTuple):
    """An answer or a skip, with all that is needed to take it in again exactly."""

    shown: tuple[int, ...]
    chosen: int | None
    skipped: bool
    random_state: Mapping[str, Any]

    def apply_to(self, strategy: Strategy) -> None:
        if self.skipped:
            strategy.skip(self.shown)
        else:
            strategy.observe(self.shown, self.chosen)


class Search:
    """Find the item someone has in mind: `ask` for a question, `tell` its answer, and read `best`.

    For "joint", which learns the noise from the answers:
    choices: items a question, from 2 to 9.
    normalise: compare items centred and at unit length. None does so above 32 features.
    listed: whether the target is one of the items.
    claims: whether the answerer stops the search on seeing the target, so that shown items are not it.
    forget: the chance, at each answer, that the target has moved. Above 0 the search follows it.
    goal: what the questions are chosen to reveal, the "item" or only its "subspace".

    For the paper's "bayesian" and "distilled":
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
        strategy: StrategyName = "joint",
        *,
        choices: int = 2,
        seed: int | None = 0,
        normalise: bool | None = None,
        listed: bool = True,
        claims: bool = False,
        forget: float = 0,
        goal: Goal = "item",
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
        if not (isinstance(choices, int | np.integer) and 2 <= choices <= 9):
            raise InputError(f"choices must be a whole number from 2 to 9, not {choices!r}.")
        if choices > 2 and strategy != "joint":
            raise InputError(f"The {strategy!r} strategy shows pairs. For {choices} choices, use 'joint'.")
        _require_one_of("normalise", normalise, [None, True, False])
        _require_one_of("listed", listed, [True, False])
        _require_one_of("claims", claims, [True, False])
        require_between("forget", forget, 0, 1, low_too=True)
        if forget and strategy != "joint":
            raise InputError(
                f"The {strategy!r} strategy's choice of subspace is final. To forget, use 'joint'."
            )
        _require_one_of("goal", goal, get_args(Goal))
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
        self.history: list[tuple[tuple[int, ...], int | None]] = []
        """What was shown and the position that was chosen (None: neither), for every answer in force."""
        self.normalised = strategy == "joint" and is_normalised(items.features.shape[1], normalise)
        """Whether items are compared centred and at unit length."""
        self._steps: list[_Step] = []
        self._question: tuple[int, ...] | None = None
        self._seed = np.random.SeedSequence(seed)

        def start(rng: np.random.Generator) -> Strategy:
            if strategy == "joint":
                kind = JointSearch if listed or normalise or forget or not has_low_rank(items) else Unlisted
                return kind(
                    items,
                    rng,
                    choices=choices,
                    normalise=normalise,
                    claims=claims,
                    listed=listed,
                    forget=forget,
                    about_subspace=goal == "subspace",
                )
            subspaces = len(items.labels)
            selector: Selector
            if strategy == "distilled":
                selector = DistilledSelector(
                    subspaces, rho, T or comparisons_per_subspace(subspaces, rho, delta)
                )
            else:
                selector = BayesianSelector(subspaces, rho, tau, always_top_two=pairs == "top-two")
            return TwoPhases(items, selector, lambda space: Localiser(space, gamma, localiser, rng), rng)

        self._start = start
        self.strategy, self._rng = self._replayed([])

    def ask(self) -> tuple[int, ...]:
        """The items to show, in shuffled order. The question stays the same until it is answered."""
        if self._question is None:
            self._question = tuple(self._rng.permutation(self.strategy.propose()).tolist())
        return self._question

    def tell(self, chosen: int) -> None:
        """Answer the open question with the position of the closest item."""
        shown = self._open_question()
        require_index("The answer, a position among the items shown,", chosen, len(shown))
        self.observe(shown, chosen)

    def neither(self) -> None:
        """Answer the open question with "none of these is close"."""
        self.observe(self._open_question(), None)

    def skip(self) -> None:
        """Leave the open question unanswered. It does not enter `history`."""
        self._take(_Step(self._open_question(), None, True, self._rng.bit_generator.state))

    def observe(self, shown: Iterable[int], chosen: int | None) -> None:
        """Take in an answer about any items, such as one from a log. It closes the open question."""
        shown = tuple(shown)
        for item in shown:
            require_index("An item", item, len(self.items))
        if len(set(shown)) < max(len(shown), 2):
            raise InputError(f"A question shows at least two items, all different, not {shown}.")
        if chosen is not None:
            require_index("The answer, a position among the items shown,", chosen, len(shown))
            chosen = int(chosen)
        shown = tuple(map(int, shown))
        self._take(_Step(shown, chosen, False, self._rng.bit_generator.state))
        self.history.append((shown, chosen))

    def undo(self) -> None:
        """Take back the last answer or skip, and open its question again. All is then as it was."""
        if not self._steps:
            raise InputError("There is no answer to undo.")
        self.strategy, self._rng = self._replayed(self._steps[:-1])
        last = self._steps.pop()
        self._question, self._rng.bit_generator.state = last.shown, last.random_state
        if not last.skipped:
            self.history.pop()

    def _open_question(self) -> tuple[int, ...]:
        if self._question is None:
            raise InputError("No question is open. Call ask() before each answer.")
        return self._question

    def _take(self, step: _Step) -> None:
        step.apply_to(self.strategy)
        self._steps.append(step)
        self._question = None

    def _replayed(self, steps: list[_Step]) -> tuple[Strategy, np.random.Generator]:
        rng = np.random.default_rng(self._seed)
        strategy = self._start(rng)
        for step in track("Replaying the answers", steps):
            rng.bit_generator.state = step.random_state
            step.apply_to(strategy)
        return strategy, rng

    @property
    def fit(self) -> Fit:
        """The answer model that fits best, and whether any beats chance."""
        if isinstance(self.strategy, JointSearch):
            return self.strategy.fit
        judge = Search(self.items)
        for answer in track("Fitting the answers", self.history):
            judge.observe(*answer)
        return judge.fit

    @property
    def item_posterior(self) -> Floats:
        """The probability of each item being the target or, if that is not listed, the nearest to it."""
        weights = np.exp(self.strategy.item_log_posterior)
        return np.asarray(weights / weights.sum())

    def credible_set(self, level: float = 0.9) -> list[int]:
        """The fewest items whose `item_posterior` adds up to `level`, best first."""
        require_between("level", level, 0, 1)
        weights = self.item_posterior
        # Items under this weight cannot together make up 1 − level, so they need no sorting.
        heavy = np.flatnonzero(weights >= (1 - level) / len(weights))
        order = heavy[np.argsort(-weights[heavy], kind="stable")]
        return list(order[: weights[order].cumsum().searchsorted(level) + 1].tolist())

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
