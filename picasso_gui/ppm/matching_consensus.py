"""Matching each frame again, to the shape that all the others share."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching_graph import as_labels, as_weights, best_labels, onto_assignments, renumbered
from picasso_gui.ppm.matching_pairs import Pairwise, squared
from picasso_gui.ppm.matching_shape import AREA, Shape, learn_shape
from picasso_gui.ppm.solver import Stop, Weights, iterate

FEWEST_FRAMES, FEWEST_LANDMARKS = 5, 4
"""Below these there is no shape to learn."""
ROUNDS, STEPS = 8, 4
NEW_SHARE = 0.15
RETRIED_POINTS, GUIDES = 400, 6
"""In a round, frames that hold at least this many points are retried, each by way of this many others."""


def consensus_steps(
    upright: Pairwise, turned: Pairwise, labels: Ints, rng: np.random.Generator
) -> Iterator[tuple[Ints, Stop, bool]]:
    """Rounds of: learn the shape, revise its landmarks, retry the worst frames, and PPM against the shape.

    Yields the labels, how the run has ended if no more follow, and whether the shape is rigid.
    """
    frames, earlier = upright.frames, labels
    for _ in range(ROUNDS):
        labels = renumbered(labels)
        if np.count_nonzero(frames.counts) < FEWEST_FRAMES or labels.max() + 1 < FEWEST_LANDMARKS:
            return
        before, shape = labels, learn_shape(frames, labels)
        if (grown := _with_new_landmark(shape, labels)) is not None:
            labels, shape = grown, learn_shape(frames, grown)
        kept = _landmarks_with_evidence(shape, labels)
        if kept.sum() >= FEWEST_LANDMARKS and not kept.all():
            labels = renumbered(np.where(kept[labels], labels, -1))
            shape = learn_shape(frames, labels)
        start = as_weights(_retried(shape, labels, (upright, turned), rng), len(shape.mean))
        for step in iterate(partial(_product, shape), onto_assignments(frames), start, max_steps=STEPS):
            labels = as_labels(step.weights)
            yield labels, Stop.STEP_LIMIT, shape.rigid
        if np.array_equal(labels, before) or np.array_equal(labels, earlier):
            yield labels, Stop.CONVERGED if np.array_equal(labels, before) else Stop.OSCILLATING, shape.rigid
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
    # Occam's factor: a landmark's place was free to be fitted anywhere in the frame.
    evidence = n * np.log1p(-presence) - np.log1p(AREA * n * presence / (2 * np.pi * shape.noise))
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
    order = np.argsort(np.where(counts > 2, scores / np.maximum(counts, 1), np.inf))
    worst, good = order[: max(RETRIED_POINTS // labels.shape[1], n // 5)], order[n // 3 :]
    which = np.repeat(worst, GUIDES)
    borrowed = []
    for matcher in matchers:
        guides = rng.choice(good, len(which))
        partners = matcher.match(which, guides).partners
        tried = np.where(partners >= 0, labels[guides[:, None], partners], -1)
        for _ in range(2):
            tried = best_labels(_gains(shape, which, tried), counts[which])
        borrowed.append(tried.reshape(len(worst), GUIDES, -1))
    swapped = np.array([_swaps(shape, frame, labels[frame]) for frame in worst])
    options = np.concatenate([labels[worst, None], *borrowed, swapped], 1)
    scores, turns = _scores(shape, np.repeat(worst, options.shape[1]), options.reshape(-1, labels.shape[1]))
    # A turn that few frames share must fit that much better: many objects look alike upside down.
    shared = np.exp(8 * (np.cos(turns[:, None] - angles[good[-100:]]) - 1)).mean(1)
    labels = labels.copy()
    best = (scores + np.log(shared + 1e-3)).reshape(len(worst), -1).argmax(1)
    labels[worst] = options[np.arange(len(worst)), best]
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
