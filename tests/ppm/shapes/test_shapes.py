import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from benchmarks.shapes import kd_tree_costs, random_poses, rotation_about_z, scramble
from picasso_gui import InputError, align_shapes
from picasso_gui.experiments.chairs import chair
from picasso_gui.ppm.shapes.rotations import rotation_errors

CHAIRS = [chair(number, 0) for number in range(8)]


def degrees_between(first, second):
    return np.degrees(Rotation.from_matrix(first @ np.swapaxes(second, -1, -2)).magnitude())


def turned_chairs(seed):
    angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(CHAIRS))
    turns = np.array([rotation_about_z(angle) for angle in angles])
    return [shape @ each.T for shape, each in zip(CHAIRS, turns, strict=True)], turns


@pytest.mark.parametrize(
    ("category", "least"), [("chair", 0.95), ("sofa", 0.9), ("toilet", 0.9), ("bed", 0.9), ("monitor", 0.76)]
)
def test_real_shapes_line_up_and_the_wrong_ones_are_less_confident(data, category, least):
    clouds, truth = random_poses(np.load(data / "shapes" / f"{category}.npz")["points"], seed=100)
    result = align_shapes(clouds)
    errors = rotation_errors(result.rotations, truth)
    assert np.mean(errors <= 10) >= least
    assert np.median(errors) < 1
    assert result.stop == "converged"
    assert result.confidence[errors > 10].mean() < result.confidence[errors <= 10].mean()


@pytest.mark.parametrize("seed", range(12))
def test_two_copies_agree_far_below_the_angle_step(seed):
    rotation = rotation_about_z(np.random.default_rng(seed).uniform(0, 2 * np.pi))
    result = align_shapes([CHAIRS[seed % 8], CHAIRS[seed % 8] @ rotation.T])
    assert np.allclose(result.rotations[0], np.eye(3))
    assert degrees_between(result.rotations[1], rotation.T) < 1


def test_a_pair_agrees_with_the_published_cost():
    (first, second), _ = scramble(np.array(CHAIRS[:2])[:, :600], seed=3)
    best = np.argmin(kd_tree_costs(KDTree(first), second)) * 2 * np.pi / 32
    assert degrees_between(align_shapes([first, second]).rotations[1], rotation_about_z(best)) < 360 / 32


@pytest.mark.parametrize(("up", "order"), [("x", [2, 0, 1]), ("y", [1, 2, 0]), ("z", [0, 1, 2])])
def test_every_up_axis_gives_one_heading(up, order):
    clouds, turns = turned_chairs(1)
    turns = turns[:, order][:, :, order]
    rotations = align_shapes([cloud[:, order] for cloud in clouds], up=up).rotations
    assert rotation_errors(rotations, turns.mT).max() < 2


def test_units_position_point_count_and_strays_do_not_matter():
    clouds, turns = turned_chairs(2)
    changed = [
        clouds[0] * 1e-200,
        clouds[1] * 1e200,
        clouds[2] + [5e6, -4e8, 300],
        clouds[3][:700],
        np.repeat(clouds[4], 20, axis=0),
        (clouds[5] * 1000).astype(np.int16),
        np.vstack([[900, 0, 0], clouds[6]]),
        clouds[7].tolist(),
    ]
    assert rotation_errors(align_shapes(iter(changed)).rotations, turns.mT).max() < 3


def test_a_round_shape_is_the_least_confident():
    ball = np.random.default_rng(0).normal(size=(3000, 3))
    confidence = align_shapes([*CHAIRS, ball / np.linalg.norm(ball, axis=1, keepdims=True)]).confidence
    assert confidence[-1] < 0.3 < 0.8 < confidence[:-1].min()


@pytest.mark.parametrize("kept", [(1, 1, 0), (1, 0, 0), (0, 0, 1)])
def test_flat_and_thin_shapes_still_get_rotations(kept):
    result = align_shapes([shape.points * kept for shape in CHAIRS[:3]])
    assert np.allclose(np.linalg.det(result.rotations), 1)
    assert np.isfinite(result.confidence).all()
    assert sum("is flat" in note for note in result.notes) == 3
    assert "shape 1 is flat" in result.notes[1]


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([], "at least 2"),
        (CHAIRS[:1], "at least 2"),
        ("chairs/", "load_shapes"),
        (None, "list of shapes"),
        (CHAIRS[0].points, r"size \(3,\)"),
        ([CHAIRS[0], np.zeros((9, 2))], r"shape 1 .* \(9, 2\)"),
        ([CHAIRS[0], np.zeros((0, 3))], "3 or more points"),
        ([CHAIRS[0], np.full((9, 3), 0.1)], "one place"),
        ([CHAIRS[0], np.full((9, 3), np.nan)], "NaN"),
        ([CHAIRS[0], [[1, 2, 3], [4]]], "not a table"),
        ([CHAIRS[0], CHAIRS[1].points * 1j], "real numbers"),
    ],
)
def test_bad_shapes_are_explained(shapes, words):
    with pytest.raises(InputError, match=words):
        align_shapes(shapes)


def test_an_unknown_axis_is_explained():
    with pytest.raises(InputError, match="up axis"):
        align_shapes(CHAIRS, up="w")
