"""Frames that have nothing in common with the others, and so must not be labelled.

Such a frame is explained no better by the shape than by chance, and matches others no better than chance
either. The second test needs no shape, which few or cluttered frames give only poorly.
"""

import numpy as np
from scipy.special import expit

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching_frames import Frames, shape_contexts
from picasso_gui.ppm.matching_pairs import Pairwise

# These were chosen on random frames, alone and among House and Willow, and on 3 to 50 frames of those two.
PROVEN = 3.0
"""Nats of evidence that the best fifth of the frames need, on average, to prove a shape."""
USUAL_GAP, PER_NAT = 10, 0.024
"""A frame with no evidence is suspect if its matches agree with its labels less than a share as often
as good frames' do. The share is PER_NAT for each nat by which it trails them beyond USUAL_GAP."""
SIGNIFICANT, SIGNIFICANT_IF_FEW = 3.2, 1.8
"""Standard deviations by which a suspect frame or set must beat shuffled copies. Few frames prove little."""
SHUFFLES, PARTNERS = 8, 6
SAMPLED_POINTS = 400
"""Frames with about this many points in all are tested on behalf of a set."""
FEWEST_POINTS = 6
"""Smaller frames cannot be told from chance, and are kept."""


def chance_of_shape(frames: Frames, evidence: Floats, rng: np.random.Generator) -> float:
    """That the set is not random. `evidence` is each frame's, under a shape that cannot have fitted noise."""
    testable = rng.permutation(np.flatnonzero(frames.counts >= FEWEST_POINTS))
    if len(testable) < 2 or np.sort(evidence[testable])[-max(len(testable) // 5, 1) :].mean() > PROVEN:
        return 1
    sample = testable[: max(SAMPLED_POINTS // frames.counts.max(), 2)]
    significance = _significance(frames, sample, testable[::-1], rng).sum() / np.sqrt(len(sample))
    if len(testable) <= PARTNERS:
        # Each pair was counted from both ends.
        return float(expit(significance / np.sqrt(2) - SIGNIFICANT_IF_FEW))
    return float(expit(significance - SIGNIFICANT))


def stray_frames(frames: Frames, evidence: Floats, agreement: Floats, rng: np.random.Generator) -> Bools:
    """`agreement` is each frame's share of pairwise matches that agree with its labels."""
    testable = frames.counts >= FEWEST_POINTS
    ranked = np.flatnonzero(testable)[np.argsort(-evidence[testable])]
    if len(ranked) < 3:
        return np.zeros(len(testable), bool)
    good = ranked[: len(ranked) // 3]
    least = agreement[good].mean() * PER_NAT * (evidence[good].mean() - evidence - USUAL_GAP)
    strays: Bools = testable & (evidence <= 0) & (agreement < least)
    if strays.any():
        strays[strays] = _significance(frames, np.flatnonzero(strays), ranked, rng) < SIGNIFICANT
    return strays


def _significance(frames: Frames, which: Ints, partners: Ints, rng: np.random.Generator) -> Floats:
    """A permutation test: how much better each frame matches the first partners than with its y shuffled."""
    partners, count = partners[: PARTNERS + 1], min(PARTNERS, len(partners) - 1)
    copies = np.repeat(which, SHUFFLES + 1)
    points, real = frames.points[copies], frames.real[copies]
    order = np.argsort(np.where(real, rng.random(real.shape), 1), axis=1, kind="stable")
    shuffled = np.arange(len(copies)) % (SHUFFLES + 1) > 0
    points.imag[shuffled] = np.take_along_axis(points.imag, order, 1)[shuffled]
    both = Frames(
        np.concatenate([frames.points[partners], points]), frames.counts[np.append(partners, copies)]
    )
    others = np.argsort(partners == copies[:, None], axis=1, kind="stable")[:, :count]
    first = np.repeat(len(partners) + np.arange(len(copies)), count)
    found = Pairwise(both, shape_contexts(both, True), True, refined=True).match(first, others.ravel())
    quality = found.quality.reshape(len(which), SHUFFLES + 1, count).mean(2)
    spread = np.sqrt(quality[:, 1:].var(1, ddof=1).mean()) + 1e-6
    scores: Floats = (quality[:, 0] - quality[:, 1:].mean(1)) / spread
    return scores
