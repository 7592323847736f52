import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from picasso_gui.gui.plots.pointer import Pointer

LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PRESS, MOVE, RELEASE = QEvent.Type.MouseButtonPress, QEvent.Type.MouseMove, QEvent.Type.MouseButtonRelease
PLAIN = Qt.KeyboardModifier.NoModifier


def signals_of(events, **options):
    """Each event is a type, an x position, the button that changed, and those that are down."""
    widget, seen = QWidget(), []
    pointer = Pointer(widget, **options)
    for name in ("hovered", "pressed", "clicked"):
        getattr(pointer, name).connect(lambda at, name=name: seen.append((name, at.x())))
    pointer.dragged.connect(lambda start, end: seen.append(("dragged", start.x(), end.x())))
    pointer.dropped.connect(lambda: seen.append(("dropped",)))
    pointer.double_clicked.connect(pointer.cancel_click)
    for kind, x, button, held in events:
        QApplication.sendEvent(widget, QMouseEvent(kind, QPointF(x, 1), QPointF(x, 1), button, held, PLAIN))
    return seen


def test_a_small_movement_still_clicks(qapp):
    events = [(MOVE, 4, NONE, NONE), (PRESS, 5, LEFT, LEFT), (MOVE, 7, NONE, LEFT), (RELEASE, 7, LEFT, NONE)]
    assert signals_of(events) == [("hovered", 4), ("pressed", 5), ("clicked", 5)]


@pytest.mark.parametrize("end", [(RELEASE, 41, LEFT, NONE), (MOVE, 41, NONE, NONE)])
def test_a_drag_ends_even_if_its_release_is_lost(qapp, end):
    events = [(PRESS, 5, LEFT, LEFT), (MOVE, 40, NONE, LEFT), (MOVE, 41, NONE, LEFT), end]
    assert signals_of(events) == [("pressed", 5), ("dragged", 5, 40), ("dragged", 40, 41), ("dropped",)]


def test_other_buttons_and_refused_presses_start_nothing(qapp):
    right = [(PRESS, 5, RIGHT, RIGHT), (MOVE, 40, NONE, RIGHT)]
    assert signals_of(right) == []
    assert signals_of(right, buttons=LEFT | RIGHT) == [("pressed", 5), ("dragged", 5, 40)]
    left = [(PRESS, 5, LEFT, LEFT), (MOVE, 40, NONE, LEFT)]
    assert signals_of(left, accepts_press=lambda at: at.x() > 10) == []


def test_a_double_click_can_withhold_its_click(qapp):
    events = [(QEvent.Type.MouseButtonDblClick, 5, LEFT, LEFT), (RELEASE, 5, LEFT, NONE)]
    assert signals_of(events) == [("pressed", 5), ("dropped",)]


@pytest.mark.parametrize("takes_wheel", [False, True])
def test_the_wheel_is_taken_only_on_request(qapp, takes_wheel):
    widget, angles = QWidget(), []
    Pointer(widget, takes_wheel=takes_wheel).scrolled.connect(lambda _, angle: angles.append(angle))
    at, phase = QPointF(1, 1), Qt.ScrollPhase.NoScrollPhase
    QApplication.sendEvent(widget, QWheelEvent(at, at, QPoint(), QPoint(0, 120), NONE, PLAIN, phase, False))
    assert angles == ([120] if takes_wheel else [])


@pytest.mark.parametrize("panel", ["search", "dixon"])
def test_the_arrows_point_after_t_and_step_the_run_after_escape(user, panel):
    player = user.go_to(panel).player
    user.go_to_frame(1)
    user.press(Qt.Key.Key_T)
    user.press(Qt.Key.Key_Left)
    assert player.position == 1
    user.press(Qt.Key.Key_Escape)
    assert user.page.hasFocus()
    user.press(Qt.Key.Key_Left)
    user.wait(lambda: player.number == 0, 5)


def drag_in_window(user, widget, start, button):
    """Through the native window, so that Qt itself delivers the events and any context menu."""
    handle, start = user.window.windowHandle(), widget.mapTo(user.window, start)
    QTest.mousePress(handle, button, PLAIN, start)
    for step in (20, 40, 60):
        QTest.qWait(20)  # pyqtgraph drops moves that come faster than its rate limit.
        QTest.mouseMove(handle, start + QPoint(step, 0))
    QTest.mouseRelease(handle, button, PLAIN, start + QPoint(60, 0))


def test_a_drag_beside_the_target_pans_the_map(user):
    page = user.go_to("search")
    page.set_values({"items": 300, "answers": 4, "subspaces": 1})
    user.go_to_end()
    plot = page.panel.map
    before = plot.view.viewRect().left()
    drag_in_window(user, plot.canvas, QPoint(plot.canvas.width() // 4, 15), LEFT)
    assert plot.view.viewRect().left() < before - 30 * plot.view.viewPixelSize()[0]
    assert not page.parameters.edits


def test_the_right_button_pans_the_shapes_and_opens_no_menu(user):
    view = user.go_to("shapes").panel.view
    drag_in_window(user, view, view.rect().center(), RIGHT)
    assert view.camera.pan.tolist() == [60, 0]
    assert QApplication.activePopupWidget() is None
