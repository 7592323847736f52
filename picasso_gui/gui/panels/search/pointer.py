"""One pointer for the map and the bars, moved by the mouse or the arrow keys.

The name and picture of what is pointed at, floating beside it.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from picasso_gui.experiments.base import Portrait
from picasso_gui.experiments.search.views import SearchFrame
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.panels.search.item_map import ItemMap
from picasso_gui.gui.panels.search.posterior_bars import PosteriorBars
from picasso_gui.gui.plots.pointer import ArrowKeys, Pointer, focus_next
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
_LONG_STEP = 10
"""In bars."""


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
        self._pressed: Spot | None = None
        self._dragging = False
        self._mice = {plot: self._connect_mouse(plot) for plot in (item_map, bars)}
        self._keys = {plot: self._connect_keys(plot) for plot in (item_map, bars)}

    @property
    def _by_keys(self) -> bool:
        return any(keys.is_active for keys in self._keys.values())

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
        """Start the arrow keys on this plot."""
        focus_next([plot])

    def release(self) -> None:
        self._frame = None
        self.tip.release()
        self.tip.setParent(self._panel)

    def _connect_mouse(self, plot: ItemMap | PosteriorBars) -> Pointer:
        # A drag may end on the other plot, so spots are found from the position on the screen.
        mouse = Pointer(plot, accepts_press=lambda _: self._is_handle(self._spot_under(plot)))
        mouse.hovered.connect(lambda position: self._hover(None if position is None else plot))
        mouse.pressed.connect(lambda _: self._press(plot))
        mouse.dragged.connect(lambda *_: self._drag(plot))
        mouse.clicked.connect(lambda _: self._release(plot))
        mouse.dropped.connect(partial(self._release, plot))
        return mouse

    def _connect_keys(self, plot: ItemMap | PosteriorBars) -> ArrowKeys:
        keys = ArrowKeys(plot, _LONG_STEP)
        keys.moved.connect(partial(self._step, plot))
        keys.pressed.connect(self._enter)
        keys.left.connect(self._let_go)
        return keys

    def _hover(self, plot: ItemMap | PosteriorBars | None) -> None:
        if not self._by_keys:
            self._point(self._spot_under(plot) if plot else None)

    def _press(self, plot: ItemMap | PosteriorBars) -> None:
        self._stop_keys()
        self._pressed = self._spot_under(plot)

    def _drag(self, plot: ItemMap | PosteriorBars) -> None:
        if self._pressed and not self._dragging and self._is_target(self._pressed):
            self._dragging = True
            self.held.emit()
        self._point(self._spot_under(plot))

    def _release(self, plot: ItemMap | PosteriorBars) -> None:
        pressed, spot, dragged = self._pressed, self._spot_under(plot), self._dragging
        self._let_go()
        if spot and dragged:
            self._drop(spot)
        elif spot and spot == pressed and self._is_asked(spot):
            self.answered.emit(spot.item)

    def _step(self, plot: ItemMap | PosteriorBars, right: int, up: int) -> None:
        if not (frame := self._frame):
            self._stop_keys()
        elif not (self.spot and (right or up)):
            self.held.emit()
            self._point(self._first_spot(frame, plot))
            self._draw()  # The hint changes even if the mouse was on the same spot.
        elif self.spot.item is None:
            self._point(Spot((self.spot.group + right - up) % len(frame.posterior)))
        else:
            steps = abs(right + up)
            direction, stride = (right // steps, -up // steps), _LONG_STRIDE if steps > 1 else _STRIDE
            self._point(self._spot_of(self._map.marks.neighbour(self.spot.item, direction, stride)))

    def _first_spot(self, frame: SearchFrame, plot: ItemMap | PosteriorBars) -> Spot:
        """The keys start at the target or best guess or, if that is out of view, in the middle of the map."""
        spot = self._spot_of(frame.best if frame.run.target is None else frame.run.target)
        if plot is self._bars:
            return Spot(spot.group)
        if frame.subspace is not None and frame.subspace != spot.group:
            return self._spot_of(self._middle_of(frame.subspace))
        return spot

    def _enter(self) -> None:
        spot = self.spot
        self._stop_keys()
        if spot and self._frame and self._frame.can_move_target:
            self._drop(spot)

    def _stop_keys(self) -> None:
        for keys in self._keys.values():
            keys.stop()

    def _drop(self, spot: Spot) -> None:
        if not self._is_target(spot):
            self.target_moved.emit(self._middle_of(spot.group) if spot.item is None else spot.item)

    def _let_go(self) -> None:
        self._pressed, self._dragging = None, False
        self._stop_keys()
        self._point(None)

    def _spot_under(self, source: ItemMap | PosteriorBars) -> Spot | None:
        """The spot on either plot where `source` last saw the mouse."""
        if not self._frame:
            return None
        where = self._mice[source].screen_position.toPoint()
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

    def _is_handle(self, spot: Spot | None) -> bool:
        return spot is not None and (self._is_target(spot) or self._is_asked(spot))

    def _is_asked(self, spot: Spot) -> bool:
        return self._frame is not None and spot.item in self._frame.asking

    def _point(self, spot: Spot | None) -> None:
        if spot == self.spot or not self._frame:
            self.spot = spot
            return
        subspace, self.spot = self.as_mapped(self._frame).subspace, spot
        if (mapped := self.as_mapped(self._frame)).subspace != subspace:
            self._map.show_frame(mapped)
            self._map.interpolate(mapped, mapped, 1)
        self._draw()

    def _draw(self) -> None:
        frame, spot = self._frame, self.spot
        if frame is None:
            return
        if spot and spot.item is not None and self._map.marks.pixel_of(spot.item) is None:
            spot = self.spot = None
            self._stop_keys()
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
