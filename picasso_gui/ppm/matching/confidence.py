"""The chance that each label is right, and which frames show the shared shape at all.

Frames that have nothing in common with the others, and so must not be labelled.

Such a frame is explained no better by the shape than by chance, and matches others no better than chance
either. The second test needs no shape, which few or cluttered frames give only poorly.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching.consensus import slips
from picasso_gui.ppm.matching.graph import MatchGraph, renumbered
from picasso_gui.ppm.matching.pairwise_shape_contexts import Frames, Pairwise, shape_contexts, squared
from picasso_gui.ppm.matching.shape_model import LEAST_NOISE, Shape, fair_evidence, learn_shape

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


CONFIDENT = 0.8
"""A point or frame of less confidence is called doubtful."""
WEIGHTS = np.array([0.72, 0.3, -0.15, 2.37, 1.07, 0.39, 0.41, -0.17, 0.51, -1.01, -0.42])
"""Of the columns of `predictors`. `python -m benchmarks.matching_calibration` fits them on House, Willow and
generated sets, clean and damaged."""
MANY_LANDMARKS = 70
"""The weights were fitted on few sets with more, and would call larger ones doubtful however they fit."""
SLIP_TEMPERATURE = 8
"""Divides the log odds of a row of labels, whose points do not move independently. Chosen on outlines."""
SLIP_POINTS = 1500
"""Frames with about this many points in all are tried for slips."""
SIDE_TEMPERATURE = 4
"""Divides a side's log odds, which a shape learnt from those sides overstates. Chosen on Willow."""
SURE_SIDE = SIDE_TEMPERATURE * np.log(CONFIDENT / (1 - CONFIDENT))


class Verdict(NamedTuple):
    confidence: Floats
    """(frames, most points), and 0 for a point with no label."""
    shown: Bools
    """False for frames that are explained better as random points: all of them, if the whole set is."""
    evidence: Floats
    """For each frame, in nats."""

    def doubtful_first(self, counts: Ints) -> Ints:
        """The frames that have enough points to have a side."""
        shares = (self.shown & (self.evidence > 0)) + self.confidence.sum(1) / np.maximum(counts, 1)
        order = np.argsort(shares)
        return order[counts[order] > 2]


def judge(
    frames: Frames, labels: Ints, graph: MatchGraph, side_odds: Floats | None, rng: np.random.Generator
) -> Verdict:
    """`side_odds` are the log odds that each frame is on its right side, where frames may be reflected."""
    labels, n = renumbered(labels), len(labels)
    if labels.max() < 0:
        return Verdict(np.zeros(labels.shape), np.ones(n, bool), np.zeros(n))
    shape, votes = learn_shape(frames, labels), graph.agreement(labels)
    evidence, fair = shape.evidence(np.arange(n), labels), fair_evidence(shape, labels)
    chance, shown = chance_of_shape(frames, fair, rng), np.zeros(n, bool)
    if chance > 0.5:
        shown = ~stray_frames(
            frames, evidence, votes.sum(1) / np.maximum((labels >= 0).sum(1), frames.counts / 2 + 1), rng
        )
    confidence = chance * (labels >= 0) * expit(predictors(shape, labels, votes, fair) @ WEIGHTS)
    if side_odds is not None:
        confidence *= expit(side_odds / SIDE_TEMPERATURE)[:, None]
    return Verdict(confidence, shown, fair)


def predictors(shape: Shape, labels: Ints, votes: Floats, evidence: Floats) -> Floats:
    """(frames, most points, 11): what speaks for or against each label."""
    n, labelled = len(labels), labels >= 0
    odds, points = np.empty(labels.shape), np.empty(labels.shape, complex)
    for part in shape.parts(n):
        fit = shape.fit(np.arange(n)[part], labels[part])
        odds[part] = _odds(shape.gains(fit), labels[part], shape.frames.real[part])
        points[part] = fit.points
    counts = np.maximum(labelled.sum(1, keepdims=True), 1)

    def by_track(values: Floats) -> Floats:
        means: Floats = np.bincount(labels[labelled], values[labelled]) / np.bincount(labels[labelled])
        return means

    def by_frame(values: Floats) -> Floats:
        means: Floats = (values * labelled).sum(1, keepdims=True) / counts
        return means

    # Neighbours along an outline can all be one place off, and then each vouches for the next.
    spread = by_track(squared(points - shape.mean[labels]))
    spread += np.median(spread) + LEAST_NOISE
    crowding = np.empty(labels.shape)
    for part in shape.parts(n):
        density = (1 + squared(points[part, :, None] - shape.mean) / spread / 2) ** -3 / spread
        crowding[part] = 1 - np.take_along_axis(density, labels[part, :, None], 2)[..., 0] / density.sum(2)
    columns = (
        1,
        np.arcsinh(odds),
        np.log(by_track(expit(-odds)) + 0.01)[labels],
        votes,
        by_frame(votes),
        np.tanh(evidence[:, None] / counts),
        np.log(shape.presence / shape.presence.max())[labels],
        np.log(crowding + 0.01),
        np.log(by_frame(crowding) + 0.01),
        np.log(min(len(shape.mean), MANY_LANDMARKS)),
        np.log(_slipping(shape, labels) + 0.01)[labels],
    )
    return np.stack(np.broadcast_arrays(*columns), -1)


def _slipping(shape: Shape, labels: Ints) -> Floats:
    """For each landmark, the chance that a frame should pass it on to a neighbour along an outline."""
    which = np.arange(len(labels))[:: labels.size // SLIP_POINTS + 1]
    stiff = shape if shape.rigid else learn_shape(shape.frames, labels, learn_modes=False)
    options, scores = slips(stiff, which, own := labels[which])
    chances = (softmax(scores / SLIP_TEMPERATURE, 0)[..., None] * (options != own)).sum(0)
    total, count = (np.bincount(own[own >= 0], each, len(shape.mean)) for each in (chances[own >= 0], None))
    means: Floats = total / np.maximum(count, 1)
    return means


def _odds(gains: Floats, labels: Ints, real: Bools) -> Floats:
    """The log odds of each label against all the changes of one or two labels that would take it away."""
    gains = np.concatenate([np.where(real[..., None], gains, -50), np.zeros_like(gains[..., :1])], 2).clip(
        -50, 50
    )
    held = np.take_along_axis(gains, labels[..., None], 2)
    change = gains - held
    # [frame, p, q]: what p gains by the label of q. It may go unmatched instead.
    taking = np.take_along_axis(change, labels[:, None], 2)
    exchanges = taking + np.maximum(taking, -held).transpose(0, 2, 1)
    exchanges = np.where((labels < 0)[:, None], taking + taking.transpose(0, 2, 1), exchanges)
    others = real[:, None] & ~np.eye(labels.shape[1], dtype=bool)
    free = np.ones((len(labels), gains.shape[2]), bool)
    np.put_along_axis(free, labels, False, 1)
    free[:, -1] = True
    rivals = np.exp(exchanges.clip(-30, 30)).sum(2, where=others) + np.exp(change.clip(-30, 30)).sum(
        2, where=free[:, None]
    )
    odds: Floats = -np.log(rivals).clip(-20, 20)
    return odds
