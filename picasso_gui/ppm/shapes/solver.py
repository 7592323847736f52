"""Scores a set of shapes once, then aligns it again quickly after each answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.ppm.shapes.answers import (
    Agreement,
    Answer,
    Turn,
    checked,
    checked_pair,
    followed,
    implied,
    most_doubtful,
    standing,
)
from picasso_gui.ppm.shapes.orientation import (
    find_sides,
    find_ups,
    looks_two_sided,
    other_ups,
    principal_axes,
    refined_freely,
)
from picasso_gui.ppm.shapes.pose_model import Finding, find_model
from picasso_gui.ppm.shapes.published import published_scores
from picasso_gui.ppm.shapes.scores import PairScores, score_pairs
from picasso_gui.ppm.shapes.shape import (
    AXES,
    AXIS_NAMES,
    MIRROR,
    PoseModel,
    Up,
    are_reflections,
    axes_and_angles,
    common_rotation,
    common_turn,
    degrees_apart,
    reflected,
    rotated,
    squared,
    turns_about,
    upright,
    wrapped,
)
from picasso_gui.ppm.shapes.votes import (
    best_run,
    blur_of,
    cast_votes,
    confidence,
    evidence,
    lead_share,
    least_moved,
    refined,
)
from picasso_gui.ppm.solver import Stop, Weights

Method = Literal["best", "paper"]

_WITNESSES = 5
_SUSPECTS = 2


class Stage(StrEnum):
    ALL_TURNS = "all turns"
    QUARTER_TURNS = "half and quarter turns"
    REFINED = "refined"
    TILTED = "tilts refined"
    ANSWERED = "answered"


class _Step(NamedTuple):
    stage: Stage
    step: int
    rotations: Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    """One iterate. All of a solver's estimates share one heading, which leaves most shapes unmoved."""

    stage: Stage
    step: int
    rotations: Floats
    """(n, 3, 3). Cloud k is aligned by `cloud @ rotations[k].T`. A reflection has determinant −1."""
    up: Floats
    """The axis of the aligned set that the shapes were turned about."""
    angles: Floats
    """The turns about that axis, after each shape's own up axis has been brought to it."""
    votes: Weights
    """(n, states): L z, for each further turn from the shape's present one."""
    support: Floats
    """The vote that each shape would get if all the others agreed with it."""
    evidence: Floats
    """The log odds of being right that come from each shape's fit to the set, apart from its votes."""
    confidence: Floats
    trusted: Bools
    """Which shapes are held by an answer."""
    stop: Stop | None

    def turn(self, shape: int, rotation: ArrayLike) -> Turn:
        """The answer that `rotations[shape]` should be `rotation`, with the rest of the set as it is."""
        surest = [int(k) for k in np.argsort(-self.confidence + self.trusted) if k != shape][:_WITNESSES]
        return Turn(shape, rotation, {k: self.rotations[k] for k in surest})


@dataclass(frozen=True, eq=False)
class Question:
    """Which way does the doubtful shape `second` agree with `first`, of which the solver is sure?"""

    first: int
    second: int
    candidates: Floats
    """(c, 3, 3) rotations for an Agreement, the present one first. To show one beside `first`, rotate
    `second` by `estimate.rotations[first] @ candidate`."""

    def answer(self, choice: int) -> Agreement:
        return Agreement(self.first, self.second, self.candidates[choice])


class ShapeSolver:
    """Scores and solves once, and keeps both. `clouds` come from `standardise`."""

    def __init__(
        self,
        clouds: Sequence[Floats],
        up: Up = "auto",
        *,
        mirrors: bool = False,
        method: Method = "best",
        seed: int = 0,
    ) -> None:
        if len(clouds) < 2:
            raise InputError(f"Alignment needs at least 2 shapes, and there are {len(clouds)}. Add more.")
        if method not in get_args(Method):
            raise InputError(f"The method must be “best” or “paper”, not {method!r}.")
        n, random = len(clouds), np.random.default_rng(seed)
        self._clouds, self._method, self.mirrors = clouds, method, mirrors
        self._scored: tuple[bytes, PairScores] | None = None
        self.up = up
        self.finding = find_model(clouds, mirrors=mirrors) if up == "auto" else Finding(up)
        sides = find_sides(clouds, self.model) if mirrors else np.zeros(n, np.bool_)
        self._bases = self._own_axes(sides)
        """A cloud's pose is its base, then one of AXES or its reflection, a turn about z, and `frame`."""
        if self.model in AXIS_NAMES:
            ups = np.full(n, AXIS_NAMES.index(self.model))
        else:
            ups = find_ups(rotated(clouds, self._bases), random)
        self.frame: Floats = AXES[np.bincount(ups).argmax()].T
        """From the axes in which the set is solved, with z up, to those of the result."""
        self._steps, self._prior, stop = self._unaided(ups, random)
        *_, (stage, step, rotations) = self._steps
        self._blur = blur_of(clouds)
        self._other_side = np.zeros(n, np.bool_)
        """The shapes that need reflecting, while `mirrors` is off."""
        self._result = self._estimate(stage, step, rotations, stop)
        if not mirrors and looks_two_sided(clouds, self._result.evidence.argsort()[:_SUSPECTS].tolist()):
            self._other_side = find_sides(clouds, "unknown")
            self._result = self._estimate(stage, step, rotations, stop)
        axes, angles = self._split(rotations)
        scores = self._scores(axes)
        self._standing = standing(scores, scores.nearest_states(angles))

    @property
    def model(self) -> PoseModel:
        return self.finding.model

    @property
    def looks_two_sided(self) -> bool:
        return bool(self._other_side.any())

    @cached_property
    def _iterates(self) -> list[Estimate]:
        return [
            self._estimate(*each, None) for each in progress.track("Weighing the votes", self._steps[:-1])
        ]

    def estimates(self, answers: Sequence[Answer] = ()) -> Iterator[Estimate]:
        """Each iterate that turns a shape, then one more if there are answers. The last is the result."""
        yield from self._iterates
        yield self._result
        if answers:
            yield self.solve(answers)

    def solve(self, answers: Sequence[Answer] = ()) -> Estimate:
        """Answers hold exactly, the later of two that conflict wins, and similar shapes follow."""
        unaided, n = self._result, len(self._clouds)
        if not answers:
            return unaided
        fixed = implied(
            [checked(each, n, mirrors=self.mirrors) for each in answers], unaided.rotations, self._standing
        )
        trusted, rotations = np.isin(np.arange(n), list(fixed)), unaided.rotations.copy()
        rotations[list(fixed)] = list(fixed.values())
        axes, angles = self._split(rotations)
        scores = self._scores(axes)
        states = scores.nearest_states(angles)
        following = followed(scores, states, trusted, self._prior)
        shifts = wrapped((following - states) * 2 * np.pi / scores.states)
        moved = np.abs(shifts) > np.pi / 8
        angles = refined(scores.fit, angles + moved * shifts, moved)
        rotations[moved] = self._joined(axes, angles)[moved]
        estimate = self._estimate(Stage.ANSWERED, unaided.step, rotations, unaided.stop)
        return replace(estimate, trusted=trusted, confidence=np.maximum(estimate.confidence, trusted))

    def questions(self, estimate: Estimate, count: int = 5) -> list[Question]:
        """The pairs whose answers could move most shapes, best first. Ask again after each answer."""
        axes, angles = self._split(estimate.rotations)
        scores = self._scores(axes)
        first = int(self._standing.argmax())
        settled = estimate.trusted | (np.arange(len(axes)) == first)
        doubtful = most_doubtful(
            scores, scores.nearest_states(angles), settled, self._prior, estimate.confidence, count
        )
        return [Question(first, second, self.candidates(estimate, first, second)) for second in doubtful]

    def candidates(self, estimate: Estimate, first: int, second: int) -> Floats:
        """Ways for any pair to agree, as in a Question: as now, backwards, sideways, then others."""
        turns = turns_about("z", np.array([0, 2, 1, 3]) * np.pi / 2)
        angles, costs = self.cost_curve(estimate, first, second)
        best = turns_about("z", angles[[costs.argmin()]])
        if degrees_apart(best, turns).min() > 8:
            turns = np.concatenate([turns, best])
        level = self.frame.T @ estimate.rotations[[first, second]]
        if self.model not in AXIS_NAMES:
            stood = self._split(estimate.rotations)[0][second] @ self._bases[second]
            others = other_ups(self._clouds[first] @ level[0].T, self._clouds[second] @ stood.T)
            turns = np.concatenate([turns, others @ stood @ level[1].T])
        ways: Floats = (
            estimate.rotations[first].T @ self.frame @ turns @ self.frame.T @ estimate.rotations[second]
        )
        return ways

    def cost_curve(self, estimate: Estimate, first: int, second: int) -> tuple[Floats, Floats]:
        """Rising angles in [−π, π), and the pair's cost if `second` turns that much further about `up`.

        The paper's cost is in squared RMS radii; the other is the score lost against the best angle.
        """
        checked_pair(first, second, len(self._clouds))
        axes, angles = self._split(estimate.rotations)
        costs = self._scores(axes).curve(second, first)
        further = wrapped(np.arange(len(costs)) * 2 * np.pi / len(costs) - angles[second] + angles[first])
        return np.sort(further), costs[further.argsort()]

    def _own_axes(self, sides: Bools) -> Floats:
        if self.model == "unknown":
            return reflected(principal_axes(self._clouds), sides)
        # The mirror stands upright, so that a shared up axis stays up.
        stood = upright(self.model)
        return np.where(sides[:, None, None], stood.T @ MIRROR @ stood, np.eye(3))

    def _split(self, rotations: Floats) -> tuple[Floats, Floats]:
        return axes_and_angles(self.frame.T @ rotations @ self._bases.mT)

    def _joined(self, axes: Floats, angles: Floats) -> Floats:
        rotations: Floats = self.frame @ turns_about("z", angles) @ axes @ self._bases
        return rotations

    def _scores(self, axes: Floats) -> PairScores:
        """Scored anew only when a shape's up axis or side has changed."""
        scored, poses = self._scored, axes @ self._bases + 0.0
        if scored is None or scored[0] != poses.tobytes():
            scored = self._scored = None  # Frees the old scores before the new ones are made.
            score = published_scores if self._method == "paper" else score_pairs
            scored = self._scored = poses.tobytes(), score(rotated(self._clouds, poses))
        return scored[1]

    def _unaided(self, ups: Ints, random: np.random.Generator) -> tuple[list[_Step], Weights, Stop | None]:
        axes = AXES[ups]
        scores, n = self._scores(axes), len(axes)
        m = scores.states
        run = best_run(scores.votes, np.ones((n, m), np.bool_), random)
        path = [
            (Stage.ALL_TURNS, step, states * 2 * np.pi / m)
            for step, states in enumerate(run.states, 1)
            if step == 1 or (states != run.states[step - 2]).any()
        ]
        if self._method != "paper":
            # Edges line up early, which can leave a group of look-alikes sideways or backwards together.
            square = (np.arange(m) - run.states[-1][:, None]) % (m // 4) == 0
            run = max(run, best_run(scores.votes, square, random), key=lambda each: each.agreement)
            angles = run.states[-1] * 2 * np.pi / m
            path.append((Stage.QUARTER_TURNS, len(run.states), angles))
            path.append((Stage.REFINED, len(run.states), refined(scores.fit, angles, np.ones(n, np.bool_))))
        # Files square to their axes may be solved about one that is not up, which tilts them to match slopes.
        angles = squared(path[-1][2]) if self.model == "mixed" else path[-1][2]
        if self.model == "unknown":
            final, prior = angles - common_turn(angles), np.zeros((n, m), np.float32)
        else:
            final, prior = least_moved(
                scores, angles, (ups == np.bincount(ups).argmax()) & ~are_reflections(self._bases)
            )
        turns = [*(angles - common_turn(angles - final) for *_, angles in path[:-1]), final]
        steps = [
            _Step(*each[:2], self._joined(axes, angles)) for each, angles in zip(path, turns, strict=True)
        ]
        return self._tilted(steps) if self.model == "unknown" else steps, prior, run.stop

    def _tilted(self, steps: list[_Step]) -> list[_Step]:
        """With a last step about every axis, since principal axes agree only roughly."""
        earlier, self._scored = self.frame, None
        self._bases = refined_freely(self._clouds, earlier.T @ steps[-1].rotations, self._bases)
        # The set stays as it is if most files agree. Otherwise it stands along its own axes.
        usual = common_rotation(self._bases[~are_reflections(self._bases)])
        agree = (degrees_apart(self._bases, usual) < 15).mean() > 0.5
        self.frame = usual.T if agree else np.eye(3)
        moved = [each._replace(rotations=self.frame @ earlier.T @ each.rotations) for each in steps]
        return [*moved, _Step(Stage.TILTED, steps[-1].step, self.frame @ self._bases)]

    def _estimate(self, stage: Stage, step: int, rotations: Floats, stop: Stop | None) -> Estimate:
        axes, angles = self._split(rotations)
        scores = self._scores(axes)
        votes = cast_votes(scores, scores.nearest_states(angles))
        fit = evidence(
            self._clouds, self.frame.T @ rotations, self._other_side, self._blur, self.finding.log_odds
        )
        chances = confidence(lead_share(votes, scores.support), fit)
        up, trusted = self.frame[:, 2], np.zeros(len(axes), np.bool_)
        return Estimate(
            stage, step, rotations, up, angles, votes, scores.support, fit, chances, trusted, stop
        )
