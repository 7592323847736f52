"""What a person tells the solver about shapes, and what follows from it for certain.

Which shapes follow an answer, and so which are worth asking about.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.ppm.projections import one_hot
from picasso_gui.ppm.shapes.scores import STATES, PairScores, likeness
from picasso_gui.ppm.shapes.shape import common_rotation, degrees_apart
from picasso_gui.ppm.shapes.votes import cast_votes, lead_share, product, rivals
from picasso_gui.ppm.solver import Weights, iterate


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


_PULL = 0.25  # Of a trusted shape on its double, as a share of all the votes that the double gets.
_DOUBT = 0.1  # A loss of this share of the votes makes a rival about e times less likely.


def standing(scores: PairScores, states: Ints) -> Floats:
    """How well each shape can stand for the set: sure of its turn, and with a front like many others'."""
    phases = np.exp(-2j * np.pi / scores.states * np.outer(np.arange(1, STATES // 2, 2), states))
    fronts = scores.fronts * phases[..., None].astype(np.complex64)
    typical = 2 * (fronts @ fronts.mean(1).conj()[..., None]).real.sum((0, 2))
    merit: Floats = (lead_share(cast_votes(scores, states), scores.support) + 1e-3) * np.maximum(
        typical, 1e-3
    )
    return merit


def followed(scores: PairScores, states: Ints, trusted: Bools, prior: Weights) -> Ints:
    """The states once PPM has passed on those of the `trusted` shapes."""
    pull = prior + _total_pull(scores, states, trusted)
    settled: Ints = _settled(scores, states[None], trusted[None], pull)[0]
    return settled


def most_doubtful(
    scores: PairScores, states: Ints, trusted: Bools, prior: Weights, confidence: Floats, count: int
) -> list[int]:
    """Try each doubtful shape at its best rival state, and see who follows.

    Look-alikes vouch for each other, so a group is doubtful if the votes from outside it are weak. The best
    question moves many shapes of low confidence, and loses few votes for each.
    """
    n, m = len(states), scores.states
    pull = prior + _total_pull(scores, states, trusted)
    now = one_hot(states[None], m)
    votes = product(scores.votes, now)[0] + pull
    rival, lead = rivals(votes, states)
    order = (lead / scores.support).argsort()
    tried = order[~trusted[order]][: max(16, count, 4000 // n)]
    if not len(tried):
        return []
    asked = tried[:, None] == np.arange(n)
    pulls = pull + _pulls(scores, tried, rival[tried])
    after = _settled(scores, np.where(asked, rival, states), asked | trusted, pulls)
    moved = (after - states + m // 16) % m > m // 8
    change = one_hot(np.where(moved, after, states), m) - now
    loss = -(change * (votes + product(scores.votes, change) / 2)).sum((1, 2)) / (moved @ scores.support)
    worth = moved @ (1 - confidence) / (1 + np.exp(np.minimum(loss / _DOUBT, 50)))
    # One question is enough for a group, so its other members go to the back.
    chosen: list[int] = []
    for _ in range(min(count, len(tried))):
        best = worth.argmax()
        chosen.append(int(tried[best]))
        worth[moved[best, tried]] /= 100
        worth[best] = -np.inf
    return chosen


def _pulls(scores: PairScores, shapes: Ints, states: Ints) -> Weights:
    """[trusted shape, shape, state]: a trusted shape's extra vote for those with a front like its own."""
    m = scores.states
    alike = likeness(scores.fronts, shapes)[:: STATES // m].transpose(1, 2, 0)
    alike = np.take_along_axis(alike, (states[:, None, None] - np.arange(m)) % m, axis=2)
    pulls: Weights = _PULL * alike * np.abs(alike) * scores.support[:, None]
    return pulls


def _total_pull(scores: PairScores, states: Ints, trusted: Bools) -> Weights:
    total = np.zeros((len(states), scores.states), np.float32)
    for shape in progress.track("Weighing the answers", np.flatnonzero(trusted)[:, None]):
        total += _pulls(scores, shape, states[shape])[0]
    return total


def _settled(scores: PairScores, states: Ints, held: Bools, pull: Weights) -> Ints:
    """PPM with μ = ∞ from each row of `states`, in which the `held` shapes cannot move."""
    m = scores.states

    def operator(weights: Weights) -> Weights:
        votes: Weights = product(scores.votes, weights) + pull + weights / states.shape[1]
        return votes

    def project(votes: Weights, mu: float) -> Weights:
        return one_hot(np.where(held, states, votes.argmax(-1)), m)

    *_, last = iterate(operator, project, one_hot(states, m), max_steps=5)
    settled: Ints = last.weights.argmax(-1)
    return settled
