from itertools import combinations

import numpy as np
import pytest

from picasso_gui.ppm.projections import onto_simplex
from picasso_gui.ppm.solver import Stop, iterate


def nearest_on_any_face(point):
    candidates = []
    for size in range(1, len(point) + 1):
        for face in map(list, combinations(range(len(point)), size)):
            candidate = np.zeros(len(point))
            candidate[face] = point[face] + (1 - point[face].sum()) / size
            if candidate.min() >= 0:
                candidates.append(candidate)
    return min(candidates, key=lambda candidate: np.linalg.norm(candidate - point))


@pytest.mark.parametrize("m", [2, 3, 6])
@pytest.mark.parametrize("mu", [0.01, 1, 7])
def test_the_projection_is_the_nearest_point(m, mu):
    scores = np.random.default_rng(m).standard_normal((20, m))
    expected = [nearest_on_any_face(mu * row) for row in scores]
    np.testing.assert_allclose(onto_simplex(scores, mu), expected, atol=1e-9)


@pytest.mark.parametrize("mu", [1e9, 1e29, 1e300, np.inf])
def test_a_huge_step_ends_in_the_best_corner(mu):
    scores = np.array([[1e12, -3e12, 2e12], [0.5, 0.4, 0]], np.float32)
    np.testing.assert_allclose(onto_simplex(scores, mu), [[0, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize(
    ("shift", "stop", "count"), [(0, Stop.CONVERGED, 1), (2, Stop.OSCILLATING, 2), (1, Stop.STEP_LIMIT, 9)]
)
def test_the_loop_says_why_it_stopped(shift, stop, count):
    steps = iterate(lambda z: np.roll(z, shift, axis=1), onto_simplex, np.eye(4), max_steps=9)
    assert [step.stop for step in steps] == [None] * (count - 1) + [stop]
