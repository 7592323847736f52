"""What the 3D view shows: the whole set, gliding to wherever an answer sends it, or a question."""

import numpy as np
from PySide6.QtCore import QAbstractAnimation, QEasingCurve, QObject, QVariantAnimation, Signal
from PySide6.QtGui import QColor

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes_questions import Question
from picasso_gui.experiments.shapes_scenery import Scenery
from picasso_gui.gui.scene.picture import Camera, between
from picasso_gui.gui.scene.view import ShapesView
from picasso_gui.gui.theme import Theme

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
        self._question: Question | None = None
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

    def show_question(self, question: Question | None) -> None:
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
