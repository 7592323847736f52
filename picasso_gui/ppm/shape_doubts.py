"""Which shapes follow an answer, and so which are worth asking about."""

import numpy as np

from picasso_gui import progress
from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.shape_scores import STATES, PairScores, likeness
from picasso_gui.ppm.shape_votes import cast_votes, lead_share, product, rivals
from picasso_gui.ppm.solver import Weights, iterate, one_hot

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
