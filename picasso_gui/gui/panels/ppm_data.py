"""A user's measurements, aligned: one piece at a time on a wheel, and what to look at again."""

import numpy as np
from PySide6.QtCore import QPointF, Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from picasso_gui.experiments.ppm_data import DataFrame
from picasso_gui.files.measurements.states import TURNS
from picasso_gui.gui.plots.listing import Listing
from picasso_gui.gui.plots.phase_wheel import PhaseWheel
from picasso_gui.gui.plots.pointer import Pointer
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import column, describe, row

_SIGNS = {"states": "", "degrees": "°", "radians": " rad"}


class DataView(QWidget):
    node_changed = Signal()

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._frame: DataFrame | None = None
        self.wheel = PhaseWheel(theme, "States", spread=0.03)
        self._hovered: int | None = None
        pointer = Pointer(self.wheel)
        pointer.hovered.connect(lambda place: self._hover(self._node_at(place)))
        pointer.left.connect(lambda: self._hover(None))
        pointer.clicked.connect(self._select)
        self.piece = QSpinBox(prefix="Piece ", minimum=1)
        describe(self.piece, "Piece", "Which piece is on the wheel. The largest is first.")
        self.piece.valueChanged.connect(self._show_piece)
        self.wheel.header.addWidget(self.piece)
        self.nodes = Listing("Nodes, least sure first")
        self.nodes.table.selectionModel().currentRowChanged.connect(self._find_node)
        self.disagreeing = Listing("Measurements that disagree")
        self.setLayout(row((self.wheel, 11), (column((self.nodes, 1), (self.disagreeing, 1)), 9)))

    @property
    def node(self) -> int:
        """The one under the pointer, or picked in the list, or else the least sure."""
        assert self._frame
        place = max(self.nodes.table.currentIndex().row(), 0)
        return int(self._frame.by_doubt[place]) if self._hovered is None else self._hovered

    def show_frame(self, frame: DataFrame) -> None:
        self._frame = frame

        def node(place: int) -> list[object]:
            name, state, sure, piece = frame.node(frame.by_doubt[place])
            return [name, _number(frame, state), f"{sure:.1%}", piece]

        def measurement(place: int) -> list[object]:
            *where, given, fitted = frame.measurement(frame.disagreeing[place])
            if turn := TURNS.get(frame.table.unit):  # In the given angle's own turn, so that the two compare.
                fitted += turn * round((given - fitted) / turn)
            return [*where, _number(frame, given), _number(frame, fitted)]

        headings = ["Node", _noun(frame), "Confidence", *["Piece"] * (frame.pieces > 1)]
        self.nodes.show_rows(headings, len(frame.states), node)
        self.disagreeing.show_rows(["Row", "i", "j", "Given", "Fitted"], len(frame.disagreeing), measurement)
        self.disagreeing.title.say(f"Measurements that disagree: {len(frame.disagreeing):,}")
        self.piece.setMaximum(frame.pieces)
        self.piece.setSuffix(f" of {frame.pieces:,}")
        self.piece.setVisible(frame.pieces > 1)
        self._show_piece()
        self._hover(None)

    def _find_node(self) -> None:
        place = self.nodes.table.currentIndex().row()
        if (frame := self._frame) and place >= 0:
            self.piece.setValue(int(frame.piece_of[frame.by_doubt[place]]))
            self._hover(None)

    def _node_at(self, place: QPointF) -> int | None:
        if not self._frame or (dot := self.wheel.dot_at(place)) is None:
            return None
        return int(np.flatnonzero(self._frame.piece_of == self.piece.value())[dot])

    def _select(self, place: QPointF) -> None:
        if self._frame and (node := self._node_at(place)) is not None:
            self.nodes.table.selectRow(int((self._frame.by_doubt == node).argmax()))

    def _hover(self, hovered: int | None) -> None:
        if frame := self._frame:
            self._hovered = hovered
            node, on_wheel = self.node, frame.piece_of == self.piece.value()
            names = {int(on_wheel[:node].sum()): frame.table.names[node][:24]} if on_wheel[node] else {}
            if names != self.wheel.ringed:
                self.wheel.ring(names)
                self.node_changed.emit()

    def _show_piece(self) -> None:
        if not (frame := self._frame):
            return
        nodes, table = np.flatnonzero(frame.piece_of == self.piece.value()), frame.table
        angles = 2 * np.pi / (table.m * table.step) * frame.positions[nodes]
        points = frame.confidence[nodes, None] * np.column_stack([np.sin(angles), np.cos(angles)])
        self.wheel.show_problem(table.m, frame.states[nodes], lambda state: _tick(frame, state))
        self.wheel.show_points(points, points, 1)
        self.wheel.title.say(f"{_noun(frame)}s, counted from “{table.names[nodes[0]]}”")
        spread = f", the rest with a spread of {frame.spread:.2g}{_SIGNS[table.unit]}"
        self.wheel.note.say(
            f"A dot is a node at its {_noun(frame).lower()}, and further out is surer. "
            "Pick a node in the list to find it. "
            f"About {1 - frame.clean:.1%} of the measurements look random{spread * (frame.spread > 0)}."
        )


def _noun(frame: DataFrame) -> str:
    return "State" if frame.table.unit == "states" else "Angle"


def _tick(frame: DataFrame, state: int) -> str:
    """Radians are kept short, to fit beside a small wheel."""
    value = frame.in_unit(state)
    return f"{value:.2f}" if frame.table.unit == "radians" else _number(frame, value)


def _number(frame: DataFrame, value: float) -> str:
    return f"{value:.4g}{_SIGNS[frame.table.unit]}"
