"""Joint search: one posterior over the item and the answer model, so that no step is final."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.search.collection import Collection
from picasso_gui.search.fitting import (
    FEWEST_FOR_VERDICT,
    ODDS_FOR_VERDICT,
    ODDS_WITH_GROUPS,
    Fit,
    chances_of,
    count_errors,
    verdict,
)
from picasso_gui.search.geometry import geometry_of
from picasso_gui.search.joint_answer_models import families_for
from picasso_gui.search.joint_posterior import (
    Posterior,
    calibrated,
    chance_of_neither,
    draw,
    neither_threshold,
)
from picasso_gui.search.joint_questions import Planner, leaders

DRAWS = 320
POOL = 2048
LEADERS, LIKELY, WIDE = 24, 56, 72
"""Candidates: the most probable items, draws from the posterior, and draws from a flattened posterior."""
BONUS = 3.0
"""The worth, in nats, of showing the target: about what is left to learn when that becomes likely."""
OVERLOOKED = 0.003
"""The chance that someone who claims the target lets it pass."""
MOVING_ON = 0.02
"""Without claims, the weight that asking gives to an item that has been shown."""
CONFIRM_AFTER, CONFIRM_EVERY, CONFIRM_SHARE = 40, 3, 0.05
"""A leader that has been shown returns after this many choices, this often, if it holds this share.

Sooner or more readily, it would take places from unseen items, and so delay the target's first showing.
"""
SHOW_AGAIN = 0.5
"""Items are shown again only once they together hold this share in spite of that discount."""


class JointSearch:
    """The target is one of the items, unless `listed` is false: then the items only stand in for it."""

    def __init__(
        self,
        items: Collection,
        rng: np.random.Generator,
        *,
        choices: int = 2,
        normalise: bool | None = None,
        claims: bool = False,
        listed: bool = True,
        forget: float = 0,
        about_subspace: bool = False,
    ) -> None:
        self._about_subspace = about_subspace and len(items.labels) > 1
        self._items, self._rng, self._choices = items, rng, min(choices, len(items))
        self._claims, self._listed, self.forget = claims and listed, listed, forget
        self.geometry = geometry_of(items)
        self._families = families_for(self.geometry, normalise)
        self._seen = np.zeros(len(items), bool)
        self._skipped: tuple[int, ...] = ()
        self._chosen_first: list[list[int]] = []
        self.posterior = self._prior()

    def _prior(self) -> Posterior:
        return Posterior(self.geometry.points, self._families, -np.log(len(self._items)))

    def propose(self) -> tuple[int, ...]:
        draws, candidates, bonus = self._options()
        if (others := ~np.isin(candidates, self._skipped)).sum() >= self._choices:
            candidates, bonus = candidates[others], bonus[others]
        points = self.geometry.points[candidates]
        planner = Planner(self.posterior, draws, points, bonus, self._rng, self._about_subspace)
        return tuple(candidates[planner.best(self._choices, self._checking())].tolist())

    def _checking(self) -> bool:
        """Informative questions are toss-ups, which hardly expose guessing. In doubt, mix in easy ones."""
        count = len(self._chosen_first)
        doubt = self.posterior.log_evidence < -np.log(ODDS_FOR_VERDICT)
        return bool(doubt and count >= FEWEST_FOR_VERDICT and count % 2)

    def _options(self) -> tuple[Ints, Ints, Floats]:
        """Draws of the target, the items worth showing, and the bonus for showing each."""
        weights = self.posterior.weights.copy()
        if self._singles_out():
            weights[self._seen] *= MOVING_ON * (weights[~self._seen].sum() if self._exploring() else 1)
        weights /= weights.sum()
        draws = draw(weights, POOL, self._rng)
        pool = np.arange(len(weights))
        if len(weights) > 4 * POOL:
            pool = np.union1d(draws, self._rng.integers(len(weights), size=POOL))
        fresh = pool[~self._seen[pool]]
        if weights[self._seen].sum() < SHOW_AGAIN and len(fresh) >= self._choices + len(self._skipped):
            pool = fresh
        logs, noise = np.log(weights[pool]), self._rng.gumbel(size=(2, len(pool)))
        ranked = (logs + 1e-3 * noise[0], LEADERS), (logs + noise[0], LIKELY), (logs / 4 + noise[1], WIDE)
        candidates = np.unique(np.concatenate([pool[leaders(keys, count)] for keys, count in ranked]))
        draws = draws[np.linspace(0, POOL, DRAWS, endpoint=False).astype(int) + POOL // DRAWS // 2]
        # Showing a target that moves on ends nothing, so then only information counts.
        bonus = (0 if self.forget or self._about_subspace else BONUS) * weights[candidates]
        if (due := self._leader_to_confirm()) is not None:
            others = candidates != due
            candidates, bonus = np.append(candidates[others], due), np.append(bonus[others], BONUS)
        return draws, candidates, bonus

    def _singles_out(self) -> bool:
        """Whether the answers alone must tell the target from the other items that have been shown."""
        return self._listed and not (self._claims or self._about_subspace)

    def _leader_to_confirm(self) -> int | None:
        """Without claims, only showing it again tells the target from a neighbour that also won once."""
        if not self._singles_out() or len(self._chosen_first) < CONFIRM_AFTER:
            return None
        leader = int(self.posterior.weights.argmax())
        rested = all(leader not in question for question in self._chosen_first[1 - CONFIRM_EVERY :])
        due = rested and self._seen[leader] and self.posterior.weights[leader] >= CONFIRM_SHARE
        return leader if due and not self._exploring() else None

    def _exploring(self) -> bool:
        """To a taste of their own a wrong leader keeps winning too, and would crowd out the unseen items."""
        family, _ = self.posterior.likeliest_model(int(self.posterior.weights.argmax()))
        return bool(family.taste and self._seen.mean() < 0.5)

    def observe(self, shown: tuple[int, ...], chosen: int | None) -> None:
        if chosen is None:
            self._observe_neither(list(shown))
        else:
            self._observe_choice(list(shown), chosen)
            self._chosen_first.append([shown[chosen], *shown[:chosen], *shown[chosen + 1 :]])
        self._pass_over(shown)
        self._skipped = ()
        if self.forget:
            self._let_move()

    def _let_move(self) -> None:
        """The target may have moved, even to an item that has been shown."""
        self.posterior.forget(self.forget)
        self._seen[:] = False

    def _observe_choice(self, shown: list[int], chosen: int) -> None:
        self.posterior.observe(self.geometry.points[shown], chosen, np.array(shown) if self._listed else None)

    def _observe_neither(self, shown: list[int]) -> None:
        remoteness = self.posterior.remoteness(self.geometry.points[shown])
        factors = chance_of_neither(remoteness, neither_threshold(remoteness, self.posterior.weights))
        factors[shown] = 0.02
        self.posterior.scale(factors)

    def skip(self, shown: tuple[int, ...]) -> None:
        self._pass_over(shown)
        self._skipped = shown

    def _pass_over(self, shown: tuple[int, ...]) -> None:
        self._seen[list(shown)] = True
        if self._claims:
            self.posterior.discount(list(shown), OVERLOOKED)
        for stale in ("probabilities", "fit"):
            self.__dict__.pop(stale, None)

    @property
    def _recent(self) -> list[list[int]]:
        """The choices that still count. When forgetting, older ones were probably about another target."""
        return self._chosen_first[-math.ceil(1 / self.forget) :] if self.forget else self._chosen_first

    @property
    def _seen_targets(self) -> Bools:
        return self._seen

    @cached_property
    def probabilities(self) -> Floats:
        """Of each target, calibrated. All that is reported comes from these; questions use `posterior`."""
        return calibrated(self.posterior, self._seen_targets, self.fit.error_rate * len(self._recent))

    @property
    def uncalibrated_subspaces(self) -> Floats:
        """The probability of each group under the answer models alone."""
        return self._by_group(self.posterior.weights)

    def _by_group(self, weights: Floats) -> Floats:
        sums = np.bincount(self.posterior.targets.groups, weights, len(self._items.labels))
        return np.asarray(sums / sums.sum())

    @property
    def subspace_posterior(self) -> Floats:
        return self._by_group(self.probabilities)

    @property
    def item_log_posterior(self) -> Floats:
        return np.log(self.probabilities)

    @property
    def estimate(self) -> Floats:
        return self._mean(self.probabilities)

    def _mean(self, weights: Floats) -> Floats:
        weights = np.where(weights > 1e-15, weights, 0).astype(np.float32)
        mean = (weights @ self.posterior.targets.coordinates).astype(float)
        return np.asarray(self.geometry.origin + self.geometry.unit * mean)

    @cached_property
    def fit(self) -> Fit:
        posterior = self.posterior
        target = int(posterior.weights.argmax())
        family, model_index = model = posterior.likeliest_model(target)
        recent, errors = self._recent, 0
        for size in {len(question) for question in recent}:
            questions = np.array([question for question in recent if len(question) == size])
            chances = chances_of(family, self.geometry.points[questions.T], posterior.targets[[target]])
            errors += int(count_errors(chances)[model_index])
        odds = ODDS_WITH_GROUPS if len(self._items.labels) > 1 else ODDS_FOR_VERDICT
        return replace(
            verdict(model, errors, len(self._chosen_first), posterior.log_evidence, odds),
            error_rate=errors / max(len(recent), 1),
        )
