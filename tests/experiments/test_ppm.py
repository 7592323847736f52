import csv
import json
import math

import numpy as np
import pytest

from picasso_gui import InputError
from picasso_gui.experiments import ppm


def run(**values):
    return list(ppm.frames(ppm.PpmParameters.checked(values)))


def outside_triangle(frame):
    return (frame.points @ ppm.corners(3).T).min(axis=1) < -0.5 - 1e-4


def test_the_demo_has_something_to_show_and_ends_exact():
    runs = [run(seed=seed) for seed in range(20)]
    assert sum(ppm.summary(frames[-1])["exact"] for frames in runs) >= 17
    assert all(frames[0].wrong[0] > 10 and len(frames) >= 9 for frames in runs)
    start, *steps = runs[0]
    assert [frame.stage for frame in steps] == ["multiply", "project"] * (len(steps) // 2)
    assert all(outside_triangle(frame).mean() > 0.3 for frame in steps[::2])
    assert not any(outside_triangle(frame).any() for frame in [start, *steps[1::2]])
    np.testing.assert_array_equal((steps[-1].points @ ppm.corners(3).T).argmax(axis=1), start.problem.truth)


def test_the_projection_frame_is_the_nearest_point_to_the_multiply_frame():
    *_, multiplied, projected = run(max_steps=2)
    towards_corners = ppm.corners(3) - projected.points[:, None]
    assert np.einsum("nkd,nd->nk", towards_corners, multiplied.points - projected.points).max() < 1e-4
    assert ppm.summary(projected)["stop"] == "step limit"


def test_an_infinite_step_ends_in_corners():
    assert all(np.isin(frame.weights, [0, 1]).all() for frame in run(mu=math.inf)[2:])


@pytest.mark.parametrize(
    "values",
    [
        {"n": 3, "m": 2},
        {"n": 3, "m": 512},
        {"pi0": 0},
        {"pi0": 1},
        {"mu": 0.01},
        {"mu": 1e300},
        {"start_steps": 1},
    ],
)
def test_extreme_parameters_give_finite_frames(values):
    frames = run(**values)
    assert all(np.isfinite(frame.points).all() for frame in frames)
    assert json.loads(json.dumps(ppm.summary(frames[-1])))["stop"]


def test_clean_measurements_are_tabled_as_true_differences():
    problem = run(pi0=1, m=7)[0].problem
    states = problem.truth[problem.tabled]
    expected = (states[:, None] - states) % 7 + np.diag(np.full(len(states), np.nan))
    np.testing.assert_array_equal(problem.table, expected)
    assert len(states) == ppm.MOST_IN_TABLE


def test_the_exported_states_bear_out_the_summary():
    last = run(pi0=0.09)[-1]
    rows = list(csv.DictReader(dict(ppm.outputs(last))["states.csv"].decode().splitlines()))
    assert len(rows) == 400
    assert sum(row["state"] != row["true_state"] for row in rows) == ppm.summary(last)["misclassified"] > 0


def test_too_large_a_job_is_refused():
    with pytest.raises(InputError, match="fewer variables"):
        run(n=10**6)
