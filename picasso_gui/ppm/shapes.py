"""Joint shape alignment: PPM finds the rotation that makes each shape agree with the rest.

    solver = ShapeSolver(clouds, unknown_up=False, method="best")    # slow, once
    last = solver.solve(answers)                # quick; solver.estimates(answers) yields the way there
    question = solver.questions(last)[0]
    answers.append(question.answer(0))                                  # an Agreement
    answers.append(last.turn(7, half_turn @ last.rotations[7]))         # a Turn

The solver's rotations and answers are in the coordinates of the clouds that it was given. Those of
`align_shapes` are in the shapes' own; `shape_answers.rebased(answer, upright(up))` leads from these to those.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike

from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.ppm.shape_answers import Agreement, Answer, Turn, checked, rebased
from picasso_gui.ppm.shape_poses import (
    Up,
    flat_notes,
    standardise,
    upright,
)
from picasso_gui.ppm.shape_solver import Estimate, Method, Question, ShapeSolver, Stage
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
]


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
    notes: tuple[str, ...]
    """Sentences about shapes whose rotation cannot be trusted."""
    stop: Stop


def align_shapes(
    shapes: Iterable[ArrayLike], up: Up = "z", *, method: Method = "best", answers: Iterable[Answer] = ()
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
    shapes = list(shapes)
    names = [getattr(shape, "name", f"shape {index}") for index, shape in enumerate(shapes)]
    clouds = [
        standardise(shapes[k], up, names[k])[0] for k in progress.track("Centring shapes", range(len(names)))
    ]
    answers = [rebased(checked(each, len(clouds)), basis) for each in answers]
    solver = ShapeSolver(clouds, unknown_up=up == "unknown", method=method)
    last = solver.solve(answers)
    assert last.stop
    questions = [
        replace(each, candidates=basis.T @ each.candidates @ basis) for each in solver.questions(last)
    ]
    return ShapeAlignment(
        basis.T @ last.rotations @ basis,
        last.up @ basis,
        last.angles,
        last.confidence,
        questions,
        flat_notes(clouds, names),
        last.stop,
    )
