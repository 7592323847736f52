"""The cost of two shapes against the angle between them."""

import pyqtgraph as pg

from picasso_gui.arrays import Floats
from picasso_gui.experiments.shapes_solution import Solution
from picasso_gui.gui.jobs import Task
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.theme import Theme


class CostPlot(Plot):
    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "", "Turn of B relative to A (degrees)", "Cost")
        self.curve = self.add(pg.PlotCurveItem(pen=self.pen(theme.colour(0), 2), antialias=True))
        self.marker = self.add(pg.InfiniteLine(pen=self.pen(theme.colour(3), 2, dashed=True)))
        self.axis("bottom").setTicks([[(degrees, str(degrees)) for degrees in range(-180, 181, 90)]])
        self.view.setRange(xRange=(-180, 180), yRange=(0, 1), padding=0.06)
        self._pair: tuple[Solution, int, int] | None = None
        self._lowest = ""
        self._task = Task("costs", self)
        self._task.failed.connect(lambda error: self.title.say(str(error)))

    def show_pair(self, solution: Solution | None, first: int, second: int) -> None:
        pair = (solution, first, second) if solution else None
        if pair and pair == self._pair:
            return
        if not (pair and self._pair and pair[1:] == self._pair[1:]):
            self.curve.clear()
        self._pair, self._lowest = pair, ""
        self.marker.setVisible(bool(pair))
        if solution:
            self._task.start(lambda: solution.cost_curve(first, second), self._draw)
        else:
            self._task.cancel()
            self.title.say("Step forward to see the pair's cost")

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
        self.view.setYRange(0, max(float(costs.max()), 1e-6), padding=0.06)
        self._lowest = f", lowest at {round(degrees[costs.argmin()])}°"
        self._entitle()

    def _entitle(self) -> None:
        self.title.say(f"Pair cost: now {round(self.marker.value())}°{self._lowest}")
