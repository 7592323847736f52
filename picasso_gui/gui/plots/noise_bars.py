"""The noise distribution P₀ as bars to drag, beside the shift that is hardest to tell from it."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, Signal
from PySide6.QtGui import QMouseEvent

from picasso_gui.arrays import Floats
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.pointer import place_on
from picasso_gui.gui.theme import Theme, faded
from picasso_gui.ppm.differences.theory import nearest_shift

_MOST_TICKS = 9
_HEADROOM = 1.35


class NoiseBars(Plot):
    """No error is in the middle. `drawn` gives the heights for the errors 0 … m−1 when a drag ends."""

    drawn = Signal(object)

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Noise P₀", "Error (drag the bars)", "Chance")
        self._bars = self.add(pg.BarGraphItem(x=[0], height=[0], width=0.8, brush=faded(theme.accent, 0.75)))
        self._shifted = self.add(pg.PlotCurveItem(pen=self.pen(theme.colour(1), 2)))
        self._heights: Floats = np.ones(2)
        self._top = 1.0
        self._held: tuple[int, float] | None = None
        self.canvas.viewport().setCursor(Qt.CursorShape.SizeVerCursor)
        self.canvas.viewport().installEventFilter(self)

    @property
    def _errors(self) -> Floats:
        return np.arange(len(self._heights), dtype=float) - (len(self._heights) - 1) // 2

    def show_noise(self, p0: Floats) -> None:
        if self._held:
            return
        self._heights, self._top = p0.copy(), _HEADROOM * float(p0.max())
        errors = self._errors
        few = len(errors) <= _MOST_TICKS
        self.axis("bottom").setTicks([[(error, f"{error:g}") for error in errors]] if few else None)
        self.view.setRange(xRange=(errors[0] - 0.5, errors[-1] + 0.5), yRange=(0, self._top), padding=0.02)
        self._draw()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QMouseEvent):
            return False
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._drag_to(place_on(self, event.position().toPoint()))
        elif self._held:
            self._held = None
            self.drawn.emit(self._heights)
        return True

    def _drag_to(self, place: QPointF) -> None:
        """Set every bar since the last position, so that a quick stroke leaves no gaps."""
        errors = self._errors
        now = round(np.clip(place.x(), errors[0], errors[-1])), float(np.clip(place.y(), 0, self._top))
        before, self._held = self._held or now, now
        passed = np.linspace(now, before, abs(now[0] - before[0]) + 1)
        heights = self._heights.copy()
        heights[np.rint(passed[:, 0]).astype(int)] = passed[:, 1]
        if heights.any():
            self._heights = heights
            self._draw()

    def _draw(self) -> None:
        errors, heights = self._errors, self._heights
        kl_min, shift = nearest_shift(heights / heights.sum())
        order = errors.astype(int)
        # An outline keeps bars visible that are thinner than a pixel.
        self._bars.setOpts(x=errors, height=heights[order], pen=self.pen(self.theme.accent))
        edges = np.append(errors, errors[-1] + 1) - 0.5
        self._shifted.setData(edges, np.roll(heights, shift)[order], stepMode="center")
        nearest = f"nearest shift, {errors[order % len(order) == shift][0]:+g}: KL {kl_min:.3g}"
        self.show_legend(
            ("■", self.theme.accent, "P₀"), ("━", self.theme.colour(1), nearest.replace("inf", "∞"))
        )
