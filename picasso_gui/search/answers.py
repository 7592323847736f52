"""Simulated answerers, which take the place of a person in a search."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError, require_between, require_index
from picasso_gui.search.collection import Collection
from picasso_gui.search.equation_1 import probability_across, sigmoid, subspace_of
from picasso_gui.search.geometry import gap_among


class SimulatedAnswerer:
    """A simulated person who answers by equation (1). Call it with a pair or a grid of items.

    Parameters
    ----------
    items : Collection
        The items that are searched.
    target : int
        The item that the answerer has in mind.
    rho : float, default 0.1
        The probability that an item outside the target's subspace beats one inside it.
    gamma : float, optional
        The sharpness of answers within the subspace, per unit of feature distance. The default is 4 divided
        by the subspace's spread, the standard deviation of its items along the line through a typical pair.
    seed : int or sequence of int, default 0
        Fixes the answers.

    References
    ----------
    Canal et al., "The PICASSO algorithm for Bayesian localization via paired comparisons in a union of
    subspaces model", ICASSP 2020.
    """

    def __init__(
        self,
        items: Collection,
        target: int,
        *,
        rho: float = 0.1,
        gamma: float | None = None,
        seed: int | Sequence[int] = 0,
    ) -> None:
        require_between("rho", rho, 0, 1, include_low=True)
        if gamma is not None:
            require_between("gamma", gamma, 0, np.inf, include_low=True)
        self._items, self._rho, self._gamma = items, rho, gamma
        self.set_target(target)
        # Spawn a child generator, so that a search with the same seed draws different random numbers.
        self._rng = np.random.default_rng(seed).spawn(1)[0]

    def set_target(self, target: int) -> None:
        """Change the target.

        Parameters
        ----------
        target : int
            The index of the new target.
        """
        require_index("The target", target, len(self._items))
        self._group = int(self._items.group_index[target])
        self._space = subspace_of(self._items, self._group)
        self._point = self._space.points[self._space.rows(target)]
        self._sharpness = self._space.sharpness(self._gamma)

    def probability_of_first(self, shown: tuple[int, ...]) -> float:
        """Evaluate equation (1) for a pair.

        Parameters
        ----------
        shown : tuple of int
            Two item indices.

        Returns
        -------
        float
            The probability that the first is chosen.
        """
        first, second = self._items.group_index[list(shown)]
        if first == second == self._group:
            normal, offset = self._space.bisectors(*self._space.rows(shown))
            return float(sigmoid(self._sharpness * (normal @ self._point - offset)))
        return float(probability_across(first, second, len(self._items.labels), self._rho)[self._group])

    def __call__(self, shown: tuple[int, ...]) -> int:
        """Answer a question.

        Parameters
        ----------
        shown : tuple of int
            Item indices, as `Search.ask` returns them.

        Returns
        -------
        int
            The position in `shown` of the item that seems closest.
        """
        if len(shown) == 2:
            return int(self._rng.random() >= self.probability_of_first(shown))
        # In a grid, each item inside the subspace has odds of 1 − ρ to ρ against each one outside.
        inside = self._items.group_index[list(shown)] == self._group
        odds = np.where(inside, 1 - self._rho, self._rho) + 1e-12
        pick = int(self._rng.choice(len(shown), p=odds / odds.sum()))
        if not inside[pick] or inside.sum() == 1:
            return pick
        # Among the items inside, sample from a softmax of squared distances by the Gumbel-max trick.
        positions = np.flatnonzero(inside)
        points = self._space.points[self._space.rows(tuple(shown[at] for at in positions))]
        logs = -self._sharpness * ((points - self._point) ** 2).sum(axis=1) / (2 * gap_among(points))
        return int(positions[(logs + self._rng.gumbel(size=len(positions))).argmax()])


class DistanceAnswerer:
    """A simulated person who picks the item nearest to the target. Call it with a pair or a grid.

    Parameters
    ----------
    features : array_like, shape (N, d)
        The items as the answerer sees them. These need not be the features that the search has.
    target : int or array_like of shape (d,)
        An item's index, or any point.
    careless : float, default 0.1
        The fraction of answers that are given at random.
    normalise : bool, default False
        Whether to compare the features centred and at unit length.
    seed : int or sequence of int, default 0
        Fixes the answers.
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
            raise InputError(f"careless must be a fraction from 0 to 1, not {careless!r}.")
        self._centre = self._features.mean(axis=0, dtype=float) if normalise else None
        self._careless = careless
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self.set_target(target)

    def set_target(self, target: ArrayLike) -> None:
        """Change the target.

        Parameters
        ----------
        target : int or array_like of shape (d,)
            An item's index, or any point.
        """
        if isinstance(target, Integral):
            require_index("The target", target, len(self._features))
            target = self._features[int(target)]
        if np.shape(target) != self._features.shape[1:]:
            raise InputError(f"The target must be an item, or a point of {self._features.shape[1]} features.")
        self._point = self._transform(target)

    def _transform(self, features: ArrayLike) -> Floats:
        points = np.asarray(features, float)
        if self._centre is None:
            return points
        points = points - self._centre
        return np.asarray(points / np.linalg.norm(points, axis=-1, keepdims=True).clip(1e-300))

    def __call__(self, shown: tuple[int, ...]) -> int:
        """Answer a question.

        Parameters
        ----------
        shown : tuple of int
            Item indices, as `Search.ask` returns them.

        Returns
        -------
        int
            The position in `shown` of the chosen item.
        """
        if self._rng.random() < self._careless:
            return int(self._rng.integers(len(shown)))
        return int(
            np.linalg.norm(self._transform(self._features[list(shown)]) - self._point, axis=1).argmin()
        )
