"""Without OpenGL one GL widget blanks the whole window and raises nothing, so ask first."""

from functools import cache

from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext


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
