"""The numbers that a frame keeps so that its step can be worked out for any variable on screen."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from picasso_gui.arrays import Floats, Ints

MOST_COLUMNS = 8
Kind = Literal[
    "eigenvector", "phases", "column", "random", "perturbed", "even",
    "published", "soft", "power", "jump", "joined", "move", "corrupt", "repair",
]  # fmt: skip


class Ballot(NamedTuple):
    """Measurements y = xᵢ − xⱼ, each of which lets one end vote for a state of the other."""

    i: Ints
    j: Ints
    y: Ints
    m: int
    states: Ints
    reach: int = 0
    """A vote counts for the states this near to it."""
    weights: Floats | None = None

    def cast(self, variable: int) -> tuple[Ints, Ints, Floats]:
        """For each of a variable's measurements: the partner, own state less the partner's, the weight."""
        first, second = np.flatnonzero(self.i == variable), np.flatnonzero(self.j == variable)
        both = np.append(first, second)
        weights = np.ones(len(both)) if self.weights is None else self.weights[both]
        gaps = np.append(self.y[first], (self.m - self.y[second]) % self.m)
        return np.append(self.j[first], self.i[second]), gaps, weights

    def tally(self, variable: int) -> Floats:
        partners, gaps, weights = self.cast(variable)
        exact = np.bincount((self.states[partners] + gaps) % self.m, weights, self.m)
        reach = min(self.reach, (self.m - 1) // 2)
        sums = np.append(0, np.cumsum(np.pad(exact, reach, "wrap")))
        near: Floats = sums[2 * reach + 1 :] - sums[: self.m]
        return near


@dataclass(frozen=True, eq=False)
class Working:
    """A row for each dot, and a column for each of its best states. The offset is taken out of all states."""

    kind: Kind
    states: Ints
    before: Floats
    evidence: Floats
    scores: Floats
    after: Floats
    states_before: Ints
    kept: Ints
    """How many weights in each whole row are above 0."""
    degrees: Floats
    factor: float
    """μ, or the plain power method's scale."""
    telling: int
    """The variable to explain if none is picked."""
    ballots: tuple[Ballot, ...]
    """For a step that counts votes; for an edit, before and after it."""

    @property
    def nbytes(self) -> int:
        return 6 * self.after.nbytes
