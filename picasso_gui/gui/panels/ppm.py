"""PPM on pairwise differences: the iterates, the measurements, the error and the threshold."""

import math

import numpy as np
from PySide6.QtWidgets import QSizePolicy

from picasso_gui.arrays import Ints
from picasso_gui.experiments.ppm import PpmFrame, Problem, corners
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.gauge import Gauge
from picasso_gui.gui.plots.heat_map import HeatMap
from picasso_gui.gui.plots.simplex import Simplex, state_colours
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card, column, row


class PpmPanel(Panel[PpmFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.simplex = Simplex(theme, "Iterates")
        self.gauge = Gauge(theme)
        self.weights = HeatMap(theme, "Weights z", "Variables by true state", "State")
        self.measurements = HeatMap(theme, "Measurements", "j by true state", "i")
        self.errors = Curves(theme, "Misclassified, up to the offset", "Iteration", "Wrong (%)")
        self._problem: Problem | None = None
        threshold = Card("Threshold for exact recovery", self.gauge)
        threshold.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        left = column((self.simplex, 1), threshold)
        right = column((self.weights, 1), (self.measurements, 1), (self.errors, 1))
        self.setLayout(row((left, 3), (right, 2)))

    def show_frame(self, frame: PpmFrame) -> None:
        if frame.problem is not self._problem:
            self._problem = frame.problem
            self._show_problem(frame.problem)
            self._explain(frame.problem)
        self.weights.show_amounts(frame.weights.T, 0, 1)
        self.errors.show_curves({"wrong": 100 * frame.wrong / frame.problem.parameters.n})

    def glide(self, previous: PpmFrame, frame: PpmFrame, blend: float) -> None:
        self.simplex.show_points(previous.points, frame.points, blend)

    def _show_problem(self, problem: Problem) -> None:
        m, truth = problem.parameters.m, problem.truth
        self.simplex.show_problem(corners(m), truth[problem.dotted])
        self.weights.name_cells("bottom", _block_names(truth[problem.mapped], 10))
        self.weights.name_cells("left", _block_names(np.arange(m), 4))
        self.measurements.show_classes(problem.table, state_colours(self.theme, m), list(map(str, range(m))))
        self.measurements.name_cells("bottom", _block_names(truth[problem.tabled], 10))
        self.measurements.name_cells("left", _block_names(truth[problem.tabled], 4))

    def _explain(self, problem: Problem) -> None:
        n, m, pi0 = problem.parameters.n, problem.parameters.m, problem.parameters.pi0
        for card, title, shown in (
            (self.simplex, "Iterates in the simplex", problem.dotted),
            (self.weights, "Weights z", problem.mapped),
            (self.measurements, "Measured xᵢ − xⱼ", problem.tabled),
        ):
            card.title.say(title + f" ({len(shown):,} of {n:,} variables)" * (len(shown) < n))
        remark = {2: " Height means nothing.", 3: ""}.get(
            m, " Seen flat, different weights can share a place."
        )
        self.simplex.note.say(
            "A dot is a variable, coloured by its true state. Piles are spread and the outside is shrunk."
            + remark
        )
        limit, formula = problem.threshold
        self.gauge.show_value(
            pi0 / limit, f"π₀ = {pi0:.3g}: {pi0 / limit:.2f}× the threshold", f"{formula} = {limit:.3g}"
        )


def _block_names(states: Ints, most: int) -> dict[float, str]:
    """The middle of each run of equal states, thinned to `most` labels."""
    values, firsts, counts = np.unique(states, return_index=True, return_counts=True)
    blocks = list(zip((firsts + (counts - 1) / 2).tolist(), map(str, values), strict=True))
    return dict(blocks[:: math.ceil(len(blocks) / most)])


PANEL = PpmPanel
