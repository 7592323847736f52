"""The ways of answering that joint search weighs against each other.

How a person's sense of likeness departs from the features, as far as the answers have shown it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.search.geometry import TINY, Comparison, Geometry, Points, gap_among, times

_SHARPNESS, _LAPSE = 2.1, 0.12
"""Of the answers that the departure is learnt from."""
_MOST_LEARNT = 0.8
"""The largest share of the departure's variance, along any direction, that one answer removes."""


@dataclass(frozen=True, eq=False)
class UserBias:
    """With target t in mind, a person likes item x by x·(t/σ + δ), for gists x and t of unit length.

    σ is the deviation of the cosines, and δ ~ N(0, I) is the person's own departure, which counts as much
    as the features do. It stays the same throughout a search, so a surprising answer is expected again of
    similar items, and is not counted against a target twice. Given the answers, t/σ + δ is taken for
    N(`pull` t + `lean`, `covariance`), which needs no memory for each target.
    """

    blur: Floats
    pull: Floats
    lean: Floats
    covariance: Floats

    @classmethod
    def unknown(cls, geometry: Geometry) -> "UserBias":
        blur = geometry.points.blur
        identity = np.eye(blur.shape[1], dtype=np.float32)
        return cls(
            blur, identity / geometry.gist_deviation, np.zeros_like(identity[0]), identity.astype(float)
        )

    def costs(self, comparison: Comparison) -> Floats:
        """Minus the expected liking."""
        gists = comparison.shown.gists
        pulls = comparison.products_with(times(times(gists, self.pull), self.blur.T))
        return np.asarray(-pulls / np.sqrt(comparison.targets.gist_squares + TINY) - gists @ self.lean)

    def places(self, shown: Points) -> Floats:
        """Points whose distances are the deviations of the differences in liking."""
        return times(shown.gists, self._factor)

    @cached_property
    def _factor(self) -> Floats:
        return np.linalg.cholesky(self.covariance).astype(np.float32)

    def after(self, shown: Points, chosen: int, draws: Points) -> "UserBias":
        """Assumed-density filtering, with the step made linear in the target around `draws` of it."""
        costs = self.costs(Comparison.of(shown, draws)).astype(float)
        sharpness = _SHARPNESS * flattening(gap_among(self.places(shown)))
        chances = np.exp(sharpness * (costs.min(axis=0) - costs))
        chances /= chances.sum(axis=0)
        meant = (1 - _LAPSE) * chances[chosen]
        likelihoods = meant + _LAPSE / len(shown)
        weighted = chances * meant / likelihoods.sum()
        shares = weighted.sum(axis=1)
        slope = sharpness * (shares.sum() * (np.arange(len(shown)) == chosen) - shares)
        curvature = sharpness**2 * (np.diag(shares) - weighted @ chances.T)
        gists = shown.gists
        reach = self.covariance @ gists.T
        curvature /= max(1, np.linalg.eigvals(curvature @ gists @ reach).real.max() / _MOST_LEARNT)
        gain, mean_pull = reach @ curvature, -costs @ likelihoods / likelihoods.sum() - gists @ self.lean
        return replace(
            self,
            pull=self.pull - gain.astype(np.float32) @ (gists @ self.pull),
            lean=(self.lean + reach @ slope + gain @ mean_pull).astype(np.float32),
            covariance=self.covariance - gain @ reach.T,
        )


def flattening(deviations: Floats) -> Floats:
    """What is still unknown of the departure flattens the logistic curve by this factor (MacKay, 1992)."""
    return np.asarray(1 / np.sqrt(1 + np.pi / 8 * (_SHARPNESS * deviations) ** 2))


NORMALISE_ABOVE = 32
"""With more features than this they are taken for a network's, whose lengths say little."""
LOOSE_BELOW = 2
"""The sharpness under which a model's answers count as loose."""

Kind = Literal["gist", "direction", "distance", "standardised", "bisector", "subspace"]
ModelGrid = list[tuple[float, float, float]]
"""Rows of (sharpness, lapse, prior weight)."""

# The soft rungs are for a person who sees differently from the features, the sharp ones for one who agrees.
_FULL: ModelGrid = [(0.9, 0.1, 1), (1.7, 0.1, 2), (3.2, 0.08, 1.5), (8, 0.08, 1), (40, 0.08, 1.5)]
_DIRECTION: ModelGrid = [(2.5, 0.1, 0.7), (7, 0.08, 0.8), (40, 0.08, 1.5)]
_GIST: ModelGrid = [(1.2, 0.2, 2), (2.1, 0.12, 6), (3.6, 0.1, 3)]
_MIXED_UNITS: ModelGrid = [(1.7, 0.1, 1), (5, 0.08, 1), (40, 0.08, 1.5)]
_HEDGE: ModelGrid = [(3, 0.1, 0.3), (25, 0.08, 0.7)]
_BISECTOR: ModelGrid = [(1.3, 0.02, 0.7), (4, 0.02, 1), (12, 0.02, 0.5)]
_SUBSPACE: ModelGrid = [(1.5, 0.4, 0.5), (4, 0.2, 2), (10, 0.1, 0.5)]
_SUBSPACE_LAPSE = 0.01


@dataclass(frozen=True, eq=False)
class Family:
    """Models of one kind. `sharpness` and `lapse` broadcast against the targets' axis.

    direction, distance: a softmax of the distance, with or without scaling to unit length. A `lapse` is
        an answer at random.
    standardised: the same, of the distance once `precisions` give every feature a variance of 1.
    gist: a softmax of the liking under a `taste`, which is learnt along with the target.
    bisector: a logistic curve of the target's distance from the pair's bisector (Canal et al., 2019).
    subspace: equation (1), with `lapse` = 2ρ.
    """

    kind: Kind
    unit: float
    sharpness: Floats
    lapse: Floats
    weight: Floats
    taste: UserBias | None
    precisions: Floats | None

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def uses_gaps(self) -> bool:
        return self.kind in ("bisector", "subspace")

    def along_targets(self, model_indices: Ints) -> "Family":
        """One model for each target, in place of every model for all of them."""
        return replace(
            self,
            sharpness=self.sharpness[model_indices, 0],
            lapse=self.lapse[model_indices, 0],
            weight=self.weight[model_indices],
        )

    def costs(self, comparison: Comparison) -> Floats:
        """How far each shown item seems from each target."""
        if self.taste:
            return self.taste.costs(comparison)
        if self.precisions is not None:
            return comparison.weighted_distances(self.precisions)
        if self.uses_gaps:
            return comparison.squared_distances
        return comparison.chords if self.kind == "direction" else comparison.distances

    def places(self, shown: Points) -> Floats:
        """The points between which gaps are measured. They have no coordinates where gaps play no part."""
        if self.taste:
            return self.taste.places(shown)
        return shown.coordinates if self.uses_gaps else shown.coordinates[..., :0]

    def scale(self, gaps: Floats) -> Floats | float:
        """What turns a difference of costs into log odds, at a sharpness of 1."""
        if self.taste:
            return flattening(gaps)
        return 1 / (self.unit * (2 * gaps + 1e-6)) if self.uses_gaps else 1 / self.unit

    def chance(self, costs: Floats, inside: Bools, gaps: Floats, chosen: int) -> Floats:
        """That the item at `chosen` is picked. `gaps` is the distance between the shown `places`."""
        scale = self.scale(gaps)
        odds: Floats | int = 1
        for other in range(len(costs)):
            if other != chosen:
                term = self.sharpness * ((costs[chosen] - costs[other]) * scale)
                np.exp(term.clip(-30, 30, out=term), out=term)
                if self.kind == "subspace":
                    term *= inside[other]
                odds = np.add(term, odds, out=term)
        if self.kind != "subspace":
            return np.asarray((1 - self.lapse) / odds + self.lapse / len(costs))
        # Each item outside the subspace has odds of ρ to 1 − ρ against each one inside.
        count, outside = inside.sum(axis=0, dtype=np.float32), self.lapse / (2 - self.lapse)
        share = (1 - _SUBSPACE_LAPSE) / odds * count + _SUBSPACE_LAPSE
        return np.asarray(np.where(inside[chosen], share, outside) / (count + outside * (len(costs) - count)))

    def describe(self, model_index: int) -> str:
        sharpness = float(self.sharpness[model_index, 0])
        manner = "Loose" if sharpness < LOOSE_BELOW else "Fairly sharp" if sharpness < 6 else "Sharp"
        rule = {
            "gist": "the main directions of the features and a taste of their own",
            "direction": "distance between normalised features",
            "distance": "plain distance",
            "standardised": "distance between standardised features",
            "bisector": "distance from each pair's bisector",
            "subspace": "subspace first, then distance (equation 1)",
        }
        return f"{manner} answers, by {rule[self.kind]}"


def is_normalised(dimensions: int, normalise: bool | None) -> bool:
    return dimensions > NORMALISE_ABOVE if normalise is None else bool(normalise)


def families_for(geometry: Geometry, normalise: bool | None) -> list[Family]:
    """Left to choose, normalising keeps plain distance in reserve, so that the answers can overrule it."""
    grouped = bool(geometry.points.groups.any())
    is_mixed = geometry.precisions is not None
    ladders: list[tuple[Kind, float, ModelGrid]]
    if is_normalised(len(geometry.origin), normalise):
        ladders = [
            ("direction", geometry.chord_deviation, _DIRECTION),
            ("gist", 1, _GIST),
        ]
        if normalise is None:
            ladders.append(("distance", geometry.distance_deviation, _MIXED_UNITS if is_mixed else _HEDGE))
    else:
        ladders = [("distance", geometry.distance_deviation, _FULL)]
        if grouped:
            ladders.append(("bisector", geometry.spread, _BISECTOR[:2]))
    ladders.append(
        ("subspace", geometry.spread, _SUBSPACE) if grouped else ("bisector", geometry.spread, _BISECTOR)
    )
    if is_mixed and not normalise:
        ladders.append(("standardised", geometry.standardised_deviation, _MIXED_UNITS))
    total = sum(weight for *_, ladder in ladders for *_, weight in ladder)
    families = []
    for kind, unit, ladder in ladders:
        rows, taste = np.array(ladder, np.float32), UserBias.unknown(geometry) if kind == "gist" else None
        precisions = geometry.precisions if kind == "standardised" else None
        families.append(Family(kind, unit, rows[:, :1], rows[:, 1:2], rows[:, 2] / total, taste, precisions))
    return families
