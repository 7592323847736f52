"""A `Plot` card, or any widget made of cards and labels, as PNG or SVG. Controls are left out."""

from collections.abc import Mapping

import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QPoint, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QRegion
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QLabel, QWidget

_INCHES_A_METRE = 39.37


def image_of(widget: QWidget, background: str, scale: float = 3) -> QImage:
    """Drawn afresh with `scale` pixels for each on screen, so that text and lines stay sharp."""
    image = QImage(widget.size() * scale, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(scale)
    with QPainter(image) as painter:
        _draw(widget, background, painter)
    dots = round(widget.logicalDpiX() * scale * _INCHES_A_METRE)
    image.setDotsPerMeterX(dots)
    image.setDotsPerMeterY(dots)
    return image


def png_bytes(image: QImage, texts: Mapping[str, str]) -> bytes:
    """Store `texts` as the file's metadata. This is the slow part, and any thread may do it."""
    for key, text in texts.items():
        image.setText(key, text)
    buffer = QBuffer()
    image.save(buffer, "PNG")  # type: ignore[call-overload]
    return bytes(buffer.data().data())


def svg_bytes(widget: QWidget, background: str, title: str, description: str = "") -> bytes:
    buffer = QBuffer()
    # The default, SVG Tiny, cannot clip a line to its plot.
    svg = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)
    svg.setOutputDevice(buffer)
    svg.setResolution(widget.logicalDpiX())
    svg.setSize(widget.size())
    svg.setViewBox(widget.rect())
    svg.setTitle(title)
    svg.setDescription(description)
    with QPainter(svg) as painter:
        _draw(widget, background, painter)
    return bytes(buffer.data().data())


def _draw(widget: QWidget, background: str, painter: QPainter) -> None:
    painter.fillRect(widget.rect(), QColor(background))
    for canvas in widget.findChildren(pg.GraphicsView):
        if canvas.isVisibleTo(widget):
            _draw_scene(canvas, QRectF(canvas.mapTo(widget, QPoint()), canvas.size()), painter)
    for label in widget.findChildren(QLabel):
        if label.isVisibleTo(widget):
            label.render(painter, label.mapTo(widget, QPoint()), QRegion(), QWidget.RenderFlag.DrawChildren)


def _draw_scene(canvas: pg.GraphicsView, target: QRectF, painter: QPainter) -> None:
    scene = canvas.scene()
    scene.prepareForPaint()
    modes = {item: item.cacheMode() for item in scene.items()}
    for item in modes:
        item.setCacheMode(item.CacheMode.NoCache)
        _set_export_mode(item, True)
    source = canvas.mapToScene(canvas.rect()).boundingRect()
    scene.render(painter, target, source, Qt.AspectRatioMode.IgnoreAspectRatio)
    for item, mode in modes.items():
        item.setCacheMode(mode)
        _set_export_mode(item, False)


def _set_export_mode(item: object, exporting: bool) -> None:
    if isinstance(item, pg.GraphicsItem):
        item.setExportMode(exporting, {"antialias": True})
    if isinstance(item, pg.AxisItem):
        # An axis keeps a recording of itself, in which a cosmetic line stays one pixel wide at any scale.
        pen = item.pen()
        pen.setCosmetic(not exporting)
        item.setPen(pen)
        item.setTextPen(item.textPen())
