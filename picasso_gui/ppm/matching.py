"""Joint graph matching: one label for each landmark, through all frames at once."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.ppm.matching_frames import checked_descriptors, checked_frames, shape_contexts
from picasso_gui.ppm.matching_graph import (
    as_labels,
    as_weights,
    best_labels,
    chosen_pairs,
    greedy_start,
    match_graph,
    spectral_start,
)
from picasso_gui.ppm.matching_pairs import Pairwise
from picasso_gui.ppm.solver import Stop, Weights, iterate

Method = Literal["best", "paper"]
Phase = Literal["start", "matches", "shape"]


@dataclass(frozen=True)
class Matching:
    """The labels at one iterate."""

    labels: list[Ints]
    """An array a frame: each point's landmark, from 0, or −1 if it matches no point of another frame."""
    landmarks: int
    """How many were found."""
    stop: Stop | None
    """Set on the last iterate only."""
    phase: Phase
    """The start, PPM on the pairwise matches, or PPM on the shape that the frames share."""
    pairwise: Pairwise
    """The input matches: `pairwise.between(i, j)`, or `pairwise.match(i, js).partners` for many pairs."""

    @property
    def rotated(self) -> bool:
        """Whether the frames were taken as rotated, on request or because they proved to be."""
        return self.pairwise.rotated


def match_landmarks(
    frames: Sequence[ArrayLike],
    rotated: bool = False,
    *,
    method: Method = "best",
    descriptors: Sequence[ArrayLike] | None = None,
    seed: int = 0,
) -> Matching:
    """Find which points of `frames`, each an array of x, y rows, show the same landmark.

    `rotated` says that frames may be turned by any angle; the best method also finds that out itself.
    `descriptors`, an array a frame with a row a point, replace the shape contexts.
    """
    stages = matching_stages(frames, rotated, method=method, descriptors=descriptors, seed=seed)
    return deque(stages, maxlen=1)[0]


def matching_stages(
    frames: Sequence[ArrayLike],
    rotated: bool = False,
    *,
    method: Method = "best",
    descriptors: Sequence[ArrayLike] | None = None,
    seed: int = 0,
) -> Iterator[Matching]:
    """Yield the start and then each iterate of `match_landmarks`. All share one `pairwise`, the input."""
    if method not in ("best", "paper"):
        raise InputError(f'method must be "best" or "paper", not {method!r}.')
    checked, rng = checked_frames(frames), np.random.default_rng(seed)
    n, width = checked.points.shape
    require_memory(48 * n * width**2, "Matching", "Use fewer frames or points.")
    described = shape_contexts(checked, rotated) if descriptors is None else checked_descriptors(descriptors, checked)
    pairwise = Pairwise(checked, described, rotated, method == "best")
    graph = match_graph(pairwise, *(chosen_pairs(pairwise, rng) if method == "best" else np.triu_indices(n, 1)))
    start = greedy_start(graph) if method == "best" else spectral_start(graph, rng)

    def project(gains: Weights, _mu: float) -> Weights:
        return as_weights(best_labels(gains, checked.counts), gains.shape[2])

    yield _stage(start, None, "start", pairwise)
    for step in iterate(graph.multiply, project, start):
        yield _stage(step.weights, step.stop, "matches", pairwise)


def _stage(weights: Weights, stop: Stop | None, phase: Phase, pairwise: Pairwise) -> Matching:
    shared = weights.sum((0, 1)) > 1
    numbers = np.append(np.where(shared, np.cumsum(shared) - 1, -1), -1)
    labels = pairwise.frames.unpadded(numbers[as_labels(weights)])
    return Matching(labels, int(shared.sum()), stop, phase, pairwise)
