import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks.shapes import after_answers, kd_tree_costs, random_poses, rotation_about_z
from picasso_gui import InputError, align_shapes
from picasso_gui.experiments.chairs import chair
from picasso_gui.ppm.shapes import Agreement, ShapeSolver, Turn
from picasso_gui.ppm.shapes.rotations import AXES, degrees_apart, rotation_errors, rotations_about
from picasso_gui.ppm.shapes.shape import standardise

CHAIRS = np.array([chair(number, 0).points for number in range(12)])
BACKWARDS = rotation_about_z(np.pi)


def solver_of(clouds, **options):
    return ShapeSolver([standardise(cloud, "z", "")[0] for cloud in clouds], **options)


def test_the_published_cost_matches_kd_trees():
    clouds = [standardise(cloud, "z", "")[0] for cloud in random_poses(CHAIRS[:3], 0)[0]]
    solver = ShapeSolver(clouds, method="paper")
    last = solver.solve()
    for i, j in [(0, 1), (2, 1)]:
        first, second = (clouds[k] @ last.rotations[k].T for k in (i, j))
        there, back = kd_tree_costs(KDTree(first), second), kd_tree_costs(KDTree(second), first)
        angles, costs = solver.cost_curve(last, i, j)
        steps = np.round(angles * 16 / np.pi).astype(int)
        exact = (np.take(there, steps) + np.take(back, -steps)) / 2
        # The grid adds a small constant, which no choice of angle depends on.
        assert 0 < np.mean(costs - exact) < 0.015
        assert np.ptp(costs - exact) < 0.05 * np.ptp(exact)


def test_the_published_method_aligns_to_its_angle_step():
    clouds, truth = random_poses(CHAIRS, 1)
    assert rotation_errors(align_shapes(clouds, method="paper").rotations, truth).max() < 360 / 32


@pytest.mark.parametrize("count", [12, 72])
def test_unknown_up_axes_are_found_also_for_shapes_outside_the_joint_solve(count):
    clouds, truth = random_poses(np.array([chair(number, 0).points for number in range(count)]), 2, "mixed")
    assert rotation_errors(align_shapes(clouds, "mixed").rotations, truth).max() < 3


@pytest.mark.parametrize("up", ["y", "mixed"])
def test_only_the_odd_shape_moves_even_if_it_is_the_first(up):
    clouds = CHAIRS.copy()
    clouds[0] = clouds[0] @ rotation_about_z(2).T
    result = align_shapes(clouds @ AXES[1], up)
    assert np.allclose(result.rotations[1:], np.eye(3))
    assert degrees_apart(result.rotations[0], AXES[1].T @ rotation_about_z(-2) @ AXES[1]) < 1
    assert np.allclose(result.up, [0, 1, 0])


def test_aligned_files_stay_also_after_an_answer_and_misturned_ones_are_mended(data):
    clouds, angles = np.load(data / "shapes" / "monitor.npz")["points"], np.zeros(50)
    angles[:3] = np.pi, np.pi / 2, 1
    truth = rotations_about("z", angles)
    solver = solver_of(clouds @ truth)
    for answers in ([], [Turn(6, np.eye(3))]):
        wrong = rotation_errors(solver.solve(answers).rotations, truth) > 10
        assert not wrong[:3].any()
        assert wrong.sum() <= 5  # Ten or more, if the files' headings count for nothing.


@pytest.mark.parametrize("ups", [[1], range(6)])
def test_files_square_to_their_axes_are_not_tilted_when_up_is_unknown(data, ups):
    random = np.random.default_rng(0)
    truth = rotations_about("z", random.integers(4, size=50) * np.pi / 2) @ AXES[random.choice(ups, 50)]
    result = align_shapes(np.load(data / "shapes" / "chair.npz")["points"] @ truth, "mixed")
    assert np.mean(rotation_errors(result.rotations, truth) < 0.01) >= 0.9
    assert len(ups) > 1 or np.allclose(result.up, [0, 1, 0])


def test_answers_hold_exactly_and_the_later_one_wins():
    solver, random = solver_of(CHAIRS), np.random.default_rng(0)
    answers = []
    for _ in range(25):
        first, second = random.choice(6, 2, replace=False)
        answers.append(Agreement(first, second, rotation_about_z(random.uniform(0, 7))))
        rotations = solver.solve(answers).rotations
        assert np.allclose(rotations[first] @ answers[-1].rotation, rotations[second])
    rotations = solver.solve(
        [Agreement(0, 1, rotation_about_z(1)), Agreement(1, 2, rotation_about_z(2))]
    ).rotations
    assert np.allclose(rotations[0] @ rotation_about_z(3), rotations[2])


def test_look_alikes_follow_a_turn_and_the_rest_stay():
    random = np.random.default_rng(0)
    slab = random.uniform(-1, 1, (4, 3000, 3)) * [1, 0.6, 0.2]
    slab[:, :600] = random.normal([0.7, 0, 0.3], 0.1, (4, 600, 3))
    solver = solver_of([*CHAIRS, *(slab @ rotation_about_z(1).T)])
    before = solver.solve()
    after = solver.solve([before.turn(12, BACKWARDS @ before.rotations[12])])
    assert np.allclose(after.rotations[12], BACKWARDS @ before.rotations[12])
    assert np.diag(degrees_apart(after.rotations[13:], BACKWARDS @ before.rotations[13:])).max() < 5
    assert np.allclose(after.rotations[:12], before.rotations[:12])


def test_an_answer_is_in_the_shapes_own_axes_and_can_flip_a_shape():
    flip = np.diag([1.0, -1, -1])
    result = align_shapes(CHAIRS @ AXES[1], "y", answers=[Turn(3, rotation_about_z(0)), Turn(3, flip)])
    assert np.allclose(result.rotations[3], flip)
    assert np.allclose(np.delete(result.rotations, 3, 0), np.eye(3))


def test_the_candidates_include_the_right_up_axis():
    clouds, truth = random_poses(CHAIRS, 3, "mixed")
    solver = solver_of(clouds, up="mixed")
    wrong = solver.solve([Turn(1, solver.solve().rotations[1] @ AXES[1])])
    assert degrees_apart(solver.candidates(wrong, 0, 1), truth[0].T @ truth[1]).min() < 10


def test_the_queue_ends_when_every_shape_is_answered():
    solver, answers = solver_of(CHAIRS[:4]), []
    while questions := solver.questions(solver.solve(answers)):
        answers.append(questions[0].answer(0))
    assert len(answers) == 3


def test_simulated_answers_mend_real_beds(data):
    clouds, truth = random_poses(np.load(data / "shapes" / "bed.npz")["points"], 7)
    before = (rotation_errors(align_shapes(clouds).rotations, truth) > 10).sum()
    assert (rotation_errors(after_answers(clouds, truth), truth) > 10).sum() < before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "icp"}, "method"),
        ({"answers": Turn(0, BACKWARDS)}, "as a list"),
        ({"answers": [(0, 1, 90)]}, "Agreement"),
        ({"answers": [Turn(3, BACKWARDS)]}, "no shape 3"),
        ({"answers": [Agreement(1, 1, BACKWARDS)]}, "itself"),
        ({"answers": [Turn(0, -np.eye(3))]}, "mirrors"),
        ({"answers": [Turn(0, 90)]}, "3×3"),
    ],
)
def test_bad_options_are_explained(options, words):
    with pytest.raises(InputError, match=words):
        align_shapes(CHAIRS[:3], **options)
