"""Scores a set of shapes once, then aligns it again quickly after each answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.ppm.shape_answers import Agreement, Answer, Turn, checked, checked_pair, implied
from picasso_gui.ppm.shape_doubts import followed, most_doubtful, standing
from picasso_gui.ppm.shape_paper import published_scores
from picasso_gui.ppm.shape_poses import (
    AXES,
    axes_and_angles,
    common_turn,
    degrees_apart,
    squared,
    turns_about,
    wrapped,
)
from picasso_gui.ppm.shape_scores import PairScores, score_pairs
from picasso_gui.ppm.shape_ups import find_ups, other_ups
from picasso_gui.ppm.shape_votes import best_run, cast_votes, confidence, least_moved, refined
from picasso_gui.ppm.solver import Stop, Weights

Method = Literal["best", "paper"]

_WITNESSES = 5


class Stage(StrEnum):
    ALL_TURNS = "all turns"
    QUARTER_TURNS = "half and quarter turns"
    REFINED = "refined"
    ANSWERED = "answered"


@dataclass(frozen=True, eq=False)
class Estimate:
    """One iterate. All of a solver's estimates share one heading, which leaves most shapes unmoved."""

    stage: Stage
    step: int
    rotations: Floats
    """(n, 3, 3). Cloud k is aligned by `cloud @ rotations[k].T`."""
    up: Floats
    """The axis of the aligned set that the shapes were turned about. It is z, unless up was unknown."""
    angles: Floats
    """The turns about that axis, after each shape's own up axis has been brought to it."""
    votes: Weights
    """(n, states): L z, for each further turn from the shape's present one."""
    support: Floats
    """The vote that each shape would get if all the others agreed with it."""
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
    """Scores and solves once, and keeps both. `clouds` come from `standardise`: z is up, unless unknown."""

    def __init__(
        self, clouds: Sequence[Floats], *, unknown_up: bool = False, method: Method = "best", seed: int = 0
    ) -> None:
        if len(clouds) < 2:
            raise InputError(f"Alignment needs at least 2 shapes, and there are {len(clouds)}. Add more.")
        if method not in get_args(Method):
            raise InputError(f"The method must be “best” or “paper”, not {method!r}.")
        random = np.random.default_rng(seed)
        self._clouds, self._method, self._unknown_up = clouds, method, unknown_up
        self._scored: tuple[bytes, PairScores] | None = None
        axes = find_ups(clouds, random) if unknown_up else np.zeros(len(clouds), np.intp)
        # Solving happens with z up; this takes the result to the axis that most files have up.
        self._frame = AXES[np.bincount(axes).argmax()].T
        self._path, self._prior = self._unaided(axes, random)
        scores = self._scores(axes)
        self._standing = standing(scores, scores.nearest_states(self._path[-1].angles))

    def estimates(self, answers: Sequence[Answer] = ()) -> Iterator[Estimate]:
        """Each iterate that turns a shape, then one more if there are answers. The last is the result."""
        yield from self._path
        if answers:
            yield self.solve(answers)

    def solve(self, answers: Sequence[Answer] = ()) -> Estimate:
        """Answers hold exactly, the later of two that conflict wins, and similar shapes follow."""
        unaided, n = self._path[-1], len(self._clouds)
        if not answers:
            return unaided
        fixed = implied([checked(each, n) for each in answers], unaided.rotations, self._standing)
        trusted, rotations = np.isin(np.arange(n), list(fixed)), unaided.rotations.copy()
        rotations[list(fixed)] = list(fixed.values())
        axes, angles = axes_and_angles(self._frame.T @ rotations)
        scores = self._scores(axes)
        states = scores.nearest_states(angles)
        following = followed(scores, states, trusted, self._prior)
        shifts = wrapped((following - states) * 2 * np.pi / scores.states)
        moved = np.abs(shifts) > np.pi / 8
        angles = refined(scores.fit, angles + moved * shifts, moved)
        estimate = self._estimate(Stage.ANSWERED, unaided.step, axes, angles, unaided.stop)
        rotations[moved] = estimate.rotations[moved]
        return replace(
            estimate,
            rotations=rotations,
            trusted=trusted,
            confidence=np.maximum(estimate.confidence, trusted),
        )

    def questions(self, estimate: Estimate, count: int = 5) -> list[Question]:
        """The pairs whose answers could move most shapes, best first. Ask again after each answer."""
        axes, angles = axes_and_angles(self._frame.T @ estimate.rotations)
        scores = self._scores(axes)
        first = int(self._standing.argmax())
        settled = estimate.trusted | (np.arange(len(axes)) == first)
        doubtful = most_doubtful(scores, scores.nearest_states(angles), settled, self._prior, count)
        return [Question(first, second, self.candidates(estimate, first, second)) for second in doubtful]

    def candidates(self, estimate: Estimate, first: int, second: int) -> Floats:
        """Ways for any pair to agree, as in a Question: as now, backwards, sideways, then others."""
        turns = turns_about("z", np.array([0, 2, 1, 3]) * np.pi / 2)
        angles, costs = self.cost_curve(estimate, first, second)
        best = turns_about("z", angles[[costs.argmin()]])
        if degrees_apart(best, turns).min() > 8:
            turns = np.concatenate([turns, best])
        if self._unknown_up:
            level = self._frame.T @ estimate.rotations[[first, second]]
            stood = AXES[axes_and_angles(level)[0][1]]
            others = other_ups(self._clouds[first] @ level[0].T, self._clouds[second] @ stood.T)
            turns = np.concatenate([turns, others @ stood @ level[1].T])
        ways: Floats = (
            estimate.rotations[first].T @ self._frame @ turns @ self._frame.T @ estimate.rotations[second]
        )
        return ways

    def cost_curve(self, estimate: Estimate, first: int, second: int) -> tuple[Floats, Floats]:
        """Rising angles in [−π, π), and the pair's cost if `second` turns that much further about `up`.

        The paper's cost is in squared RMS radii; the other is the score lost against the best angle.
        """
        checked_pair(first, second, len(self._clouds))
        axes, angles = axes_and_angles(self._frame.T @ estimate.rotations)
        costs = self._scores(axes).curve(second, first)
        further = wrapped(np.arange(len(costs)) * 2 * np.pi / len(costs) - angles[second] + angles[first])
        return np.sort(further), costs[further.argsort()]

    def _scores(self, axes: Ints) -> PairScores:
        """Scored anew only when an answer has changed a shape's up axis."""
        scored = self._scored
        if scored is None or scored[0] != axes.tobytes():
            scored = self._scored = None  # Frees the old scores before the new ones are made.
            clouds = [
                cloud @ AXES[axis].T.astype(np.float32)
                for cloud, axis in zip(self._clouds, axes, strict=True)
            ]
            scored = self._scored = (
                axes.tobytes(),
                (published_scores if self._method == "paper" else score_pairs)(clouds),
            )
        return scored[1]

    def _unaided(self, axes: Ints, random: np.random.Generator) -> tuple[list[Estimate], Weights]:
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
        angles = squared(path[-1][2]) if self._unknown_up else path[-1][2]
        final, prior = least_moved(scores, angles, axes == np.bincount(axes).argmax())
        steadied = [
            self._estimate(stage, step, axes, angles - common_turn(angles - final), None)
            for stage, step, angles in progress.track("Weighing the votes", path[:-1])
        ]
        return [*steadied, self._estimate(*path[-1][:2], axes, final, run.stop)], prior

    def _estimate(self, stage: Stage, step: int, axes: Ints, angles: Floats, stop: Stop | None) -> Estimate:
        scores = self._scores(axes)
        rotations = self._frame @ turns_about("z", angles) @ AXES[axes]
        votes = cast_votes(scores, scores.nearest_states(angles))
        return Estimate(
            stage,
            step,
            rotations,
            self._frame[:, 2],
            wrapped(angles),
            votes,
            scores.support,
            confidence(votes, scores.support),
            np.zeros(len(axes), np.bool_),
            stop,
        )
