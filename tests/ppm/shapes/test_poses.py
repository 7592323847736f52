import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.shapes import points_of, random_poses, rotation_about_z
from picasso_gui import align_shapes
from picasso_gui.experiments.chairs import chair
from picasso_gui.ppm.shapes import Turn
from picasso_gui.ppm.shapes.rotations import AXES, rotation_errors

CHAIRS = np.array([chair(number, 0).points for number in range(10)])
DESKS = np.array([chair(number, 0, desk=True).points for number in range(10)])


def pebbles(count):
    """One-sided, with no flat face, and with two principal axes of nearly equal length."""
    random = np.random.default_rng(0)
    centres = np.array([[1, 0, 0], [-0.5, 0.9, 0.5], [-0.5, -0.8, 0], [0.9, 0.1, 0.9], [0, 0, -0.3]])
    lumps = random.normal(centres, 0.08, (count, 5, 3))[
        :, random.choice(5, 2000, p=[0.3, 0.25, 0.2, 0.15, 0.1])
    ]
    return random.normal(lumps, 0.15)


@pytest.mark.parametrize(
    ("up", "words"),
    [
        ("x", "axis x"),
        ("y", "axis y"),
        ("z", "axis z"),
        ("mixed", "different axes"),
        ("unknown", "all rotations"),
    ],
)
def test_the_pose_model_is_found_and_told(up, words):
    clouds, truth = random_poses(CHAIRS, 4, up)
    result = align_shapes(clouds)
    assert result.pose_model == up and words in result.notes[0] and len(result.notes) == 1
    assert rotation_errors(result.rotations, truth).max() < (10 if up == "unknown" else 3)
    assert np.median(result.confidence) > 0.8


def test_noise_lowers_the_confidence_although_blurred_shapes_agree_better():
    clouds, _ = random_poses(CHAIRS, 0)
    clean, noisy = (align_shapes(np.random.default_rng(0).normal(clouds, each), "z") for each in (0, 0.2))
    assert noisy.confidence.mean() < clean.confidence.mean() - 0.05


@pytest.mark.parametrize("up", ["mixed", "unknown"])
def test_mixed_axes_are_told_from_any_rotation_under_noise(up):
    random = np.random.default_rng(0)
    slabs = random.uniform(-1, 1, (20, 2000, 3)) * random.normal([2, 1.2, 0.7], 0.1, (20, 1, 3))
    assert align_shapes(random.normal(random_poses(slabs, 0, up)[0], 0.3)).pose_model == up


@pytest.mark.parametrize("up", ["y", "z"])
def test_an_aligned_set_at_an_odd_heading_is_found_to_stand_on_its_up_axis(up):
    result = align_shapes(CHAIRS @ rotation_about_z(0.6).T @ AXES["zy".index(up)])
    assert result.pose_model == up and np.allclose(result.rotations, np.eye(3))


def test_tilted_scans_are_aligned_over_all_rotations():
    clouds, truth = random_poses(CHAIRS, 0)
    tilts = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.1, (10, 3))).as_matrix()
    result = align_shapes(clouds @ tilts)
    assert result.pose_model == "unknown"
    assert rotation_errors(result.rotations, truth @ tilts).max() < 10


@pytest.mark.parametrize(("name", "which"), [("chair", [14, 3]), ("bed", [40, 34]), ("chair", [18, 37, 20])])
def test_a_few_real_upright_shapes_stay_upright(data, name, which):
    assert np.allclose(align_shapes(points_of(name)[which]).rotations[:, 2, 2], 1)


def test_two_unlike_shapes_do_not_overrule_z():
    assert align_shapes([CHAIRS[0], CHAIRS[1] * [1, 2, 0.4]]).pose_model == "z"


def test_a_close_choice_of_up_axis_is_told_and_not_confident(data):
    result = align_shapes(points_of("chair")[[14, 3]])
    assert "in doubt" in result.notes[0] and result.confidence.max() < 0.8


def test_shapes_with_no_flat_faces_are_aligned_at_any_rotation():
    clouds, truth = random_poses(pebbles(10), 0, "unknown")
    assert rotation_errors(align_shapes(clouds).rotations, truth).max() < 10


def test_two_copies_at_any_rotation_agree():
    rotation = Rotation.random(random_state=3).as_matrix()
    result = align_shapes([DESKS[0], DESKS[0] @ rotation])
    assert rotation_errors(result.rotations, np.array([np.eye(3), rotation])).max() < 1


def test_files_that_agree_stay_and_their_up_axis_is_called_assumed():
    result = align_shapes(CHAIRS @ AXES[1])
    assert np.allclose(result.rotations, np.eye(3)) and "assumed" in result.notes[0]


@pytest.mark.parametrize(
    ("odd", "model"), [(rotation_about_z(np.pi), "y"), (rotation_about_z(1), "y"), (AXES[1].T, "mixed")]
)
def test_one_misplaced_file_among_many_is_mended(odd, model):
    truth = np.tile(AXES[1], (30, 1, 1))
    truth[29] = odd @ AXES[1]
    result = align_shapes(np.array([chair(number, 0).points for number in range(30)]) @ truth)
    assert rotation_errors(result.rotations, truth).max() < 3
    assert np.allclose(result.rotations[:29], np.eye(3), atol=1e-6)
    assert result.pose_model == model


@pytest.mark.parametrize("up", ["y", "mixed", "unknown"])
def test_mirrors_reflect_the_rarer_side(up):
    clouds, truth = random_poses(DESKS, 1, up, mirrors=True)
    result = align_shapes(clouds, mirrors=True)
    assert rotation_errors(result.rotations, truth).max() < 8
    assert 0 < (np.linalg.det(result.rotations) < 0).sum() <= 5
    assert result.pose_model == up and result.notes[-1].startswith("Reflected")


def test_mirrors_are_offered_to_a_two_sided_set_only():
    def is_offered(points, mirrors):
        return any(
            "mirrors" in note for note in align_shapes(random_poses(points, 1, mirrors=mirrors)[0]).notes
        )

    assert is_offered(pebbles(10), True) and is_offered(DESKS, True)
    assert not is_offered(DESKS, False) and not is_offered(CHAIRS, True)


def test_without_mirrors_the_other_side_is_not_confident():
    points = pebbles(10)
    points[:3, :, 0] *= -1
    confidence = align_shapes(random_poses(points, 0, "unknown")[0]).confidence
    assert confidence[:3].max() < 0.2 < confidence[3:].min()


def test_symmetric_shapes_are_not_reflected_unless_an_answer_says_so():
    mirror = np.diag([-1.0, 1, 1])
    rotations = align_shapes(CHAIRS, mirrors=True, answers=[Turn(2, mirror)]).rotations
    assert np.allclose(rotations[2], mirror) and np.allclose(np.delete(rotations, 2, 0), np.eye(3))


def test_an_answer_at_any_rotation_holds_and_leaves_the_rest():
    clouds, _ = random_poses(pebbles(6), 0, "unknown")
    before = align_shapes(clouds, "unknown").rotations
    wanted = Rotation.from_rotvec([0.3, 0, 0]).as_matrix() @ before[4]
    after = align_shapes(clouds, "unknown", answers=[Turn(4, wanted)]).rotations
    assert np.allclose(after[4], wanted) and np.allclose(after[:4], before[:4])


@pytest.mark.parametrize("up", ["y", "unknown"])
def test_a_wrong_up_axis_gives_low_confidence_and_a_note(up):
    result = align_shapes(random_poses(CHAIRS, 2, up)[0], "z")
    assert result.confidence.max() < 0.8 and "doubtful" in result.notes[-1]


def test_real_teeth_of_both_sides(data):
    clouds, truth = random_poses(points_of("teeth")[::4], 5, "unknown", mirrors=True)
    assert rotation_errors(align_shapes(clouds, mirrors=True).rotations, truth).max() < 15
