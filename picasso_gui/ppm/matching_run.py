"""One run of joint matching: from frames, through the iterates, to a verdict on the last."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.matching_confidence import SURE_SIDE, Verdict, judge
from picasso_gui.ppm.matching_consensus import consensus_steps
from picasso_gui.ppm.matching_frames import Frames, shape_contexts
from picasso_gui.ppm.matching_graph import (
    MatchGraph,
    as_labels,
    chosen_pairs,
    greedy_start,
    match_graph,
    onto_assignments,
    spectral_start,
)
from picasso_gui.ppm.matching_mirrors import BothSides, minority, sampled_vote
from picasso_gui.ppm.matching_pairs import Pairwise
from picasso_gui.ppm.matching_shape import Shape
from picasso_gui.ppm.solver import Stop, iterate

SAMPLED_PAIRS, MAX_STEPS, SIDE_ROUNDS = 60, 30, 3
SAMPLED_POINTS = 4000
"""Bounds the sample of pairs where frames are large, as each pair then tells more and costs more."""
FAINT_VOTE, CLEAR_VOTE = 0.08, 0.27
"""Votes for two sides that are worth a look, and that settle it. Chosen on Willow, generated faces, wings."""
MIRROR_GAIN = 2
"""Nats that each reflected frame must add for a set to be called two-sided. Chosen on Willow."""
CLEAR_GAIN = 0.3
"""The share of their evidence that they must add for that to be clear. A symmetric object gains less, as its
frames can be flipped to lean one way. Chosen on Willow and on generated faces."""

Method = Literal["best", "paper"]
Phase = Literal["start", "matches", "shape"]


@dataclass(frozen=True)
class State:
    labels: Ints
    stop: Stop | None
    phase: Phase
    pairwise: Pairwise
    graph: MatchGraph
    reflected: Bools
    shape: Shape | None = None
    side_odds: Floats | None = None
    """With mirrors, the log odds that each frame is on the right side."""


class TwoSided(NamedTuple):
    state: State
    verdict: Verdict
    mirrored: Bools
    clear: bool


@dataclass(frozen=True)
class Run:
    frames: Frames
    descriptors: Floats | None
    rotated: bool
    method: Method
    rng: np.random.Generator

    @cached_property
    def both(self) -> BothSides:
        return BothSides.of(self.frames)

    @cached_property
    def sides(self) -> tuple[Bools, float]:
        return self.both.sides(self.rng)

    def states(self, mirrors: bool) -> Iterator[State]:
        n, rng = len(self.frames.counts), self.rng
        reflected = self.sides[0] if mirrors else np.zeros(n, bool)
        pairwise = self._matcher(reflected, self.rotated, self.descriptors)
        if self.method == "paper":
            graph = match_graph(pairwise, *np.triu_indices(n, 1))
            start = spectral_start(graph, rng)
        else:
            turned = self._matcher(reflected, True)
            pairwise = turned if _fits_better(turned, pairwise, rng) else pairwise
            graph = match_graph(pairwise, *chosen_pairs(pairwise, rng))
            start = greedy_start(graph)
        yield (state := State(as_labels(start), None, "start", pairwise, graph, reflected))
        for step in iterate(graph.multiply, onto_assignments(graph.frames), start, max_steps=MAX_STEPS):
            yield (state := replace(state, labels=as_labels(step.weights), stop=step.stop, phase="matches"))
        if self.method == "best":
            yield from self._shape_states(state, (pairwise, turned), mirrors)

    def _shape_states(self, state: State, matchers: tuple[Pairwise, ...], mirrors: bool) -> Iterator[State]:
        """With mirrors, this is repeated if frames fit the shape better on their other side."""
        for rounds_left in reversed(range(SIDE_ROUNDS)):
            for labels, stop, shape in consensus_steps(matchers, state.labels, self.rng):
                yield (state := replace(state, labels=labels, stop=stop, phase="shape", shape=shape))
            if not mirrors or state.shape is None:
                return
            rivals, odds = self.both.other_side(state.shape, state.labels, state.reflected, self.rng)
            yield replace(state, side_odds=odds)
            if not rounds_left or odds.min() >= 0:
                return
            reflected = state.reflected ^ (odds < 0)
            labels = np.where(odds[:, None] < 0, rivals, state.labels)
            matchers = (self._matcher(reflected, True),)
            graph = match_graph(matchers[0], *chosen_pairs(matchers[0], self.rng))
            state = replace(state, labels=labels, reflected=reflected, graph=graph)

    def _matcher(self, reflected: Bools, rotated: bool, descriptors: Floats | None = None) -> Pairwise:
        frames = self.frames.reflected(reflected)
        described = shape_contexts(frames, rotated) if descriptors is None else descriptors
        return Pairwise(frames, described, rotated, refined=self.method == "best")

    def verdict(self, state: State) -> Verdict:
        frames = self.frames.reflected(state.reflected)
        return judge(frames, state.labels, state.graph, state.side_odds, self.rng)

    def two_sided(self, verdict: Verdict) -> TwoSided | None:
        """The solution with mirrors, if the set looks two-sided and that explains it better."""
        sampled = sampled_vote(self.frames, verdict.doubtful_first(self.frames.counts), self.rng)
        if sampled < FAINT_VOTE / 2 or (sampled < FAINT_VOTE and self.sides[1] < FAINT_VOTE):
            return None
        state = deque(self.states(mirrors=True), maxlen=1)[0]
        other, vote = self.verdict(state), self.sides[1]
        mirrored = minority(state.reflected) & other.shown
        if not mirrored.any():
            return None
        odds = np.inf if state.side_odds is None else np.median(state.side_odds[mirrored])
        # A frame that is left out as random has no evidence for or against it.
        gains = other.evidence * other.shown - verdict.evidence * verdict.shown
        gain = max(gains.sum(), gains[mirrored].sum())
        # A shape learnt from both sides can fit as well as the true one, so the pairs have their own say.
        if odds < SURE_SIDE or (gain < MIRROR_GAIN * mirrored.sum() and vote < FAINT_VOTE):
            return None
        clear = gain > CLEAR_GAIN * other.evidence[mirrored].sum() or vote > CLEAR_VOTE
        return TwoSided(state, other, mirrored, bool(clear and odds > 2 * SURE_SIDE))


def _fits_better(turned: Pairwise, asked: Pairwise, rng: np.random.Generator) -> bool:
    """Whether allowing any turn helps many of a sample of pairs. A few turned frames are mended later."""
    n, width = asked.frames.points.shape
    first = rng.integers(n, size=min(SAMPLED_PAIRS, n * n, SAMPLED_POINTS // width))
    second = (first + rng.integers(1, n, len(first))) % n
    free, bound = (matcher.match(first, second).quality for matcher in (turned, asked))
    return bool(np.mean(free > 1.3 * bound) - np.mean(bound > 1.3 * free) > 0.15)
