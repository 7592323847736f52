"""Which items to show: those whose answer says most, and which may be the target."""

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.search.geometry import Comparison, Points
from picasso_gui.search.posterior import Posterior

_FIRST_PAIRS, _ROUNDS = 256, 2
_GRID_SHARPNESS = 6
"""A grid is planned without lapses; this cap on sharpness stands in for them."""


class Planner:
    """Scores questions by mutual information over draws of (target, model), plus their items' `bonus`."""

    def __init__(
        self, posterior: Posterior, draws: Ints, candidates: Points, bonus: Floats, rng: np.random.Generator
    ) -> None:
        self._bonus, self._rng, self._count = bonus, rng, len(draws)
        self._gaps = Comparison.of(candidates, candidates).distances
        self._parts = []
        models, start = posterior.draw_models(draws, rng), 0
        for family in posterior.families:
            if (mine := (start <= models) & (models < start + len(family))).any():
                comparison = Comparison.of(candidates, posterior.targets[draws[mine]])
                drawn = family.along_targets(models[mine] - start)
                self._parts.append((drawn, family.costs(comparison), comparison.inside))
            start += len(family)

    def best(self, choices: int) -> list[int]:
        pair = self._best_pair()
        return pair if choices == 2 else self._grown(pair, choices)

    def _best_pair(self) -> list[int]:
        """Start from random pairs, then try every partner for the members of the best one."""
        count = len(self._bonus)
        pairs = self._rng.integers(count, size=(2, _FIRST_PAIRS))
        pairs[:, 0] = 0, 1
        best, tried = pairs[:, self._scores(pairs).argmax()], set[int]()
        for _ in range(_ROUNDS):
            anchors = sorted({*best.tolist(), int(self._bonus.argmax())} - tried)
            if not anchors:
                break
            tried.update(anchors)
            pairs = np.array([np.repeat(anchors, count), np.tile(np.arange(count), len(anchors))])
            pairs = np.column_stack([best, pairs])
            best = pairs[:, self._scores(pairs).argmax()]
        return [int(member) for member in best]

    def _scores(self, pairs: Ints) -> Floats:
        gaps = self._gaps[pairs[0], pairs[1], None]
        parts = [family.chance(costs[pairs], inside[pairs], gaps, 0) for family, costs, inside in self._parts]
        chances = np.concatenate(parts, axis=1)
        information = _entropy(chances.mean(axis=1)) - _entropy(chances).mean(axis=1)
        return np.where(pairs[0] == pairs[1], -np.inf, information + self._bonus[pairs].sum(axis=0))

    def _grown(self, shown: list[int], choices: int) -> list[int]:
        """Add the best item in turn, under a softmax whose entropy is log Z − Σ u log u / Z."""
        logs = self._log_utilities(float(self._gaps[shown[0], shown[1]]))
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

    def _log_utilities(self, gap: float) -> Floats:
        parts = []
        for family, costs, inside in self._parts:
            scale = family.unit * (2 * gap + 1e-6 if family.uses_gaps else 1)
            logs = -np.minimum(family.sharpness, _GRID_SHARPNESS) * costs.astype(float) / scale
            if family.kind == "subspace":
                lowest = np.where(inside, logs, 0).min(axis=0)
                logs = np.where(inside, logs, lowest + np.log(family.lapse / 2))
            parts.append((logs - logs.max(axis=0)).clip(-200))
        return np.concatenate(parts, axis=1)


def leaders(keys: Floats, count: int) -> Ints:
    """Where the largest keys are, in no order."""
    return np.argpartition(-keys, min(count, len(keys) - 1))[:count]


def _entropy(chance: Floats) -> Floats:
    return np.asarray(-chance * np.log(chance) - (1 - chance) * np.log(1 - chance))
