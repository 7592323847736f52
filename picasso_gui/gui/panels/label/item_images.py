"""Items made ready for the screen, ahead of need where that is possible. Safe to use from any thread.

One item on screen: its picture or, failing that, its name and features.
"""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from picasso_gui.errors import InputError, error_message
from picasso_gui.files.collections import Catalogue
from picasso_gui.gui.theme import faded
from picasso_gui.gui.widgets import describe
from picasso_gui.gui.widgets.pixels import rgb_image

_MEMORY = 256 * 2**20
_FEWEST_KEPT = 32
_SLOW = 0.005
_PROFILE_BARS = 24
_PROFILE_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class ItemImage:
    item: int
    name: str
    picture: QImage | None
    profile: tuple[float, ...] = ()
    """For an item with no picture: its first features against the collection's, from −1 to 1."""
    fault: str = ""
    """Why its picture cannot be shown. Nobody may be asked about such an item."""


def picture_side(widget: QWidget, choices: int) -> int:
    """The most device pixels across that one of `choices` pictures can take on the widget's screen."""
    pixels = widget.screen().size().width() * widget.devicePixelRatioF()
    return round(pixels * (0.45 if choices <= 4 else 0.28))


class Gallery:
    def __init__(self, catalogue: Catalogue, side: int) -> None:
        self._catalogue, self._side = catalogue, side
        self.is_slow = False
        """Whether a picture has taken long enough to be worth preparing ahead."""
        self._room = max(_MEMORY // (4 * side * side), _FEWEST_KEPT)
        self._faces: dict[int, Future[ItemImage]] = {}
        """The one used longest ago comes first."""
        self._lock = threading.Lock()
        self._now = ThreadPoolExecutor(4, "picasso-pictures")
        self._ahead = ThreadPoolExecutor(2, "picasso-pictures-ahead")

    def faces(self, items: Iterable[int]) -> tuple[ItemImage, ...]:
        """Wait for these. They go before everything that was only expected."""
        with self._lock:
            self._drop_waiting()
            wanted = [self._request(item, self._now) for item in items]
        return tuple(face.result() for face in wanted)

    def expect(self, item: int) -> None:
        """Prepare this in the background. The next call of `faces` cancels it if it has not begun."""
        with self._lock:
            self._request(item, self._ahead)

    def close(self) -> None:
        for pool in (self._ahead, self._now):
            pool.shutdown(cancel_futures=True)

    def _drop_waiting(self) -> None:
        self._faces = {item: face for item, face in self._faces.items() if not face.cancel()}

    def _request(self, item: int, pool: ThreadPoolExecutor) -> Future[ItemImage]:
        face = self._faces.pop(item) if item in self._faces else pool.submit(self._make, item)
        self._faces[item] = face
        if len(self._faces) > self._room:
            del self._faces[next(iter(self._faces))]
        return face

    def _make(self, item: int) -> ItemImage:
        name = str(self._catalogue.names[item])
        start = time.perf_counter()
        try:
            pixels = self._catalogue.picture(item, self._side)
        except (InputError, OSError) as error:
            return ItemImage(item, name, None, fault=error_message(error))
        self.is_slow |= time.perf_counter() - start > _SLOW
        if pixels is None and self._catalogue.features is None:
            return ItemImage(item, name, None, fault=f"{name} cannot be read any more.")
        if pixels is None:
            return ItemImage(item, name, None, self._profile(item))
        return ItemImage(item, name, rgb_image(pixels))

    def _profile(self, item: int) -> tuple[float, ...]:
        if self._catalogue.features is None:
            return ()
        features = self._catalogue.features[:, :_PROFILE_BARS]
        sample = features[:: len(features) // _PROFILE_SAMPLE + 1].astype(float)
        spread = sample.std(axis=0)
        scores = (features[item] - sample.mean(axis=0)) / np.where(spread > 0, spread, 1)
        return tuple(np.clip(scores / 2.5, -1, 1).tolist())


_CORNER = 8
_CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap


class Tile(QWidget):
    pressed = Signal()

    def __init__(self, *, clickable: bool = True) -> None:
        super().__init__()
        self.face: ItemImage | None = None
        self._marked = self._hovered = False
        self._fitted = QImage()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        if clickable:
            self.setMouseTracking(True)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_face(self, face: ItemImage | None, tip: str = "") -> None:
        if face is not self.face:
            self.face, self._fitted = face, QImage()
        if tip:
            describe(self, tip)
        else:
            self.setToolTip("")
        # A mouse that merely rests here must not point at one side.
        self._hovered = False
        self.mark(False)

    def mark(self, marked: bool) -> None:
        self._marked = marked
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.hasMouseTracking() and not self._hovered:
            self._hovered = True
            self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hovered = False
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.face and event.button() == Qt.MouseButton.LeftButton:
            self.pressed.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """The second click would answer the next question."""

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.face is None:
            return
        palette, frame = self.palette(), QRectF(self.rect()).adjusted(1.5, 1.5, -1.5, -1.5)
        outline = QPainterPath()
        outline.addRoundedRect(frame, _CORNER, _CORNER)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, palette.base())
            if self.face.picture is None:
                self._draw_profile(painter, self.face, frame.adjusted(6, 4, -6, -6))
            else:
                self._draw_picture(painter, self.face.picture)
            if self._marked or self._hovered:
                pen = QPen(palette.highlight(), 3 if self._marked else 1.5)
            else:
                pen = QPen(faded(palette.placeholderText().color().name(), 0.3), 1)
            painter.strokePath(outline, pen)

    def _draw_picture(self, painter: QPainter, picture: QImage) -> None:
        ratio, margin = self.devicePixelRatioF(), 2 * (_CORNER if self.height() > 120 else 4)
        room = (self.size() - QSize(margin, margin)) * ratio
        size = picture.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1))
        if self._fitted.size() != size:
            self._fitted = picture.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
        # Whole device pixels, so that the painter copies the picture and does not blur it.
        left, top = ((self.size() * ratio - size) / 2).toTuple()
        area = QRectF(left / ratio, top / ratio, size.width() / ratio, size.height() / ratio)
        painter.drawImage(area, self._fitted)

    def _draw_profile(self, painter: QPainter, face: ItemImage, area: QRectF) -> None:
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * min(max(min(area.width(), area.height()) / 130, 0.8), 2))
        painter.setFont(font)
        words = QRectF(area)
        if face.profile:
            words.setHeight(area.height() * 0.55)
        room = int(words.width() * max(0.7 * (words.height() // painter.fontMetrics().height()), 1))
        name = painter.fontMetrics().elidedText(face.name, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(words, _CENTRED, name)
        if not face.profile:
            return
        step = min(0.85 * area.width() / len(face.profile), 28)
        left = area.center().x() - step * len(face.profile) / 2
        middle, reach = area.top() + 0.74 * area.height(), min(0.2 * area.height(), 60)
        painter.fillRect(QRectF(left, middle - 0.5, step * len(face.profile), 1), QColor("gray"))
        for place, value in enumerate(face.profile):
            bar = QRectF(left + (place + 0.12) * step, middle, 0.76 * step, -value * reach)
            painter.fillRect(bar.normalized(), self.palette().highlight())
