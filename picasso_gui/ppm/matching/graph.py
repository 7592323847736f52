"""The matrix L of pairwise matches, the projection onto assignments, and the two starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.ppm.matching.pairwise_shape_contexts import Frames, Pairwise, assign, batches
from picasso_gui.ppm.solver import Projection, Weights

SIMILAR, RANDOM, CANDIDATES = 8, 4, 60
SHARPNESS = 6
ANCHORS = 24


@dataclass(frozen=True)
class MatchGraph:
    """Weights have the shape (frames, most points, landmarks)."""

    frames: Frames
    blocks: list[Any]
    """The rows of L, as one sparse matrix a frame."""
    links: list[tuple[Ints, Floats]]
    """For each frame, those it is paired with and the weights of those pairs."""
    inertia: float
    """L's diagonal. Without it, two frames would swap labels for ever."""

    def multiply(self, weights: Weights) -> Weights:
        flat = weights.reshape(-1, weights.shape[-1])
        product: Weights = np.stack([block @ flat for block in progress.track("Iterating", self.blocks)])
        return product + self.inertia * weights

    def agreement(self, labels: Ints) -> Floats:
        """For each point, the weighted share of its frame's pairs whose match leads to its own label."""
        shares = np.zeros(labels.shape)
        for share, own, block, (_, strength) in zip(shares, labels, self.blocks, self.links, strict=True):
            rows = np.repeat(np.arange(len(own)), np.diff(block.indptr))
            agrees = (labels.ravel()[block.indices] == own[rows]) & (own[rows] >= 0)
            share[:] = np.bincount(rows, block.data * agrees, len(own)) / (strength.sum() or 1)
        return shares


def match_graph(pairwise: Pairwise, first: Ints, second: Ints) -> MatchGraph:
    """A match weighs its closeness times a power of its pair's quality; unrefined, it weighs 1."""
    from scipy.sparse import csr_array

    n, width = pairwise.frames.points.shape
    found = pairwise.match(first, second)
    strength = found.quality**SHARPNESS if pairwise.refined else np.ones(len(first))
    blocks, links = [], []
    for frame in progress.track("Joining the matches", range(n)):
        pairs = np.flatnonzero((first == frame) | (second == frame))
        others = first[pairs] + second[pairs] - frame
        pair, point = np.nonzero(found.partners[pairs] >= 0)
        partner, forward = found.partners[pairs[pair], point], first[pairs[pair]] == frame
        rows, columns = np.where(forward, point, partner), np.where(forward, partner, point)
        values = (found.closeness[pairs[pair], point] * strength[pairs[pair]]).astype(np.float32)
        blocks.append(csr_array((values, (rows, others[pair] * width + columns)), shape=(width, n * width)))
        links.append((others, strength[pairs]))
    return MatchGraph(pairwise.frames, blocks, links, 1.01 * float(np.median(strength)))


def chosen_pairs(pairwise: Pairwise, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each frame with those whose descriptors are most like its own, with the next, and with random ones."""
    real = pairwise.frames.real
    n, width = real.shape
    pairs = set()
    for frame in progress.track("Choosing pairs of frames", range(n)):
        others = rng.permutation(np.delete(np.arange(n), frame))[:CANDIDATES]
        unlike = np.zeros(len(others))
        for part in batches("Choosing pairs of frames", len(others), width**2):
            distances = pairwise.distances(others[part], np.array([frame]))
            unlike[part] = distances.min(1, where=real[others[part], :, None], initial=1e9) @ real[frame]
        for other in [*others[:RANDOM], *others[unlike.argsort()[:SIMILAR]], (frame + 1) % n]:
            pairs.add((min(frame, other), max(frame, other)))
    first, second = np.array(sorted(pairs)).T
    return first, second


def as_weights(labels: Ints, landmarks: int) -> Weights:
    weights: Weights = (labels[..., None] == np.arange(landmarks)).astype(np.float32)
    return weights


def as_labels(weights: Weights) -> Ints:
    return np.where(weights.any(-1), weights.argmax(-1), -1)


def best_labels(gains: Floats, counts: Ints) -> Ints:
    """The assignment of points to landmarks with the most gain. A point that gains nothing gets −1."""
    labels = np.empty(gains.shape[:2], int)
    for part in batches("Assigning points", len(gains), gains[0].size):
        useful = np.maximum(gains[part], 0)
        chosen = assign(useful, counts[part], np.full(len(useful), gains.shape[2]))
        labels[part] = np.where(np.take_along_axis(useful, chosen[..., None], 2)[..., 0] > 0, chosen, -1)
    return labels


def onto_assignments(frames: Frames) -> Projection:
    return lambda gains, _mu: as_weights(best_labels(gains, frames.counts), gains.shape[2])


def renumbered(labels: Ints) -> Ints:
    """Without gaps, and without labels that only one point has."""
    shared = np.bincount(labels[labels >= 0]) > 1
    numbers: Ints = np.append(np.where(shared, np.cumsum(shared) - 1, -1), -1)
    return numbers[labels]


def spectral_start(graph: MatchGraph, rng: np.random.Generator) -> Weights:
    """A block column of the best rank-m approximation of L, rounded (Chen & Candès, 2018).

    The paper draws one column, and the result depends on the draw. Of several, this keeps the best by zᵀLz.
    """
    counts = graph.frames.counts
    n, m = len(counts), counts.max()
    product = rng.standard_normal((n, m, m), np.float32)
    for _ in range(20):
        basis = np.linalg.qr(product.reshape(n * m, m))[0].reshape(n, m, m)
        product = graph.multiply(basis)
    columns = (product @ basis[frame].T for frame in rng.permutation(np.flatnonzero(counts == m))[:ANCHORS])
    starts = (as_weights(best_labels(column - column.min() + 1, counts), m) for column in columns)
    return max(starts, key=lambda start: float(np.vdot(start, graph.multiply(start))))


def greedy_start(graph: MatchGraph) -> Weights:
    """Label one frame after another, best-connected first. A point with no backing founds a landmark."""
    counts = graph.frames.counts
    n, width = len(counts), counts.max()
    labels, founded = np.full((n, width), -1), 0
    pull = np.array([strength.sum() for _, strength in graph.links]) * 1e-9
    for _ in progress.track("Labelling frame by frame", range(n)):
        frame = int(pull.argmax())
        block, (others, strength) = graph.blocks[frame], graph.links[frame]
        votes = np.zeros((width, founded + 1))
        rows = np.repeat(np.arange(width), np.diff(block.indptr))
        np.add.at(votes, (rows, labels.ravel()[block.indices]), block.data)
        votes[:, -1] = 0
        own = best_labels(votes[None] - 0.1 * votes.max(), counts[[frame]])[0]
        new = np.flatnonzero(own[: counts[frame]] < 0)
        own[new] = founded + np.arange(len(new))
        labels[frame], founded = own, founded + len(new)
        pull[others] += strength
        pull[frame] = -np.inf
    seen = np.bincount(labels[labels >= 0])
    kept = np.argsort(-seen, kind="stable")[: 2 * width]
    weights: Weights = (labels[..., None] == kept).astype(np.float32)
    return weights
