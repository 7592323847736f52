"""Which shapes follow an answer, and so which are worth asking about."""

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.ppm.projections import one_hot, onto_simplex
from picasso_gui.ppm.shape_scores import PairScores
from picasso_gui.ppm.shape_votes import confidence, product
from picasso_gui.ppm.solver import iterate


def followed(scores: PairScores, states: Ints, before: Ints, trusted: Bools) -> Ints:
    start = one_hot(states[None], scores.states)
    voice = np.where(trusted, 4, 1).astype(np.float32)[:, None]
    *_, last = iterate(
        lambda weights: product(scores.votes, weights * voice) + weights / len(states),
        lambda votes, mu: np.where(trusted[:, None], start, onto_simplex(votes, mu)),
        start,
        2,
        growth=1.3,
        max_steps=20,
    )
    result: Ints = last.weights[0].argmax(1)
    return result


def most_doubtful(scores: PairScores, states: Ints, trusted: Bools, count: int) -> list[int]:
    return [int(k) for k in confidence(scores, states).argsort() if not trusted[k]][:count]
