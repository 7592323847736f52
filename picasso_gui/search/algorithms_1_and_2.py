"""What `Search` needs of a strategy, and the paper's strategy of two phases.

Phase one: which subspace holds the target? Algorithms 1 and 2 of Canal et al. (ICASSP 2020).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

import numpy as np

from picasso_gui.arrays import Bools, Floats
from picasso_gui.search.answers import chance_across
from picasso_gui.search.collection import Collection, Subspace, subspace_of
from picasso_gui.search.mcmv import Localiser


def comparisons_per_subspace(subspaces: int, rho: float, delta: float) -> int:
    """The least T with which Theorem 2.1 promises the right subspace with probability 1 − δ."""
    return (
        math.floor(2 * ((subspaces - 1) / (subspaces * (0.5 - rho))) ** 2 * math.log(subspaces / delta)) + 1
    )


class Selector(ABC):
    """Keeps the posterior of equation (2), normalised over subspaces, and settles on one subspace."""

    def __init__(self, subspaces: int, rho: float) -> None:
        self.subspaces = subspaces
        self.log_posterior: Floats = np.full(subspaces, -math.log(subspaces))
        self.choice: int | None = 0 if subspaces == 1 else None
        # With ρ = 0, answers that contradict each other would leave no subspace possible.
        self.rho = max(rho, 1e-12)

    @property
    def posterior(self) -> Floats:
        return np.exp(self.log_posterior)

    def observe(self, winner: int, loser: int) -> None:
        """An item of subspace `winner` was called closer than one of another subspace, `loser`."""
        logs = self.log_posterior + np.log(chance_across(winner, loser, self.subspaces, self.rho))
        self.log_posterior = logs - np.logaddexp.reduce(logs)
        if self.choice is None:
            self.choice = self._decide(winner, loser)

    def top_two(self, rng: np.random.Generator) -> tuple[int, int]:
        """The two most probable subspaces, with ties broken at random."""
        order = np.lexsort((rng.random(self.subspaces), self.log_posterior.round(9)))
        return int(order[-1]), int(order[-2])

    @property
    def candidates(self) -> Bools:
        """The subspaces still in the running."""
        return self._undecided() if self.choice is None else np.arange(self.subspaces) == self.choice

    def _undecided(self) -> Bools:
        return np.ones(self.subspaces, bool)

    @abstractmethod
    def propose(self, rng: np.random.Generator) -> tuple[int, int]:
        """The two subspaces to compare next."""

    @abstractmethod
    def _decide(self, winner: int, loser: int) -> int | None: ...


class DistilledSelector(Selector):
    """Algorithm 1: each subspace in turn meets T random rivals, and the one with most wins is chosen."""

    def __init__(self, subspaces: int, rho: float, comparisons: int) -> None:
        super().__init__(subspaces, rho)
        self.comparisons = comparisons
        self.scores = np.zeros(subspaces)
        """r of Algorithm 1: wins so far, over T."""
        self._played = 0

    @property
    def turn(self) -> int:
        """The subspace whose trials are under way."""
        return self._played // self.comparisons

    def propose(self, rng: np.random.Generator) -> tuple[int, int]:
        return self.turn, (self.turn + int(rng.integers(1, self.subspaces))) % self.subspaces

    def _decide(self, winner: int, loser: int) -> int | None:
        turn = self.turn
        if turn in (winner, loser):
            self.scores[turn] += (turn == winner) / self.comparisons
            self._played += 1
        if self._played < self.comparisons * self.subspaces:
            return None
        # The paper leaves ties open; the posterior breaks them.
        return int(np.lexsort((self.log_posterior, self.scores))[-1])


class BayesianSelector(Selector):
    """Algorithm 2: compare subspaces whose posterior is above τ until one reaches 1 − τ."""

    def __init__(self, subspaces: int, rho: float, tau: float, *, always_top_two: bool) -> None:
        super().__init__(subspaces, rho)
        self._tau, self._always_top_two = tau, always_top_two

    def propose(self, rng: np.random.Generator) -> tuple[int, int]:
        above = np.flatnonzero(self.posterior > self._tau)
        # The paper's candidate set often drops under two members before any subspace reaches 1 − τ.
        if self._always_top_two or len(above) < 2:
            return self.top_two(rng)
        first, second = rng.choice(above, 2, replace=False)
        return int(first), int(second)

    def _undecided(self) -> Bools:
        # Where K > 1/τ every subspace starts under τ, and those not yet beaten are no less in the running.
        return self.posterior > (self._tau if self.subspaces * self._tau < 1 else 0.5 / self.subspaces)

    def _decide(self, winner: int, loser: int) -> int | None:
        leader = int(self.log_posterior.argmax())
        return leader if math.exp(self.log_posterior[leader]) >= 1 - self._tau else None


class Strategy(Protocol):
    def propose(self) -> tuple[int, ...]:
        """The items to show next, in any order."""

    def observe(self, shown: tuple[int, ...], chosen: int | None) -> None:
        """Learn that `shown[chosen]` was the closest, or that none was close, whoever proposed `shown`."""

    def skip(self, shown: tuple[int, ...]) -> None:
        """Learn that `shown` went unanswered."""

    @property
    def subspace_posterior(self) -> Floats: ...

    @property
    def item_log_posterior(self) -> Floats: ...

    @property
    def estimate(self) -> Floats: ...


class TwoPhases:
    """Choose a subspace by comparing across subspaces, then localise in it. The choice is final."""

    def __init__(
        self,
        items: Collection,
        selector: Selector,
        localise: Callable[[Subspace], Localiser],
        rng: np.random.Generator,
    ) -> None:
        self._items, self._localise, self._rng = items, localise, rng
        self.selector = selector
        self.localiser: Localiser | None = None
        self._unused: list[tuple[int, int]] = []
        self._log_sizes = np.log(np.bincount(items.group_index))
        self._advance()

    def propose(self) -> tuple[int, ...]:
        if self.localiser is None:
            groups = self.selector.propose(self._rng)
        elif self.localiser.space.rank:
            return self.localiser.propose()
        elif self.selector.subspaces > 1:
            # The chosen subspace is a single point, so only the choice itself is left to question.
            groups = self.selector.top_two(self._rng)
        else:
            return 0, 1
        return tuple(int(self._rng.choice(self._items.members[group])) for group in groups)

    def skip(self, shown: tuple[int, ...]) -> None:
        """The next question is drawn afresh in any case."""

    def observe(self, shown: tuple[int, ...], chosen: int | None) -> None:
        if chosen is None:
            return
        winner, groups = shown[chosen], self._items.group_index
        for loser in shown[:chosen] + shown[chosen + 1 :]:
            if groups[winner] == groups[loser]:
                self._unused.append((winner, loser))
            else:
                self.selector.observe(int(groups[winner]), int(groups[loser]))
        self._advance()

    def _advance(self) -> None:
        """Once a subspace is chosen, pass on the answers that were given within it."""
        if (choice := self.selector.choice) is None:
            return
        self.localiser = self.localiser or self._localise(subspace_of(self._items, choice))
        for winner, loser in self._unused:
            if self._items.group_index[winner] == choice:
                self.localiser.observe(winner, loser)
        self._unused.clear()

    @property
    def subspace_posterior(self) -> Floats:
        return self.selector.posterior

    @property
    def item_log_posterior(self) -> Floats:
        logs: Floats = (self.selector.log_posterior - self._log_sizes)[self._items.group_index]
        if self.localiser:
            of_subspace = self.selector.log_posterior[self.selector.choice]
            logs[self.localiser.space.members] = of_subspace + self.localiser.log_posterior
        return logs

    @property
    def estimate(self) -> Floats:
        if self.localiser is None:
            return self.subspace_posterior @ self._items.centres
        return self.localiser.space.origin + self.localiser.space.spread * self.localiser.mean
