"""What a person says about shapes. It names them and relates their files, so it holds in any run.

Between answers, which speak of named files, and the solver, which sees numbered and scrambled clouds.

Whether the shapes that an answer names are still those it was about.

An answer gives rotations of the files as they were. Applied to an aligned copy, it would turn that twice.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes.scenery import Scenery
from picasso_gui.notes import listed
from picasso_gui.ppm.shapes import Agreement, ShapeSolver, Turn
from picasso_gui.ppm.shapes.shape import (
    AXIS_NAMES,
    PoseModel,
    Shape,
    axes_and_angles,
    common_rotation,
    degrees_apart,
    wrap_angles,
)
from picasso_gui.ppm.shapes.solver import ShapeEstimate


def entries_of(rotation: Floats) -> tuple[float, ...]:
    return tuple((rotation.round(9) + 0.0).ravel().tolist())


def matrix_of(entries: Sequence[float]) -> Floats:
    return np.reshape(entries, (3, 3))


def _require_rotation(entries: tuple[float, ...]) -> tuple[float, ...]:
    is_bounded = len(entries) == 9 and all(abs(entry) < 2 for entry in entries)
    matrix = matrix_of(entries) if is_bounded else np.zeros((3, 3))
    if not np.abs(matrix @ matrix.T - np.eye(3)).max() < 1e-3:
        raise ValueError("nine numbers must give a rotation or reflection, row by row")
    return entries


Entries = Annotated[tuple[float, ...], AfterValidator(_require_rotation)]


class ShapeAnswer(BaseModel):
    """The file of `shape` after `rotation` agrees with each file in `like` after its own."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    event: Literal["agree", "turn", "front", "skip", "afresh"]
    shape: str = ""
    rotation: Entries = entries_of(np.eye(3))
    like: dict[str, Entries] = {}
    """For "agree", the other shape. For "turn" and "front", a few that stand for the whole set."""
    digests: dict[str, str] = {}
    """By name, those of the shapes' coordinates when the answer was given."""
    newer: bool = False
    """Whether the digests were taken later, from files that were newer than the answer."""

    @property
    def names(self) -> list[str]:
        """The shapes whose files its rotations apply to."""
        return [*filter(None, [self.shape]), *self.like] if self.like else []

    @model_validator(mode="after")
    def _require_names(self) -> Self:
        if self.event in ("agree", "turn", "front") and not self.like:
            raise ValueError("“like” must name a shape")
        if self.event == "agree" and self.shape in self.like:
            raise ValueError("a shape cannot be compared with itself")
        return self


Answers = tuple[ShapeAnswer, ...]
RESTART = ShapeAnswer(event="afresh")


def without_digests(answers: Answers) -> Answers:
    """For comparing answers, of which some may have been given their digests later."""
    return tuple(answer.model_copy(update={"digests": {}, "newer": False}) for answer in answers)


def active_answers(answers: Answers) -> Answers:
    """Those since the last fresh start."""
    starts = [place + 1 for place, answer in enumerate(answers) if answer.event == "afresh"]
    return answers[max(starts, default=0) :]


def latest(answers: Answers) -> Answers:
    """The last word on each shape, and on the front, oldest first."""
    said = [answer for answer in active_answers(answers) if answer.event != "skip"]
    last = {answer.shape: place for place, answer in enumerate(said)}
    return tuple(said[place] for place in sorted(last.values()))


_WITNESSES = 5


class ShapesProblem:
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

    def solved(self, answers: Answers) -> "ShapesSolution":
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
        return ShapesSolution(self, self.solver.solve(trusted), heading, used, (note,) if unused else ())

    def _allows(self, rotation: Floats) -> bool:
        return bool(
            (self.may_tip or rotation[2, 2] > 0.999) and (self.solver.mirrors or np.linalg.det(rotation) > 0)
        )

    def _rotation_of(self, answer: ShapeAnswer) -> Floats | None:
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
class ShapesSolution:
    """The alignment after the answers. Its methods take and give rotations from the scenery to the view."""

    problem: ShapesProblem
    estimate: ShapeEstimate
    heading: Floats
    used: int
    """How many answers count."""
    notes: tuple[str, ...]

    @property
    def rotations(self) -> Floats:
        rotations: Floats = self.heading @ self.estimate.rotations @ self.problem.start
        return rotations

    def turn(self, number: int, rotation: Floats) -> ShapeAnswer:
        name, like = self.problem.scenery.names[number], self._witnesses(self.heading)
        return ShapeAnswer(event="turn", shape=name, rotation=self._entries(rotation), like=like)

    def front(self, change: Floats) -> ShapeAnswer:
        """That the whole set should be rotated by `change`."""
        return ShapeAnswer(event="front", like=self._witnesses(change @ self.heading))

    def agree(self, first: int, second: int, rotations: Floats) -> ShapeAnswer:
        names = self.problem.scenery.names
        like = {names[first]: self._entries(rotations[0])}
        return ShapeAnswer(
            event="agree", shape=names[second], rotation=self._entries(rotations[1]), like=like
        )

    def angle(self, rotations: Floats) -> float:
        """Of two shapes: how much further the second is turned from its file than the first, in degrees."""
        angles = axes_and_angles(self.problem.level @ self.heading.T @ rotations)[1]
        return float(np.degrees(wrap_angles(np.diff(angles)))[0])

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


_HASHED_POINTS = 1000
_AGREEING_DEGREES = 10


def digests_of(names: Iterable[str], scenery: Scenery) -> dict[str, str]:
    """Generated shapes get none: they cannot be replaced, and their last digits vary with the processor."""
    shapes = dict(zip(scenery.names, scenery.shapes, strict=True))
    return {name: _digest(shapes[name]) for name in names if name in shapes and shapes[name].path}


def add_digests(answer: ShapeAnswer, scenery: Scenery) -> ShapeAnswer:
    return answer.model_copy(update={"digests": digests_of(answer.names, scenery)})


def applicable_answers(answers: Answers, problem: ShapesProblem) -> tuple[Answers, tuple[str, ...]]:
    """The answers that count, under the shapes' present names, and notes on those that are in doubt."""
    scenery, answers = problem.scenery, latest(answers)
    digests = digests_of(scenery.names, scenery) if answers else {}
    holders = {digest: name for name, digest in digests.items()}
    kept, replaced, unchecked = [], [], []
    for answer in answers:
        # A shape that is missing keeps its name here, and the solution reports it.
        names = {name: name for name in answer.names}
        for name, digest in answer.digests.items():
            if name in names and digests.get(name) != digest:
                names[name] = holders.get(digest, "" if name in digests else name)
        shape = names.get(answer.shape, "")
        like = {names[name]: entries for name, entries in answer.like.items() if names[name]}
        present = answer.model_copy(update={"shape": shape, "like": like})
        if like and bool(shape) == bool(answer.shape) and not _were_aligned_since(present, problem):
            kept.append(present)
            if answer.newer or (digests and not answer.digests):
                unchecked.append(shape or "the front")
        else:
            replaced.append(answer.shape or "the front")
    notes = {
        "Answers left out, as their files have changed since, perhaps to aligned copies": replaced,
        "Answers used, though it could not be checked that their files are unchanged. "
        "An aligned copy would be turned twice, so look at": unchecked,
    }
    return tuple(kept), tuple(f"{words}: {listed(which)}." for words, which in notes.items() if which)


def _digest(shape: Shape) -> str:
    points = shape.points if shape.vertices is None else shape.vertices
    some = points[:: len(points) // _HASHED_POINTS + 1].astype("<f4") + 0
    return hashlib.sha256(some.tobytes()).hexdigest()[:12]


def _were_aligned_since(answer: ShapeAnswer, problem: ShapesProblem) -> bool:
    """Whether the files stand as aligned copies would. This shows those replaced before they had digests."""
    if not (names := [name for name in answer.like if name in problem.numbers and name != answer.shape]):
        return False
    found, said = _unaided(names, problem), np.array([matrix_of(answer.like[name]) for name in names])
    if _largest_agreement(found) < len(names):
        return False
    # The shapes in `like` needed turning to agree, and now agree as they stand.
    if len(names) >= 2 + _largest_agreement(found @ said.mT):
        return True
    if not (answer.newer and answer.shape in problem.numbers):
        return False
    # They never did, but the newer file is off by just the answer's turn, which the solver would take back.
    turn = said[0].T @ matrix_of(answer.rotation)
    solved = found[0].T @ _unaided([answer.shape], problem)[0]
    left, whole = degrees_apart(np.array([solved @ turn, turn]), np.eye(3))
    return bool(left < _AGREEING_DEGREES < whole / 2)


def _unaided(names: list[str], problem: ShapesProblem) -> Floats:
    """How the solver alone turns these files."""
    numbers = [problem.numbers[name] for name in names]
    rotations: Floats = problem.unaided.rotations[numbers] @ problem.start[numbers] @ problem.scenery.basis
    return rotations


def _largest_agreement(rotations: Floats) -> int:
    return max(int((degrees_apart(rotations, each) < _AGREEING_DEGREES).sum()) for each in rotations)
