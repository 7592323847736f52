"""Draws shapes with OpenGL into an image.

A GL widget would send the whole window through OpenGL, which slows every panel in software rendering,
and would compile its shaders on the window's thread.
"""

from typing import Any

import numpy as np
from PySide6.QtGui import QImage, QOffscreenSurface, QOpenGLContext
from vispy import gloo
from vispy.gloo.context import FakeCanvas, forget_canvas, set_current_canvas

from picasso_gui.gui.panels.shapes.camera import LIGHT, Picture
from picasso_gui.gui.widgets import RESOURCES


class GlPainter:
    """Made on the window's thread; `paint` and `release` belong to one other thread."""

    def __init__(self) -> None:
        self._surface = QOffscreenSurface()
        self._surface.create()
        self._context: QOpenGLContext | None = None
        self._uploaded: dict[str, object] = {}

    def paint(self, picture: Picture) -> QImage:
        if self._context is None:
            self._start()
        set_current_canvas(self._canvas)
        self._upload(picture)
        with self._target:
            gloo.set_viewport(0, 0, *picture.size)
            gloo.clear(color=picture.background, depth=True)
            if self._faces.size and not picture.only_dots:
                self._draw(self._surfaces, picture, "triangles", self._faces)
            if self._has_dots:
                self._dots["u_dot_scale"] = picture.dot_scale
                self._draw(self._dots, picture, "points")
            pixels = np.ascontiguousarray(gloo.read_pixels((0, 0, *picture.size)))
        return QImage(pixels.data, *picture.size, QImage.Format.Format_RGBX8888).copy()

    def release(self) -> None:
        if self._context:
            forget_canvas(self._canvas)
            self._context.doneCurrent()
            self._context = None

    def _start(self) -> None:
        self._context = QOpenGLContext()
        if not (self._context.create() and self._context.makeCurrent(self._surface)):
            self._context = None
            raise RuntimeError("the graphics driver gave no OpenGL context")
        self._canvas = FakeCanvas()
        self._surfaces = gloo.Program(
            _shader("pose.glsl", "surface.vert"), _shader("light.glsl", "surface.frag")
        )
        self._dots = gloo.Program(_shader("pose.glsl", "light.glsl", "dots.vert"), _shader("dots.frag"))
        self._shapes = gloo.Texture2D((4, 1, 4), internalformat="rgba32f")
        self._faces = gloo.IndexBuffer()
        self._target = gloo.FrameBuffer(gloo.RenderBuffer((1, 1)), gloo.RenderBuffer((1, 1)))
        gloo.set_state(depth_test=True, blend=False)

    def _upload(self, picture: Picture) -> None:
        surfaces, dots = picture.scenery.surfaces, picture.scenery.dots
        if self._is_new("size", picture.size):
            self._target.resize(picture.size[::-1])
        if self._is_new("surfaces", surfaces):
            self._surfaces["a_point"] = gloo.VertexBuffer(surfaces.vertices)
            self._faces.set_data(surfaces.faces.ravel())
        if self._is_new("dots", (dots, picture.only_dots)):
            wanted = picture.only_dots | ~surfaces.present[dots.points[:, 3].astype(np.intp)]
            self._has_dots = wanted.any()
            self._dots["a_point"] = gloo.VertexBuffer(dots.points[wanted])
            self._dots["a_normal"] = gloo.VertexBuffer(dots.normals[wanted])
        table = np.zeros((4, len(picture.rotations), 4), np.float32)
        table[:3, :, :3], table[:2, :, 3] = picture.rotations.swapaxes(0, 1), picture.centres.T
        table[3, :, :3] = picture.colours
        self._shapes.set_data(table)

    def _is_new(self, name: str, value: object) -> bool:
        earlier, self._uploaded[name] = self._uploaded.get(name), value
        return earlier != value

    def _draw(self, program: Any, picture: Picture, *what: object) -> None:
        program["u_shapes"], program["u_count"] = self._shapes, len(picture.rotations)
        program["u_light"] = LIGHT
        program["u_scale"], program["u_size"] = picture.scale, picture.size
        program.draw(*what)


def _shader(*names: str) -> str:
    return "\n".join(["#version 120", *((RESOURCES / "shaders" / name).read_text("utf-8") for name in names)])
