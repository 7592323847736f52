"""Joint graph matching: one label for each landmark, through all frames at once."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.ppm.matching_consensus import consensus_steps
from picasso_gui.ppm.matching_frames import checked_descriptors, checked_frames, shape_contexts
from picasso_gui.ppm.matching_graph import (
    MatchGraph,
    as_labels,
    chosen_pairs,
    greedy_start,
    match_graph,
    onto_assignments,
    renumbered,
    spectral_start,
)
from picasso_gui.ppm.matching_pairs import Pairwise
from picasso_gui.ppm.solver import Stop, Weights, iterate

SAMPLED_PAIRS, MAX_STEPS = 60, 30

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
    rigid: bool | None = None
    """Whether the frames proved to be views of one rigid object. None until a shape has been learnt."""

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
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    checked, rng = checked_frames(frames), np.random.default_rng(seed)
    n, width = checked.points.shape
    require_memory(48 * n * width**2, "Matching", "Use fewer frames or points.")
    if descriptors is None:
        described = shape_contexts(checked, rotated)
    else:
        described = checked_descriptors(descriptors, checked)
    pairwise = Pairwise(checked, described, rotated, refined=method == "best")
    if method == "paper":
        require_memory(16 * n * n * width, "The published method", 'Use method="best", or fewer frames.')
        graph = match_graph(pairwise, *np.triu_indices(n, 1))
        yield from _ppm_stages(graph, spectral_start(graph, rng), pairwise)
    else:
        yield from _best_stages(pairwise, rng)


def _best_stages(asked: Pairwise, rng: np.random.Generator) -> Iterator[Matching]:
    turned = Pairwise(asked.frames, shape_contexts(asked.frames, True), True, refined=True)
    pairwise = turned if _fits_better(turned, asked, rng) else asked
    graph = match_graph(pairwise, *chosen_pairs(pairwise, rng))
    for stage in _ppm_stages(graph, greedy_start(graph), pairwise):
        yield replace(stage, stop=None)
    for labels, stop, rigid in consensus_steps(pairwise, turned, pairwise.frames.padded(stage.labels), rng):
        earlier, stage = stage, replace(_stage(labels, stop, "shape", pairwise), rigid=rigid)
        if not all(map(np.array_equal, earlier.labels, stage.labels)):
            yield replace(stage, stop=None)
    yield stage


def _fits_better(turned: Pairwise, asked: Pairwise, rng: np.random.Generator) -> bool:
    """Whether allowing any turn helps many of a sample of pairs. A few turned frames are mended later."""
    n = len(asked.frames.counts)
    first = rng.integers(n, size=min(SAMPLED_PAIRS, n * n))
    second = (first + rng.integers(1, n, len(first))) % n
    free, bound = (matcher.match(first, second).quality for matcher in (turned, asked))
    return bool(np.mean(free > 1.3 * bound) - np.mean(bound > 1.3 * free) > 0.15)


def _ppm_stages(graph: MatchGraph, start: Weights, pairwise: Pairwise) -> Iterator[Matching]:
    yield _stage(as_labels(start), None, "start", pairwise)
    for step in iterate(graph.multiply, onto_assignments(graph.frames), start, max_steps=MAX_STEPS):
        yield _stage(as_labels(step.weights), step.stop, "matches", pairwise)


def _stage(labels: Ints, stop: Stop | None, phase: Phase, pairwise: Pairwise) -> Matching:
    labels = renumbered(labels)
    return Matching(pairwise.frames.unpadded(labels), int(labels.max()) + 1, stop, phase, pairwise)
