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
    """The answers that count, under the shapes' present names, and a note on those about replaced files."""
    scenery, answers = problem.scenery, latest(answers)
    digests = digests_of(scenery.names, scenery) if answers else {}
    holders = {digest: name for name, digest in digests.items()}
    kept, replaced = [], []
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
        else:
            replaced.append(answer.shape or "the front")
    note = (
        f"Answers left out, as their files have changed since, perhaps to aligned copies: {listed(replaced)}."
    )
    return tuple(kept), (note,) if replaced else ()


def _digest(shape: Shape) -> str:
    points = shape.points if shape.vertices is None else shape.vertices
    some = points[:: len(points) // _HASHED_POINTS + 1].astype("<f4") + 0
    return hashlib.sha256(some.tobytes()).hexdigest()[:12]


def _were_aligned_since(answer: Answer, problem: Problem) -> bool:
    """Whether the shapes in `like` needed turning to agree, and now agree as they stand.

    This also shows files that were replaced before their digests were taken.
    """
    names = [name for name in answer.like if name in problem.numbers]
    if len(names) < 3:
        return False
    numbers = [problem.numbers[name] for name in names]
    found = problem.unaided.rotations[numbers] @ problem.start[numbers] @ problem.scenery.basis
    said = np.array([matrix_of(answer.like[name]) for name in names])
    return _largest_agreement(found) == len(names) >= 2 + _largest_agreement(found @ said.mT)


def _largest_agreement(rotations: Floats) -> int:
    return max(int((degrees_apart(rotations, each) < _AGREEING_DEGREES).sum()) for each in rotations)
