import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from picasso_gui import InputError, align_differences
from picasso_gui.ppm.theory import corruption_threshold, misclassified


def measure(i, j, m, pi0, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(m, size=max(i.max(), j.max()) + 1)
    return truth, np.where(rng.random(len(i)) < pi0, (truth[i] - truth[j]) % m, rng.integers(m, size=len(i)))


def wrong(graph, m, pi0, seed=0, method="best"):
    truth, y = measure(*graph, m, pi0, seed)
    states = align_differences(*graph, y, m, method).states
    return min(np.count_nonzero((truth + offset) % m != states) for offset in range(m))


def band(n, width):
    i = np.repeat(np.arange(n - width), width)
    return i, i + np.tile(np.arange(1, width + 1), n - width)


def grid(side):
    cells = np.arange(side * side).reshape(side, side)
    return np.append(cells[1:], cells[:, 1:]), np.append(cells[:-1], cells[:, :-1])


def barbell():
    i, j = np.tril_indices(150, -1)
    return np.r_[i, i + 150, 0:40], np.r_[j, j + 150, 150:190]


def hubs():
    rng = np.random.default_rng(0)
    return (1000 * rng.random(30_000) ** 5).astype(int), np.arange(30_000) % 1000


def bipartite():
    i, j = np.indices((100, 100)).reshape(2, -1)
    return i, j + 100


@pytest.mark.parametrize("method", ["best", "paper"])
@pytest.mark.parametrize(("factor", "least", "most"), [(1.0, 0, 1), (1.15, 3, 9), (1.3, 9, 10)])
def test_exact_recovery_sets_in_just_above_the_threshold(method, factor, least, most):
    graph, pi0 = np.tril_indices(500, -1), factor * corruption_threshold(500, 10).value
    assert least <= sum(wrong(graph, 10, pi0, seed, method) == 0 for seed in range(10)) <= most


def test_the_threshold_stops_falling_for_many_states():
    assert corruption_threshold(500, 10).value == pytest.approx(0.0705, abs=1e-4)
    assert corruption_threshold(400, 100).value == corruption_threshold(400, 500).value == 0.05


def test_a_signal_too_weak_for_one_frequency_is_still_found():
    assert [wrong(np.tril_indices(300, -1), 60, 1.3 / 300**0.5, seed) for seed in range(4)] == [0] * 4


def test_misclassification_ignores_the_offset():
    assert misclassified(np.array([2, 0, 1, 1]), np.array([0, 1, 2, 0]), 3) == 1


@pytest.mark.parametrize(
    ("graph", "pi0", "allowed"),
    [
        (band(3000, 1), 1, 0),
        (grid(40), 1, 0),
        (grid(40), 0.95, 16),
        (band(1500, 8), 0.75, 3),
        (barbell(), 0.4, 0),
        (hubs(), 0.6, 0),
        (bipartite(), 0.4, 0),
    ],
    ids=["chain", "grid", "noisy grid", "noisy band", "barbell", "hubs", "bipartite"],
)
def test_awkward_graphs(graph, pi0, allowed):
    assert max(wrong(graph, 10, pi0, seed) for seed in range(3)) <= allowed


@pytest.mark.parametrize("seed", range(40))
def test_clean_measurements_are_all_satisfied_on_any_graph(seed):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(2, 40), rng.choice([2, 3, 7, 360])
    i = rng.integers(n, size=rng.choice([1, n, 20 * n]))
    j = (i + rng.integers(1, n, len(i))) % n
    truth, y = measure(i, j, m, 1, seed)
    result = align_differences(i, j, y, m)
    np.testing.assert_array_equal((result.states[i] - result.states[j]) % m, y)
    count, labels = connected_components(coo_array((np.ones(len(i)), (i, j)), (len(truth),) * 2))
    assert result.pieces == count == len(set(zip(labels, result.piece_of, strict=True)))
    assert (result.agreement, result.stop) == (1, "converged")


@pytest.mark.parametrize("method", ["best", "paper"])
def test_noisy_pieces_are_solved_apart(method):
    large, small = np.array(np.tril_indices(200, -1)), np.array(np.tril_indices(60, -1))
    i, j = np.hstack([2 * large, 2 * small + 1])
    truth, y = measure(i, j, 5, 0.6)
    result = align_differences(i, j, y, 5, method)
    assert result.pieces == 2 + 139
    np.testing.assert_array_equal(result.states[::2], (truth[::2] - truth[0]) % 5)
    np.testing.assert_array_equal(result.states[1:120:2], (truth[1:120:2] - truth[1]) % 5)


def test_direction_repeats_and_number_types_do_not_matter():
    i, j = np.tril_indices(100, -1)
    truth, y = measure(i, j, 200, 0.5)
    own = np.arange(100)
    for edges in (
        (j, i, -y),
        (np.r_[i, j, own], np.r_[j, i, own], np.r_[y, -y % 200, 0 * own]),
        (i.astype(np.uint8), j.astype(np.uint64), y.astype(np.uint8)),
        (i.tolist(), j.tolist(), y.astype(float)),
    ):
        np.testing.assert_array_equal(align_differences(*edges, 200).states, (truth - truth[0]) % 200)


@pytest.mark.parametrize("method", ["best", "paper"])
def test_measurements_that_cancel_show_in_the_agreement(method):
    assert align_differences([0, 0], [1, 1], [0, 1], 2, method).agreement == 0.5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([], [], [], 3), "nothing to align"),
        (([0], [0], [0], 3), "nothing to align"),
        (([0, 1], [1], [0], 3), "equally long"),
        (([0], [-1], [0], 3), "from 0"),
        (([0], [1], [90], 3), "y holds 90"),
        (([0], [1], [0.5], 3), r"y\[0\] is 0.5"),
        (([0], [1], [np.nan], 3), r"y\[0\] is nan"),
        ((["a"], ["b"], [0], 3), "list of numbers"),
        (([[0], [1, 2]], [1], [0], 3), "flat list"),
        (([0], [1], [0], 1), "at least 2"),
        (([0], [1], [0], 2.5), "integer"),
        (([0], [1], [0], 3, "fast"), "method"),
        (([0], [1], [0], 3, "best", [1, 2]), "2 weights for 1"),
        (([0], [1], [0], 3, "best", [-1]), r"weights\[0\] is -1"),
        (([0], [1], [0], 3, "best", [np.nan]), r"weights\[0\] is nan"),
        (([0], [1], [0], 3, "best", [0]), "nothing to align"),
        (([0], [1], [0], 10**6), "limit"),
        (([0], [10**13], [0], 3), "memory"),
    ],
)
def test_bad_input_is_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        align_differences(*arguments)
