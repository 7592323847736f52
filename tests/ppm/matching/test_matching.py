from itertools import combinations, permutations

import numpy as np
import pytest

from benchmarks.matching import (
    SPECIMENS,
    calibration,
    error,
    house,
    house_contexts,
    input_error,
    outlines,
    random_frames,
    reflected,
    rightness,
    scrambled,
    semilandmarks,
    specimens,
    turning_cloud,
    willow,
)
from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments.matching.parameters import MatchingParameters, load_inputs
from picasso_gui.ppm.matching import match_landmarks, matching_stages
from picasso_gui.ppm.matching.consensus import _undo_shifts
from picasso_gui.ppm.matching.frames import check_frames
from picasso_gui.ppm.matching.graph import best_labels
from picasso_gui.ppm.matching.pairwise import shape_contexts
from picasso_gui.ppm.matching.shape_model import learn_shape

METHODS = pytest.mark.parametrize("method", ["best", "paper"])
TRIANGLE = [[0, 0], [3, 0], [0, 1]]


def solved(frames, seed=0, **damage):
    made, truth = scrambled(frames, seed, **damage)
    result = match_landmarks(made)
    return result, error(result.labels, truth)


@pytest.mark.parametrize("seed", range(3))
def test_published_figures_on_house(data, seed):
    made, truth = scrambled(house(data), seed)
    contexts = [rows[order] for rows, order in zip(house_contexts(data), truth, strict=True)]
    result = match_landmarks(made, method="paper", descriptors=contexts, seed=seed)
    assert input_error(result, truth) == pytest.approx(0.1336, abs=0.001)
    assert error(result.labels, truth) <= 0.033


@pytest.mark.parametrize("rotated", [False, True])
def test_house_is_exact_and_rotation_is_noticed(data, rotated):
    result, wrong = solved(house(data), rotated=rotated)
    assert (wrong, result.landmarks, result.rotated, result.rigid) == (0, 30, rotated, True)
    assert result.stop == "converged"


def test_house_rotated_with_a_fifth_missing(data):
    frames = house(data)
    errors = [solved(frames, seed, rotated=True, missing=0.2)[1] for seed in range(20)]
    assert np.median(errors) == 0
    assert np.mean(errors) <= 0.01


def test_clutter_stays_unmatched(data):
    made, truth = scrambled(house(data), rotated=True, missing=0.2, clutter=10)
    result = match_landmarks(made)
    assert result.landmarks == 30
    assert error(result.labels, truth) < 0.01
    assert np.mean(np.concatenate(result.labels)[np.concatenate(truth) < 0] == -1) > 0.98


def test_willow_is_deformable_and_within_three_percent(data):
    results, errors = zip(*(solved(willow(data, name)) for name in ("Car", "Duck", "Face")), strict=True)
    assert np.mean(errors) <= 0.03
    assert {(result.landmarks, result.rigid, result.rotated) for result in results} == {(10, False, False)}


def test_one_upside_down_frame_among_upright_ones():
    made, truth = scrambled(turning_cloud(40, 20))
    made[7] = -made[7]
    assert error(match_landmarks(made).labels, truth) < 0.005


def test_given_descriptors_do_not_hide_rotation():
    made, truth = scrambled(turning_cloud(30, 20), rotated=True)
    upright_contexts = shape_contexts(check_frames(made), rotated=False)
    assert error(match_landmarks(made, descriptors=upright_contexts).labels, truth) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_tracks_that_cross_with_points_missing(seed):
    result, wrong = solved(turning_cloud(60, 30, seed), seed, missing=0.2)
    assert wrong < 0.02
    assert result.landmarks == 30


@METHODS
def test_stages_end_with_the_result_and_are_assignments(method):
    made, _ = scrambled(turning_cloud(12, 15), missing=0.2, clutter=2)
    made[3] = made[3][:6]
    stages = list(matching_stages(made, method=method))
    assert stages[0].phase == "start"
    assert [stage.stop is not None for stage in stages] == [False] * (len(stages) - 1) + [True]
    assert all(map(np.array_equal, stages[-1].labels, match_landmarks(made, method=method).labels))
    for stage in stages:
        assert [len(labels) for labels in stage.labels] == [len(frame) for frame in made]
        assert all(len(set(labels[labels >= 0])) == np.sum(labels >= 0) for labels in stage.labels)
        uses = np.bincount(np.concatenate(stage.labels) + 1)[1:]
        assert len(uses) == stage.landmarks
        assert uses.min() >= 2


@METHODS
def test_two_frames_of_other_units(method):
    points, order = turning_cloud(1, 12)[0], np.random.default_rng(0).permutation(12)
    result = match_landmarks([points, points[order] * 1e200], method=method)
    assert result.labels[1].tolist() == result.labels[0][order].tolist()
    assert result.pairwise.between(1, 0).tolist() == order.tolist()
    assert (result.landmarks, result.stop) == (12, "converged")


@METHODS
@pytest.mark.parametrize(
    "frame", [[[1, 2]], TRIANGLE[:2], TRIANGLE, [[0, 0]] * 6, TRIANGLE * 2, [[k * k, 0] for k in range(8)]]
)
def test_tiny_coincident_and_collinear_frames(method, frame):
    result = match_landmarks([frame] * 6 + [[]], method=method)
    assert result.landmarks == len(frame)
    assert result.labels[6].size == 0
    tracks = [np.array(frame)[np.argsort(labels)] for labels in result.labels[:6]]
    assert all(np.array_equal(track, tracks[0]) for track in tracks)


def test_projection_against_every_permutation():
    gains = np.random.default_rng(0).normal(size=(20, 4, 5))
    for table, labels in zip(gains, best_labels(gains, np.full(20, 4)), strict=True):
        best = max(table[range(4), order].clip(0).sum() for order in permutations(range(5), 4))
        assert table[range(4), labels][labels >= 0].sum() == pytest.approx(best)


def test_shape_predictions_against_plain_gaussian_conditioning():
    rng = np.random.default_rng(0)
    frames = check_frames(rng.normal(size=(7, 2)) + rng.normal(0, 0.15, (15, 7, 2)))
    labels = np.tile(np.arange(7), (15, 1))
    labels[0, 6] = -1
    shape = learn_shape(frames, labels)
    fit, modes, own = shape.fit(np.array([0]), labels[:1]), shape.modes.reshape(14, -1), shape.own[0]
    covariance = modes @ (np.eye(len(own)) - np.outer(own, own)) @ modes.T + np.diag(shape.noise.repeat(2))
    for landmark in range(7):
        here = [2 * landmark, 2 * landmark + 1]
        rest = np.setdiff1d(np.arange(12), here)
        slope = np.linalg.solve(covariance[np.ix_(rest, rest)], covariance[np.ix_(rest, here)]).T
        expected = shape.mean[landmark] + slope @ fit.offsets.ravel()[rest] @ [1, 1j]
        left = covariance[np.ix_(here, here)] - slope @ covariance[np.ix_(rest, here)]
        assert fit.expected[0, landmark] == pytest.approx(expected)
        assert fit.precision[0, landmark] == pytest.approx(np.linalg.inv(left))


def test_error_counts_pairs():
    labels, truth = np.random.default_rng(0).integers(-1, 4, (2, 30))
    pairs = [(a, b) for a, b in combinations(range(30), 2) if truth[a] == truth[b] >= 0]
    assert error([labels], [truth]) == pytest.approx(
        np.mean([not labels[a] == labels[b] >= 0 for a, b in pairs])
    )


def test_every_part_can_be_cancelled():
    activities = set()
    with progress.watched_by(lambda activity, _: activities.add(activity)):
        match_landmarks(turning_cloud(10, 12))
    assert {
        "Describing points",
        "Matching pairs of frames",
        "Iterating",
        "Fitting the shared shape",
    } <= activities


@pytest.mark.parametrize(
    ("frames", "options", "words"),
    [
        ([TRIANGLE], {}, "at least two frames"),
        ([TRIANGLE, []], {}, "two frames that hold points"),
        (TRIANGLE, {}, "a row a point"),
        (None, {}, "list with one table"),
        ([TRIANGLE, [["a", "b"]]], {}, "real numbers"),
        ([TRIANGLE, [[1, 2], [3]]], {}, "real numbers"),
        ([TRIANGLE, np.transpose(TRIANGLE)], {}, r"frames\[1\] has shape \(2, 3\)"),
        ([TRIANGLE, [[0, np.nan]]], {}, r"frames\[1\] holds NaN"),
        ([TRIANGLE, np.zeros((501, 2))], {}, "at most 500"),
        ([TRIANGLE] * 2, {"method": "fast"}, '"best" or "paper"'),
        ([TRIANGLE] * 2, {"seed": -1}, "seed"),
        ([TRIANGLE] * 2, {"descriptors": [np.eye(3)]}, "2 frames but 1"),
        ([TRIANGLE] * 2, {"descriptors": [np.eye(3), np.eye(2)]}, r"descriptors\[1\]"),
    ],
)
def test_bad_input_names_its_cause(frames, options, words):
    with pytest.raises(InputError, match=words):
        match_landmarks(frames, **options)


def test_crossed_tracks_of_a_dense_cloud_are_mended():
    result, wrong = solved(turning_cloud(16, 150))
    assert wrong < 0.01
    assert result.frame_confidence.min() > 0.8


def test_complete_frames_gain_no_landmarks():
    inputs = load_inputs(MatchingParameters(count=20, noise=12, missing=0))
    result = match_landmarks(inputs.points)
    assert result.landmarks == 30
    assert error(result.labels, inputs.truth) < 0.1


@pytest.mark.parametrize(("frames", "points"), [(20, 10), (8, 30), (3, 20)])
def test_random_frames_get_no_labels(frames, points):
    result = match_landmarks(random_frames(frames, points))
    assert result.landmarks == 0
    assert not np.concatenate(result.confidence).any()
    assert "random points, and so left unmatched: every frame" in result.notes[0]


def test_random_frames_among_true_ones_are_named():
    made, truth = scrambled(turning_cloud(16, 20))
    result = match_landmarks(made + random_frames(3, 20))
    assert error(result.labels[:16], truth) < 0.01
    assert np.concatenate(result.labels[16:]).max() == -1
    assert result.notes[0].endswith("frames 17–19.")


@pytest.mark.parametrize(("frames", "share"), [(16, 0.07), (16, 0.45), (3, 0.3)])
def test_mirror_images_are_matched_on_request_and_else_named(frames, share):
    made, truth = scrambled(turning_cloud(20, 20)[:frames], rotated=True)
    made, which = reflected(made, share)
    asked, unasked = match_landmarks(made, mirrors=True), match_landmarks(made)
    assert error(asked.labels, truth) < 0.01
    assert asked.mirrored.tolist() == unasked.mirrored.tolist() == which.tolist()
    assert [labels.max() < 0 for labels in unasked.labels] == which.tolist()
    assert rightness(unasked.labels, truth).mean() > 0.99
    assert "“mirrors”" in unasked.notes[0]


def test_a_symmetric_object_keeps_its_labels_and_has_no_sure_side():
    rng = np.random.default_rng(0)
    half = rng.uniform([0.15, -1], 1, (8, 2))
    face = np.vstack([half, half * [-1, 1]])
    bend = (1 - face[:, :1] ** 2) * [1, 0]
    made, truth = scrambled(
        [face + rng.normal(0, 0.02) * bend + rng.normal(0, 0.02, (16, 2)) for _ in range(20)]
    )
    assert error(match_landmarks(made).labels, truth) < 0.02
    assert any(
        "left and right may be exchanged" in note for note in match_landmarks(made, mirrors=True).notes
    )


def test_confidence_tells_right_labels_from_wrong_ones():
    cases = [scrambled(outlines(25, 16, seed), seed, clutter=3) for seed in range(100, 103)]
    area, wrong = calibration(cases)
    assert area > 0.85
    assert wrong < 0.2


def test_confidence_on_specimens(data):
    area, wrong = calibration(scrambled(specimens(data, name)[:40], missing=0.1) for name in SPECIMENS)
    assert area > 0.85
    assert wrong < 0.2


def test_a_published_result_that_is_wrong_is_doubtful():
    made, truth = scrambled(turning_cloud(15, 20), rotated=True)
    result = match_landmarks(made, method="paper")
    assert error(result.labels, truth) > 0.5
    assert result.frame_confidence.mean() < 0.6
    assert result.notes


def test_two_sides_of_a_narrow_shape_are_named_though_one_shape_fits_both():
    rng = np.random.default_rng(1)
    wing = rng.uniform(-1, 1, (16, 2)) * [1, 0.25]
    made, _ = scrambled([wing + rng.normal(0, 0.008, wing.shape) for _ in range(60)], rotated=True)
    made, which = reflected(made, 0.4)
    assert match_landmarks(made).mirrored.tolist() == which.tolist()


def test_a_symmetric_object_that_leans_both_ways_keeps_its_labels():
    rng = np.random.default_rng(0)
    half = rng.uniform([0.15, -1], 1, (12, 2))
    face = np.vstack([half, half * [-1, 1]])
    lean = (1 - face[:, :1] ** 2) * [1, 0]
    made, truth = scrambled(
        [face + rng.normal(0, 0.12) * lean + rng.normal(0, 0.02, face.shape) for _ in range(30)]
    )
    result = match_landmarks(made)
    assert error(result.labels, truth) < 0.05
    assert not result.mirrored.any()


@pytest.mark.parametrize("frames", [slice(None), slice(40, 80), slice(None, None, 6)])
def test_larval_heads_neither_slip_nor_gain_landmarks(data, frames):
    result, wrong = solved(specimens(data, "larval_heads")[frames], seed=1)
    assert result.landmarks == 26
    assert wrong < 0.05


def test_rows_of_labels_that_are_one_place_off_are_moved_back():
    truth = np.tile(np.arange(24), (20, 1))
    labels = truth.copy()
    labels[:3, :20], labels[3, :20] = np.roll(truth[0, :20], 1), np.roll(truth[0, :20], -1)
    assert np.array_equal(_undo_shifts(check_frames(semilandmarks(20, 24, slide=0.1)), labels), truth)


@pytest.mark.parametrize("seed", [103, 106, 113])
def test_complete_outlines_that_slide_gain_no_landmarks(seed):
    assert solved(outlines(20, 20, seed, slide=0.45), seed)[0].landmarks == 20


def test_dense_outlines_that_slide_with_points_missing_are_doubtful():
    result, wrong = solved(outlines(20, 50, 100, slide=0.6), missing=0.2)
    assert wrong > 0.4
    assert result.frame_confidence.max() < 0.8
    assert np.mean(np.concatenate(result.confidence) >= 0.8) < 0.15
