"""On a busy X11 machine, a repeat arrives as an unmarked release and press with one timestamp."""

import pytest
from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtGui import QKeyEvent

pytestmark = pytest.mark.usefixtures("small_runs")


def send(user, kind, key, timestamp):
    event = QKeyEvent(kind, key, Qt.KeyboardModifier.NoModifier)
    event.setTimestamp(timestamp)
    event.ignore()
    QCoreApplication.sendEvent(user.window.windowHandle(), event)
    return event


def test_an_unmarked_repeat_answers_nothing_and_a_new_press_does(user):
    user.window.show_panel("label")
    user.wait(lambda: user.page and user.page.name == "label" and user.page.question.ready)
    totals = []
    for released, pressed in ((900, 1000), (1500, 1500), (1540, 1540), (1600, 1630)):
        send(user, QEvent.Type.KeyRelease, Qt.Key.Key_Left, released)
        send(user, QEvent.Type.KeyPress, Qt.Key.Key_Left, pressed)
        user.wait(lambda: user.page.question.ready)
        totals.append(user.page.step.screen.total)
    assert totals == [1, 1, 1, 2]


def test_an_unmarked_repeat_is_kept_from_the_shortcuts_of_shapes(user):
    user.go_to("shapes")
    send(user, QEvent.Type.KeyRelease, Qt.Key.Key_1, 1000)
    overridden = [
        send(user, QEvent.Type.ShortcutOverride, Qt.Key.Key_1, at).isAccepted() for at in (1000, 1030)
    ]
    assert overridden == [True, False]
