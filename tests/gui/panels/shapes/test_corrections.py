import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from benchmarks.shapes import rotation_about_z
from picasso_gui.experiments.chairs import chair
from picasso_gui.experiments.shapes.journal import AnswerFile, journal_path


@pytest.fixture
def chairs(tmp_path):
    np.savez(tmp_path / "set.npz", points=[chair(k, 0).points for k in range(8)], names=list("abcdefgh"))
    return tmp_path / "set.npz"


def opened(user, path, *, animated=False):
    """Open a set and return its result. The count is for a test that then goes back to generated chairs."""
    user.window.show_panel("shapes", {"data": path, "count": 3})
    user.wait(lambda: user.page and user.page.frame)
    if not animated:
        user.page.panel.animator.skip_animations()
    return user.go_to_end()


def cells(view):
    return view._cells(len(view._shapes[1]))


def pick(user, number):
    view = user.page.panel.view
    user.click(view, pos=QPointF(*cells(view)[0][number]).toPoint())


def result(user, answers):
    user.wait(
        lambda: user.page.frame and user.page.frame.stop and len(user.page.frame.parameters.edits) == answers
    )
    return user.page.frame


def test_quick_keys_all_count_and_glide_and_undo_goes_back(user, chairs):
    before = opened(user, chairs, animated=True).rotations[2]
    shown = []
    user.page.panel.animator.moved.connect(lambda rotations: shown.append(rotations[2]))
    pick(user, 2)
    user.press(Qt.Key.Key_A)
    user.press(Qt.Key.Key_A, Qt.KeyboardModifier.ShiftModifier)
    assert np.allclose(result(user, 2).rotations[2], rotation_about_z(np.radians(95)) @ before, atol=1e-6)
    user.wait(lambda: not user.page.panel.animator.is_running)
    angles = [np.arctan2(*(each @ before.T)[1::-1, 0]) for each in shown]
    assert len(set(np.round(angles, 2))) > 4 and np.diff(angles).min() > -1e-6
    user.click(user.page.panel.bar.buttons["undo"])
    user.press(Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert np.allclose(result(user, 0).rotations[2], before)


def test_two_shapes_show_their_cost_and_the_marker_follows_a_flip(user, chairs):
    opened(user, chairs)
    costs = user.page.panel.costs
    pick(user, 0)
    pick(user, 5)
    user.wait(lambda: "lowest" in costs.title.text())
    degrees, values = costs.curve.getData()
    assert costs.isVisible() and abs(degrees[values.argmin()]) < 6 and abs(costs.marker.value()) < 6
    user.press(Qt.Key.Key_F)
    user.wait(lambda: abs(costs.marker.value()) > 174)


def test_the_queue_takes_digits_clicks_and_skips_and_then_ends(user):
    user.window.show_panel("shapes", {"count": 8})
    user.wait(lambda: user.page and user.page.frame)
    panel = user.page.panel
    panel.animator.skip_animations()
    user.press(Qt.Key.Key_Q)
    actions = [
        lambda: user.press(Qt.Key.Key_1),
        lambda: pick(user, 1),
        *[lambda: user.press(Qt.Key.Key_S)] * 3,
    ]
    for action in actions:
        user.wait(lambda: panel.questions.question)
        assert cells(panel.view)[1] > 150
        action()
    edits = result(user, 5).parameters.edits
    assert [answer.event for answer in edits] == ["agree"] * 2 + ["skip"] * 3
    assert len({answer.shape for answer in edits}) == 5 and panel.plots.isVisible()


def test_answers_are_restored_until_a_fresh_start(user, chairs):
    before = opened(user, chairs).rotations
    user.press(Qt.Key.Key_U)
    questions = user.page.panel.questions
    for kind, key in (("up", Qt.Key.Key_1), ("front", Qt.Key.Key_3)):
        user.wait(lambda kind=kind: questions.question and questions.question.kind == kind)
        user.press(key)
    assert np.allclose(result(user, 1).rotations, rotation_about_z(np.pi) @ before, atol=0.05)
    user.wait(lambda: "saved" in user.page.save_status.text())
    user.click(user.page.form.fields["data"].clear)
    assert not user.page.parameters.edits
    user.browse("data", chairs)
    user.wait(lambda: user.page.parameters.edits)
    assert np.allclose(user.go_to_end().rotations, rotation_about_z(np.pi) @ before, atol=0.05)
    user.click(user.page.form.reset)
    user.wait(lambda: user.page.parameters.edits)
    user.go_to_end()
    user.click(user.page.panel.bar.buttons["clear"])
    assert np.allclose(result(user, 2).rotations, before)
    user.wait(lambda: [each.event for each in AnswerFile(chairs).read().answers] == ["front", "afresh"])


def test_a_failure_to_save_is_shown_and_retried_later(user, chairs):
    opened(user, chairs)
    folder = journal_path(chairs).parent
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.touch()
    user.press(Qt.Key.Key_F)
    user.wait(lambda: "not saved" in user.page.save_error.text())
    folder.unlink()
    user.press(Qt.Key.Key_A)
    user.wait(lambda: not user.page.save_error.isVisible())
    assert len(AnswerFile(chairs).read().answers) == 2


def test_a_two_sided_set_is_offered_mirrors_and_a_side_can_be_corrected(user, tmp_path):
    points = [chair(k, 0, desk=True).points * [-1 if k < 3 else 1, 1, 1] for k in range(8)]
    np.savez(tmp_path / "desks.npz", points=points)
    opened(user, tmp_path / "desks.npz")
    user.click(user.page.panel.bar.buttons["sides"])
    assert np.linalg.det(user.go_to_end().rotations).round().tolist() == [-1] * 3 + [1] * 5
    pick(user, 0)
    user.press(Qt.Key.Key_M)
    assert np.linalg.det(result(user, 1).rotations[0]) > 0
