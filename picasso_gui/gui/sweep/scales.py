"""Where a value lies along an axis, and which values the axis names."""

from dataclasses import dataclass

import numpy as np

from picasso_gui.arrays import Floats

Ticks = list[tuple[float, str]]
_LEADING = ((6, (1,)), (3, (1, 3)), (1, (1, 2, 5)))
"""On an axis of more than so many decades, the digits that ticks start with."""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def is_geometric(values: Floats) -> bool:
    """Whether the values are spaced more evenly on a logarithmic axis than on a linear one."""
    if len(values) < 3 or values.min() <= 0:
        return False
    steps, ratios = np.diff(np.sort(values)), np.diff(np.log(np.sort(values)))
    return bool(ratios.std() * steps.mean() < steps.std() * ratios.mean())


@dataclass(frozen=True, eq=False)
class Scale:
    label: str
    values: Floats
    """The swept values; 0, 1, 2, … where they are not numbers."""
    names: tuple[str, ...]
    log: bool = False
    named: bool = False
    """Whether the values are only stand-ins for their names."""

    def place(self, values: Floats) -> Floats:
        if not self.log:
            return np.asarray(values, float)
        return np.log10(np.where(np.asarray(values) > 0, values, np.nan))

    def cell_place(self, values: Floats) -> Floats:
        """In cells, with the k-th swept value at k. Past the ends, the outer cells' spacing goes on."""
        knots, wanted = self.place(self.values), self.place(values)
        if len(knots) < 2:
            return np.where(wanted == knots[0], 0.0, np.nan)
        cells = np.argsort(knots)
        knots = knots[cells]
        below = np.clip(np.searchsorted(knots, wanted) - 1, 0, len(knots) - 2)
        share = (wanted - knots[below]) / np.diff(knots)[below]
        return np.asarray(cells[below] + share * np.diff(cells)[below], float)

    def cell_ticks(self, most: int) -> Ticks:
        stride = -(-len(self.names) // max(most, 1))
        return [(cell, self.names[cell]) for cell in range(0, len(self.names), stride)]


def log_ticks(low: float, high: float) -> Ticks:
    """Round values between 10^low and 10^high."""
    span = high - low
    leading = next((leads for decades, leads in _LEADING if span > decades), (1, 1.5, 2, 3, 4, 5, 7))
    powers = range(int(np.floor(low)), int(high) + 1, 1 + int(span // 8))
    values = [lead * 10.0**power for power in powers for lead in leading]
    return [(float(np.log10(value)), number(value)) for value in values if low <= np.log10(value) <= high]
