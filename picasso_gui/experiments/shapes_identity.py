"""Whether the shapes that an answer names are still those it was about.

An answer gives rotations of the files as they were. Applied to an aligned copy, it would turn that twice.
"""

import hashlib
from collections.abc import Iterable

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes_answers import Answer, Answers, latest, matrix_of
from picasso_gui.experiments.shapes_scenery import Scenery
from picasso_gui.experiments.shapes_solution import Problem
from picasso_gui.notes import listed
from picasso_gui.ppm.shape import Shape
from picasso_gui.ppm.shape_poses import degrees_apart

_HASHED_POINTS = 1000
_AGREEING_DEGREES = 10


def digests_of(names: Iterable[str], scenery: Scenery) -> dict[str, str]:
    """Generated shapes get none: they cannot be replaced, and their last digits vary with the processor."""
    shapes = dict(zip(scenery.names, scenery.shapes, strict=True))
    return {name: _digest(shapes[name]) for name in names if name in shapes and shapes[name].path}


def identified(answer: Answer, scenery: Scenery) -> Answer:
    return answer.model_copy(update={"digests": digests_of(answer.names, scenery)})


def applicable(answers: Answers, problem: Problem) -> tuple[Answers, tuple[str, ...]]:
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


def _were_aligned_since(answer: Answer, problem: Problem) -> bool:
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


def _unaided(names: list[str], problem: Problem) -> Floats:
    """How the solver alone turns these files."""
    numbers = [problem.numbers[name] for name in names]
    rotations: Floats = problem.unaided.rotations[numbers] @ problem.start[numbers] @ problem.scenery.basis
    return rotations


def _largest_agreement(rotations: Floats) -> int:
    return max(int((degrees_apart(rotations, each) < _AGREEING_DEGREES).sum()) for each in rotations)
