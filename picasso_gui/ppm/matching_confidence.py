"""The chance that each label is right, and which frames show the shared shape at all."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching_consensus import slips
from picasso_gui.ppm.matching_frames import Frames
from picasso_gui.ppm.matching_graph import MatchGraph, renumbered
from picasso_gui.ppm.matching_pairs import squared
from picasso_gui.ppm.matching_shape import LEAST_NOISE, Shape, fair_evidence, learn_shape
from picasso_gui.ppm.matching_strays import chance_of_shape, stray_frames

SURE = 0.8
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
SURE_SIDE = SIDE_TEMPERATURE * np.log(SURE / (1 - SURE))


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
