"""What `Search` needs of a strategy, and the paper's strategy of two phases."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.search.collection import Collection
from picasso_gui.search.localisation import Localiser
from picasso_gui.search.selection import Selector
from picasso_gui.search.subspace import Subspace, subspace_of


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
