"""One pointer for the map and the bars, moved by the mouse or the arrow keys.

The name and picture of what is pointed at, floating beside it.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPixmap
from PySide6.QtWidgets import QApplication, QFrame, QLabel, QWidget

from picasso_gui.experiments.base import Portrait
from picasso_gui.experiments.search.views import SearchFrame
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.panels.search.item_map import ItemMap
from picasso_gui.gui.panels.search.posterior_bars import PosteriorBars
from picasso_gui.gui.widgets import column, label
from picasso_gui.gui.widgets.pixels import rgb_image

_GAP = 16
_LINES_HIGH = 6


class Tip(QFrame):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("card")
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.picture, self.name, self.detail = QLabel(), label(role="title"), label(role="note")
        self.setLayout(column(self.picture, self.name, self.detail, spacing=2, margin=6))
        self._loader = Job("portrait", self)
        self._item: int | None = None
        self._beside = QPoint()
        self.hide()

    def tell(self, frame: SearchFrame, item: int | None, group: int, hint: str) -> None:
        """Of an item or, without one, of a subspace."""
        run = frame.run
        name = f"Subspace “{run.group_names[group]:.40}”"
        if item is None:
            details = [f"{len(run.items.members[group]):,} items, probability {frame.posterior[group]:.3g}"]
        else:
            name, details = f"{run.items.name(item):.60}", [name] * (len(frame.posterior) > 1)
        self.name.setText(name)
        self.detail.setText("\n".join(filter(None, [*details, hint])))
        self.detail.setVisible(bool(self.detail.text()))
        if item != self._item or self.isHidden():
            self._item = item
            self.picture.hide()
            self._loader.cancel()
            if item is not None and frame.portraits:
                self._loader.start(partial(frame.portraits.of, item), self._show_picture)

    def stand(self, host: QWidget, beside: QPoint) -> None:
        """Show within `host`, next to a point of it."""
        if self.parentWidget() is not host:
            self.setParent(host)
        self._beside = beside
        self._fit()
        self.show()
        self.raise_()

    def release(self) -> None:
        self._loader.close()

    def _show_picture(self, portrait: Portrait | None) -> None:
        if portrait and (pixels := portrait.pixels) is not None:
            image = rgb_image(pixels)
            side = round(_LINES_HIGH * self.fontMetrics().height() * self.devicePixelRatioF())
            image = image.scaled(
                side, side, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            image.setDevicePixelRatio(self.devicePixelRatioF())
            self.picture.setPixmap(QPixmap.fromImage(image.copy()))
            self.picture.show()
            self._fit()

    def _fit(self) -> None:
        self.adjustSize()
        if host := self.parentWidget():
            x, y = self._beside.x() + _GAP, self._beside.y() + _GAP
            if x + self.width() > host.width():
                x -= self.width() + 2 * _GAP
            if y + self.height() > host.height():
                y -= self.height() + 2 * _GAP
            self.move(max(x, 0), max(y, 0))


_REACH, _DROP_REACH, _STRIDE, _LONG_STRIDE = 14, 60, 8, 50
"""In pixels."""
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_KEYS = {*_ARROWS, Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape}


class Spot(NamedTuple):
    """An item, or with none the bar of a subspace."""

    group: int
    item: int | None = None


class SearchPointer(QObject):
    target_moved = Signal(int)
    answered = Signal(int)
    """The item chosen."""
    held = Signal()
    """The target has been picked up, so the run should stand still."""

    def __init__(self, item_map: ItemMap, bars: PosteriorBars, panel: QWidget) -> None:
        super().__init__(panel)
        self._map, self._bars, self._panel = item_map, bars, panel
        self._viewports = {plot.canvas.viewport(): plot for plot in (item_map, bars)}
        self.tip = Tip(panel)
        self.spot: Spot | None = None
        self._frame: SearchFrame | None = None
        self._pressed: tuple[QPoint, Spot] | None = None
        self._dragging = self._by_keys = False
        for viewport, plot in self._viewports.items():
            plot.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            plot.installEventFilter(self)
            viewport.installEventFilter(self)

    def show_frame(self, frame: SearchFrame) -> None:
        if self._frame and self._frame.run.items is not frame.run.items:
            self._let_go()
            self._map.show_frame(frame)
        self._frame = frame
        self._draw()

    def as_mapped(self, frame: SearchFrame) -> SearchFrame:
        """While the bar of a subspace that is out of view is pointed at, the map shows all the tiles."""
        if self.spot and self.spot.item is None and frame.subspace not in (None, self.spot.group):
            return replace(frame, subspace=None, belief=None, trail=())
        return frame

    def pick_up(self, plot: ItemMap | PosteriorBars) -> None:
        """Start the arrow keys at the target or, if that is out of view, at the best guess."""
        if not (frame := self._frame) or not plot.isVisible():
            return
        plot.setFocus()
        self._by_keys = True
        self.held.emit()
        start = frame.best if frame.run.target is None else frame.run.target
        spot = self._spot_of(start)
        if plot is self._bars:
            spot = Spot(spot.group)
        elif frame.subspace is not None and frame.subspace != spot.group:
            spot = self._spot_of(self._middle_of(frame.subspace))
        self._point(spot)

    def release(self) -> None:
        self._frame = None
        self.tip.release()
        self.tip.setParent(self._panel)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not self._frame:
            return False
        kind = event.type()
        if watched in self._viewports and isinstance(event, QMouseEvent):
            return self._mouse(event)
        if isinstance(event, QKeyEvent) and self._by_keys and event.key() in _KEYS:
            if kind == QEvent.Type.KeyPress:
                self._key(event)
            event.accept()  # Which keeps the key from the transport.
            return True
        if isinstance(event, QFocusEvent) and isinstance(watched, ItemMap | PosteriorBars):
            if event.lostFocus():
                self._let_go()
            elif event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason):
                self.pick_up(watched)
        elif kind == QEvent.Type.Hide or (kind == QEvent.Type.Leave and not (self._by_keys or self._pressed)):
            self._let_go()
        return False

    def _mouse(self, event: QMouseEvent) -> bool:
        """Whether the event is used up. The map pans with those that are not."""
        where, kind = event.globalPosition().toPoint(), event.type()
        if kind == QEvent.Type.MouseMove:
            if self._pressed and not self._dragging and self._is_target(self._pressed[1]):
                self._dragging = (
                    where - self._pressed[0]
                ).manhattanLength() >= QApplication.startDragDistance()
                if self._dragging:
                    self.held.emit()
            if self._pressed or not (event.buttons() or self._by_keys):
                self._point(self._spot_at(where))
            return self._pressed is not None
        if event.button() != Qt.MouseButton.LeftButton:
            return False
        if kind != QEvent.Type.MouseButtonRelease:
            self._by_keys, spot = False, self._spot_at(where)
            self._pressed = (
                (where, spot) if spot and (self._is_target(spot) or self._is_asked(spot)) else None
            )
            return self._pressed is not None
        if not self._pressed:
            return False
        pressed, spot, dragged = self._pressed[1], self._spot_at(where), self._dragging
        self._let_go()
        if spot and dragged:
            self._drop(spot)
        elif spot == pressed and self._is_asked(pressed):
            self.answered.emit(pressed.item)
        return True

    def _key(self, event: QKeyEvent) -> None:
        spot, frame = self.spot, self._frame
        if spot and frame and (direction := _ARROWS.get(event.key())):
            far = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            if spot.item is None:
                self._point(Spot((spot.group + sum(direction) * (10 if far else 1)) % len(frame.posterior)))
            else:
                stride = _LONG_STRIDE if far else _STRIDE
                self._point(self._spot_of(self._map.marks.neighbour(spot.item, direction, stride)))
            return
        self._let_go()
        if spot and frame and frame.can_move_target and event.key() != Qt.Key.Key_Escape:
            self._drop(spot)

    def _drop(self, spot: Spot) -> None:
        if not self._is_target(spot):
            self.target_moved.emit(self._middle_of(spot.group) if spot.item is None else spot.item)

    def _let_go(self) -> None:
        self._pressed, self._dragging, self._by_keys = None, False, False
        self._point(None)

    def _spot_at(self, where: QPoint) -> Spot | None:
        assert self._frame
        for viewport, plot in self._viewports.items():
            pixel = QPointF(viewport.mapFromGlobal(where))
            if not (plot.isVisible() and viewport.rect().contains(pixel.toPoint())):
                continue
            if plot is self._bars:
                group = self._bars.bar_at(pixel)
                return None if group is None else Spot(group)
            run, reach = self._frame.run, _REACH * plot.theme.scale
            # What can be clicked or dragged goes before the crowd around it.
            handles = (*self._frame.asking, *[run.target or 0] * self._frame.can_move_target)
            item = None if self._dragging else self._map.marks.item_at(pixel, reach, handles)
            if item is None:
                item = self._map.marks.item_at(pixel, _DROP_REACH if self._dragging else reach)
            return None if item is None else self._spot_of(item)
        return None

    def _spot_of(self, item: int) -> Spot:
        assert self._frame
        return Spot(int(self._frame.run.items.group_index[item]), item)

    def _middle_of(self, group: int) -> int:
        assert self._frame
        members = self._frame.run.items.members[group]
        return int(members[np.linalg.norm(self._frame.run.layout.flat[members], axis=1).argmin()])

    def _is_target(self, spot: Spot) -> bool:
        """Whether this is a target that can be moved, or its bar."""
        if not (self._frame and self._frame.can_move_target):
            return False
        return spot.group == self._frame.run.target_group and spot.item in (None, self._frame.run.target)

    def _is_asked(self, spot: Spot) -> bool:
        return self._frame is not None and spot.item in self._frame.asking

    def _point(self, spot: Spot | None) -> None:
        if spot == self.spot or not self._frame:
            self.spot = spot
            return
        subspace, self.spot = self.as_mapped(self._frame).subspace, spot
        if (mapped := self.as_mapped(self._frame)).subspace != subspace:
            self._map.show_frame(mapped)
            self._map.glide(mapped, mapped, 1)
        self._draw()

    def _draw(self) -> None:
        frame, spot = self._frame, self.spot
        if frame is None:
            return
        if spot and spot.item is not None and self._map.marks.pixel_of(spot.item) is None:
            spot = self.spot = None
            self._by_keys = False
        self._bars.highlight(spot and spot.group)
        self._map.highlight(spot.group if spot and spot.item is None else None)
        self._map.marks.ring(spot and spot.item)
        hint, cursor = self._offer(frame, spot)
        for viewport in self._viewports:
            viewport.setCursor(cursor)
        if spot is None:
            self.tip.hide()
            return
        plot = self._bars if spot.item is None else self._map
        pixel = self._bars.pixel_of(spot.group) if spot.item is None else self._map.marks.pixel_of(spot.item)
        self.tip.tell(frame, spot.item, spot.group, hint)
        self.tip.stand(plot, plot.canvas.viewport().mapTo(plot, (pixel or QPointF()).toPoint()))
        plot.setAccessibleDescription(f"{self.tip.name.text()}. {self.tip.detail.text()}")

    def _offer(self, frame: SearchFrame, spot: Spot | None) -> tuple[str, Qt.CursorShape]:
        """What can be done here, in words and as a cursor."""
        if self._dragging:
            return "Drop the target here", Qt.CursorShape.ClosedHandCursor
        if self._by_keys:
            enter = "Enter puts the target here\n" * frame.can_move_target
            return f"{enter}Arrows move, Esc leaves", Qt.CursorShape.ArrowCursor
        if spot and self._is_asked(spot):
            return "Click if this is the closest", Qt.CursorShape.PointingHandCursor
        if spot and self._is_target(spot):
            return "Drag to move the target", Qt.CursorShape.OpenHandCursor
        return "", Qt.CursorShape.ArrowCursor
