"""Phase one: which subspace holds the target? Algorithms 1 and 2 of Canal et al. (ICASSP 2020)."""

import math
from abc import ABC, abstractmethod

import numpy as np

from picasso_gui.arrays import Bools, Floats
from picasso_gui.search.answers import chance_across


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


class Distilled(Selector):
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


class Bayesian(Selector):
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
