"""All the plots of one sweep, on screen and in an export."""

from functools import partial
from itertools import product

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGridLayout, QWidget

from picasso_gui.experiments.figures import theory_for
from picasso_gui.experiments.figures_theory import Lines
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.experiments.sweep_tally import Estimate, Point, Snapshot
from picasso_gui.gui.sweep import words
from picasso_gui.gui.sweep.colours import colours_of
from picasso_gui.gui.sweep.plots import BandPlot, MapPlot, Series, SweepPlot
from picasso_gui.gui.sweep.scales import Scale
from picasso_gui.gui.theme import Theme

Theory = dict[str, Lines]
"""By measure."""
_LOG_SPAN = 30
"""Means that differ by this factor are easier to read on a logarithmic axis."""


class Chart(QWidget):
    """Curves have a plot for each measure; heat maps, one for each measure and method."""

    hovered = Signal(str, object)
    clicked = Signal(str, object)
    """A measure and a `Point`, whose column is the step if the measure is a curve."""

    def __init__(self, theme: Theme, sweep: SweepParameters) -> None:
        super().__init__()
        self.sweep, self._theme = sweep, theme
        self._x, self._y = (axis and words.scale_of(sweep.panel, axis) for axis in (sweep.x, sweep.y))
        self.is_map = bool(sweep.x and sweep.y)
        methods, rows, _ = sweep.shape
        self._colours = colours_of(sweep) if rows == 1 else list(range(methods * rows))
        self.plots: dict[tuple[str, int], SweepPlot] = {}
        self._wanted = list(product(sweep.measures, range(len(sweep.methods) if self.is_map else 1)))
        count = len(self._wanted)
        self.columns = count if count < 3 else 2 if count < 5 else 3
        self.rows = -(-count // self.columns)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)

    def add_plot(self) -> bool:
        """Build the next plot, if one is left. One at a time keeps the window smooth."""
        if len(self.plots) == len(self._wanted):
            return False
        measure, method = self._wanted[len(self.plots)]
        name = words.measure_name(measure)
        plot: SweepPlot
        if self._x and self._y:
            title = self.sweep.methods[method].label + f": {name.lower()}" * (len(self.sweep.measures) > 1)
            plot = MapPlot(self._theme, title, self._x, self._y, name)
        else:
            plot = BandPlot(
                self._theme, name, self._x.label if self._x else words.step_name(self.sweep), name
            )
        plot.hovered.connect(partial(self._pass_on, "hovered", measure, method))
        plot.clicked.connect(partial(self._pass_on, "clicked", measure, method))
        self._grid.addWidget(plot, *divmod(len(self.plots), self.columns))
        self.plots[measure, method] = plot
        return True

    def show_snapshot(self, snapshot: Snapshot, theory: Theory, log: bool | None = None) -> None:
        """`log` is for the vertical axis of curves; None leaves it to the results."""
        for (measure, method), plot in self.plots.items():
            estimate, lines = snapshot.estimates[measure], theory.get(measure, {})
            if isinstance(plot, MapPlot):
                failed = np.zeros(estimate.mean.shape[1:], bool)
                for each, row, place in snapshot.failures:
                    failed[row, place] |= each == method
                plot.show_cells(estimate.mean[method].T, failed.T, _limits(estimate), lines)
            elif isinstance(plot, BandPlot):
                steps = Scale("", np.arange(estimate.mean.shape[2], dtype=float), ())
                is_log = _spans_decades(estimate, lines) if log is None else log
                series = self._series(estimate)
                plot.show_series(self._x or steps, series, lines, log=is_log, is_rate=estimate.is_rate)

    def _series(self, estimate: Estimate) -> list[Series]:
        rows = [f", {self._y.label} = {name}" for name in self._y.names] if self._y else [""]
        colours = map(self._theme.colour, self._colours)
        return [
            Series(method.label + suffix, next(colours), *(part[index, row] for part in estimate[:3]))
            for index, method in enumerate(self.sweep.methods)
            for row, suffix in enumerate(rows)
        ]

    def _pass_on(self, signal: str, measure: str, method: int, at: tuple[int, int] | None) -> None:
        point: Point | None = None
        if at:
            point = (method, at[1], at[0]) if self.is_map else (*divmod(at[0], self.sweep.shape[1]), at[1])
        getattr(self, signal).emit(measure, point)


def theory_by_measure(sweep: SweepParameters) -> Theory:
    return {measure: theory_for(sweep, measure) for measure in sweep.measures}


def _limits(estimate: Estimate) -> tuple[float, float]:
    """One colour scale for all methods."""
    known = estimate.mean[np.isfinite(estimate.mean)]
    if estimate.is_rate or not len(known):
        return 0, 1
    low, high = float(known.min()), float(known.max())
    return low, high if high > low else low + 1


def _spans_decades(estimate: Estimate, theory: Lines) -> bool:
    values = np.concatenate([estimate.mean.ravel(), *(line[1] for line in theory.values())])
    values = values[np.isfinite(values)]
    return not estimate.is_rate and len(values) > 0 and bool(0 < _LOG_SPAN * values.min() < values.max())
