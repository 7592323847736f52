"""Joint search for a target that lies between the items, by adaptive importance sampling."""

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.progress import track
from picasso_gui.search.collection import Collection, row_blocks, subspace_of
from picasso_gui.search.geometry import Comparison, Points
from picasso_gui.search.joint import DRAWS, POOL, JointSearch
from picasso_gui.search.joint_posterior import Posterior, chance_of_neither, draw, neither_threshold

CLOUD = 4096
FEWEST_EFFECTIVE = 300
"""The cloud is drawn again when its weights are worth fewer points than this."""
MOST_GROUPS = CLOUD // 16
_CANDIDATES = 80


def has_low_rank(items: Collection) -> bool:
    """Whether a cloud of points can fill every subspace. If not, the items themselves serve better."""
    groups = range(len(items.labels))
    return len(groups) <= MOST_GROUPS and not any(subspace_of(items, group).residual for group in groups)


class Unlisted(JointSearch):
    """The possible targets are a weighted cloud. Each group's prior is the Gaussian fitted to its items."""

    def _prior(self) -> Posterior:
        self._neithers: list[tuple[Points, tuple[float, float]]] = []
        self._shares = np.bincount(self._items.group_index) / len(self._items)
        self._standard: dict[int, Floats] = {}
        """Each group's points, in coordinates in which its prior is N(0, I)."""
        return self._cloud(self._shares, {})

    def _cloud(self, shares: Floats, foci: dict[int, tuple[Floats, Floats]]) -> Posterior:
        """A fresh cloud that has taken in every answer. Groups get points mostly by `shares`."""
        counts = np.maximum(CLOUD * (0.9 * shares + 0.1 * self._shares), 4).astype(int)
        parts, priors = [], []
        for group, count in enumerate(counts):
            space = subspace_of(self._items, group)
            standard, logs = _sample(space.rank, count, foci.get(group), self._rng)
            offsets = space.spread * (standard * np.sqrt(space.variances)) @ space.basis.T
            parts.append((space.origin - self.geometry.origin + offsets) / self.geometry.unit)
            priors.append(logs + np.log(self._shares[group] / count))
            self._standard[group] = standard
        groups = np.repeat(np.arange(len(counts)), counts)
        cloud = Points.at(np.concatenate(parts, dtype=np.float32), groups, self.geometry.points.blur)
        posterior = Posterior(cloud, self._families, np.concatenate(priors))
        for question in self._chosen_first:
            posterior.observe(self.geometry.points[question], 0)
        for shown, threshold in self._neithers:
            posterior.scale(chance_of_neither(posterior.remoteness(shown), threshold))
        return posterior

    def observe(self, shown: tuple[int, ...], chosen: int | None) -> None:
        super().observe(shown, chosen)
        weights = self.posterior.weights.astype(float)
        if weights @ weights > 1 / FEWEST_EFFECTIVE:
            groups = self.posterior.targets.groups
            foci = {
                group: _focus(points, weights[groups == group]) for group, points in self._standard.items()
            }
            self.posterior = self._cloud(self.uncalibrated_subspaces, foci)

    @property
    def _seen_targets(self) -> Bools:
        return np.zeros(len(self.posterior.targets), bool)

    @property
    def estimate(self) -> Floats:
        """Uncalibrated, as widening lifts the cloud's few distant points, which makes the mean noisy."""
        return self._mean(self.posterior.weights)

    def _observe_neither(self, shown: list[int]) -> None:
        points = self.geometry.points[shown]
        remoteness = self.posterior.remoteness(points)
        threshold = neither_threshold(remoteness, self.posterior.weights)
        self._neithers.append((points, threshold))
        self.posterior.scale(chance_of_neither(remoteness, threshold))

    def _options(self) -> tuple[Ints, Ints, Floats]:
        """Items near the target, and items anywhere: a distant pair's bisector can cut just as finely."""
        draws = draw(self.posterior.weights, DRAWS, self._rng)
        pool = self._rng.choice(len(self._items), min(len(self._items), 4 * POOL), replace=False)
        sample = self.posterior.targets[draws[:: DRAWS // 16]]
        remoteness = Comparison.of(sample, self.geometry.points[pool]).squared_distances.min(axis=0)
        nearest = pool[remoteness.argsort()[: 2 * _CANDIDATES]]
        candidates = np.union1d(self._rng.permutation(nearest)[:_CANDIDATES], pool[:_CANDIDATES])
        return draws, candidates, np.zeros(len(candidates))

    @property
    def item_log_posterior(self) -> Floats:
        """Of being the nearest item. Those nearest to no draw share one draw's worth, nearer ones more."""
        points, posterior = self.geometry.points, self.posterior
        draws = posterior.targets[draw(self.probabilities, DRAWS, np.random.default_rng(0))]
        least, nearest, means = np.full(DRAWS, np.inf), np.zeros(DRAWS, int), []
        for rows in track("Ranking the items", row_blocks(len(points), DRAWS)):
            squares = Comparison.of(draws, points[rows]).squared_distances
            nearer = squares.min(axis=1) < least
            least[nearer], nearest[nearer] = (
                squares[nearer].min(axis=1),
                rows.start + squares[nearer].argmin(axis=1),
            )
            means.append(squares.mean(axis=0))
        closeness = (np.concatenate(means).astype(float) + 1e-12) ** -4
        counts = np.bincount(nearest, minlength=len(points)) + closeness / closeness.sum()
        return np.asarray(np.log(counts / counts.sum()))


def _focus(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean of weighted points, and a Cholesky factor of their covariance, made a little wide."""
    weights = weights / weights.sum()
    mean, identity = weights @ points, np.eye(points.shape[1])
    covariance = (points - mean).T * weights @ (points - mean)
    # Few effective points understate the covariance.
    padding = (weights @ weights) * (np.trace(covariance) + weights @ weights) + 1e-10
    return mean, np.linalg.cholesky(1.3 * covariance + padding * identity)


def _sample(
    rank: int, count: int, focus: tuple[Floats, Floats] | None, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Points and their log importance weights for N(0, I).

    A quarter each come from the prior, which keeps every place within reach, and from the focus at half,
    once and one and a half times its width.
    """
    points = rng.standard_normal((count, rank))
    if focus is None or not rank:
        return points, np.zeros(count)
    mean, factor = focus
    widths, part = (0.5, 1.0, 1.5), np.arange(count) % 4
    for index, width in enumerate(widths):
        points[part == index] = mean + width * points[part == index] @ factor.T
    radii = (np.linalg.solve(factor, (points - mean).T) ** 2).sum(axis=0)
    prior, volume = -0.5 * np.vecdot(points, points), np.log(factor.diagonal()).sum()
    densities = [-0.5 * radii / width**2 - volume - rank * np.log(width) for width in widths]
    return points, prior - np.logaddexp.reduce([prior, *densities]) + np.log(4)
