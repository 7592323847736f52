"""Equation (1) of Canal et al. (ICASSP 2020), and simulated answerers."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.search.collection import Collection, subspace_of
from picasso_gui.search.geometry import gap_among


def log_sigmoid(x: Floats) -> Floats:
    """Several times faster than logaddexp, which has no vectorised loop."""
    logs: Floats = np.minimum(x, 0) - np.log(1 + np.exp(-np.abs(x)))
    return logs


def sigmoid(x: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def entropy(chance: Floats) -> Floats:
    """Of an answer with two outcomes, in nats. The chance must be strictly between 0 and 1."""
    return np.asarray(-chance * np.log(chance) - (1 - chance) * np.log(1 - chance))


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
        require_between("rho", rho, 0, 1, low_too=True)
        if gamma is not None:
            require_between("gamma", gamma, 0, np.inf, low_too=True)
        self._items, self._rho, self._gamma = items, rho, gamma
        self.think_of(target)
        # A child stream, so that a search with the same seed does not draw the same numbers.
        self._rng = np.random.default_rng(seed).spawn(1)[0]

    def think_of(self, target: int) -> None:
        require_index("The target", target, len(self._items))
        self._group = int(self._items.group_index[target])
        self._space = subspace_of(self._items, self._group)
        self._point = self._space.points[self._space.rows(target)]
        self._sharpness = self._space.sharpness(self._gamma)

    def chance_of_first(self, shown: tuple[int, ...]) -> float:
        first, second = self._items.group_index[list(shown)]
        if first == second == self._group:
            normal, offset = self._space.bisectors(*self._space.rows(shown))
            return float(sigmoid(self._sharpness * (normal @ self._point - offset)))
        return float(chance_across(first, second, len(self._items.labels), self._rho)[self._group])

    def __call__(self, shown: tuple[int, ...]) -> int:
        """The position in `shown` of the item that seems closest."""
        if len(shown) == 2:
            return int(self._rng.random() >= self.chance_of_first(shown))
        # A grid: each item inside the subspace has odds of 1 − ρ to ρ against each one outside.
        inside = self._items.group_index[list(shown)] == self._group
        odds = np.where(inside, 1 - self._rho, self._rho) + 1e-12
        pick = int(self._rng.choice(len(shown), p=odds / odds.sum()))
        if not inside[pick] or inside.sum() == 1:
            return pick
        places = np.flatnonzero(inside)
        points = self._space.points[self._space.rows(tuple(shown[place] for place in places))]
        logs = -self._sharpness * ((points - self._point) ** 2).sum(axis=1) / (2 * gap_among(points))
        return int(places[(logs + self._rng.gumbel(size=len(places))).argmax()])


class DistanceAnswerer:
    """Picks the item nearest to `target`, an item or a point, but answers at random a `careless` share.

    `features` need not be those that the search has. `normalise` compares them centred and at unit length.
    """

    def __init__(
        self,
        features: ArrayLike,
        target: ArrayLike,
        *,
        careless: float = 0.1,
        normalise: bool = False,
        seed: int | Sequence[int] = 0,
    ) -> None:
        self._features = np.asarray(features)
        if not (isinstance(careless, int | float | np.floating) and 0 <= careless <= 1):
            raise InputError(f"careless must be a share from 0 to 1, not {careless!r}.")
        self._centre = self._features.mean(axis=0, dtype=float) if normalise else None
        self._careless = careless
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self.think_of(target)

    def think_of(self, target: ArrayLike) -> None:
        if isinstance(target, Integral):
            require_index("The target", target, len(self._features))
            target = self._features[int(target)]
        if np.shape(target) != self._features.shape[1:]:
            raise InputError(f"The target must be an item, or a point of {self._features.shape[1]} features.")
        self._point = self._as_seen(target)

    def _as_seen(self, features: ArrayLike) -> Floats:
        points = np.asarray(features, float)
        if self._centre is None:
            return points
        points = points - self._centre
        return np.asarray(points / np.linalg.norm(points, axis=-1, keepdims=True).clip(1e-300))

    def __call__(self, shown: tuple[int, ...]) -> int:
        if self._rng.random() < self._careless:
            return int(self._rng.integers(len(shown)))
        return int(np.linalg.norm(self._as_seen(self._features[list(shown)]) - self._point, axis=1).argmin())
