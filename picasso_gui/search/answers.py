"""The answer model: equation (1) of Canal et al. (ICASSP 2020)."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.search.collection import Collection
from picasso_gui.search.subspace import subspace_of


def log_sigmoid(x: Floats) -> Floats:
    """Several times faster than logaddexp, which has no vectorised loop."""
    logs: Floats = np.minimum(x, 0) - np.log(1 + np.exp(-np.abs(x)))
    return logs


def sigmoid(x: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def chance_across(winner: int, loser: int, subspaces: int, rho: float) -> Floats:
    """For each subspace as the target's, the chance that an item of `winner` beats one of `loser`."""
    chances = np.full(subspaces, 0.5)
    if winner != loser:
        chances[[winner, loser]] = 1 - rho, rho
    return chances


def require_between(name: str, value: object, low: float, high: float, *, low_too: bool = False) -> None:
    if not (isinstance(value, Real) and (low < float(value) < high or (low_too and value == low))):
        floor = "at least" if low_too else "above"
        raise InputError(f"{name} must be {floor} {low:g} and below {high:g}, not {value!r}.")


def require_index(name: str, value: object, count: int) -> None:
    if not (isinstance(value, Integral) and 0 <= int(value) < count):
        raise InputError(f"{name} must be a whole number from 0 to {count - 1}, not {value!r}.")


class SimulatedAnswerer:
    """Answers by equation (1) with item `target` in mind. `rho` and `gamma` are as for `Search`."""

    def __init__(
        self,
        items: Collection,
        target: int,
        *,
        rho: float = 0.1,
        gamma: float | None = None,
        seed: int | Sequence[int] = 0,
    ) -> None:
        require_index("The target", target, len(items))
        require_between("rho", rho, 0, 1, low_too=True)
        if gamma is not None:
            require_between("gamma", gamma, 0, np.inf, low_too=True)
        self._items, self._rho = items, rho
        self._group = int(items.group_index[target])
        self._space = subspace_of(items, self._group)
        self._point = self._space.points[self._space.rows(target)]
        self._sharpness = self._space.sharpness(gamma)
        # A child stream, so that a search with the same seed does not draw the same numbers.
        self._rng = np.random.default_rng(seed).spawn(1)[0]

    def chance_of_first(self, shown: tuple[int, ...]) -> float:
        first, second = self._items.group_index[list(shown)]
        if first == second == self._group:
            normal, offset = self._space.bisectors(*self._space.rows(shown))
            return float(sigmoid(self._sharpness * (normal @ self._point - offset)))
        return float(chance_across(first, second, len(self._items.labels), self._rho)[self._group])

    def __call__(self, shown: tuple[int, ...]) -> int:
        """The position in `shown` of the item that seems closer."""
        return int(self._rng.random() >= self.chance_of_first(shown))
