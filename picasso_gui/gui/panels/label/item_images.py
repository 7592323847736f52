"""The items' pictures: a thread-safe cache that loads them ahead of need, and the tile that draws one."""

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
from picasso_gui.gui.widgets import set_name_and_tooltip
from picasso_gui.gui.widgets.pixels import rgb_image

# These values were set by hand. `python -m benchmarks label` times a key press to the next pictures.
_CACHE_BYTES, _MIN_CACHED = 256 * 2**20, 32
"""The memory that a cache may use, and the number of pictures that it keeps even if they need more."""
_SLOW_LOAD_SECONDS = 0.005
"""Pictures that load faster than this are not prefetched."""
_PROFILE_BARS, _PROFILE_SAMPLE, _PROFILE_MAX_Z = 24, 2000, 2.5
"""An item with no picture is drawn as a profile: a bar chart of its standardised features.

These are the maximum number of bars, the number of items sampled for each feature's mean and standard
deviation, and the z-score at which a bar has its full height.
"""
_CORNER_RADIUS = 8


@dataclass(frozen=True, eq=False)
class ItemImage:
    item: int
    name: str
    picture: QImage | None
    profile: tuple[float, ...] = ()
    """For an item with no picture: the z-scores of its first features, scaled to [−1, 1]."""
    load_error: str = ""
    """Why its picture cannot be shown. No question is asked about such an item."""


def picture_side(widget: QWidget, choices: int) -> int:
    """Return the largest width, in device pixels, that one of `choices` pictures can have on this screen."""
    pixels = widget.screen().size().width() * widget.devicePixelRatioF()
    return round(pixels * (0.45 if choices <= 4 else 0.28))


class ImageCache:
    """A least-recently-used cache of pictures that are at most `side` pixels across."""

    def __init__(self, catalogue: Catalogue, side: int) -> None:
        self._catalogue, self._side = catalogue, side
        self.is_slow = False
        """Whether a picture has taken long enough to be worth prefetching."""
        self._capacity = max(_CACHE_BYTES // (4 * side * side), _MIN_CACHED)
        self._futures: dict[int, Future[ItemImage]] = {}
        """The least recently used item comes first."""
        self._lock = threading.Lock()
        # These are pools, not `Job`s, because pictures load in parallel and are requested off the GUI thread.
        self._urgent_pool = ThreadPoolExecutor(4, "picasso-pictures")
        self._prefetch_pool = ThreadPoolExecutor(2, "picasso-pictures-ahead")

    def images(self, items: Iterable[int]) -> tuple[ItemImage, ...]:
        """Load these items and wait for them. Prefetches that have not begun are cancelled."""
        with self._lock:
            self._futures = {item: future for item, future in self._futures.items() if not future.cancel()}
            wanted = [self._request(item, self._urgent_pool) for item in items]
        return tuple(future.result() for future in wanted)

    def prefetch(self, items: Iterable[int]) -> None:
        """Start loading these items in the background."""
        for item in items:
            with self._lock:
                self._request(item, self._prefetch_pool)

    def close(self) -> None:
        for pool in (self._prefetch_pool, self._urgent_pool):
            pool.shutdown(cancel_futures=True)

    def _request(self, item: int, pool: ThreadPoolExecutor) -> Future[ItemImage]:
        future = self._futures.pop(item) if item in self._futures else pool.submit(self._load, item)
        self._futures[item] = future
        if len(self._futures) > self._capacity:
            del self._futures[next(iter(self._futures))]
        return future

    def _load(self, item: int) -> ItemImage:
        name = str(self._catalogue.names[item])
        start = time.perf_counter()
        try:
            pixels = self._catalogue.picture(item, self._side)
        except (InputError, OSError) as error:
            return ItemImage(item, name, None, load_error=error_message(error))
        self.is_slow |= time.perf_counter() - start > _SLOW_LOAD_SECONDS
        if pixels is not None:
            return ItemImage(item, name, rgb_image(pixels))
        if (features := self._catalogue.features) is None:
            return ItemImage(item, name, None, load_error=f"{name} cannot be read any more.")
        features = features[:, :_PROFILE_BARS]
        sample = features[:: len(features) // _PROFILE_SAMPLE + 1].astype(float)
        deviation = sample.std(axis=0)
        z_scores = (features[item] - sample.mean(axis=0)) / np.where(deviation > 0, deviation, 1)
        return ItemImage(item, name, None, tuple(np.clip(z_scores / _PROFILE_MAX_Z, -1, 1).tolist()))


class ItemTile(QWidget):
    """Draws one item: its picture or, if it has none, its name and a bar for each feature.

    It handles the mouse itself, because `Pointer` would report a double click as two presses.
    """

    pressed = Signal()

    def __init__(self, *, clickable: bool = True) -> None:
        super().__init__()
        self.image: ItemImage | None = None
        self._marked = self._hovered = False
        self._scaled = QImage()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        if clickable:
            self.setMouseTracking(True)
            self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_image(self, image: ItemImage | None, tip: str = "") -> None:
        if image is not self.image:
            self.image, self._scaled = image, QImage()
        if tip:
            set_name_and_tooltip(self, tip)
        else:
            self.setToolTip("")
        # Highlight only after the mouse moves, so that a still mouse does not bias the choice.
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
        if self.image and event.button() == Qt.MouseButton.LeftButton:
            self.pressed.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore the second click of a double click, which would answer the next question."""

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image is None:
            return
        palette, frame = self.palette(), QRectF(self.rect()).adjusted(1.5, 1.5, -1.5, -1.5)
        outline = QPainterPath()
        outline.addRoundedRect(frame, _CORNER_RADIUS, _CORNER_RADIUS)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, palette.base())
            if self.image.picture is None:
                self._draw_profile(painter, self.image, frame.adjusted(6, 4, -6, -6))
            else:
                self._draw_picture(painter, self.image.picture)
            if self._marked or self._hovered:
                pen = QPen(palette.highlight(), 3 if self._marked else 1.5)
            else:
                pen = QPen(faded(palette.placeholderText().color().name(), 0.3), 1)
            painter.strokePath(outline, pen)

    def _draw_picture(self, painter: QPainter, picture: QImage) -> None:
        ratio, margin = self.devicePixelRatioF(), 2 * (_CORNER_RADIUS if self.height() > 120 else 4)
        room = (self.size() - QSize(margin, margin)) * ratio
        size = picture.size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(1, 1))
        if self._scaled.size() != size:
            self._scaled = picture.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
        # Align to whole device pixels, so that the painter copies the picture without resampling it.
        left, top = ((self.size() * ratio - size) / 2).toTuple()
        area = QRectF(left / ratio, top / ratio, size.width() / ratio, size.height() / ratio)
        painter.drawImage(area, self._scaled)

    def _draw_profile(self, painter: QPainter, image: ItemImage, area: QRectF) -> None:
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * min(max(min(area.width(), area.height()) / 130, 0.8), 2))
        painter.setFont(font)
        name_area = area.adjusted(0, 0, 0, -0.45 * area.height()) if image.profile else area
        lines = name_area.height() // painter.fontMetrics().height()
        room = int(name_area.width() * max(0.7 * lines, 1))  # Word wrapping leaves lines partly empty.
        name = painter.fontMetrics().elidedText(image.name, Qt.TextElideMode.ElideMiddle, room)
        painter.drawText(name_area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, name)
        if not image.profile:
            return
        step = min(0.85 * area.width() / len(image.profile), 28)
        left = area.center().x() - step * len(image.profile) / 2
        middle, reach = area.top() + 0.74 * area.height(), min(0.2 * area.height(), 60)
        painter.fillRect(QRectF(left, middle - 0.5, step * len(image.profile), 1), QColor("gray"))
        for index, value in enumerate(image.profile):
            bar = QRectF(left + (index + 0.12) * step, middle, 0.76 * step, -value * reach)
            painter.fillRect(bar.normalized(), self.palette().highlight())
