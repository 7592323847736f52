"""A measure against the step number, growing as the run plays."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg

from picasso_gui.arrays import Floats
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme

# Smooth thick lines cost about 0.1 ms a point in software rendering.
_MOST_SMOOTH_POINTS = 150


class Curves(Plot):
    def __init__(self, theme: Theme, title: str, x: str, y: str) -> None:
        super().__init__(theme, title, x, y)
        self._lines: list[Any] = []
        self._heads = self.add(Dots(theme, 7))
        self._heads.setZValue(1)

    def show_curves(self, curves: Mapping[str, Floats], *, steps: int = 5, top: float | None = None) -> None:
        """Plot each named curve against 0, 1, 2, …. The axes reach at least `steps`, and `top` if given."""
        colours = [self.theme.colour(index) for index in range(len(curves))]
        while len(self._lines) < len(curves):
            self._lines.append(self.add(pg.PlotCurveItem(connect="finite")))
        for line in self._lines[len(curves) :]:
            line.clear()
        for line, colour, values in zip(self._lines, colours, curves.values(), strict=False):
            smooth = len(values) <= _MOST_SMOOTH_POINTS
            line.setData(
                np.asarray(values, float), pen=self.pen(colour, 2 if smooth else 1), antialias=smooth
            )
        heads = [(len(values) - 1, values[-1] if len(values) else np.nan) for values in curves.values()]
        self._heads.set_colours(colours, np.arange(len(colours)))
        self._heads.set_points(np.array(heads, float).reshape(-1, 2))
        if len(curves) > 1:
            self.show_legend(*(("━", colour, name) for colour, name in zip(colours, curves, strict=True)))
        else:
            self.show_legend()
        longest = max(map(len, curves.values()), default=0) - 1
        reach = steps if longest <= steps else _round_up(longest)
        if top is None:
            values = np.concatenate([[0.0], *curves.values()])
            top = _round_up(float(values[np.isfinite(values)].max()))
        self.view.setRange(xRange=(0, reach), yRange=(0, top), padding=0.04)


def _round_up(value: float) -> float:
    """The next round number, so that axes change rarely."""
    if value <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 1.5, 2, 3, 5, 7.5, 10, 15) if step * power >= value)
