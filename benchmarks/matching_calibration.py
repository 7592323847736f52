"""Fits the weights behind the confidence of a match: `python -m benchmarks.matching_calibration` prints them.

The specimens are left out, so that benchmarks/matching.py can report on them.
"""

import numpy as np
from scipy.optimize import minimize

from benchmarks.common import DATA
from benchmarks.matching import (
    WILLOW,
    house,
    outlines,
    rightness,
    scrambled,
    semilandmarks,
    turning_cloud,
    willow,
)
from picasso_gui.experiments.matching.parameters import MatchingParameters, load_inputs
from picasso_gui.ppm.matching import MatchingRun
from picasso_gui.ppm.matching.confidence import predictors
from picasso_gui.ppm.matching.frames import check_frames
from picasso_gui.ppm.matching.graph import renumber
from picasso_gui.ppm.matching.shape_model import evidence_without_overfit, learn_shape

DAMAGES = {}, {"missing": 0.2}, {"clutter": 3}, {"missing": 0.2, "clutter": 2, "rotated": True}


def cases():
    """Yield the training cases, each as a method, the frames and their truth."""
    for seed, name in enumerate(WILLOW):
        frames = willow(DATA, name)[:50]
        for count in (3, 10, 50):
            yield from (("best", *scrambled(frames[:count], seed, **damage)) for damage in DAMAGES)
        yield "paper", *scrambled(frames[:30])
    frames = house(DATA)[::5]
    yield "best", *scrambled(frames, rotated=True, missing=0.4, clutter=15)
    yield from (("paper", *scrambled(frames, **damage)) for damage in ({"missing": 0.2}, {"rotated": True}))
    for noise, missing, clutter in ((3, 0.2, 5), (12, 0.1, 0), (12, 0, 0), (6, 0.4, 10)):
        inputs = load_inputs(MatchingParameters(count=20, noise=noise, missing=missing, clutter=clutter))
        yield "best", inputs.points, inputs.truth
    yield "best", *scrambled(turning_cloud(8, 100), missing=0.1)
    yield "best", *scrambled(turning_cloud(30, 60), missing=0.3, clutter=5)
    for seed in range(24):
        frames = outlines(40, (20, 30, 50)[seed % 3], seed, slide=(0.15, 0.6)[seed // 12])
        yield "best", *scrambled(frames, seed, **DAMAGES[seed % 4])
    for seed in range(24, 48):
        slide = (0.3, 0.6, 1)[seed // 8 - 3]
        frames = outlines((12, 30)[seed // 4 % 2], (20, 40, 70)[seed % 3], seed, slide)
        yield "best", *scrambled(frames, seed, **DAMAGES[seed % 4])
    for seed in range(48, 60):
        frames = outlines(20, (30, 45, 60)[seed % 3], seed, (0.3, 0.6)[seed % 2])
        yield "best", *scrambled(frames, seed, missing=0.2)
    for seed in range(16):
        frames = semilandmarks(40, (20, 30, 45)[seed % 3], seed, slide=(0.25, 0.45)[seed // 8])
        yield "best", *scrambled(frames, seed, **DAMAGES[seed % 4])


def examples(method, made, truth):
    frames = check_frames(made)
    *_, state = MatchingRun(frames, None, False, method, np.random.default_rng(0)).states(mirrors=False)
    labels = renumber(state.labels)
    shape = learn_shape(frames, labels)
    table = predictors(shape, labels, state.graph.agreement(labels), evidence_without_overfit(shape, labels))
    return table[labels >= 0], rightness(frames.unpad(labels), truth)


def fitted_weights():
    tables, rights = zip(*(examples(*case) for case in cases()), strict=True)
    table, right = np.concatenate(tables), np.concatenate(rights)
    # The points of one set err together, so a large set must not count in full.
    point_weights = np.concatenate([np.full(len(each), len(each) ** -0.7) for each in rights])

    def loss(weights):
        odds = table @ weights
        return (
            np.average(np.logaddexp(0, odds) - right * odds, weights=point_weights)
            + 1e-4 * weights[1:] @ weights[1:]
        )

    return minimize(loss, np.zeros(table.shape[1])).x


if __name__ == "__main__":
    print(fitted_weights().round(2).tolist())
