"""Turns drags, clicks and keys on a simulation into edits.

The variable, or pair, that the user points at, shown in every plot of a simulation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QToolButton

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.experiments.ppm.parameters import PpmEdit
from picasso_gui.experiments.ppm.views import PpmFrame, corners, points_of, row_at
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.ppm.simulation import SimulationView
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.pointer import Pointer
from picasso_gui.gui.widgets import Line, describe, tool_button

Pick = tuple[int, ...]
"""Nothing, a variable, or the pair (i, j)."""
_DRAG_DISTANCE = 5
"""In pixels: half the usual, because cells and dots are small."""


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
            pointer = self.pointers[plot] = Pointer(plot, drag_distance=_DRAG_DISTANCE)
            pointer.hovered.connect(partial(self._hover, plot))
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
        return self._current[0] if self._current else self.frame.details.default_variable

    @property
    def wrong(self) -> Bools:
        """The cells of the table that differ from the true difference."""
        problem = self.frame.problem
        truth = problem.truth[problem.table_variables]
        wrong: Bools = (problem.table - truth[:, None] + truth) % len(problem.p0) > 0
        return wrong

    def cell_of(self, pair: Pick) -> tuple[int, int] | None:
        """Where the table shows a pair, if it does and the pair is measured."""
        problem = self.frame.problem
        cell = _places(problem.table_variables, pair)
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

    def _under(self, plot: Plot, place: QPointF) -> Pick:
        view, problem = self._view, self.frame.problem
        if plot is view.iterates and (dot := view.iterates.dot_at(place)) is not None:
            return (dot,)
        if plot is view.weights and (cell := view.weights.cell_at(place)):
            return (int(problem.heat_map_variables[cell[1]]),)
        if plot is view.measurements and (cell := view.measurements.cell_at(place)):
            return tuple(problem.table_variables[list(cell)].tolist())
        return ()

    def _hover(self, plot: Plot, place: QPointF | None) -> None:
        if not self.ready:
            return
        now = ((), False) if place is None else (self._under(plot, place), plot is self._view.measurements)
        if now != (self._hovered, self._over_table):
            self._hovered, self._over_table = now
            self._changed()
            hand = (
                Qt.CursorShape.OpenHandCursor if plot is self._view.iterates else Qt.CursorShape.CrossCursor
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
        view.weights.mark([], _places(problem.heat_map_variables, pick))
        view.measurements.mark(
            _places(problem.table_variables, pick[:1]), _places(problem.table_variables, pick[-1:])
        )
        edited = any(edit.action in ("corrupt", "repair") for edit in problem.parameters.edits)
        veiled = self._over_table or edited or len(pick) == 2
        view.measurements.fade_cells(self.wrong & veiled)
        words = "Wrong ones are faint" * veiled
        if pick and pick[0] >= len(problem.table_variables):
            words = f"{_name(pick[0])} is not among these"
        elif cell := self.cell_of(pick):
            verdict = "wrong" if self.wrong[cell] else "right"
            words = f"{_name(pick[0])} − {_name(pick[1])} = {problem.table[cell]:.0f}: {verdict}"
        self.readout.set_text(words)


def _places(order: Ints, pick: Pick) -> list[int]:
    return [place for variable in pick for place in np.flatnonzero(order == variable).tolist()]


def _name(variable: int) -> str:
    return "x" + str(variable).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


_LINGER = 0.99
"""A run resumes this much of a frame before an edit, so that its caption can be read."""


class EditController(QObject):
    held = Signal()
    """A drag is under way, so the run should stand still."""

    def __init__(self, panel: Panel[Any], view: SimulationView, focus: Focus) -> None:
        super().__init__(view)
        self._panel, self._view, self._focus = panel, view, focus
        self.carried: Floats | None = None
        """The dots' places during a drag, and until the run shows its result."""
        self._to: tuple[float, float] | None = None
        self._painted: Bools | None = None
        for plot in (view.simplex, view.wheel):
            focus.pointers[plot].dragged.connect(self._carry)
            focus.pointers[plot].dropped.connect(self._drop)
        self._brush = focus.pointers[view.measurements]
        self._brush.clicked.connect(self._toggle)
        self._brush.dragged.connect(self._paint)
        self._brush.dropped.connect(self._finish_painting)
        describe(
            view.measurements.canvas,
            "Measurements",
            "Click to corrupt or repair. Drag corrupts; Shift+drag repairs.",
        )
        self.menu = QMenu(view)
        self._fill_menu()
        for plot in () if panel.theme.presenting else (view.simplex, view.wheel):
            button = tool_button("Meddle", lambda: None, "Move variables, and corrupt or repair measurements")
            button.setText("Meddle ▾")
            button.setMenu(self.menu)
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            plot.header.addWidget(button)

    def show_frame(self) -> None:
        if self._to is None:
            self.carried = None

    def _fill_menu(self) -> None:
        self._add("Pick the next variable i", "I", partial(self._pick_variable, 1))
        self._add("Pick the previous variable i", "Shift+I", partial(self._pick_variable, -1))
        self._add("Pick its next partner j", "J", partial(self._pick_partner, 1))
        self._add("Pick its previous partner j", "Shift+J", partial(self._pick_partner, -1))
        self.menu.addSeparator()
        self._add("Move the variable to another corner", "M", partial(self._move_on, "move"))
        self._add("Move its whole corner", "Shift+M", partial(self._move_on, "move corner"))
        self._toggling = self._add("Corrupt or repair the pair's measurement", "X", self._toggle)
        self._add("Corrupt all the variable's measurements", "C", partial(self._alter_all, "corrupt"))
        self._add("Repair all the variable's measurements", "Shift+C", partial(self._alter_all, "repair"))
        self.menu.addSeparator()
        self._undoing = self._add("Undo the last edit", "Ctrl+Z", self._undo)
        self.menu.aboutToShow.connect(partial(self._grey_out, True))
        self.menu.aboutToHide.connect(partial(self._grey_out, False))

    def _add(self, words: str, key: str, act: Callable[[], None]) -> QAction:
        action = self.menu.addAction(words)
        action.setShortcut(QKeySequence(key))
        action.setAutoRepeat(words.startswith("Pick"))
        action.triggered.connect(lambda: act() if self._focus.ready else None)
        self._view.addAction(action)
        return action

    def _grey_out(self, showing: bool) -> None:
        """Only while the menu shows: a key checks for itself."""
        self._toggling.setEnabled(not showing or (self._focus.ready and len(self._focus.picked) == 2))
        self._undoing.setEnabled(not showing or bool(self._panel.parameters.edits))

    def _edit(self, **edit: Any) -> None:
        frame, parameters = self._focus.frame, self._panel.parameters
        shown = frame.problem.parameters
        # The picture may still be that of another problem, whose variables mean nothing in the new one.
        if all(getattr(shown, name) == getattr(parameters, name) for name in shown.edits_depend_on):
            edits = (*parameters.edits, PpmEdit(step=frame.iteration, **edit))
            self._panel.edit(from_frame=frame.edit_frame - _LINGER, edits=edits)

    def _undo(self) -> None:
        if edits := self._panel.parameters.edits:
            self._panel.edit(from_frame=self._focus.frame.edit_frame - 1, edits=edits[:-1])

    def _carry(self, _: QPointF, place: QPointF) -> None:
        if not (self._focus.ready and self._focus.picked):
            return
        self.held.emit()
        frame, dot, plot = self._focus.frame, self._focus.picked[0], self._view.iterates
        x, y = np.clip(plot.unspread(dot, np.array(place.toTuple())), -10, 10).round(4).tolist()
        states = frame.states[: len(frame.points)]
        self._to, self.carried = (x, y), frame.points.copy()
        moved = states == states[dot] if self._focus.pointers[plot].shifted else dot
        self.carried[moved] = points_of(row_at(self._to, len(frame.problem.p0))[None], 0)[0]
        plot.show_points(self.carried, self.carried, 1)

    def _drop(self) -> None:
        to, self._to = self._to, None
        if to and self._focus.picked:
            action = "move corner" if self._focus.pointers[self._view.iterates].shifted else "move"
            self._edit(action=action, variable=self._focus.picked[0], to=to)

    def _paint(self, start: QPointF, end: QPointF) -> None:
        if not self._focus.ready:
            return
        self.held.emit()
        table, wrong = self._view.measurements, self._focus.wrong
        stroke = table.cells_in_stroke(start, end) & ~np.isnan(self._focus.frame.problem.table)
        if self._painted is not None and self._painted.shape == stroke.shape:
            stroke |= self._painted
        self._painted = stroke | stroke.T
        table.fade_cells(np.where(self._painted, not self._brush.shifted, wrong))

    def _finish_painting(self) -> None:
        painted, self._painted = self._painted, None
        if painted is None or painted.shape != self._view.measurements.shape:
            return
        cells = np.argwhere(np.tril(painted))
        if pairs := self._focus.frame.problem.table_variables[cells].tolist():
            self._focus.pick(())
            self._edit(action="repair" if self._brush.shifted else "corrupt", pairs=pairs)

    def _toggle(self, *_: QPointF) -> None:
        if self._focus.ready and (cell := self._focus.cell_of(self._focus.picked)):
            self._edit(action="repair" if self._focus.wrong[cell] else "corrupt", pairs=[self._focus.picked])

    def _alter_all(self, action: str) -> None:
        self._edit(action=action, variable=self._keep_variable())

    def _move_on(self, action: str) -> None:
        frame, variable = self._focus.frame, self._keep_variable()
        m = len(frame.problem.p0)
        x, y = corners(m)[(frame.states[variable] + m // 2) % m].tolist()
        self._edit(action=action, variable=variable, to=(round(x, 6), round(y, 6)))

    def _keep_variable(self) -> int:
        self._focus.pick((self._focus.variable,))
        return self._focus.variable

    def _pick_variable(self, way: int) -> None:
        picked = self._focus.picked
        self._focus.pick(((picked[0] + way) % len(self._focus.frame.points) if picked else 0,))

    def _pick_partner(self, way: int) -> None:
        """Only the table's variables have a measurement to show, so any other gives way to the first."""
        problem, picked = self._focus.frame.problem, self._focus.picked
        variable = self._focus.variable if self._focus.variable < len(problem.table_variables) else 0
        partners = problem.table_variables[
            ~np.isnan(problem.table[problem.table_variables == variable][0])
        ].tolist()
        if partners:
            place = partners.index(picked[1]) + way if picked[1:] and picked[1] in partners else 0
            self._focus.pick((variable, partners[place % len(partners)]))
            self._view.problem_cards.bring_up(self._view.measurements)
