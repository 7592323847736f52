"""Finds which frames are mirror images of the others. A frame's side is its handedness."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching.consensus import labels_from_partners
from picasso_gui.ppm.matching.frames import PaddedFrames
from picasso_gui.ppm.matching.graph import SHARPNESS
from picasso_gui.ppm.matching.pairwise import Pairwise, shape_contexts
from picasso_gui.ppm.matching.shape_model import ShapeModel
from picasso_gui.ppm.solver import iterate

# These were chosen on House and Willow with none, one, a fifth and half of the frames reflected.
_PARTNERS, _GUIDES = 6, 4
"""Each frame is compared with this many to find its side, and borrows labels from this many if reflected."""
_SAMPLED_POINTS = 600
"""Bounds the sample of frames where they are large."""


@dataclass(frozen=True)
class MirrorMatcher:
    """Matches n frames, and their reflections as frames n to 2n − 1, at any rotation."""

    pairwise: Pairwise
    n: int

    @classmethod
    def of(cls, frames: PaddedFrames) -> "MirrorMatcher":
        n = len(frames.counts)
        both = PaddedFrames(np.tile(frames.points, (2, 1)), np.tile(frames.counts, 2))
        both = both.reflected(np.arange(2 * n) >= n)
        return cls(Pairwise(both, shape_contexts(both, True), True, refined=True), n)

    def sides(self, rng: np.random.Generator) -> tuple[Bools, float]:
        """Return the frames to reflect, and the vote for two sides: the gain in the pairs' mean, up to 1.

        This is PPM with two states, on how much better each of some random pairs fits unreflected.
        """
        from scipy.sparse import csr_array

        n, count = self.n, min(_PARTNERS, self.n - 1)
        first = np.repeat(np.arange(n), count)
        second = (first + 1 + np.concatenate([rng.choice(n - 1, count, replace=False) for _ in range(n)])) % n
        same_side, opposite_side = (self.pairwise.match(first + side, second).quality for side in (0, n))
        # tanh bounds the votes, so that a few pairs of near copies do not outweigh all others.
        median = np.median(np.maximum(same_side, opposite_side)) + 1e-9
        votes = np.tanh((same_side / median) ** SHARPNESS - (opposite_side / median) ** SHARPNESS)
        graph = csr_array((votes, (first, second)), shape=(n, n))
        graph = graph + graph.T
        leading = 1 + rng.standard_normal(n)
        for _ in range(100):
            leading = graph @ leading + _PARTNERS * leading
            leading /= np.linalg.norm(leading)
        steps = iterate(lambda z: graph @ z + 0.01 * z, lambda v, _mu: np.sign(v), np.sign(leading))
        reflected = minority(deque(steps, maxlen=1)[0].weights < 0)
        separated = reflected[first] != reflected[second]
        return reflected, float(-np.mean(votes * separated))

    def flip(
        self, shape: ShapeModel, labels: Ints, reflected: Bools, rng: np.random.Generator
    ) -> tuple[Ints, Floats]:
        """Return each frame's best labels when it is flipped, and the log odds for its current side."""
        frames = np.arange(self.n)
        evidence = shape.evidence(frames, labels)
        which = np.repeat(frames, _GUIDES)
        guides = rng.choice(np.argsort(evidence)[self.n // 2 :], len(which))
        flipped = np.where(reflected[which], which, which + self.n)
        partners = self.pairwise.match(flipped, np.where(reflected[guides], guides + self.n, guides))
        other = replace(shape, frames=shape.frames.reflected(np.ones(self.n, bool)))
        tried = labels_from_partners(other, which, partners.partners, labels[guides])
        rivals = other.evidence(which, tried).reshape(self.n, _GUIDES)
        fraction = (reflected.sum() + 1) / (self.n + 2)
        prior = np.where(reflected, 1, -1) * np.log(fraction / (1 - fraction))
        return tried[frames * _GUIDES + rivals.argmax(1)], evidence - rivals.max(1) + prior


def sampled_vote(frames: PaddedFrames, doubtful: Ints, rng: np.random.Generator) -> float:
    """Estimate the vote for two sides quickly, from the first few frames of `doubtful` and a few others."""
    count = int(np.clip(_SAMPLED_POINTS // frames.counts.max(), 2, _PARTNERS))
    chosen = np.append(doubtful[:count], rng.permutation(doubtful[count:])[:count])
    if len(chosen) < 2:
        return 0
    return MirrorMatcher.of(PaddedFrames(frames.points[chosen], frames.counts[chosen])).sides(rng)[1]


def minority(side: Bools) -> Bools:
    """Mark the frames on the rarer side. In a tie, mark those unlike the first."""
    flipped: Bools = side ^ (2 * side.sum() + side[0] > len(side))
    return flipped
