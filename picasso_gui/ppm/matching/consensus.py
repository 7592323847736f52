"""Matching each frame again, to the shape that all the others share.

Mending tracks of a rigid object that change from one landmark to another where the two cross.

PPM cannot: the landmark's place is fitted to both halves of its track, and no one frame gains by changing.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Complexes, Floats, Ints
from picasso_gui.ppm.matching.graph import as_labels, as_weights, best_labels, onto_assignments, renumbered
from picasso_gui.ppm.matching.pairwise_shape_contexts import Frames, Pairwise, assign, batches, squared
from picasso_gui.ppm.matching.shape_model import (
    Shape,
    aligned,
    by_landmark,
    fair_evidence,
    learn_shape,
    mean_shape,
    weighted_fit,
)
from picasso_gui.ppm.solver import Stop, Weights, iterate

# These three were chosen on generated clouds of 30 to 300 points.
SUSPECT = 2
"""A track is suspect if its mean squared miss is this many times the median track's."""
HYPOTHESES = 16
"""Places in 3D that are tried for each suspect track, each from two of its points."""
REACH = 6
"""A point supports a place by half if it misses by this many times the median track's mean squared miss."""
FEWEST_TRACKS = 16
"""Fewer seldom cross, and give no steady median."""
MOST_ENTRIES = 3e6
"""Bounds the work: the worst tracks go first, and the others wait for the next round."""


def retriangulated(shape: Shape, labels: Ints, rng: np.random.Generator) -> Ints:
    """Labels with the points of ill-fitting tracks grouped anew by RANSAC, if they then fit better."""
    if (structure := shape.structure) is None or len(structure) < FEWEST_TRACKS:
        return labels
    placed, seen = by_landmark(shape.frames.points, labels, len(shape.mean))
    cameras = weighted_fit(structure, placed, seen / shape.noise)
    misses = (squared(placed - cameras @ structure.T) * seen).sum(0) / np.maximum(seen.sum(0), 1)
    usual = np.median(misses) + 1e-9
    most = int(np.sqrt(MOST_ENTRIES / HYPOTHESES / len(labels)))
    tracks = np.argsort(-misses)[: min(np.count_nonzero(misses > SUSPECT * usual), most)]
    if len(tracks) < 2:
        return labels
    # With each camera's shift taken off, a view is linear in the place.
    views, shown = placed[:, tracks] - cameras[:, :1] * structure[0, 0], seen[:, tracks]
    axes, reach = cameras[:, 1:], REACH * usual
    rows = np.concatenate([axes.real, axes.imag])

    def support(sources: Complexes, weights: Floats) -> Floats:
        """(frames, places, tracks): how near each point is to the places that are fitted to `sources`."""
        both = np.concatenate([sources.real, sources.imag])
        places = weighted_fit(rows, both.T.astype(complex), np.tile(weights.T, 2)).real
        apart = (axes @ places.T).astype(np.complex64)[..., None] - views.astype(np.complex64)[:, None]
        near: Floats = shown[:, None] / (1 + squared(apart) / np.float32(reach))
        return near

    draws = rng.random((len(labels), len(tracks) * HYPOTHESES)) * np.repeat(shown, HYPOTHESES, 1)
    near = support(np.repeat(views, HYPOTHESES, 1), 1.0 * (draws >= np.sort(draws, 0)[-2]))
    near = support(np.take_along_axis(views, near.argmax(2), 1), near.max(2) ** 2)
    gains = near[:, _covering(near)].transpose(0, 2, 1)
    regrouped = best_labels(gains, np.full(len(labels), len(tracks)))
    moved, kept = by_landmark(views, np.where(shown, regrouped, -1), len(tracks))
    before, after = (np.einsum("ftt->", support(views, 1.0 * shown)), support(moved, 1.0 * kept))
    if np.take_along_axis(after, regrouped[:, None], 1)[:, 0][shown].sum() <= before + 1:
        return labels
    renamed = np.tile(np.append(np.arange(len(shape.mean)), -1), (len(labels), 1))
    renamed[:, tracks] = np.where(regrouped >= 0, tracks[regrouped], -1)
    return np.take_along_axis(renamed, labels, 1)


def _covering(near: Floats) -> list[int]:
    """As many places as tracks, greedily: each is the one with most support from points not yet taken."""
    nearest, support = near.argmax(2), near.max(2)
    chosen = []
    for _ in progress.track("Mending crossed tracks", range(near.shape[2])):
        best = int(support.sum(0).argmax())
        support = support * np.where(nearest == nearest[:, [best]], 1 - support[:, [best]], 1) ** 2
        chosen.append(best)
    return chosen


FEWEST_FRAMES, FEWEST_LANDMARKS = 5, 4
"""Below these there is no shape to learn."""
ROUNDS, STEPS = 8, 4
NEW_SHARE = 0.15
RETRIED_POINTS, GUIDES = 400, 6
"""In a round, frames that hold at least this many points are retried, each by way of this many others."""
COMPLETE = 0.1
"""The share of the evidence given up to have every landmark in every frame. Chosen on the toy house."""
UNCLUTTERED = 0.97
"""With a smaller share of their points labelled, frames hold clutter. Chosen on generated outlines."""
RARE = 0.7
"""A landmark in a smaller share of the frames may be part of another. Chosen on outlines and larvae."""
POOR = 0.3
"""More are retried if they trail the median frame by this many nats a point. Chosen on House, Willow."""


class Consensus(NamedTuple):
    labels: Ints
    stop: Stop
    """How the run has ended, if no more steps follow."""
    shape: Shape
    """The one that these labels were assigned by."""


def consensus_steps(
    matchers: tuple[Pairwise, ...], labels: Ints, rng: np.random.Generator
) -> Iterator[Consensus]:
    """PPM against the shape. If frames have one count of points, that count of landmarks is tried as well.

    One landmark can be split in two, each with some of the frames. Either half then has evidence enough.
    """
    last = None
    for last in _rounds(matchers, labels, rng, ROUNDS, revise=True):
        yield last
    counts = matchers[0].frames.counts
    if last is None or not FEWEST_LANDMARKS <= np.median(counts) == counts.max() < len(last.shape.mean):
        return
    presence = last.shape.presence
    kept = np.argsort(np.argsort(-presence)) < counts.max()
    if presence[~kept].max() > RARE or np.count_nonzero(last.labels >= 0) < UNCLUTTERED * counts.sum():
        return
    complete = _completed(last.shape.frames, renumbered(np.where(kept[last.labels], last.labels, -1)))
    best, least = None, (1 - COMPLETE) * _evidence(last)
    for start in (complete, _without_slips(last.shape.frames, complete)):
        for trial in deque(_rounds(matchers, start, rng, 1, revise=False), maxlen=1):
            if (evidence := _evidence(trial)) > least > 0:
                best, least = trial, evidence
    if best:
        yield best
        yield from _rounds(matchers, best.labels, rng, ROUNDS, revise=False)


def _completed(frames: Frames, labels: Ints) -> Ints:
    """Every point labelled by least squares to the mean, which can move a whole row by one place."""
    for _ in range(ROUNDS):
        mean = mean_shape(frames.points, labels)
        labels = _nearest(aligned(frames.points, labels, mean)[0], frames.counts, mean)
    return renumbered(labels)


def _nearest(points: Complexes, counts: Ints, places: Complexes) -> Ints:
    labels = np.empty(points.shape, int)
    for part in batches("Assigning points", len(labels), points.shape[1] * len(places)):
        misses = squared(points[part, :, None] - places)
        labels[part] = assign(-misses, counts[part], np.full(len(misses), len(places)))
    return labels


def slips(shape: Shape, which: Ints, labels: Ints) -> tuple[Ints, Floats]:
    """These frames' labels as they are and moved a place round the shape either way, with their scores.

    The shape should have no learnt modes, as they would include a slip that many frames share.
    """
    points, counts = aligned(shape.frames.points[which], labels, shape.mean)[0], shape.frames.counts[which]
    # The way round the ellipse that has the shape's second moments.
    centred = shape.mean - shape.mean.mean()
    size, skew = squared(centred).mean(), (centred**2).mean()
    way = 1j * (size * centred - skew * centred.conj()) / np.sqrt(max(size**2 - abs(skew) ** 2, 1e-9))
    moved = (shape.mean + sign * way * 2 * np.pi / len(way) for sign in (-1, 1))
    options = np.array([labels, *(_settled(shape, which, _nearest(points, counts, to)) for to in moved)])
    return options, np.array([_scores(shape, which, option)[0] for option in options])


def _without_slips(frames: Frames, labels: Ints) -> Ints:
    """Each frame's labels, slipped either way for as long as that takes a smoother deformation."""
    every = np.arange(len(labels))
    for _ in range(STEPS):
        options, scores = slips(learn_shape(frames, labels, learn_modes=False), every, labels)
        before, labels = labels, renumbered(options[scores.argmax(0), every])
        if np.array_equal(labels, before):
            break
    return labels


def _evidence(step: Consensus) -> float:
    labels = renumbered(step.labels)
    return float(fair_evidence(learn_shape(step.shape.frames, labels), labels).sum())


def _rounds(
    matchers: tuple[Pairwise, ...], labels: Ints, rng: np.random.Generator, count: int, *, revise: bool
) -> Iterator[Consensus]:
    """Rounds of: learn the shape, revise its landmarks, retry the worst frames, and PPM against the shape."""
    frames, earlier = matchers[0].frames, labels
    for _ in range(count):
        labels = renumbered(labels)
        if np.count_nonzero(frames.counts) < FEWEST_FRAMES or labels.max() + 1 < FEWEST_LANDMARKS:
            return
        before, shape = labels, learn_shape(frames, labels)
        if not np.array_equal(mended := renumbered(retriangulated(shape, labels, rng)), labels):
            labels, shape = mended, learn_shape(frames, mended)
        if revise and (grown := _with_new_landmark(shape, labels)) is not None:
            labels, shape = grown, learn_shape(frames, grown)
        kept = _landmarks_with_evidence(shape, labels)
        if revise and kept.sum() >= FEWEST_LANDMARKS and not kept.all():
            labels = renumbered(np.where(kept[labels], labels, -1))
            shape = learn_shape(frames, labels)
        start = as_weights(_retried(shape, labels, matchers, rng), len(shape.mean))
        for step in iterate(partial(_product, shape), onto_assignments(frames), start, max_steps=STEPS):
            labels = as_labels(step.weights)
            yield Consensus(labels, Stop.STEP_LIMIT, shape)
        if np.array_equal(labels, before) or np.array_equal(labels, earlier):
            yield Consensus(
                labels, Stop.CONVERGED if np.array_equal(labels, before) else Stop.OSCILLATING, shape
            )
            return
        earlier = before


def _gains(shape: Shape, which: Ints, labels: Ints) -> Floats:
    return np.concatenate(
        [shape.gains(shape.fit(which[part], labels[part])) for part in shape.parts(len(which))]
    )


def _product(shape: Shape, weights: Weights) -> Weights:
    return _gains(shape, np.arange(len(weights)), as_labels(weights))


def _with_new_landmark(shape: Shape, labels: Ints) -> Ints | None:
    """Labels with one more, if enough frames have an unmatched point at about the same place."""
    n, spare = len(labels), shape.frames.real & (labels < 0)
    if spare.any(1).sum() < max(3, n * NEW_SHARE):
        return None
    points = np.concatenate([shape.fit(np.arange(n)[part], labels[part]).points for part in shape.parts(n)])
    reach, best = 12 * np.median(shape.noise) + 0.5 / len(shape.mean), np.zeros(spare.shape, bool)
    for place in progress.track("Looking for more landmarks", points[spare][:: spare.sum() // 100 + 1]):
        misses = np.where(spare, squared(points - place), np.inf)
        near = (misses < reach) & (np.arange(spare.shape[1]) == misses.argmin(1)[:, None])
        best = near if near.sum() > best.sum() else best
    return np.where(best, len(shape.mean), labels) if best.sum() >= max(3, n * NEW_SHARE) else None


def _landmarks_with_evidence(shape: Shape, labels: Ints) -> Bools:
    """Those whose points are explained worse as clutter, or as a commoner landmark that their frames lack."""
    n, presence = len(labels), shape.presence
    common = presence > presence.max() / 2
    doubtful = replace(shape, clutter=shape.clutter + presence[~common].sum())
    rank = np.argsort(np.argsort(presence))
    evidence = n * np.log1p(-presence) - shape.occam
    for part in shape.parts(n):
        fit = shape.fit(np.arange(n)[part], labels[part])
        frame, point = np.nonzero(labels[part] >= 0)
        gains, label = doubtful.gains(fit)[frame, point], labels[part][frame, point]
        rival = gains.max(1, where=~fit.seen[frame] & (rank > rank[label, None]), initial=0)
        evidence += np.bincount(label, gains[np.arange(len(label)), label].clip(0) - rival, len(presence))
    kept: Bools = evidence > 0
    return kept


def _scores(shape: Shape, which: Ints, labels: Ints) -> tuple[Floats, Floats]:
    """Of each labelling, with the angle by which it turns its frame."""
    fits = (shape.fit(which[part], labels[part]) for part in shape.parts(len(which)))
    scores, angles = np.concatenate([(shape.score(fit), np.angle(fit.pose)) for fit in fits], 1)
    return scores, angles


def _retried(shape: Shape, labels: Ints, matchers: tuple[Pairwise, ...], rng: np.random.Generator) -> Ints:
    """The worst frames take labels from good ones, or swap neighbours, and keep whatever scores best.

    These are the moves that PPM cannot make, as each of its changes must pay with all else held.
    """
    counts, n = shape.frames.counts, len(labels)
    scores, angles = _scores(shape, np.arange(n), labels)
    merit = np.where(counts > 2, scores / np.maximum(counts, 1), np.inf)
    order, width = np.argsort(merit), labels.shape[1]
    poor = min(np.count_nonzero(merit < np.median(merit) - POOR), n // 5)
    worst, good = order[: max(RETRIED_POINTS // width, poor, 1)], order[n // 3 :]
    which = np.repeat(worst, np.clip(RETRIED_POINTS // width, 2, GUIDES))
    borrowed = []
    for matcher in matchers:
        guides = rng.choice(good, len(which))
        tried = borrowed_labels(shape, which, matcher.match(which, guides).partners, labels[guides])
        borrowed.append(tried.reshape(len(worst), -1, width))
    swapped = np.array([_swaps(shape, frame, labels[frame]) for frame in worst])
    options = np.concatenate([labels[worst, None], *borrowed, swapped], 1)
    scores, turns = _scores(shape, np.repeat(worst, options.shape[1]), options.reshape(-1, labels.shape[1]))
    # A turn that few frames share must fit that much better: many objects look alike upside down.
    shared = np.exp(8 * (np.cos(turns[:, None] - angles[good[-100:]]) - 1)).mean(1)
    labels = labels.copy()
    best = (scores + np.log(shared + 1e-3)).reshape(len(worst), -1).argmax(1)
    labels[worst] = options[np.arange(len(worst)), best]
    return labels


def borrowed_labels(shape: Shape, which: Ints, partners: Ints, guides: Ints) -> Ints:
    """The labels of these frames' partners in frames labelled `guides`, after two steps against the shape."""
    return _settled(shape, which, np.where(partners >= 0, np.take_along_axis(guides, partners, 1), -1))


def _settled(shape: Shape, which: Ints, labels: Ints) -> Ints:
    for _ in range(2):
        labels = best_labels(_gains(shape, which, labels), shape.frames.counts[which])
    return labels


def _swaps(shape: Shape, frame: int, labels: Ints) -> Ints:
    """Copies of one frame's labels, each with those of two near points exchanged."""
    points, real = shape.frames.points[frame], shape.frames.real[frame]
    first, second = np.triu_indices(len(points), 1)
    apart = np.where(real[second], squared(points[first] - points[second]), np.inf)
    near = np.argsort(apart)[: 2 * GUIDES]
    copies = np.tile(labels, (len(near), 1))
    for copy, a, b in zip(copies, first[near], second[near], strict=True):
        if real[b]:
            copy[[a, b]] = copy[[b, a]]
    return copies
