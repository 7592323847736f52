import dataclasses
import logging
import sys
import threading

import numpy
import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication
from vispy.util.event import EventEmitter

from picasso_gui import InputError, __version__
from picasso_gui.experiments.label_session.file_format import read_session
from picasso_gui.gui import error_reporting
from picasso_gui.gui.jobs import Job

pytestmark = [pytest.mark.qt_no_exception_capture, pytest.mark.usefixtures("small_runs")]


@pytest.fixture
def report(user, monkeypatch):
    monkeypatch.setattr(error_reporting, "_last_seen", {})
    for module in (sys, threading):
        monkeypatch.setattr(module, "excepthook", module.excepthook)
    monkeypatch.setattr(logging.getLogger("vispy"), "filters", [])
    error_reporting.catch_all(user.window.show_error)
    return user.window.report


def break_down(*_):
    raise KeyError("<b>lost</b>")


@pytest.mark.parametrize("where", ["window", "task", "thread", "3D view"])
def test_the_report_can_be_copied_and_labelling_goes_on(user, report, tmp_path, where):
    user.window.show_panel("label", {"session": tmp_path / "s.jsonl"})

    def answer(total):
        user.wait(lambda: user.page and user.page.question.ready)
        user.press(Qt.Key.Key_Left)
        user.wait(lambda: user.page.step.screen.total == total)

    answer(1)
    if where == "window":
        QTimer.singleShot(0, break_down)
    elif where == "task":
        Job("unheard", user.window).start(break_down, print)
    elif where == "3D view":
        draw = EventEmitter(type="draw")
        draw.connect(break_down)
        draw()
    else:
        threading.Thread(target=break_down).start()
    user.wait(report.isVisible)
    user.click(report.copy)
    copied = QGuiApplication.clipboard().text()
    for part in ("Traceback", "in break_down", "<b>lost</b>", __version__, numpy.__version__, "PySide6 6"):
        assert part in copied
    answer(2)
    assert len(read_session(tmp_path / "s.jsonl").answers) == 2


def test_a_failed_run_is_reported_and_the_next_one_works(user, report):
    page = user.go_to("ppm")
    sound, page.experiment = page.experiment, dataclasses.replace(page.experiment, frames=break_down)
    page.restart()
    user.wait(report.isVisible)
    assert "in break_down" in report.text.toPlainText()
    page.experiment = sound
    page.restart()
    user.wait(lambda: page.frame)


def test_an_error_at_every_tick_is_shown_once_and_other_panels_go_on(user, report, capsys):
    page, ticks = user.go_to("search"), []
    page.panel.glide = lambda *_: ticks.append(1) or [][len(ticks)]
    user.wait(lambda: len(ticks) > 10)
    assert len(report.reports) == 1
    user.click(report.dismiss)
    user.wait(lambda: len(ticks) > 30)
    assert not report.isVisible()
    assert capsys.readouterr().err.count("Traceback") == 1
    assert user.go_to("ppm").frame


def test_bad_input_gets_its_message_and_no_report(user, report):
    def refuse():
        raise InputError("Choose another file.")

    user.go_to("search")
    QTimer.singleShot(0, refuse)
    user.wait(lambda: user.window.banner.error.text() == "Choose another file.")
    assert not report.isVisible()
