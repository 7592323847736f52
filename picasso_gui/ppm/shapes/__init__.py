"""Joint shape alignment: PPM finds the rotation that makes each shape agree with the rest.

    solver = ShapeSolver(clouds, "auto", mirrors=False)             # slow, once
    last = solver.solve(answers)                # quick; solver.estimates(answers) yields the way there
    question = solver.questions(last)[0]
    answers.append(question.answer(0))                                  # an Agreement
    answers.append(last.turn(7, half_turn @ last.rotations[7]))         # a Turn

The solver's rotations and answers are in the coordinates of the clouds that it was given.

What the shape solver found, assumed and doubts, in words.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.notes import listed
from picasso_gui.ppm.shapes.answers import Agreement, Answer, Turn, checked
from picasso_gui.ppm.shapes.shape import PoseModel, Up, are_reflections, flat_notes, standardise
from picasso_gui.ppm.shapes.solver import Estimate, Method, Question, ShapeSolver, Stage
from picasso_gui.ppm.solver import Stop

_CLOSE_ODDS = 2  # Log odds. A pose model with less is not called found.
_FOUND = {
    "mixed": "The shapes have different axes up, so each was stood on one of its six.",
    "unknown": "The shapes share no up axis, so each was aligned over all rotations.",
}


def solver_notes(
    solver: ShapeSolver, model: PoseModel, rotations: Floats, confidence: Floats, names: Sequence[str]
) -> tuple[str, ...]:
    """`model` and `rotations` are the solver's, in terms of the user's files."""
    notes = []
    if solver.finding.is_assumed:
        notes.append(f"The shapes agree as they stand, so their up axis cannot be told; {model} is assumed.")
    elif solver.finding.log_odds < _CLOSE_ODDS:
        notes.append(f"So few shapes leave the up axis in doubt; “{model}” was taken. Name it if you can.")
    elif solver.up == "auto":
        notes.append(_FOUND.get(model, f"The shapes were found to share the up axis {model}."))
    if solver.looks_two_sided:
        notes.append("The set seems to hold left and right specimens. Turn on mirrors to align both.")
    if solver.mirrors:
        which = [names[k] for k in np.flatnonzero(are_reflections(rotations)).tolist()]
        counts = f"{len(which):,} of {len(names):,}"
        notes.append(f"Reflected, {counts}: {listed(which)}." if which else "No shape needed reflecting.")
    if np.median(confidence) < 0.5 and not solver.looks_two_sided:
        advice = "" if solver.up == "auto" else ", and try the up axis “auto”"
        notes.append(f"Most rotations are doubtful. Check that the shapes are of one kind{advice}.")
    return tuple(notes)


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
    """(n, 3, 3). Shape k is aligned by `points @ rotations[k].T`. A reflection has determinant −1."""
    pose_model: PoseModel
    """As given or found: "x", "y" or "z" for a shared up axis, "mixed", or "unknown" for any rotation."""
    up: Floats
    """The up axis of the aligned shapes, as a unit vector."""
    angles: Floats
    """The turns in radians, anticlockwise about the up axis."""
    confidence: Floats
    """About the chance that each shape is aligned rightly."""
    questions: list[Question]
    """The pairs most worth a person's answer, best first."""
    notes: tuple[str, ...]
    """What was found or assumed, and which rotations cannot be trusted."""
    stop: Stop


def align_shapes(
    shapes: Iterable[ArrayLike],
    up: Up = "auto",
    *,
    mirrors: bool = False,
    method: Method = "best",
    answers: Iterable[Answer] = (),
) -> ShapeAlignment:
    """Turn shapes of one kind until they stand and face the same way.

    `shapes` holds Shapes or (points, 3) arrays, in any units and positions. `up` is the axis that is up in
    all of them, "mixed" if any of its six axes may be up in each, "unknown" for any rotation, or "auto" to
    find which. With `mirrors`, shapes of the rarer side are reflected. `answers` are trusted, oldest first.
    """
    if isinstance(shapes, str | PathLike) or not isinstance(shapes, Iterable):
        raise InputError("Give a list of shapes. To read a folder or an .npz file, use load_shapes(path).")
    if not isinstance(answers, Iterable):
        raise InputError("Give the answers as a list, even if there is only one.")
    shapes = list(shapes)
    names = [getattr(shape, "name", f"shape {index}") for index, shape in enumerate(shapes)]
    clouds = [
        standardise(shapes[k], "z", names[k])[0] for k in progress.track("Centring shapes", range(len(names)))
    ]
    answers = [checked(each, len(clouds), mirrors=mirrors) for each in answers]
    solver = ShapeSolver(clouds, up, mirrors=mirrors, method=method)
    last = solver.solve(answers)
    assert last.stop
    return ShapeAlignment(
        last.rotations,
        solver.model,
        last.up,
        last.angles,
        last.confidence,
        solver.questions(last),
        flat_notes(clouds, names)
        + solver_notes(solver, solver.model, last.rotations, last.confidence, names),
        last.stop,
    )
