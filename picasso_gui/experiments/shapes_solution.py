"""Between answers, which speak of named files, and the solver, which sees numbered and scrambled clouds."""

from dataclasses import dataclass

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes_answers import Answer, Answers, entries_of, latest, matrix_of
from picasso_gui.experiments.shapes_scenery import Scenery
from picasso_gui.ppm.shape_poses import AXIS_NAMES, PoseModel, axes_and_angles, common_rotation, wrapped
from picasso_gui.ppm.shapes import Agreement, Estimate, ShapeSolver, Turn

_WITNESSES = 5


class Problem:
    """A scored set, and its alignment before any answer."""

    def __init__(self, scenery: Scenery, start: Floats, solver: ShapeSolver, *, scrambled: bool) -> None:
        self.scenery, self.start, self.solver = scenery, start, solver
        self.may_tip = solver.up not in AXIS_NAMES
        self.unaided = solver.solve()
        self.numbers = {name: number for number, name in enumerate(scenery.names)}
        self.level: Floats = solver.frame.T
        """Takes the solver's up axis to z."""
        self.heading = common_rotation(self.unaided.rotations @ start).T if scrambled else self.level
        """From the solver's axes to the view's. A scrambled set goes back to how most of its files stand."""
        self.to_files = scenery.basis.T if scrambled else (self.level @ scenery.basis).T
        """From the view's axes to those of most files."""

    @property
    def pose_model(self) -> PoseModel:
        """The solver's, with a shared axis named as the files have it."""
        if self.solver.model not in AXIS_NAMES:
            return self.solver.model
        return AXIS_NAMES[2 - int((self.unaided.up @ self.scenery.basis).argmax())]

    def solved(self, answers: Answers) -> "Solution":
        heading, trusted, unused = self.heading, list[Agreement | Turn](), 0
        for answer in latest(answers):
            rotation = self._rotation_of(answer)
            if rotation is None or not self._allows(rotation):
                unused += 1
            elif answer.event == "front":
                heading = rotation.T
            elif answer.event == "turn":
                trusted.append(Turn(self.numbers[answer.shape], rotation))
            else:
                first = next(self.numbers[name] for name in answer.like if name in self.numbers)
                trusted.append(Agreement(first, self.numbers[answer.shape], rotation))
        note = (
            f"Answers left out, as they name missing shapes or need mirrors or another up axis: {unused:,}."
        )
        used = len(latest(answers)) - unused
        return Solution(self, self.solver.solve(trusted), heading, used, (note,) if unused else ())

    def _allows(self, rotation: Floats) -> bool:
        return bool(
            (self.may_tip or rotation[2, 2] > 0.999) and (self.solver.mirrors or np.linalg.det(rotation) > 0)
        )

    def _rotation_of(self, answer: Answer) -> Floats | None:
        """The answer in the solver's axes, or None if the shapes that it needs are gone."""
        like = {
            self.numbers[name]: self._of_cloud(name, entries)
            for name, entries in answer.like.items()
            if name in self.numbers
        }
        if not like or (answer.event != "front" and answer.shape not in self.numbers):
            return None
        if answer.event == "agree":
            frame = next(iter(like.values())).T
        else:
            frame = common_rotation(np.array([self.unaided.rotations[k] @ like[k].T for k in like]))
        return frame if answer.event == "front" else frame @ self._of_cloud(answer.shape, answer.rotation)

    def _of_cloud(self, name: str, entries: tuple[float, ...]) -> Floats:
        rotation: Floats = matrix_of(entries) @ (self.start[self.numbers[name]] @ self.scenery.basis).T
        return rotation


@dataclass(frozen=True, eq=False)
class Solution:
    """The alignment after the answers. Its methods take and give rotations from the scenery to the view."""

    problem: Problem
    estimate: Estimate
    heading: Floats
    used: int
    """How many answers count."""
    notes: tuple[str, ...]

    @property
    def rotations(self) -> Floats:
        rotations: Floats = self.heading @ self.estimate.rotations @ self.problem.start
        return rotations

    def turn(self, number: int, rotation: Floats) -> Answer:
        name, like = self.problem.scenery.names[number], self._witnesses(self.heading)
        return Answer(event="turn", shape=name, rotation=self._entries(rotation), like=like)

    def front(self, change: Floats) -> Answer:
        """That the whole set should be rotated by `change`."""
        return Answer(event="front", like=self._witnesses(change @ self.heading))

    def agree(self, first: int, second: int, rotations: Floats) -> Answer:
        names = self.problem.scenery.names
        like = {names[first]: self._entries(rotations[0])}
        return Answer(event="agree", shape=names[second], rotation=self._entries(rotations[1]), like=like)

    def angle(self, rotations: Floats) -> float:
        """Of two shapes: how much further the second is turned from its file than the first, in degrees."""
        angles = axes_and_angles(self.problem.level @ self.heading.T @ rotations)[1]
        return float(np.degrees(wrapped(np.diff(angles)))[0])

    def cost_curve(self, first: int, second: int) -> tuple[Floats, Floats]:
        """The pair's cost against its `angle`, from −180° to 180°."""
        further, costs = self.problem.solver.cost_curve(self.estimate, first, second)
        angles = np.degrees(further) + self.angle(self.rotations[[first, second]])
        degrees = np.linspace(-180, 180, 129)
        return degrees, np.interp(degrees, angles, costs, period=360)

    def _witnesses(self, heading: Floats) -> dict[str, tuple[float, ...]]:
        """Where the solver alone puts its surest shapes. They pin the view's axes down in any other run."""
        problem = self.problem
        return {
            problem.scenery.names[k]: self._entries(heading @ problem.unaided.rotations[k] @ problem.start[k])
            for k in np.argsort(-problem.unaided.confidence)[:_WITNESSES]
        }

    def _entries(self, rotation: Floats) -> tuple[float, ...]:
        return entries_of(rotation @ self.problem.scenery.basis)
