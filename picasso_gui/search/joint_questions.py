"""Which items to show: those whose answer says most, and which may be the target."""

from collections.abc import Callable

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.search.answers import entropy
from picasso_gui.search.geometry import Comparison, Points, distances_among
from picasso_gui.search.joint_posterior import Posterior

_FIRST_PAIRS, _ROUNDS = 256, 2
_GRID_SHARPNESS = 6
"""A grid is planned without lapses; this cap on sharpness stands in for them."""
_Worth = Callable[[Floats], Floats]
"""Of each pair, from its first item's chances (pair, draw)."""


class Planner:
    """Scores questions by mutual information over draws of (target, model), plus their items' `bonus`.

    With `about_subspace`, a pair is scored by what it says about the target's subspace alone.
    """

    def __init__(
        self,
        posterior: Posterior,
        draws: Ints,
        candidates: Points,
        bonus: Floats,
        rng: np.random.Generator,
        about_subspace: bool = False,
    ) -> None:
        self._bonus, self._rng, self._count = bonus, rng, len(draws)
        self._parts, groups = [], []
        models, start = posterior.draw_models(draws, rng), 0
        for family in posterior.families:
            if (mine := (start <= models) & (models < start + len(family))).any():
                comparison = Comparison.of(candidates, posterior.targets[draws[mine]])
                drawn = family.along_targets(models[mine] - start)
                gaps = distances_among(family.places(candidates))
                self._parts.append((drawn, family.costs(comparison), comparison.inside, gaps))
                groups.append(comparison.targets.groups)
            start += len(family)
        self._worth = _information_about(np.concatenate(groups)) if about_subspace else _information

    def best(self, choices: int, predictable: bool) -> list[int]:
        """With `predictable`, the first pair is the one whose answer is surest, not the most informative."""
        pair = self._best_pair(_sureness if predictable else self._worth)
        return pair if choices == 2 else self._grown(pair, choices)

    def _best_pair(self, worth: _Worth) -> list[int]:
        """Start from random pairs, then try every partner for the members of the best one."""
        count = len(self._bonus)
        pairs = self._rng.integers(count, size=(2, _FIRST_PAIRS))
        pairs[:, 0] = 0, 1
        best, tried = pairs[:, self._scores(pairs, worth).argmax()], set[int]()
        for _ in range(_ROUNDS):
            anchors = sorted({*best.tolist(), int(self._bonus.argmax())} - tried)
            if not anchors:
                break
            tried.update(anchors)
            pairs = np.array([np.repeat(anchors, count), np.tile(np.arange(count), len(anchors))])
            pairs = np.column_stack([best, pairs])
            best = pairs[:, self._scores(pairs, worth).argmax()]
        return [int(member) for member in best]

    def _scores(self, pairs: Ints, worth: _Worth) -> Floats:
        parts = [
            family.chance(costs[pairs], inside[pairs], gaps[pairs[0], pairs[1], None], 0)
            for family, costs, inside, gaps in self._parts
        ]
        scores = worth(np.concatenate(parts, axis=1)) + self._bonus[pairs].sum(axis=0)
        return np.where(pairs[0] == pairs[1], -np.inf, scores)

    def _grown(self, shown: list[int], choices: int) -> list[int]:
        """Add the best item in turn, under a softmax whose entropy is log Z − Σ u log u / Z."""
        logs = self._log_utilities(shown)
        utilities = np.exp(logs)
        weighted = utilities * logs
        while len(shown) < choices:
            inverse = 1 / (utilities[shown].sum(axis=0) + utilities)
            noise = -(np.log(inverse) + (weighted[shown].sum(axis=0) + weighted) * inverse).mean(axis=1)
            shares = np.column_stack([inverse @ utilities[shown].T, np.vecdot(inverse, utilities)])
            shares /= self._count
            scores = self._bonus - noise - (shares * np.log(shares)).sum(axis=1)
            scores[shown] = -np.inf
            shown.append(int(scores.argmax()))
        return shown

    def _log_utilities(self, pair: list[int]) -> Floats:
        parts = []
        for family, costs, inside, gaps in self._parts:
            scale = family.scale(gaps[pair[0], pair[1]])
            logs = -np.minimum(family.sharpness, _GRID_SHARPNESS) * costs.astype(float) * scale
            if family.kind == "subspace":
                lowest = np.where(inside, logs, 0).min(axis=0)
                logs = np.where(inside, logs, lowest + np.log(family.lapse / 2))
            parts.append((logs - logs.max(axis=0)).clip(-200))
        return np.concatenate(parts, axis=1)


def leaders(keys: Floats, count: int) -> Ints:
    """Where the largest keys are, in no order."""
    return np.argpartition(-keys, min(count, len(keys) - 1))[:count]


def _information(chances: Floats) -> Floats:
    return np.asarray(entropy(chances.mean(axis=1)) - entropy(chances).mean(axis=1))


def _information_about(groups: Ints) -> _Worth:
    """The mutual information between the answer and the draws' `groups`."""
    members = (groups[:, None] == np.unique(groups)).astype(np.float32)
    sizes = members.sum(axis=0)

    def information(chances: Floats) -> Floats:
        within = entropy(chances @ members / sizes) @ sizes / len(groups)
        return np.asarray(entropy(chances.mean(axis=1)) - within)

    return information


def _sureness(chances: Floats) -> Floats:
    return -entropy(chances.mean(axis=1))
