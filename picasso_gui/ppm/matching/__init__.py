"""Joint graph matching: one label for each landmark, through all frames at once.

One run of joint matching: from frames, through the iterates, to a verdict on the last.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.notes import ranges
from picasso_gui.ppm.matching.confidence import CONFIDENT, SURE_SIDE, Verdict, judge
from picasso_gui.ppm.matching.consensus import consensus_steps
from picasso_gui.ppm.matching.graph import (
    MatchGraph,
    as_labels,
    chosen_pairs,
    greedy_start,
    match_graph,
    onto_assignments,
    renumbered,
    spectral_start,
)
from picasso_gui.ppm.matching.mirrors import BothSides, minority, sampled_vote
from picasso_gui.ppm.matching.pairwise_shape_contexts import (
    Frames,
    Pairwise,
    checked_descriptors,
    checked_frames,
    shape_contexts,
)
from picasso_gui.ppm.matching.shape_model import Shape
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
    confidence: list[Floats] = field(default_factory=list)
    """Like `labels`: about the chance that each is right, and 0 for −1. Set on the last iterate only."""
    mirrored: Bools = field(default_factory=lambda: np.zeros(0, bool))
    """The frames that are mirror images of most others. Set on the last iterate only."""
    notes: tuple[str, ...] = ()
    """On frames that are mirrored, random or doubtful, counted from 1. Set on the last iterate only."""

    @cached_property
    def frame_confidence(self) -> Floats:
        """About the share of each frame's labels that are right; 0 for a frame with none."""
        shares = zip(self.confidence, self.labels, strict=False)
        return np.array([each.sum() / max(np.count_nonzero(labels >= 0), 1) for each, labels in shares])

    @property
    def rotated(self) -> bool:
        """Whether the frames were taken as rotated, on request or because they proved to be."""
        return self.pairwise.rotated


def match_landmarks(
    frames: Sequence[ArrayLike],
    rotated: bool = False,
    *,
    mirrors: bool = False,
    method: Method = "best",
    descriptors: Sequence[ArrayLike] | None = None,
    seed: int = 0,
) -> Matching:
    """Find which points of `frames`, each an array of x, y rows, show the same landmark.

    `rotated` says that frames may be turned by any angle; the best method also finds that out itself.
    `mirrors` matches mirror images too; without it, they are left unmatched and named in the notes.
    `descriptors`, an array a frame with a row a point, replace the shape contexts.
    """
    stages = matching_stages(
        frames, rotated, mirrors=mirrors, method=method, descriptors=descriptors, seed=seed
    )
    return deque(stages, maxlen=1)[0]


def matching_stages(
    frames: Sequence[ArrayLike],
    rotated: bool = False,
    *,
    mirrors: bool = False,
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
    given = None if descriptors is None else checked_descriptors(descriptors, checked)
    if method == "paper":
        require_memory(16 * n * n * width, "The published method", 'Use method="best", or fewer frames.')
    run, shown = Run(checked, given, rotated, method, rng), None
    for state in run.states(mirrors):
        stage = _stage(state)
        if state.phase == "shape" and shown and all(map(np.array_equal, shown.labels, stage.labels)):
            continue
        shown = stage
        # The published method's last iterate is its result.
        if method == "best" or not state.stop:
            yield stage
    yield _result(run, state, mirrors)


def _stage(state: State) -> Matching:
    labels, rigid = renumbered(state.labels), state.shape.rigid if state.shape else None
    unpadded = state.pairwise.frames.unpadded(labels)
    return Matching(unpadded, int(labels.max()) + 1, None, state.phase, state.pairwise, rigid)


def _result(run: Run, state: State, mirrors: bool) -> Matching:
    """The last iterate, judged. The best method takes the labels off frames that do not belong."""
    verdict, filled, best = run.verdict(state), run.frames.counts > 0, run.method == "best"
    mirrored, perhaps = minority(state.reflected) & verdict.shown, np.zeros_like(filled)
    if not mirrors and (other := run.two_sided(verdict)):
        mirrored, perhaps = other.mirrored & other.clear, other.mirrored & (not other.clear)
        if other.clear and best:
            state, verdict = replace(other.state, pairwise=state.pairwise), other.verdict
    belongs = verdict.shown & (mirrors | ~mirrored)
    if best:
        state = replace(state, labels=np.where(belongs[:, None], state.labels, -1))
    stage = _stage(state)
    trust = belongs * np.where(perhaps, 0.5, 1)
    confidence = verdict.confidence * trust[:, None] * (run.frames.padded(stage.labels) >= 0)
    result = replace(stage, stop=state.stop, confidence=run.frames.unpadded(confidence), mirrored=mirrored)
    fate = "left unmatched" if best else "given no confidence"
    offer = "Turn on “mirrors” to match them reflected."
    symmetric = np.zeros_like(filled) if state.side_odds is None else state.side_odds < SURE_SIDE
    doubtful = filled & belongs & (result.frame_confidence < CONFIDENT)
    findings = {
        "Mirror images of the others, and matched as such: {}.": mirrored & mirrors,
        f"Mirror images of the others, and so {fate}: {{}}. {offer}": mirrored & (not mirrors),
        f"Perhaps mirror images, though matched as they are: {{}}. {offer}": perhaps,
        f"No more like the others than random points, and so {fate}: {{}}.": filled & ~(belongs | mirrored),
        "Nearly as good a fit when reflected, so left and right may be exchanged: {}.": belongs & symmetric,
        f"Doubtful, with a confidence under {CONFIDENT:.0%}: {{}}.": doubtful,
    }
    notes = tuple(note.format(_named(which, filled)) for note, which in findings.items() if which.any())
    return replace(result, notes=notes)


def _named(which: Bools, filled: Bools) -> str:
    if which[filled].all():
        return "every frame"
    return f"frame{'s' * int(which.sum() > 1)} {ranges((np.flatnonzero(which) + 1).tolist())}"
