"""One slice of a scan in its true proportions, above a colour key."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from picasso_gui.arrays import Floats, Pixels
from picasso_gui.gui.plots.pointer import ArrowKeys, Pointer
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets.card import Card
from picasso_gui.gui.widgets.pixels import rgb_image

_KEY_HEIGHT, _GAP, _WHEEL_NOTCH = 7, 4, 120


def ramp(*colours: str, steps: int = 255) -> Pixels:
    """(steps, 3) colours that pass evenly through those given."""
    stops = np.array([QColor(colour).getRgb() for colour in colours])[:, :3]
    places = np.linspace(0, len(stops) - 1, steps)
    return np.stack([np.interp(places, range(len(stops)), channel) for channel in stops.T], 1).astype(
        np.uint8
    )


class ScanCanvas(QWidget):
    clicked = Signal(int, int)
    """The row and column of a pixel."""
    hovered = Signal(object)
    """The same as a pair, or None off the picture."""
    scrolled = Signal(int)

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.theme = theme
        self.image, self.key = QImage(), QImage()
        self.labels: Sequence[str] = ()
        self.are_classes = False
        self.pixel_size = (1.0, 1.0)
        """Height and width."""
        self.ringed: tuple[int, int] | None = None
        self._wheel = 0
        self._keyed: tuple[int, int] | None = None
        pointer = Pointer(self, takes_wheel=True)
        pointer.hovered.connect(lambda point: self.hovered.emit(self._pixel_at(point)))
        pointer.pressed.connect(self._click)
        pointer.scrolled.connect(self._scroll)

    def picture_area(self) -> QRectF:
        room = self._room()
        size = QSizeF(self.image.width() * self.pixel_size[1], self.image.height() * self.pixel_size[0])
        area = QRectF(QPointF(), size.scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
        area.moveCenter(room.center())
        return area

    def ring(self, pixel: tuple[int, int] | None) -> None:
        if pixel != self.ringed:
            self.ringed = pixel
            self.update()

    def nudge(self, right: int, up: int) -> None:
        """Point with the keys, starting from the middle."""
        if not self.image.isNull():
            rows, columns = self.image.height(), self.image.width()
            down, across = self._keyed or (rows // 2, columns // 2)
            self._keyed = min(max(down - up, 0), rows - 1), min(max(across + right, 0), columns - 1)
            self.hovered.emit(self._keyed)

    def press(self) -> None:
        self.nudge(0, 0)  # The scan may be another by now.
        if self._keyed:
            self.clicked.emit(*self._keyed)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        room, area = self._room(), self.picture_area()
        key = QRectF(0, room.bottom() + _GAP, room.width(), _KEY_HEIGHT)
        words = QRectF(0, key.bottom(), room.width(), self.fontMetrics().height())
        with QPainter(self) as painter:
            painter.fillRect(room, Qt.GlobalColor.black)
            painter.drawImage(key, self.key)
            painter.setRenderHint(
                QPainter.RenderHint.SmoothPixmapTransform, area.width() < self.image.width()
            )
            painter.drawImage(area, self.image)
            painter.setPen(QColor(self.theme.border))
            painter.drawRect(key.adjusted(0, 0, -1, 0))
            painter.setPen(QColor(self.theme.muted))
            self._paint_labels(painter, words)
            if self.ringed:
                self._paint_ring(painter, area, *self.ringed)

    def _paint_labels(self, painter: QPainter, line: QRectF) -> None:
        """Under their classes, or at the ends and middle. They shrink until none touches the next."""
        count, font = len(self.labels), painter.font()
        if not count:
            return
        shares = (np.arange(count) + 0.5) / count if self.are_classes else np.linspace(0, 1, count)
        widths = np.array(
            [painter.fontMetrics().horizontalAdvance(f" {text}") for text in self.labels], float
        )
        for zoom in (1, 0.85, 0.7):
            lefts = np.minimum(
                np.maximum(shares * line.width() - zoom * widths / 2, 0), line.width() - zoom * widths
            )
            if (np.diff(lefts) >= zoom * widths[:-1]).all():
                break
        font.setPointSizeF(zoom * font.pointSizeF())
        painter.setFont(font)
        for text, left, width in zip(self.labels, lefts, zoom * widths, strict=True):
            painter.drawText(
                QRectF(left, line.top(), width, line.height()), Qt.AlignmentFlag.AlignCenter, text
            )

    def _paint_ring(self, painter: QPainter, area: QRectF, down: int, across: int) -> None:
        x = area.left() + area.width() * (across + 0.5) / self.image.width()
        y = area.top() + area.height() * (down + 0.5) / self.image.height()
        scale = self.theme.scale
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for colour, width in (("black", 4), ("white", 2)):
            painter.setPen(QPen(QColor(colour), width * scale))
            painter.drawEllipse(QPointF(x, y), 6 * scale, 6 * scale)

    def _click(self, point: QPointF) -> None:
        if pixel := self._pixel_at(point):
            self.clicked.emit(*pixel)

    def _scroll(self, _: QPointF, angle: int) -> None:
        self._wheel += angle
        if notches := int(self._wheel / _WHEEL_NOTCH):
            self._wheel -= notches * _WHEEL_NOTCH
            self.scrolled.emit(notches)

    def _room(self) -> QRectF:
        return QRectF(0, 0, self.width(), self.height() - self.fontMetrics().height() - _KEY_HEIGHT - _GAP)

    def _pixel_at(self, point: QPointF | None) -> tuple[int, int] | None:
        area = self.picture_area()
        if point is None or self.image.isNull() or area.isEmpty():
            return None
        down, across = (point.y() - area.top()) / area.height(), (point.x() - area.left()) / area.width()
        is_inside = 0 <= down < 1 and 0 <= across < 1
        return (int(down * self.image.height()), int(across * self.image.width())) if is_inside else None


class ScanPicture(Card):
    minimum_lines = 6

    def __init__(self, theme: Theme, title: str, key: str) -> None:
        self.canvas = ScanCanvas(theme)
        super().__init__(title, self.canvas, key=key)
        keys = ArrowKeys(self)
        keys.moved.connect(self.canvas.nudge)
        keys.pressed.connect(self.canvas.press)
        keys.left.connect(partial(self.canvas.hovered.emit, None))

    def show_shares(
        self, shares: Floats, light: Floats | None, colours: Pixels, labels: Sequence[str]
    ) -> None:
        """Colour values from 0 to 1, dimmed by `light`. Label each colour, or ends and middle."""
        count, canvas = len(colours), self.canvas
        pixels = colours.take(np.clip(shares * count, 0, count - 1).astype(np.intp), axis=0)
        canvas.image = rgb_image(pixels if light is None else (pixels * light[..., None]).astype(np.uint8))
        canvas.key, canvas.labels, canvas.are_classes = rgb_image(colours[None]), labels, count == len(labels)
        canvas.update()
