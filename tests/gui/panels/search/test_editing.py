import threading

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

Key, Button, Modifier = Qt.Key, Qt.MouseButton, Qt.KeyboardModifier


def opened(user, frame=0, **values):
    user.window.show_panel("search", {"items": 300, "answers": 8} | values)
    user.wait(lambda: user.page and user.page.frame)
    user.go_to_frame(frame)
    user.settle()
    return user.page, user.page.panel


def mouse(plot, kind, pixel, over=None, held=Button.NoButton):
    viewport = plot.canvas.viewport()
    where = (over or plot).canvas.viewport().mapToGlobal(pixel)
    button = Button.NoButton if kind == QEvent.Type.MouseMove else Button.LeftButton
    event = QMouseEvent(kind, viewport.mapFromGlobal(where), where, button, held, Modifier.NoModifier)
    QApplication.sendEvent(viewport, event)


def drag(plot, start, over, end):
    mouse(plot, QEvent.Type.MouseButtonPress, start, held=Button.LeftButton)
    mouse(plot, QEvent.Type.MouseMove, end, over, Button.LeftButton)
    mouse(plot, QEvent.Type.MouseButtonRelease, end, over)


def pixel_of(panel, frame, item):
    return panel.map.view.mapViewToScene(QPointF(*frame.run.layout.tiled[item].tolist()))


def question(user, step):
    user.wait(lambda: user.page.frame and user.page.frame.asking and user.page.frame.answers == step)
    user.settle()
    return user.page.frame.asking


def test_a_bar_highlights_its_items_even_when_they_are_out_of_view(user):
    page, panel = opened(user)
    for show in (lambda: page.frame, user.go_to_end):
        other = (show().run.target_group + 1) % 6
        before = user.count_pixels(panel.map.canvas, panel.theme.colour(other))
        mouse(panel.bars, QEvent.Type.MouseMove, panel.bars.view.mapViewToScene(QPointF(0.5, other)))
        assert user.count_pixels(panel.map.canvas, panel.theme.colour(other)) > before + 100
        assert panel.pointer.tooltip.name.text() == f"Subspace “{other + 1}”"
        QApplication.sendEvent(panel.bars.canvas.viewport(), QEvent(QEvent.Type.Leave))
        assert user.count_pixels(panel.map.canvas, panel.theme.colour(other)) == before


def test_an_item_is_named_with_its_picture_and_marks_its_bar(user):
    page, panel = opened(user, world="drawn")
    item, before = int(page.frame.run.layout.tiled[:, 0].argmin()), user.pixels(panel.bars.canvas)
    mouse(panel.map, QEvent.Type.MouseMove, pixel_of(panel, page.frame, item))
    assert panel.pointer.tooltip.name.text() == page.frame.run.items.name(item)
    user.wait(panel.pointer.tooltip.picture.isVisible)
    changed = np.flatnonzero((user.pixels(panel.bars.canvas) != before).any(axis=(1, 2)))
    row = panel.bars.view.mapSceneToView(QPointF(0, changed.mean())).y()
    assert round(row) == page.frame.run.items.group_index[item]


def test_the_target_is_dragged_to_an_item_and_a_bar_and_back(user):
    page, panel = opened(user, 3)
    first = page.frame
    item = int(first.run.layout.tiled[:, 0].argmin())
    drag(panel.map, pixel_of(panel, first, first.run.target), panel.map, pixel_of(panel, first, item))
    assert [(edit.step, edit.item) for edit in page.parameters.edits] == [(3, item)]
    assert user.go_to_end().run.target == item
    frame = user.go_to_frame(5)
    group = (frame.run.target_group + 1) % 6
    drag(panel.map, pixel_of(panel, frame, item), panel.bars, panel.bars.pixel_of(group))
    assert user.go_to_end().run.target_group == group
    user.press(Key.Key_Z, Modifier.ControlModifier)
    user.press(Key.Key_Z, Modifier.ControlModifier)
    assert user.go_to_end().run.target == first.run.target and not page.parameters.edits


def test_the_keys_move_the_target(user):
    page, _ = opened(user, 2)
    first = page.frame.run
    for key in (Key.Key_T, Key.Key_Right, Key.Key_Return):
        user.press(key)
    (edit,) = page.parameters.edits
    assert edit.step == 2 and first.layout.tiled[edit.item, 0] > first.layout.tiled[first.target, 0]
    user.wait(lambda: page.frame)
    group = user.go_to_frame(4).run.target_group
    user.press(Key.Key_T, Modifier.ShiftModifier)
    user.press(Key.Key_Down)
    user.press(Key.Key_Return)
    assert user.go_to_end().run.target_group == (group + 1) % 6


def test_a_person_answers_by_key_picture_and_item_while_no_thread_waits(user):
    page, panel = opened(user, 2, world="drawn")
    user.press(Key.Key_Y)
    chosen = [question(user, 2)[1]]
    user.wait(lambda: "picasso-search" not in [thread.name for thread in threading.enumerate()])
    user.press(Key.Key_2)
    chosen.append(question(user, 3)[0])
    user.click(panel.pictures.question, pos=panel.pictures.question.squares()[0].center().toPoint())
    chosen.append(question(user, 4)[1])
    pixel = pixel_of(panel, page.frame, chosen[-1])
    drag(panel.map, pixel, panel.map, pixel)
    question(user, 5)
    assert [shown[place] for shown, place in page.frame.log.answers[2:]] == chosen
    assert "2 simulated answers and 3 of yours" in page.caption.text()
    user.press(Key.Key_Z, Modifier.ControlModifier)
    assert question(user, 4)[1] == chosen[-1]
    user.click(panel.edit_controls.answer_myself, pos=panel.edit_controls.answer_myself.rect().center())
    assert not user.go_to_end().asking


def test_a_single_group_has_no_bars(user):
    _, panel = opened(user, subspaces=1)
    assert not panel.bars.isVisible()
