"""What a new theme or a new run replaces is let go, and nothing touches it afterwards."""

import gc
import sys
import weakref
from types import ModuleType

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, QPointF, Qt
from PySide6.QtGui import QCursor
from shiboken6 import isValid

from picasso_gui.experiments import PANELS
from picasso_gui.gui.tools.presenter import visible_cards

pytestmark = pytest.mark.usefixtures("small_runs")


def test_a_new_theme_while_a_dot_is_pointed_at(user):
    page = user.go_to("ppm")
    user.go_to_end()
    panel = page.panel
    plot = panel.simulation.simplex
    pixel = plot.view.mapViewToScene(QPointF(*plot.drawn[0])).toPoint()
    QCursor.setPos(plot.canvas.mapToGlobal(pixel))
    user.wait(lambda: plot.ringed)
    user.press(Qt.Key.Key_D, Qt.KeyboardModifier.ControlModifier)
    user.wait(lambda: not isValid(panel))
    assert page.panel.theme.name == "dark" and page.frame


@pytest.mark.parametrize("name", PANELS)
def test_replaced_plots_can_be_left_until_they_are_deleted(user, name):
    user.window.show_panel(name)
    user.wait(lambda: user.page and visible_cards(user.page) and getattr(user.page, "frame", True))
    cards = visible_cards(user.page)
    cards[0].setFocus()
    QCursor.setPos(cards[0].mapToGlobal(cards[0].rect().center()))
    user.settle()
    user.press(Qt.Key.Key_D, Qt.KeyboardModifier.ControlModifier)
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert not any(map(isValid, cards))
    user.wait(lambda: visible_cards(user.page))


def test_an_import_in_mid_run_does_not_keep_the_run(user, monkeypatch):
    page = user.go_to("ppm")
    user.go_to_end()
    run = page.player.run
    run.cycle, kept = run, weakref.ref(run)
    del run
    for number in range(3):
        monkeypatch.setitem(sys.modules, f"late_{number}", ModuleType("late"))
    with user.qtbot.waitSignal(user.window._collecting.timeout):
        pass
    page.restart()
    user.go_to_end()
    assert not gc.isenabled()
    monkeypatch.setattr("picasso_gui.process._FULL_AT_LATEST", 1)
    user.wait(lambda: kept() is None)
