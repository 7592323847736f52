import math

import numpy as np
import pytest

from picasso_gui import InputError, align_angles, align_differences


def wrapped(angles):
    return (angles + np.pi) % math.tau - np.pi


def degrees_off(angles, truth):
    errors = wrapped(angles - truth)
    centre = errors[np.abs(wrapped(errors - errors[:, None])).sum(axis=1).argmin()]
    return np.degrees(np.abs(wrapped(errors - centre)))


def path(n, closures, rng):
    first = rng.integers(n - 5, size=closures)
    return np.append(np.arange(1, n), rng.integers(first + 5, n)), np.append(np.arange(n - 1), first)


def grid(side):
    cells = np.arange(side * side).reshape(side, side)
    return np.append(cells[1:], cells[:, 1:]), np.append(cells[:-1], cells[:, :-1])


def measure(graph, degrees, rng, outliers=()):
    i, j = graph
    truth = rng.uniform(0, math.tau, max(i.max(), j.max()) + 1)
    y = truth[i] - truth[j] + np.radians(degrees) * rng.standard_normal(len(i))
    y[list(outliers)] += rng.uniform(0.7, math.tau - 0.7, len(outliers))
    return truth, wrapped(y)


def least_squares(graph, y, weights, truth):
    """Dense, with the whole turns taken from the truth."""
    i, j = graph
    design = np.eye(len(truth))[i] - np.eye(len(truth))[j]
    roots = np.sqrt(weights)
    return truth + np.linalg.lstsq(design * roots[:, None], roots * wrapped(y - design @ truth))[0]


def test_exact_angles_along_a_chain_are_not_rounded():
    result = align_angles(np.arange(1, 101), np.arange(100), np.full(100, math.radians(1.8)))
    assert np.degrees(result.angles) == pytest.approx(1.8 * np.arange(101), abs=1e-6)
    assert not len(result.disagreeing) and "No cycle confirms 100 measurements" in result.notes[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["path", "grid", "complete"])
def test_clean_measurements_give_the_weighted_least_squares_fit(kind, seed):
    rng = np.random.default_rng(seed)
    graph = {"path": path(200, 15, rng), "grid": grid(12), "complete": np.tril_indices(40, -1)}[kind]
    weights = 10 ** rng.uniform(2, 4, len(graph[0]))
    truth, y = measure(graph, 20 / np.sqrt(weights), rng)
    result = align_angles(*graph, y, weights)
    assert degrees_off(result.angles, least_squares(graph, y, weights, truth)).max() < 0.05
    assert len(result.disagreeing) == 0
    assert np.degrees(result.spread) == pytest.approx(20 / np.sqrt(np.median(weights)), rel=0.5)


@pytest.mark.parametrize("degrees", [0, 0.2])
@pytest.mark.parametrize("kind", ["path", "complete"])
def test_outliers_are_found_and_left_out(kind, degrees):
    rng = np.random.default_rng(3)
    graph = path(300, 60, rng) if kind == "path" else np.tril_indices(40, -1)
    outliers = np.arange(299, 359, 4) if kind == "path" else np.arange(0, 780, 3)
    truth, y = measure(graph, degrees, rng, outliers)
    result = align_angles(*graph, y)
    assert result.disagreeing.tolist() == outliers.tolist()
    expected = least_squares(graph, y, 1.0 - np.isin(np.arange(len(y)), outliers), truth)
    assert degrees_off(result.angles, expected).max() < (0.01 if degrees else 1e-4)


def test_a_slight_miss_among_very_precise_measurements_is_no_outlier():
    _, y = measure(graph := grid(10), 0.03, np.random.default_rng(0))
    y[50] += math.radians(1.3)
    assert len(align_angles(*graph, y).disagreeing) == 0


def test_whole_degrees_that_close_by_chance_do_not_make_outliers_of_the_rest():
    truth, y = measure(graph := grid(12), 0, np.random.default_rng(0))
    result = align_angles(*graph, np.radians(np.degrees(y).round()))
    assert len(result.disagreeing) == 0 and degrees_off(result.angles, truth).max() < 1


@pytest.mark.parametrize("turn", [360, math.tau, 1])
@pytest.mark.parametrize("decimals", [2, 3, 4, 5])
def test_rounding_makes_no_outliers(turn, decimals):
    rng = np.random.default_rng(decimals)
    for n in (6, 12, 12, 25):
        _, y = measure(graph := np.tril_indices(n, -1), 0, rng)
        written = (y * turn / math.tau).round(decimals + (turn == 1))
        result = align_angles(*graph, written * math.tau / turn)
        assert len(result.disagreeing) == 0


@pytest.mark.parametrize("weight", [100, 1e3, 1e6])
@pytest.mark.parametrize("kind", ["small", "grid", "complete"])
def test_a_heavy_outlier_does_not_outvote_the_rest(kind, weight):
    graph = {"small": np.tril_indices(12, -1), "grid": grid(10), "complete": np.tril_indices(40, -1)}[kind]
    truth, y = measure(graph, 0.06, np.random.default_rng(0), [54])
    result = align_angles(*graph, y, np.where(np.arange(len(y)) == 54, weight, 1))
    assert result.disagreeing.tolist() == [54] and degrees_off(result.angles, truth).max() < 0.3


@pytest.mark.parametrize("cycles", [0, 1])
def test_confidence_allows_for_a_spread_that_few_cycles_show(cycles):
    rng, right, sure = np.random.default_rng(0), [], []
    for degrees in np.geomspace(0.5, 4, 20):
        truth, y = measure(graph := path(100, cycles, rng), degrees, rng)
        result = align_angles(*graph, y)
        right.extend(degrees_off(result.angles, truth) <= 3.6)
        sure.extend(result.confidence)
    right, sure = np.array(right), np.array(sure)
    assert sure.mean() == pytest.approx(right.mean(), abs=0.15)
    assert (~right[sure >= 0.8]).sum() <= 0.2 * (sure >= 0.8).sum()


@pytest.mark.parametrize(("gap", "is_sure"), [(0, True), (0.5, False)])
def test_a_lone_cycle_vouches_for_a_long_path_only_by_closing_exactly(gap, is_sure):
    """With errors of 2° a step, one such ring in 50 closes within 0.5°, and half of its angles are wrong."""
    i, j = np.arange(100), np.roll(np.arange(100), 1)
    _, y = measure((i, j), 0, np.random.default_rng(0))
    y[0] += np.radians(gap)
    assert ((align_angles(i, j, y).confidence >= 0.8) == is_sure).all()


@pytest.mark.parametrize("in_states", [False, True])
@pytest.mark.parametrize(("degrees", "false"), [(0.3, 6), (2, 0), (2, 10)])
def test_confidence_allows_for_drift_and_false_closures(degrees, false, in_states):
    rng, right, sure = np.random.default_rng(1), [], []
    for factor in np.geomspace(0.5, 1.5, 3 if false else 32):
        truth, y = measure(graph := path(300, 20, rng), factor * degrees, rng, range(299, 299 + false))
        i, j = (numbers := rng.permutation(300))[np.array(graph)]
        result = align_differences(i, j, np.degrees(y).round(), 360) if in_states else align_angles(i, j, y)
        angles = np.radians(result.states) if in_states else result.angles
        right.extend(degrees_off(angles[numbers], truth) <= 3.6)
        sure.extend(result.confidence[numbers])
    right, sure = np.array(right), np.array(sure)
    assert sure.mean() == pytest.approx(right.mean(), abs=0.25)
    assert (~right[sure >= 0.8]).sum() <= 0.2 * (sure >= 0.8).sum()


def test_pure_noise_gets_no_confidence():
    i, j = grid(12)
    for y in np.random.default_rng(0).uniform(0, math.tau, (4, len(i))):
        assert align_angles(i, j, y).confidence.max() < 0.5


def test_many_small_pieces_are_each_fitted():
    graph = tuple((ends + 6 * np.arange(200)[:, None]).ravel() for ends in np.tril_indices(6, -1))
    truth, y = measure(graph, 0.5, np.random.default_rng(0), outliers := range(0, 3000, 11))
    result = align_angles(*graph, y)
    errors = wrapped(result.angles - truth + truth[::6].repeat(6))
    assert np.degrees(np.abs(errors)).max() < 1.5 and set(outliers) <= set(result.disagreeing)


def test_a_node_between_two_measurements_that_contradict_each_other_is_doubtful():
    i, j = np.append(np.tril_indices(6, -1), [[8, 8], [0, 3]], axis=1)
    _, y = measure((i, j), 0, np.random.default_rng(0), [16])
    result = align_angles(i, j, y)
    assert result.confidence[:6].min() > 0.95 and 0.2 < result.confidence[8] < 0.7
    assert result.unmeasured.tolist() == [6, 7] and result.confidence[6] == 0


def test_pieces_start_at_zero_and_positions_count_what_was_left_out():
    i, j = np.append([[2, 6, 0], [2, 5, 1]], np.tril_indices(5, -1), axis=1)
    truth, y = measure((i, j), 0, np.random.default_rng(0), [7])
    result = align_angles(i, j, y, np.arange(len(y)) != 2)
    assert result.angles == pytest.approx((truth - truth[[0, 0, 0, 0, 0, 5, 5]]) % math.tau)
    assert result.pieces == 2 and result.disagreeing.tolist() == [7]
    assert any("left out: 0, 2" in note for note in result.notes)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([0, 1], [1, 2], [0.1, np.nan]), r"y\[1\] is nan"),
        (([0, 1], [1, 2], [0.1]), "equally long"),
        (([0], [1], ["a"]), "list of numbers"),
        (([], [], []), "nothing to align"),
        (([0], [1], [0.1], [-1]), "positive"),
    ],
)
def test_bad_input_is_explained(arguments, words):
    with pytest.raises(InputError, match=words):
        align_angles(*arguments)


def test_degrees_given_for_radians_are_noted():
    assert "in degrees" in align_angles([0, 1], [1, 2], [90, 45]).notes[-1]


@pytest.mark.parametrize(("name", "least_cost"), [("intel", 0.90992), ("mit", 9.7028), ("kitti_05", 58.439)])
def test_pose_graphs_reach_the_optimum(data, name, least_cost):
    """The costs are those of Gauss-Newton steps from the connection Laplacian's least eigenvector."""
    with np.load(data / "pose_graphs" / f"{name}.npz") as file:
        i, j, y, weights = file["j"], file["i"], file["theta"], file["information"]
    result = align_angles(i, j, y, weights)
    assert weights @ (1 - np.cos(y - result.angles[i] + result.angles[j])) < least_cost
    assert len(result.disagreeing) == 0
