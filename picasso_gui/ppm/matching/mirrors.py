"""Which frames are mirror images of the others."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching.consensus import borrowed_labels
from picasso_gui.ppm.matching.graph import SHARPNESS
from picasso_gui.ppm.matching.pairwise_shape_contexts import Frames, Pairwise, shape_contexts
from picasso_gui.ppm.matching.shape_model import Shape
from picasso_gui.ppm.solver import iterate

# These were chosen on House and Willow with none, one, a fifth and half of the frames reflected.
PARTNERS, GUIDES = 6, 4
"""Frames that each is compared with to find its side, and that it borrows labels from once reflected."""
SAMPLED_POINTS = 600
"""Bounds the sample of frames where they are large."""


@dataclass(frozen=True)
class BothSides:
    """Matches n frames, and their reflections as frames n to 2n − 1, at any rotation."""

    pairwise: Pairwise
    n: int

    @classmethod
    def of(cls, frames: Frames) -> "BothSides":
        n = len(frames.counts)
        both = Frames(np.tile(frames.points, (2, 1)), np.tile(frames.counts, 2))
        both = both.reflected(np.arange(2 * n) >= n)
        return cls(Pairwise(both, shape_contexts(both, True), True, refined=True), n)

    def sides(self, rng: np.random.Generator) -> tuple[Bools, float]:
        """The frames to reflect, and the vote for two sides: how much that raises the pairs' mean, up to 1.

        This is PPM with two states, on how much better each of some random pairs fits unreflected.
        """
        from scipy.sparse import csr_array

        n, count = self.n, min(PARTNERS, self.n - 1)
        first = np.repeat(np.arange(n), count)
        second = (first + 1 + np.concatenate([rng.choice(n - 1, count, replace=False) for _ in range(n)])) % n
        alike, unlike = (self.pairwise.match(first + side, second).quality for side in (0, n))
        # Bounded, so that a few pairs of near copies do not outweigh all others.
        usual = np.median(np.maximum(alike, unlike)) + 1e-9
        votes = np.tanh((alike / usual) ** SHARPNESS - (unlike / usual) ** SHARPNESS)
        graph = csr_array((votes, (first, second)), shape=(n, n))
        graph = graph + graph.T
        leading = 1 + rng.standard_normal(n)
        for _ in range(100):
            leading = graph @ leading + PARTNERS * leading
            leading /= np.linalg.norm(leading)
        steps = iterate(lambda z: graph @ z + 0.01 * z, lambda v, _mu: np.sign(v), np.sign(leading))
        reflected = minority(deque(steps, maxlen=1)[0].weights < 0)
        parted = reflected[first] != reflected[second]
        return reflected, float(-np.mean(votes * parted))

    def other_side(
        self, shape: Shape, labels: Ints, reflected: Bools, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Each frame's best labels on the side that it is not on, and the log odds for the side it is on."""
        frames = np.arange(self.n)
        evidence = shape.evidence(frames, labels)
        which = np.repeat(frames, GUIDES)
        guides = rng.choice(np.argsort(evidence)[self.n // 2 :], len(which))
        partners = self.pairwise.match(
            which + self.n * ~reflected[which], guides + self.n * reflected[guides]
        )
        other = replace(shape, frames=shape.frames.reflected(np.ones(self.n, bool)))
        tried = borrowed_labels(other, which, partners.partners, labels[guides])
        rivals = other.evidence(which, tried).reshape(self.n, GUIDES)
        share = (reflected.sum() + 1) / (self.n + 2)
        prior = np.where(reflected, 1, -1) * np.log(share / (1 - share))
        return tried[frames * GUIDES + rivals.argmax(1)], evidence - rivals.max(1) + prior


def sampled_vote(frames: Frames, doubtful: Ints, rng: np.random.Generator) -> float:
    """The vote for two sides among the first few frames of `doubtful` and a few others, which is quick."""
    count = int(np.clip(SAMPLED_POINTS // frames.counts.max(), 2, PARTNERS))
    chosen = np.append(doubtful[:count], rng.permutation(doubtful[count:])[:count])
    if len(chosen) < 2:
        return 0
    return BothSides.of(Frames(frames.points[chosen], frames.counts[chosen])).sides(rng)[1]


def minority(side: Bools) -> Bools:
    """The frames on the rarer side; in a tie, those unlike the first."""
    flipped: Bools = side ^ (2 * side.sum() + side[0] > len(side))
    return flipped
