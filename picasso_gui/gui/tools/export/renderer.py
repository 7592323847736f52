"""One panel with its caption and a lesson's words, off screen and with no controls.

Qt for a process that shows no window.
"""

import math
import os
import sys
import time
from collections.abc import Callable
from copy import deepcopy
from importlib import import_module
from typing import Any

from PIL import Image
from PySide6.QtCore import (
    QEvent,
    QMessageLogContext,
    Qt,
    QTimer,
    QtMsgType,
    QVariantAnimation,
    qInstallMessageHandler,
)
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments.base import Frame
from picasso_gui.experiments.lessons import LessonStep
from picasso_gui.experiments.parameters import Parameters
from picasso_gui.gui.error_reporting import errors_raised
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.search import Steering
from picasso_gui.gui.panels.shapes.corrections import Bar
from picasso_gui.gui.panels.shapes.view import ShapesView
from picasso_gui.gui.plots.base import discard
from picasso_gui.gui.theme import LIGHT, Theme, apply_theme
from picasso_gui.gui.tools.lessons.view import Ring, bring_up, set_view
from picasso_gui.gui.widgets import Line, Message, column
from picasso_gui.gui.widgets.scroller import Scroller


class OffscreenRenderer(QWidget):
    def __init__(self, theme: Theme, size: tuple[int, int], ratio: float) -> None:
        """A picture has `ratio` pixels to each of the layout's, whatever the screen's own ratio."""
        super().__init__()
        apply_theme(theme)
        self._theme, self._size, self._usual_ratio = theme, size, ratio
        self._heading, self._text, self._caption = Line(role="heading"), Message("news"), Line(role="caption")
        self._text.setStyleSheet(f"font-size: {1.2 * theme.points}pt")
        self._column = column(self._heading, self._text, self._caption, spacing=6, margin=10)
        self._subject: Any = None
        self._frame: Frame | None = None
        self.setLayout(self._column)
        self.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        self._set_ratio(ratio)
        self.show()

    @property
    def glides(self) -> bool:
        """Whether there is anything to draw between two frames."""
        return type(self._subject).glide is not Panel.glide

    def set_up(self, step: LessonStep, parameters: Parameters, heading: str, first: Frame | None) -> None:
        """A panel that plays no frames has no `first` one, and is shown as a still."""
        self._clear()
        self._set_ratio(self._usual_ratio)
        self._heading.set_text(heading)
        self._heading.setVisible(bool(heading))
        self._text.set_text(step.text)
        self._caption.setVisible(bool(first))
        module = import_module(f"picasso_gui.gui.panels.{step.panel}")
        if first:
            self._place(module.PANEL(self._theme, deepcopy(dict(step.options))))
            self._subject.parameters = parameters
            for view in self.findChildren(ShapesView):
                _hurry(view)
            self.pose(first, first, 1)
        else:
            self._place(module.PAGE(step.panel, self))
            self._bring_to_rest(self._subject, step)
        self._direct(step)
        if first:
            self._frame = None
            self.pose(first, first, 1)
        # An axis learns the width of its numbers only by drawing them.
        for _ in range(2):
            QApplication.processEvents()
            self.grab()
        # A film cannot scroll, so what would not fit is drawn smaller.
        beyond = sum(each.verticalScrollBar().maximum() for each in self.findChildren(Scroller))
        least = max(self._column.totalMinimumHeightForWidth(self.width()), self.height() + beyond)
        if least > self.height():
            self._set_ratio(self._size[1] / least)
            QApplication.processEvents()

    def pose(self, previous: Frame, frame: Frame, blend: float) -> None:
        if frame is not self._frame:
            self._frame = frame
            self._caption.set_text(frame.caption)
            self._subject.show_frame(frame)
            _wait(lambda: not any(task.run for task in self._subject.findChildren(Job)))
        self._subject.glide(previous, frame, blend * blend * (3 - 2 * blend))
        for kind in (QAbstractButton, Bar, Steering):
            for control in self._subject.findChildren(kind):
                control.hide()

    def picture(self) -> Image.Image:
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        if views := self.findChildren(ShapesView):
            _wait(lambda: all(map(_is_still, views)))
        QApplication.sendPostedEvents(None, QEvent.Type.MetaCall)
        image = QImage(*self._size, QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(self._ratio)
        with errors_raised():
            self.render(image)
        image.convertTo(QImage.Format.Format_RGB888)
        return Image.frombytes("RGB", self._size, image.constBits(), "raw", "RGB", image.bytesPerLine())

    def close(self) -> bool:
        self._clear()
        return super().close()

    def _set_ratio(self, ratio: float) -> None:
        self._ratio = ratio
        self.setFixedSize(*(math.ceil(side / ratio) for side in self._size))

    def _place(self, subject: QWidget) -> None:
        self._subject = subject
        self._column.addWidget(subject, 1)
        subject.show()

    def _bring_to_rest(self, page: Any, step: LessonStep) -> None:
        """A finished sweep, or a session's first screen."""
        page.set_values(step.values)
        page.set_theme(self._theme)
        if step.panel == "sweep":
            _wait(lambda: not page.job.is_running, lambda: page.job.run.activity)
            if page.job.run.error:
                raise page.job.run.error
            _wait(lambda: page.frame is page.job.latest[0])
            for control in (page.setup, page.bar, page.readout, page.offer):
                control.hide()
        else:
            _wait(lambda: page.step or page.overlay.error.text())
            if not page.step:
                raise InputError(page.overlay.error.text())
            for control in (page.form, page.header, page.footer):
                control.hide()
        settled = time.monotonic() + 0.4
        _wait(lambda: time.monotonic() > settled)

    def _direct(self, step: LessonStep) -> None:
        set_view(self._subject, step.view)
        if step.points_at:
            Ring(bring_up(self._subject, step.points_at))

    def _clear(self) -> None:
        subject, self._subject, self._frame = self._subject, None, None
        if subject is None:
            return
        discard(subject)
        subject.release()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def _hurry(view: ShapesView) -> None:
    """No hand moves the view, so it need not wait to smooth its edges, nor ease into another layout."""
    for timer in view.findChildren(QTimer):
        timer.setInterval(0)
    for animation in view.findChildren(QVariantAnimation):
        animation.setDuration(1)


def _is_still(view: ShapesView) -> bool:
    animations = view.findChildren(QVariantAnimation)
    return view.at_rest and all(each.state() == each.State.Stopped for each in animations)


def _wait(
    is_done: Callable[[], object], activity: Callable[[], tuple[str, float | None]] | None = None
) -> None:
    while not is_done():
        QApplication.processEvents()
        if activity:
            progress.report(*activity())
        time.sleep(0.002)


def start_qt(*, opengl: bool = False, ratio: float = 1) -> None:
    """Does nothing if Qt runs already. Only a screen, if there is one, can lend `opengl`."""
    if QApplication.instance():
        return
    # Elsewhere there always is a desktop, and the offscreen platform would find no fonts.
    offscreen = sys.platform == "linux" and not (
        opengl and any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))
    )
    os.environ["QT_SCALE_FACTOR"] = str(ratio)
    qInstallMessageHandler(_print_unless_noise)
    QApplication(["picasso-gui", *["-platform", "offscreen"] * offscreen]).setStyle("Fusion")
    apply_theme(LIGHT)


def _print_unless_noise(kind: QtMsgType, context: QMessageLogContext, message: str) -> None:
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)
