"""Questions that a person answers by picking one of a few poses of a shape."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes.answers import Answers, ShapeAnswer, ShapesSolution, active_answers
from picasso_gui.experiments.shapes.scenery import Scenery
from picasso_gui.ppm.shapes.shape import AXES, Axis, axes_and_angles, rotations_about


@dataclass(frozen=True, eq=False)
class PoseQuestion:
    kind: Literal["pair", "up", "front"]
    solution: ShapesSolution
    shapes: list[int]
    """The shape in each cell. The first cell of a pair holds the shape to agree with, and is no choice."""
    scenery: Scenery
    rotations: Floats

    @property
    def choices(self) -> range:
        return range(self.kind == "pair", len(self.shapes))

    def with_choices(self, rotations: Floats) -> "PoseQuestion":
        return replace(self, rotations=np.concatenate([self.rotations[: self.choices.start], rotations]))

    def answer(self, cell: int) -> ShapeAnswer:
        if self.kind == "pair":
            return self.solution.agree(self.shapes[0], self.shapes[cell], self.rotations[[0, cell]])
        return self.solution.front(self.rotations[cell] @ self.solution.rotations[self.shapes[cell]].T)

    def skip(self) -> ShapeAnswer:
        return ShapeAnswer(event="skip", shape=self.scenery.names[-1])


def pair_question(solution: ShapesSolution, answers: Answers) -> PoseQuestion | None:
    """The most doubtful pair that has been neither answered nor skipped."""
    problem = solution.problem
    skipped = {answer.shape for answer in active_answers(answers) if answer.event == "skip"}
    for pair in problem.solver.questions(solution.estimate, len(skipped) + 1):
        if problem.scenery.names[pair.second] not in skipped:
            reference = solution.rotations[pair.first]
            poses = reference @ problem.start[pair.first].T @ pair.candidates @ problem.start[pair.second]
            shapes = [pair.first, *[pair.second] * len(poses)]
            return _question("pair", solution, shapes, np.array([reference, *poses]))
    return None


def up_question(solution: ShapesSolution) -> PoseQuestion:
    """A typical shape on each of its six sides, starting with the one that it stands on now."""
    number = _typical(solution)
    pose = solution.rotations[number]
    if solution.problem.solver.model != "unknown":
        # Up is one of the shape's own axes. A pose between them would tilt the whole set.
        start = solution.problem.start[number]
        axes, angles = axes_and_angles((pose @ start.T)[None])
        pose = rotate_by(axes, 90 * round(angles[0] / (np.pi / 2)))[0] @ start
    poses = AXES @ pose
    return _question("up", solution, [number] * len(poses), poses)


def front_question(solution: ShapesSolution, upright: Floats | None = None) -> PoseQuestion:
    """A typical shape, standing as now or as `upright`, with each of its four sides in front."""
    number = _typical(solution)
    pose = _squared(solution, number, solution.rotations[number] if upright is None else upright)
    return _question("front", solution, [number] * 4, rotations_about("z", np.arange(4) * np.pi / 2) @ pose)


def rotate_by(rotations: Floats, degrees: float, axis: Axis = "z") -> Floats:
    result: Floats = rotations_about(axis, np.radians([degrees])) @ rotations
    return result


def tip_over(rotations: Floats) -> Floats:
    """A quarter turn about the axis of each shape's own that runs most nearly from left to right."""
    axes = np.abs(rotations[:, 0]).argmax(1)
    quarter = np.array([np.pi / 2])
    tips = np.concatenate([rotations_about(axis, quarter) for axis in ("x", "y", "z")]).round()
    result: Floats = rotations @ tips[axes]
    return result


def mirror_sideways(rotations: Floats) -> Floats:
    """Left and right change places."""
    result: Floats = np.diag([-1.0, 1, 1]) @ rotations
    return result


def _question(
    kind: Literal["pair", "up", "front"], solution: ShapesSolution, shapes: list[int], rotations: Floats
) -> PoseQuestion:
    return PoseQuestion(kind, solution, shapes, solution.problem.scenery.close_up(shapes), rotations)


def _typical(solution: ShapesSolution) -> int:
    return int(solution.problem.unaided.confidence.argmax())


def _squared(solution: ShapesSolution, number: int, rotation: Floats) -> Floats:
    """Turned by at most 45°, to where the shape's box is smallest seen from above; left, if it is already."""
    cloud = solution.problem.scenery.clouds[number]
    degrees = np.arange(-45, 45, 0.5)
    poses = rotations_about("z", np.radians(degrees)) @ rotation
    areas = np.ptp(poses[:, :2] @ cloud[:: 1 + len(cloud) // 2000].T, axis=2).prod(1)
    best: Floats = poses[areas.argmin()]
    return rotation if areas[degrees == 0][0] < 1.03 * areas.min() else best
