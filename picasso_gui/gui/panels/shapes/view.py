"""The shapes on screen, with orbit, pan and zoom. Pictures are painted on a thread of their own.

What the 3D view shows: the whole set, gliding to wherever an answer sends it, or a question.

Without OpenGL one GL widget blanks the whole window and raises nothing, so ask first.
"""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
from PySide6.QtCore import (
    QAbstractAnimation,
    QEasingCurve,
    QObject,
    QPointF,
    QRectF,
    Qt,
    QTimer,
    QVariantAnimation,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QGuiApplication,
    QImage,
    QOffscreenSurface,
    QOpenGLContext,
    QPainter,
    QPaintEvent,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QWidget

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes.questions import PoseQuestion
from picasso_gui.experiments.shapes.scenery import Scenery
from picasso_gui.gui.panels.shapes.camera import CELL, Camera, FlatPainter, Picture, between, grid, line_up
from picasso_gui.gui.panels.shapes.gl_painter import GlPainter
from picasso_gui.gui.plots.pointer import Pointer
from picasso_gui.gui.theme import Theme


@cache
def why_no_opengl() -> str | None:
    if QGuiApplication.platformName() in ("offscreen", "minimal"):
        return "there is no screen"
    context, surface = QOpenGLContext(), QOffscreenSurface()
    surface.create()
    if not (context.create() and context.makeCurrent(surface)):
        return "no OpenGL driver was found"
    context.doneCurrent()
    if context.format().majorVersion() < 2:
        return "the graphics driver is older than OpenGL 2"
    return None


_MOST_SMOOTHED_PIXELS = 3_000_000
_LEAST_LABELLED_SIDE = 40


class ShapesView(QWidget):
    pointed_at = Signal(int)
    """The shape under the mouse, or −1."""
    clicked = Signal(int)
    went_flat = Signal(str)
    """Why the view has to do without OpenGL."""
    _painted = Signal(object)

    def __init__(self, theme: Theme, camera: Camera, *, overlaid: bool) -> None:
        super().__init__()
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)  # The right button pans.
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.camera, self.only_dots = camera, False
        self.has_reference = False
        """Whether the first shape stands apart, for the rest to be compared with."""
        self._theme = theme
        self._marks: Mapping[int, tuple[str, str]] = {}
        self._painter: GlPainter | FlatPainter | None = None
        self._thread = ThreadPoolExecutor(1, "picasso-painter")
        self._shapes: tuple[Scenery, Floats, Floats] | None = None
        self._image = QImage()
        self._busy = self._outdated = False
        self._pointer = Pointer(self, buttons=Qt.MouseButton.AllButtons, takes_wheel=True)
        self._pointer.hovered.connect(self._hover)
        self._pointer.clicked.connect(self._click)
        self._pointer.dragged.connect(self._drag)
        self._pointer.double_clicked.connect(self._reset_camera)
        self._pointer.scrolled.connect(self._zoom)
        self._gathering = QVariantAnimation(
            self, startValue=float(overlaid), endValue=float(overlaid), duration=500
        )
        self._gathering.valueChanged.connect(self._refresh)
        self._settling = QTimer(self, singleShot=True, interval=80)
        self._settling.timeout.connect(self._smooth)
        self._painted.connect(self._receive, Qt.ConnectionType.QueuedConnection)
        # Load the driver while the solver starts: neither with the panel, nor with the first frame.
        QTimer.singleShot(100, self, why_no_opengl)

    @property
    def at_rest(self) -> bool:
        """Whether the picture on screen is the final one."""
        is_moving = self._gathering.state() == QAbstractAnimation.State.Running
        return not (is_moving or self._busy or self._settling.isActive() or self._image.isNull())

    def skip_animations(self) -> None:
        """Smooth the edges without waiting for the mouse to stop, and change layout at once."""
        self._settling.setInterval(0)
        self._gathering.setDuration(1)

    def show_shapes(self, scenery: Scenery, rotations: Floats, colours: Floats) -> None:
        self._shapes = scenery, rotations, colours
        self._refresh()

    def mark(self, marks: Mapping[int, tuple[str, str]]) -> None:
        """Give these shapes a label, and a frame of a colour, or "" for none."""
        self._marks = marks
        self.update()

    def set_overlaid(self, overlaid: bool) -> None:
        if self._gathering.endValue() != overlaid:
            now = self._gathering.currentValue()
            self._gathering.stop()
            self._gathering.setKeyValues([(0.0, now), (1.0, float(overlaid))])
            self._gathering.start()
            self.camera.zoom_at(np.zeros(2), 0)

    def shape_at(self, place: QPointF) -> int:
        if self._shapes is None or self._gathering.endValue():
            return -1
        centres, side = self._places(len(self._shapes[1]))
        distances = np.abs(centres - place.toTuple()).max(1)
        return int(distances.argmin()) if distances.min() < side / 2 else -1

    def release(self) -> None:
        self._shapes = None
        self._gathering.stop()
        if isinstance(self._painter, GlPainter):
            self._thread.submit(self._painter.release)
        self._thread.shutdown()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self._image.isNull():
                painter.fillRect(self.rect(), self._theme.surface)
            painter.drawImage(self.rect(), self._image)
            if self._shapes and not self._gathering.currentValue():
                self._paint_marks(painter, len(self._shapes[1]))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()

    def _hover(self, place: QPointF | None) -> None:
        self.pointed_at.emit(-1 if place is None else self.shape_at(place))

    def _click(self, place: QPointF) -> None:
        if self._pointer.press_button == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.shape_at(place))

    def _drag(self, start: QPointF, end: QPointF) -> None:
        moved = end - start
        if self._pointer.buttons == Qt.MouseButton.LeftButton and not self._pointer.modifiers:
            self.camera.orbit(moved.x(), moved.y())
        else:
            self.camera.pan = self.camera.pan + moved.toTuple()
        self._refresh()

    def _reset_camera(self) -> None:
        self._pointer.cancel_click()
        self.camera.reset()
        self._refresh()

    def _zoom(self, place: QPointF, angle: int) -> None:
        offset = place - self.rect().center()
        self.camera.zoom_at(np.array(offset.toTuple()), 1.002**angle)
        self._refresh()

    def _paint_marks(self, painter: QPainter, n: int) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = painter.font()
        font.setBold(True)
        painter.setFont(font)
        centres, side = self._places(n)
        inset = min(side / 40, 4)
        if self.has_reference:
            centres[0, 1] -= painter.fontMetrics().height()  # Its name is long, and would cross the shape.
        for number, (text, colour) in self._marks.items():
            if number >= n:
                continue
            x, y = centres[number] - side / 2 + inset
            cell = QRectF(x, y, side - 2 * inset, side - 2 * inset)
            if colour:
                painter.setPen(QPen(QColor(colour), 2))
                painter.drawRoundedRect(cell, 5, 5)
            if side >= _LEAST_LABELLED_SIDE:
                painter.setPen(self._theme.text)
                words = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, int(side) - 16)
                painter.drawText(cell.adjusted(inset + 2, inset, 0, 0), words)

    def _places(self, n: int) -> tuple[Floats, float]:
        """The centre of each shape in the widget, and the side of its cell."""
        gathered, size = self._gathering.currentValue(), np.array(self.size().toTuple())
        centres, side = (line_up if self.has_reference else grid)(n, *size)
        side *= (0.85 * size.min() / side) ** gathered
        return size / 2 + self.camera.pan + centres * (
            1 - gathered
        ) * self.camera.zoom, side * self.camera.zoom

    def _refresh(self) -> None:
        """Paint again, or as soon as the painter is free. Only the newest state is ever painted."""
        self._settling.start()
        self._outdated = self._busy
        if not self._busy:
            self._paint(1)

    def _smooth(self) -> None:
        """Once nothing moves, paint at twice the size, for smooth edges."""
        if self._busy:
            self._settling.start()
        elif self.width() * self.height() * self.devicePixelRatioF() ** 2 < _MOST_SMOOTHED_PIXELS:
            self._paint(2)

    def _paint(self, oversampling: int) -> None:
        if self._shapes is None or self.size().isEmpty():
            return
        scenery, rotations, colours = self._shapes
        centres, side = self._places(len(rotations))
        ratio = self.devicePixelRatioF() * oversampling
        scale = ratio * side / CELL
        picture = Picture(
            scenery=scenery,
            rotations=self.camera.view() @ rotations,
            colours=colours,
            centres=centres * ratio,
            scale=scale,
            # Overlaid shapes fill each other's gaps.
            dot_scale=scale / len(rotations) ** (0.4 * self._gathering.currentValue()),
            only_dots=self.only_dots,
            size=(round(self.width() * ratio), round(self.height() * ratio)),
            background=self._theme.surface,
        )
        self._busy = True
        self._thread.submit(
            _image, self._painter or self._first_painter(), picture, oversampling
        ).add_done_callback(self._painted.emit)

    def _first_painter(self) -> GlPainter | FlatPainter:
        if reason := why_no_opengl():
            self.went_flat.emit(reason)
        self._painter = FlatPainter() if reason else GlPainter()
        return self._painter

    def _receive(self, painted: Future[QImage]) -> None:
        self._busy = False
        if self._shapes and painted.exception() and isinstance(self._painter, GlPainter):
            self._thread.submit(self._painter.release).result()
            self._painter, self._outdated = FlatPainter(), True
            self.went_flat.emit("the graphics driver could not draw the shapes")
        else:
            self._image = painted.result()
            self.update()
        if self._outdated:
            self._refresh()


def _image(painter: GlPainter | FlatPainter, picture: Picture, oversampling: int) -> QImage:
    image = painter.paint(picture)
    return image.scaledToWidth(image.width() // oversampling, Qt.TransformationMode.SmoothTransformation)


_GLIDE_MS = 700
_FRONT_AZIMUTH = -0.25  # Nearly head-on, so that only one side can be said to face the viewer.


def rgb(*colours: str) -> Floats:
    return np.array([QColor(colour).getRgbF() for colour in colours])[:, :3]


class Stage(QObject):
    moved = Signal(object)
    """The rotations of the set on screen."""
    settled = Signal()

    def __init__(self, view: ShapesView, theme: Theme) -> None:
        super().__init__(view)
        self._view, self._theme, self._camera = view, theme, view.camera
        self._goal: tuple[Scenery, Floats, Floats] | None = None
        self._origin: tuple[Floats, Floats] | None = None
        self._now: tuple[Floats, Floats] | None = None
        self._question: PoseQuestion | None = None
        self._glide = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=_GLIDE_MS)
        self._glide.setEasingCurve(QEasingCurve.Type.OutCubic)
        self._glide.valueChanged.connect(self._draw)
        self._glide.finished.connect(self.settled)

    @property
    def gliding(self) -> bool:
        return self._glide.state() == QAbstractAnimation.State.Running

    def show_set(self, scenery: Scenery, rotations: Floats, colours: Floats, *, gently: bool = False) -> None:
        is_same_set = self._goal is not None and self._goal[0] is scenery
        self._goal = scenery, rotations, colours
        if not is_same_set:
            self._glide.stop()
        elif gently and self._now and not np.allclose(self._now[0], rotations, atol=1e-3):
            self._glide.stop()
            # A shape caught halfway through its mirror sets out from the nearer side.
            left, _, right = np.linalg.svd(self._now[0])
            self._origin = left @ right, self._now[1]
            self._glide.start()
        self._draw()

    def head_for(self, rotations: Floats) -> None:
        if self._goal:
            self.show_set(self._goal[0], rotations, self._goal[2], gently=True)

    def show_question(self, question: PoseQuestion | None) -> None:
        """None goes back to the set."""
        earlier, self._question = self._question, question
        self._view.has_reference = question is not None and question.kind == "pair"
        if question is None:
            self._view.camera = self._camera
            self._draw()
            return
        if earlier is None or earlier.scenery is not question.scenery:
            self._view.camera = Camera()
            if question.kind == "front":
                self._view.camera.azimuth = _FRONT_AZIMUTH
        cells = range(len(question.shapes))
        colours = [self._theme.colour(0 if cell in question.choices else 4) for cell in cells]
        self._view.show_shapes(question.scenery, question.rotations, rgb(*colours))

    def skip_animations(self) -> None:
        self._glide.setDuration(1)

    def stop(self) -> None:
        self._glide.stop()

    def _draw(self) -> None:
        if self._goal is None or self._question:
            return
        scenery, rotations, colours = self._goal
        if self.gliding and self._origin:
            blend = self._glide.currentValue()
            rotations = between(self._origin[0], rotations, blend)
            colours = self._origin[1] + blend * (colours - self._origin[1])
        self._now = rotations, colours
        self._view.show_shapes(scenery, rotations, colours)
        self.moved.emit(rotations)
