"""Joint shape alignment: PPM finds the rotation that makes each shape agree with the rest.

    solver = ShapeSolver(clouds, unknown_up=False, method="fourier")    # slow, once
    last = solver.solve(answers)                # quick; solver.estimates(answers) yields the way there
    question = solver.questions(last)[0]
    answers.append(question.answer(0))                                  # an Agreement
    answers.append(last.turn(7, half_turn @ last.rotations[7]))         # a Turn

The solver's rotations and answers are in the coordinates of the clouds that it was given. Those of
`align_shapes` are in the shapes' own; `shape_answers.rebased(answer, upright(up))` leads from these to those.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from os import PathLike
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.ppm.shape_answers import Agreement, Answer, Turn, checked, checked_pair, implied, rebased
from picasso_gui.ppm.shape_doubts import followed, most_doubtful, standing
from picasso_gui.ppm.shape_paper import published_scores
from picasso_gui.ppm.shape_poses import (
    AXES,
    Up,
    axes_and_angles,
    common_turn,
    degrees_apart,
    standardise,
    turns_about,
    upright,
    wrapped,
)
from picasso_gui.ppm.shape_scores import PairScores, score_pairs
from picasso_gui.ppm.shape_ups import find_ups
from picasso_gui.ppm.shape_votes import best_run, confidence, refined
from picasso_gui.ppm.solver import Stop

__all__ = [
    "Agreement",
    "Answer",
    "Estimate",
    "Method",
    "Question",
    "ShapeAlignment",
    "ShapeSolver",
    "Stage",
    "Turn",
    "align_shapes",
    "estimates",
]

Method = Literal["fourier", "paper"]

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
        self, clouds: Sequence[Floats], *, unknown_up: bool = False, method: Method = "fourier", seed: int = 0
    ) -> None:
        if len(clouds) < 2:
            raise InputError(f"Alignment needs at least 2 shapes, and there are {len(clouds)}. Add more.")
        if method not in get_args(Method):
            raise InputError(f"The method must be “fourier” or “paper”, not {method!r}.")
        random = np.random.default_rng(seed)
        self._clouds, self._method, self._unknown_up = clouds, method, unknown_up
        self._scored: tuple[bytes, PairScores] | None = None
        axes = find_ups(clouds, random) if unknown_up else np.zeros(len(clouds), np.intp)
        # Solving happens with z up; this takes the result to the axis that most files have up.
        self._frame = AXES[np.bincount(axes).argmax()].T
        self._path = self._unaided(axes, random)
        self._standing = standing(self._scores(axes), _states(self._scores(axes), self._path[-1].angles))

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
        states = _states(scores, angles)
        following = followed(scores, states, trusted)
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
        doubtful = most_doubtful(scores, _states(scores, angles), settled, count)
        return [Question(first, second, self.candidates(estimate, first, second)) for second in doubtful]

    def candidates(self, estimate: Estimate, first: int, second: int) -> Floats:
        """Ways for any pair to agree, as in a Question: as now, backwards, sideways, then other likely ones."""
        turns = turns_about("z", np.array([0, 2, 1, 3]) * np.pi / 2)
        if self._unknown_up:
            turns = np.concatenate([turns, turns[:2] @ AXES[3]])
        angles, costs = self.cost_curve(estimate, first, second)
        best = turns_about("z", angles[[costs.argmin()]])
        if degrees_apart(best, turns).min() > 15:
            turns = np.concatenate([turns, best])
        return estimate.rotations[first].T @ self._frame @ turns @ self._frame.T @ estimate.rotations[second]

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

    def _unaided(self, axes: Ints, random: np.random.Generator) -> list[Estimate]:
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
        final = _least_moved(path[-1][2], axes == np.bincount(axes).argmax())
        steadied = [
            self._estimate(stage, step, axes, angles - common_turn(angles - final), None)
            for stage, step, angles in progress.track("Weighing the votes", path[:-1])
        ]
        return [*steadied, self._estimate(*path[-1][:2], axes, final, run.stop)]

    def _estimate(self, stage: Stage, step: int, axes: Ints, angles: Floats, stop: Stop | None) -> Estimate:
        scores = self._scores(axes)
        rotations = self._frame @ turns_about("z", angles) @ AXES[axes]
        sure = confidence(scores, _states(scores, angles))
        return Estimate(
            stage,
            step,
            rotations,
            self._frame[:, 2],
            wrapped(angles),
            sure,
            np.zeros(len(axes), np.bool_),
            stop,
        )


def _states(scores: PairScores, angles: Floats) -> Ints:
    return np.round(angles * scores.states / (2 * np.pi)).astype(np.intp) % scores.states


def _least_moved(angles: Floats, upright: Bools) -> Floats:
    """The same alignment, at the heading that most of the `upright` shapes already have."""
    angles = wrapped(angles - common_turn(angles[upright]))
    unmoved = upright & (np.abs(angles) < np.radians(2))
    # Where most files agree, they are more exact than the scores.
    return np.where(unmoved, 0, angles) if unmoved.sum() > max(len(angles) / 2, 2) else angles


def estimates(clouds: Sequence[Floats], seed: int = 0) -> Iterator[Estimate]:
    return ShapeSolver(clouds, seed=seed).estimates()


@dataclass(frozen=True, eq=False)
class ShapeAlignment:
    rotations: Floats
    """(n, 3, 3). Shape k is aligned by `points @ rotations[k].T`; as many as possible stay put."""
    up: Floats
    """The up axis of the aligned shapes, as a unit vector."""
    angles: Floats
    """The turns in radians, anticlockwise about the up axis."""
    confidence: Floats
    """From 0 to 1: by how much of the other shapes' vote each turn beats its best rival."""
    questions: list[Question]
    """The pairs most worth a person's answer, best first."""
    stop: Stop


def align_shapes(
    shapes: Iterable[ArrayLike], up: Up = "z", *, method: Method = "fourier", answers: Iterable[Answer] = ()
) -> ShapeAlignment:
    """Turn shapes of one kind about the axis `up` until they face the same way.

    `shapes` holds Shapes or (points, 3) arrays, in any units and positions. With `up="unknown"`, any of its
    six axes may be up in each. `answers` are trusted, oldest first, and in the shapes' own coordinates.
    """
    if isinstance(shapes, str | PathLike) or not isinstance(shapes, Iterable):
        raise InputError("Give a list of shapes. To read a folder or an .npz file, use load_shapes(path).")
    if not isinstance(answers, Iterable):
        raise InputError("Give the answers as a list, even if there is only one.")
    basis = upright(up)
    clouds = [
        standardise(shape, up, getattr(shape, "name", f"shape {index}"))[0]
        for index, shape in enumerate(progress.track("Centring shapes", list(shapes)))
    ]
    answers = [rebased(checked(each, len(clouds)), basis) for each in answers]
    solver = ShapeSolver(clouds, unknown_up=up == "unknown", method=method)
    last = solver.solve(answers)
    assert last.stop
    questions = [
        replace(each, candidates=basis.T @ each.candidates @ basis) for each in solver.questions(last)
    ]
    return ShapeAlignment(
        basis.T @ last.rotations @ basis, last.up @ basis, last.angles, last.confidence, questions, last.stop
    )
