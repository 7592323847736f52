"""Joint graph matching: one label for each landmark, through all frames at once."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.notes import ranges
from picasso_gui.ppm.matching_confidence import SURE, SURE_SIDE
from picasso_gui.ppm.matching_frames import checked_descriptors, checked_frames
from picasso_gui.ppm.matching_graph import renumbered
from picasso_gui.ppm.matching_mirrors import minority
from picasso_gui.ppm.matching_pairs import Pairwise
from picasso_gui.ppm.matching_run import Method, Phase, Run, State
from picasso_gui.ppm.solver import Stop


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
    doubtful = filled & belongs & (result.frame_confidence < SURE)
    findings = {
        "Mirror images of the others, and matched as such: {}.": mirrored & mirrors,
        f"Mirror images of the others, and so {fate}: {{}}. {offer}": mirrored & (not mirrors),
        f"Perhaps mirror images, though matched as they are: {{}}. {offer}": perhaps,
        f"No more like the others than random points, and so {fate}: {{}}.": filled & ~(belongs | mirrored),
        "Nearly as good a fit when reflected, so left and right may be exchanged: {}.": belongs & symmetric,
        f"Doubtful, with a confidence under {SURE:.0%}: {{}}.": doubtful,
    }
    notes = tuple(note.format(_named(which, filled)) for note, which in findings.items() if which.any())
    return replace(result, notes=notes)


def _named(which: Bools, filled: Bools) -> str:
    if which[filled].all():
        return "every frame"
    return f"frame{'s' * int(which.sum() > 1)} {ranges((np.flatnonzero(which) + 1).tolist())}"
