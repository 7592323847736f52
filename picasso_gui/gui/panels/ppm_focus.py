"""The variable, or pair, that the user points at, shown in every plot of a simulation."""

from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QPointF, Qt

from picasso_gui.arrays import Bools, Ints
from picasso_gui.experiments.ppm_views import PpmFrame
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.ppm_simulation import SimulationView
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.pointer import Pointer
from picasso_gui.gui.widgets import Line

Pick = tuple[int, ...]
"""Nothing, a variable, or the pair (i, j)."""


class Focus(QObject):
    """What is hovered comes before what was clicked, which the panel's options keep."""

    frame: PpmFrame

    def __init__(self, panel: Panel[Any], view: SimulationView) -> None:
        super().__init__(view)
        self._panel, self._view = panel, view
        self._hovered: Pick = ()
        self._explained: Pick = ()
        self._over_table = False
        self.readout = Line(role="note")
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        view.measurements.header.addWidget(self.readout, 1)
        self.pointers: dict[Plot, Pointer] = {}
        for plot in (view.simplex, view.wheel, view.weights, view.measurements):
            pointer = self.pointers[plot] = Pointer(plot)
            pointer.hovered.connect(partial(self._hover, plot))
            pointer.left.connect(partial(self._hover, None, QPointF()))
            pointer.pressed.connect(partial(self._press, plot))

    @property
    def ready(self) -> bool:
        return hasattr(self, "frame")

    @property
    def picked(self) -> Pick:
        kept = self._panel.options.get("picked")
        return self._on_screen(tuple(kept)) if isinstance(kept, list) else ()

    @property
    def variable(self) -> int:
        return self._current[0] if self._current else self.frame.working.telling

    @property
    def wrong(self) -> Bools:
        """The cells of the table that differ from the true difference."""
        problem = self.frame.problem
        truth = problem.truth[problem.tabled]
        wrong: Bools = (problem.table - truth[:, None] + truth) % len(problem.p0) > 0
        return wrong

    def cell_of(self, pair: Pick) -> tuple[int, int] | None:
        """Where the table shows a pair, if it does and the pair is measured."""
        problem = self.frame.problem
        cell = _places(problem.tabled, pair)
        return (
            (cell[0], cell[1]) if len(cell) == 2 and not np.isnan(problem.table[cell[0], cell[1]]) else None
        )

    def show_frame(self, frame: PpmFrame) -> None:
        self.frame, self._explained = frame, ()
        self._mark()

    def pick(self, pick: Pick) -> None:
        self._panel.options["picked"], self._hovered = list(pick), ()
        self._changed()

    def explained(self) -> int:
        """The variable to explain, which is marked even if nobody picked it."""
        if not self._current:
            self._explained = (self.variable,)
            self._mark()
        return self.variable

    @property
    def _current(self) -> Pick:
        return self._on_screen(self._hovered) or self.picked

    def _on_screen(self, pick: Pick) -> Pick:
        dots = range(len(self.frame.points))
        return pick[:2] if all(type(each) is int and each in dots for each in pick) else ()

    def _under(self, plot: Plot | None, place: QPointF) -> Pick:
        view, problem = self._view, self.frame.problem
        if plot is view.iterates and (dot := view.iterates.dot_at(place)) is not None:
            return (dot,)
        if plot is view.weights and (cell := view.weights.cell_at(place)):
            return (int(problem.mapped[cell[1]]),)
        if plot is view.measurements and (cell := view.measurements.cell_at(place)):
            return tuple(problem.tabled[list(cell)].tolist())
        return ()

    def _hover(self, plot: Plot | None, place: QPointF) -> None:
        if not self.ready:
            return
        now = self._under(plot, place), plot is self._view.measurements
        if now != (self._hovered, self._over_table):
            self._hovered, self._over_table = now
            self._changed()
            if plot:
                hand = (
                    Qt.CursorShape.OpenHandCursor
                    if plot is self._view.iterates
                    else Qt.CursorShape.CrossCursor
                )
                plot.canvas.viewport().setCursor(hand if self._hovered else Qt.CursorShape.ArrowCursor)

    def _press(self, plot: Plot, place: QPointF) -> None:
        if self.ready:
            self.pick(self._under(plot, place))

    def _changed(self) -> None:
        self._explained = ()
        self._mark()
        self._panel.explanation_changed.emit()

    def _mark(self) -> None:
        view, problem, pick = self._view, self.frame.problem, self._current or self._explained
        view.iterates.ring({variable: _name(variable) for variable in pick})
        view.weights.mark([], _places(problem.mapped, pick))
        view.measurements.mark(_places(problem.tabled, pick[:1]), _places(problem.tabled, pick[-1:]))
        edited = any(edit.action in ("corrupt", "repair") for edit in problem.parameters.edits)
        veiled = self._over_table or edited or len(pick) == 2
        view.measurements.veil(self.wrong & veiled)
        words = "Wrong ones are faint" * veiled
        if pick and pick[0] >= len(problem.tabled):
            words = f"{_name(pick[0])} is not among these"
        elif cell := self.cell_of(pick):
            verdict = "wrong" if self.wrong[cell] else "right"
            words = f"{_name(pick[0])} − {_name(pick[1])} = {problem.table[cell]:.0f}: {verdict}"
        self.readout.say(words)


def _places(order: Ints, pick: Pick) -> list[int]:
    return [place for variable in pick for place in np.flatnonzero(order == variable).tolist()]


def _name(variable: int) -> str:
    return "x" + str(variable).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
