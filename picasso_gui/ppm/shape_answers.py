"""What a person tells the solver about shapes, and what follows from it for certain."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.ppm.shape_poses import common_rotation, degrees_apart


@dataclass(frozen=True, eq=False)
class Agreement:
    """Shape `second`, as `points @ rotation.T`, faces the same way as shape `first` does unturned."""

    first: int
    second: int
    rotation: ArrayLike


@dataclass(frozen=True, eq=False)
class Turn:
    """Shape `shape`, as `points @ rotation.T`, faces the same way as the aligned set."""

    shape: int
    rotation: ArrayLike
    witnesses: dict[int, ArrayLike] = field(default_factory=dict)
    """The rotations of a few other shapes at the time. They pin down the heading that was meant."""


Answer = Agreement | Turn


def checked(answer: Answer, n: int, *, mirrors: bool) -> Answer:
    """The same answer with exact rotations, as a file may hold them rounded."""
    if isinstance(answer, Turn):
        witnesses: dict[int, ArrayLike] = {
            checked_index(k, n): _rotation(each, mirrors) for k, each in answer.witnesses.items()
        }
        return Turn(checked_index(answer.shape, n), _rotation(answer.rotation, mirrors), witnesses)
    if not isinstance(answer, Agreement):
        raise InputError("Give each answer as Agreement(first, second, rotation) or Turn(shape, rotation).")
    return Agreement(*checked_pair(answer.first, answer.second, n), _rotation(answer.rotation, mirrors))


def checked_index(shape: int, n: int) -> int:
    if not isinstance(shape, int | np.integer) or not 0 <= shape < n:
        raise InputError(f"There is no shape {shape!r}. Name a shape by its position, from 0 to {n - 1}.")
    return int(shape)


def checked_pair(first: int, second: int, n: int) -> tuple[int, int]:
    if checked_index(first, n) == checked_index(second, n):
        raise InputError(f"Shape {first} is paired with itself. Name two different shapes.")
    return int(first), int(second)


def _rotation(matrix: ArrayLike, mirrors: bool) -> Floats:
    wanted = InputError("An answer's rotation must be a 3×3 matrix that does not stretch.")
    try:
        given = np.asarray(matrix, np.float64).reshape(3, 3)
    except (TypeError, ValueError) as error:
        raise wanted from error
    if not np.allclose(given @ given.T, np.eye(3), atol=0.02):
        raise wanted
    if np.linalg.det(given) < 0 and not mirrors:
        raise InputError("An answer's matrix mirrors its shape. Give a rotation, or pass mirrors=True.")
    left, _, right = np.linalg.svd(given)
    exact: Floats = left @ right
    return exact


def implied(answers: Sequence[Answer], rotations: Floats, standing: Floats) -> dict[int, Floats]:
    """The rotation of each shape in `answers`, given the `rotations` found without them.

    Answers join shapes into rigid groups, newest first; one within a group is already settled by newer ones.
    A group with a Turn hangs on the consensus. Any other is placed to keep most `standing` unmoved.
    """
    consensus = len(rotations)
    groups: dict[int, dict[int, Floats]] = {}
    for answer in reversed(answers):
        first, second, relative = _link(answer, rotations)
        kept, joined = (groups.setdefault(k, {k: np.eye(3)}) for k in (first, second))
        if kept is not joined:
            onto_kept = kept[first] @ relative @ joined[second].T
            kept.update({k: onto_kept @ each for k, each in joined.items()})
            groups.update(dict.fromkeys(joined, kept))
    fixed: dict[int, Floats] = {}
    for group in {id(group): group for group in groups.values()}.values():
        if consensus in group:
            change = group[consensus].T
        else:
            changes = np.array([rotations[k] @ each.T for k, each in group.items()])
            weights = standing[list(group)]
            change = changes[((degrees_apart(changes, changes) < 10) @ weights).argmax()]
        fixed.update({k: change @ each for k, each in group.items() if k != consensus})
    return fixed


def _link(answer: Answer, rotations: Floats) -> tuple[int, int, Floats]:
    rotation = np.asarray(answer.rotation)
    if isinstance(answer, Agreement):
        return answer.first, answer.second, rotation
    drifts = [rotations[k] @ np.asarray(each).T for k, each in answer.witnesses.items()]
    drift = common_rotation(np.array([np.eye(3), *drifts]))
    # A drift within the solver's own error is none: the shape ends exactly where it was put.
    return len(rotations), answer.shape, drift @ rotation if np.trace(drift) < 2.998 else rotation
