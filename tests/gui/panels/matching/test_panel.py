import re

import numpy as np
from PySide6.QtCore import QPoint, QPointF

from benchmarks.matching import outlines, scrambled
from picasso_gui.gui.panels.matching.plots import GOOD_COLOUR


def shown(user):
    """The numbers of the frames on show, once they belong to the current run."""
    panel, frame = user.page.panel, user.page.frame
    if frame and panel.selection and panel.selection.problem is frame.problem:
        return panel.selection.scorer.frames.tolist()
    return None


def open_folder(user, folder):
    user.window.show_panel("matching", {"data": folder})
    user.wait(lambda: user.page and user.page.frame)
    return user.page.panel


def test_wrong_lines_go_as_ppm_runs(user):
    panel = user.go_to("matching").panel
    user.go_to_end()
    user.wait(lambda: shown(user))
    before, after = (user.count_pixels(strip, panel.theme.bad) for strip in (panel.given, panel.found))
    assert before > 100 + 3 * after


def test_a_cell_or_a_box_picks_frames_and_hovering_follows_a_point(user):
    panel = user.go_to("matching").panel
    user.go_to_end()
    cell = panel.matrix.canvas.mapFromScene(panel.matrix.view.mapViewToScene(QPointF(20, 5)))
    user.click(panel.matrix.canvas.viewport(), pos=cell)
    user.wait(lambda: shown(user) == [5, 20, 29])
    panel.boxes[2].setValue(8)
    user.wait(lambda: shown(user) == [5, 20, 7])
    before = user.pixels(panel.found)
    user.qtbot.mouseMove(panel.given, QPoint(*panel.given.screen_points(1)[0].astype(int).tolist()))
    user.wait(lambda: (user.pixels(panel.found) != before).any())


def test_two_files_with_no_truth_and_a_damaged_picture(user, tmp_path):
    points = np.random.default_rng(0).uniform(0, 99, (9, 2))
    for name in "ab":
        np.savetxt(tmp_path / f"{name}.txt", points)
    (tmp_path / "a.png").write_text("no picture")
    panel = open_folder(user, tmp_path)
    user.go_to_end()
    user.wait(lambda: shown(user) == [0, 1])
    assert panel.given_card.title.text() == "Input: 0 of 9 matches in broken cycles"
    assert "a.png" in panel.given_card.note.text()


def test_frames_of_random_points_show_as_unmatched(user, tmp_path):
    for number, points in enumerate(np.random.default_rng(0).random((6, 15, 2))):
        np.savetxt(tmp_path / f"f{number}.txt", points)
    panel = user.go_to("matching").panel
    user.go_to_end()
    user.wait(lambda: shown(user) and panel.found.caption(0).endswith("% confidence"))
    user.browse("data", tmp_path)
    user.go_to_end()
    user.wait(lambda: shown(user) == [0, 3, 5] and panel.found.caption(0) == "f0: unmatched")
    assert "6 of 6 frames doubtful or unmatched" in user.page.frame.caption
    assert panel.found_card.title.text() == "Optimised: no matches between these frames"


def test_with_no_truth_consistent_lines_are_not_shown_as_a_success(user, tmp_path):
    for number, points in enumerate(scrambled(outlines(12, 20, slide=1))[0]):
        np.savetxt(tmp_path / f"f{number}.txt", points)
    panel = open_folder(user, tmp_path)
    user.go_to_end()
    user.wait(lambda: shown(user) == [0, 6, 11] and panel.found_card.title.text().endswith("doubtful"))
    doubtful, total = map(int, re.findall(r"\d+", panel.found_card.title.text()))
    assert doubtful > total / 2
    user.go_to_frame(2)
    user.wait(lambda: panel.found_card.title.text().endswith("no confidence yet"))
    assert (
        user.count_pixels(panel.found, GOOD_COLOUR, 50) == 0 < user.count_pixels(panel.given, GOOD_COLOUR, 50)
    )
