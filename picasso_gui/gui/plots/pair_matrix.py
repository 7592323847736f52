"""A share for each pair of frames. Clicking a cell picks its two frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal

from picasso_gui.arrays import Floats, Ints
from picasso_gui.gui.plots.heat_map import HeatMap
from picasso_gui.gui.plots.pointer import Hover
from picasso_gui.gui.theme import Theme


class PairMatrix(HeatMap):
    picked = Signal(int, int)
    pointed_at = Signal(object)
    """The frames of the cell under the mouse; none, off the table."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "", "Frame", "Frame")
        self._frames: Ints = np.zeros(0, int)
        shades = pg.ColorMap(None, [theme.window, theme.bad])
        self._shades = shades.getLookupTable(nPts=61, mode="qcolor")
        self._rings = self.add(
            pg.ScatterPlotItem(size=9 * theme.scale, pen=self.pen(theme.text, 1.5), brush=None)
        )
        self._rings.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self.canvas.setCursor(Qt.CursorShape.PointingHandCursor)
        self.canvas.scene().sigMouseClicked.connect(self._pick)
        self.cross = self.add(pg.PlotCurveItem(pen=self.pen(theme.accent, 2), connect="pairs"))
        Hover(self).moved.connect(lambda spot: self.pointed_at.emit(self._pair_at(*spot) if spot else ()))
        self.note.say("◣ Input   ◥ Now. Click to see a pair.")

    def show_pairs(self, given: Floats, now: Floats, frames: Ints, top: float, chosen: Sequence[int]) -> None:
        """`given` goes below the diagonal and `now` above. `top` is the share with the deepest colour."""
        shares = np.where(np.tri(len(frames), dtype=bool), given, now)
        self._frames, last = frames, len(self._shades) - 1
        names = [f"{top * k / last:.0%}" for k in range(last + 1)]
        self.show_classes(np.ceil(shares * last / top), self._shades, names)
        ticks = {float(k): str(frames[k] + 1) for k in (0, len(frames) // 2, len(frames) - 1)}
        for side in ("left", "bottom"):
            self.name_cells(side, ticks)
        cells = np.interp(chosen, frames, np.arange(len(frames)))
        self._rings.setData(np.maximum(cells[1:], cells[:-1]), np.minimum(cells[1:], cells[:-1]))

    def point_out(self, frames: Sequence[int]) -> None:
        """Draw a line along the row and the column of each."""
        ends, x, y = [-0.5, len(self._frames) - 0.5], list[float](), list[float]()
        for frame in frames:
            cell = [float(np.interp(frame, self._frames, np.arange(len(self._frames))))] * 2
            x, y = x + ends + cell, y + cell + ends
        self.cross.setData(x, y)

    def _pair_at(self, x: float, y: float) -> tuple[int, ...]:
        cell = round(y), round(x)
        is_pair = min(cell) >= 0 and max(cell) < len(self._frames) and cell[0] != cell[1]
        return tuple(int(self._frames[k]) for k in cell) if is_pair else ()

    def _pick(self, event: Any) -> None:
        spot = self.view.mapSceneToView(event.scenePos())
        if pair := self._pair_at(spot.x(), spot.y()):
            self.picked.emit(*pair)
