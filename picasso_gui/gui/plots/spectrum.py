"""The largest eigenvalues of L: the signal's stand clear of the rest when recovery is easy."""

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme


class Spectrum(Plot):
    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Spectrum of L", "Rank", "Eigenvalue")
        self._dots = self.add(Dots(theme, 6))

    def show_values(self, values: Floats, signal: int) -> None:
        """`values` descend, and the truth accounts for `signal` of them."""
        ranks = np.arange(1, len(values) + 1)
        self._dots.set_colours([self.theme.muted, self.theme.accent], (ranks <= signal).astype(int))
        self._dots.set_points(np.column_stack([ranks, values]))
        heights = values.min(initial=0), values.max(initial=1e-6)
        self.view.setRange(xRange=(0, len(values) + 1), yRange=heights, padding=0.06)
        self.show_legend(
            ("●", self.theme.accent, f"the first m − 1 = {signal:,}"), ("●", self.theme.muted, "noise")
        )
