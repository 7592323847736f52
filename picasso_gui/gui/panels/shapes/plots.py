"""Each shape's error or confidence: the colour it earns, and a plot with a dot for each shape.

The cost of two shapes against the angle between them.
"""

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Signal

from picasso_gui.arrays import Floats, Ints
from picasso_gui.experiments.shapes import CLOSE_DEGREES, ShapesFrame
from picasso_gui.experiments.shapes.answers import ShapesSolution
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.plots.pointer import Pointer
from picasso_gui.gui.theme import Theme

_LEAST_DEGREES = 0.05


@dataclass(frozen=True)
class Measure:
    title: str
    axis: str
    limits: tuple[float, float]
    """Between the best, middle and worst grades."""
    grade_names: tuple[str, str, str]
    ticks: tuple[float, ...]

    def values(self, frame: ShapesFrame) -> Floats:
        return frame.errors if self is ERROR and frame.errors is not None else frame.confidence

    def grades(self, frame: ShapesFrame) -> Ints:
        """Places in `palette`. The first frame comes before any vote, so it has no confidence to show."""
        if self is CONFIDENCE and not frame.scored:
            return np.full(len(frame.rotations), 3)
        return np.digitize(self.values(frame), self.limits)

    def heights(self, values: Floats) -> Floats:
        return np.log10(np.maximum(values, _LEAST_DEGREES)) if self is ERROR else values


ERROR = Measure(
    "Angular error of each shape",
    "Error (°)",
    (CLOSE_DEGREES, 45),
    (f"within {CLOSE_DEGREES}°", f"{CLOSE_DEGREES}° to 45° off", "over 45° off"),
    (0.1, 1, 10, 180),
)
CONFIDENCE = Measure(
    "Confidence in each shape",
    "0 to 1",
    (0.8, 0.5),
    ("confidence over 0.8", "0.5 to 0.8", "under 0.5"),
    (0, 0.5, 1),
)


def palette(theme: Theme) -> list[str]:
    return [*theme.series[:3], theme.series[-1]]


class GradesPlot(Plot):
    minimum_lines = 5
    pointed_at = Signal(int)
    """The shape in whose column the mouse is, or −1."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "", key="grades")
        self._limit = self.add(pg.InfiniteLine(angle=0, pen=self.pen(theme.muted, dashed=True)))
        self._dots = self.add(Dots(theme, 6))
        self.pointer = self.add(pg.InfiniteLine(pen=self.pen(theme.accent, 2)))
        self.pointer.setZValue(-1)
        self.pointer.hide()
        self._count = 0
        Pointer(self).hovered.connect(self._hover)

    def point_out(self, number: int) -> None:
        self.pointer.setVisible(number >= 0)
        self.pointer.setValue(number + 1)

    def show_frame(self, measure: Measure, frame: ShapesFrame) -> None:
        self.title.set_text(measure.title)
        self.label_axes("Shape", measure.axis)
        heights = measure.heights(np.array(measure.ticks))
        self.axis("left").setTicks([list(zip(heights, map(str, measure.ticks), strict=True))])
        n = self._count = len(frame.rotations)
        self.axis("bottom").setTicks([[(k, str(k)) for k in range(1, n + 1)]] if n < 10 else None)
        self._limit.setValue(measure.heights(np.array(measure.limits))[0])
        self._dots.set_colours(palette(self.theme), measure.grades(frame))
        bottom = measure.heights(np.zeros(1))[0]
        self.view.setRange(xRange=(0.5, n + 0.5), yRange=(bottom, heights[-1]), padding=0.07)

    def glide(self, measure: Measure, previous: ShapesFrame, frame: ShapesFrame, blend: float) -> None:
        before, after = (measure.heights(measure.values(each)) for each in (previous, frame))
        numbers = np.arange(1, len(after) + 1)
        self._dots.set_points(np.column_stack([numbers, before + blend * (after - before)]))

    def _hover(self, place: QPointF | None) -> None:
        number = -1 if place is None else round(place.x()) - 1
        self.pointed_at.emit(number if 0 <= number < self._count else -1)


class CostPlot(Plot):
    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "", "Turn of B relative to A (degrees)", "Cost", key="costs")
        self.curve = self.add(pg.PlotCurveItem(pen=self.pen(theme.colour(0), 2), antialias=True))
        self.marker = self.add(pg.InfiniteLine(pen=self.pen(theme.colour(3), 2, dashed=True)))
        self.axis("bottom").setTicks([[(degrees, str(degrees)) for degrees in range(-180, 181, 90)]])
        self.view.setRange(xRange=(-180, 180), yRange=(0, 1), padding=0.06)
        self._pair: tuple[ShapesSolution, int, int] | None = None
        self._lowest = ""
        self._task = Job("costs", self)
        self._task.failed.connect(lambda error: self.title.set_text(str(error)))

    def show_pair(self, solution: ShapesSolution | None, first: int, second: int) -> None:
        pair = (solution, first, second) if solution else None
        if pair and pair == self._pair:
            return
        if not (pair and self._pair and pair[1:] == self._pair[1:]):
            self.curve.clear()
            self.set_numbers(None)
        self._pair, self._lowest = pair, ""
        self.marker.setVisible(bool(pair))
        if solution:
            self._task.start(lambda: solution.cost_curve(first, second), self._draw)
        else:
            self._task.cancel()
            self.title.set_text("Step forward to see the pair's cost")

    def mark(self, rotations: Floats) -> None:
        if self._pair:
            self.marker.setValue(self._pair[0].angle(rotations[list(self._pair[1:])]))
            self._entitle()

    def release(self) -> None:
        self._task.close()
        super().release()

    def _draw(self, curve: tuple[Floats, Floats]) -> None:
        degrees, costs = curve
        self.curve.setData(degrees, costs)
        columns = dict(zip(self.axis_labels, curve, strict=True))
        self.set_numbers(lambda: columns)
        self.view.setYRange(0, max(float(costs.max()), 1e-6), padding=0.06)
        self._lowest = f", lowest at {round(degrees[costs.argmin()])}°"
        self._entitle()

    def _entitle(self) -> None:
        self.title.set_text(f"Pair cost: now {round(self.marker.value())}°{self._lowest}")
