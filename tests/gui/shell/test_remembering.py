import numpy as np
import pytest
from PySide6.QtCore import QRect

from picasso_gui.gui.shell.window import Window

pytestmark = pytest.mark.usefixtures("small_runs")


def next_start(user):
    user.window.close()
    user.window = Window()
    user.window.show()
    return user.window


def recent(window):
    menu = window.file_menu.recent
    menu.aboutToShow.emit()
    return [action for action in menu.actions() if "—" in action.text()]


def test_recent_files_outlast_the_window_and_a_missing_one_leaves_the_list(user, tmp_path):
    first, second = tmp_path / "R&D, é.npy", tmp_path / "b.npy"
    for path in (first, second):
        np.save(path, np.random.default_rng(0).random((9, 4)))
    assert not recent(user.window)
    user.window.open(first)
    user.wait(lambda: user.page and user.page.frame)
    user.browse("data", second)
    window = next_start(user)
    assert [action.text().split(" — ")[0] for action in recent(window)] == ["b.npy", "R&&D, é.npy"]
    second.unlink()
    recent(window)[0].trigger()
    user.wait(lambda: "b.npy does not exist" in window.banner.error.text())
    window = next_start(user)
    (only,) = recent(window)
    only.trigger()
    user.wait(lambda: user.page and user.page.parameters.data == first)


def test_size_place_and_panel_are_kept(user):
    assert (user.window.last_panel, user.window.size().toTuple()) == ("search", (1280, 720))
    user.go_to("ppm")
    user.window.setGeometry(place := QRect(60, 50, 1000, 600))
    user.wait(lambda: user.window.windowHandle().geometry() == place)
    window = next_start(user)
    assert (window.last_panel, window.geometry()) == ("ppm", place)
    window.presenter.present(True)
    user.wait(lambda: window.windowHandle().size() == window.screen().size())
    window = next_start(user)
    assert window.geometry() == place


def test_damaged_settings_give_a_first_start(user):
    user.window.close()
    for key in ("geometry", "panel", "recent"):
        user.window.settings.setValue(key, 7)
    user.window = Window()
    assert (user.window.last_panel, user.window.size().toTuple()) == ("search", (1280, 720))
    assert not recent(user.window)
