"""The ways of answering that joint search weighs against each other."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.search.geometry import TINY, Comparison, Geometry

NORMALISE_ABOVE = 32
"""With more features than this they are taken for a network's, whose lengths say little."""

Kind = Literal["gist", "direction", "distance", "bisector", "subspace"]
Ladder = list[tuple[float, float, float]]
"""Rows of (sharpness, lapse, prior weight)."""

# The soft rungs are for a person who sees differently from the features, the sharp ones for one who agrees.
_FULL: Ladder = [(0.9, 0.1, 1), (1.7, 0.1, 2), (3.2, 0.08, 1.5), (8, 0.08, 1), (40, 0.08, 1.5)]
_DIRECTION: Ladder = [(1.8, 0.1, 1.5), (6, 0.08, 1), (40, 0.08, 1.5)]
_GIST: Ladder = [(0.6, 0.2, 1.2), (1.3, 0.15, 3), (2.5, 0.1, 1.5)]
_HEDGE: Ladder = [(3, 0.1, 0.3), (25, 0.08, 0.7)]
_BISECTOR: Ladder = [(1.3, 0.02, 0.7), (4, 0.02, 1), (12, 0.02, 0.5)]
_SUBSPACE: Ladder = [(1.5, 0.4, 0.5), (4, 0.2, 2), (10, 0.1, 0.5)]
_SUBSPACE_LAPSE = 0.01


@dataclass(frozen=True, eq=False)
class Family:
    """Models of one kind. `sharpness` and `lapse` broadcast against the targets' axis.

    direction, distance: a softmax of the distance, with or without scaling to unit length. A `lapse` is
        an answer at random.
    gist: as direction, with the minor components damped.
    bisector: a logistic curve of the target's distance from the pair's bisector (Canal et al., 2019).
    subspace: equation (1), with `lapse` = 2ρ.
    """

    kind: Kind
    unit: float
    sharpness: Floats
    lapse: Floats
    weight: Floats

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def uses_gaps(self) -> bool:
        return self.kind in ("bisector", "subspace")

    def along_targets(self, rungs: Ints) -> "Family":
        """One model for each target, in place of every model for all of them."""
        return Family(
            self.kind, self.unit, self.sharpness[rungs, 0], self.lapse[rungs, 0], self.weight[rungs]
        )

    def costs(self, comparison: Comparison) -> Floats:
        """How far each shown item seems from each target."""
        if self.uses_gaps:
            return comparison.squared_distances
        if self.kind == "gist":
            return comparison.gist_chords
        return comparison.chords if self.kind == "direction" else comparison.distances

    def chance(self, costs: Floats, inside: Bools, gaps: Floats, chosen: int) -> Floats:
        """That the item at `chosen` is picked. `gaps` is the distance between the shown items."""
        scale = 1 / (self.unit * (2 * gaps + 1e-6)) if self.uses_gaps else 1 / self.unit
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

    def describe(self, rung: int) -> str:
        sharpness = float(self.sharpness[rung, 0])
        manner = "Loose" if sharpness < 2 else "Fairly sharp" if sharpness < 6 else "Sharp"
        rule = {
            "gist": "the main directions of the features",
            "direction": "distance between normalised features",
            "distance": "plain distance",
            "bisector": "distance from each pair's bisector",
            "subspace": "subspace first, then distance (equation 1)",
        }
        return f"{manner} answers, by {rule[self.kind]}"


def is_normalised(dimensions: int, normalise: bool | None) -> bool:
    return dimensions > NORMALISE_ABOVE if normalise is None else bool(normalise)


def families_for(geometry: Geometry, normalise: bool | None) -> list[Family]:
    """Left to choose, normalising keeps plain distance in reserve, so that the answers can overrule it."""
    grouped = bool(geometry.points.groups.any())
    ladders: list[tuple[Kind, float, Ladder]]
    if is_normalised(len(geometry.origin), normalise):
        ladders = [
            ("direction", geometry.chord_deviation, _DIRECTION),
            ("gist", geometry.gist_deviation, _GIST),
        ]
        if normalise is None:
            ladders.append(("distance", geometry.distance_deviation, _HEDGE))
    else:
        ladders = [("distance", geometry.distance_deviation, _FULL)]
        if grouped:
            ladders.append(("bisector", geometry.spread, _BISECTOR[:2]))
    ladders.append(
        ("subspace", geometry.spread, _SUBSPACE) if grouped else ("bisector", geometry.spread, _BISECTOR)
    )
    total = sum(weight for *_, ladder in ladders for *_, weight in ladder)
    tables = [(kind, unit, np.array(ladder, np.float32)) for kind, unit, ladder in ladders]
    return [Family(kind, unit, rows[:, :1], rows[:, 1:2], rows[:, 2] / total) for kind, unit, rows in tables]


def gap_among(coordinates: Floats) -> Floats:
    """The root mean square distance between points (k, ..., d): for a pair, ‖p − q‖."""
    squares = ((coordinates - coordinates.mean(axis=0)) ** 2).sum(axis=(0, -1))
    return np.asarray(np.sqrt(2 * squares / (len(coordinates) - 1) + TINY))
