"""PPM on pairwise differences: a simulation to watch, or the alignment of a user's measurements."""

from collections.abc import Mapping
from functools import cached_property

from PySide6.QtWidgets import QStackedLayout, QWidget

from picasso_gui.experiments.comparing import Traces
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.experiments.ppm_data import DataFrame
from picasso_gui.experiments.ppm_explanation import explain_node, explain_step
from picasso_gui.experiments.ppm_parameters import LESSON, PpmParameters
from picasso_gui.experiments.ppm_views import PpmFrame
from picasso_gui.gui.page import Page
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.ppm_data import DataView
from picasso_gui.gui.panels.ppm_focus import Focus
from picasso_gui.gui.panels.ppm_hands import Hands
from picasso_gui.gui.panels.ppm_simulation import SimulationView, traces_of
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets.scroller import room_of


class PpmPanel(Panel[PpmFrame | DataFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.simulation = SimulationView(self)
        self.pointed = Focus(self, self.simulation)
        self.hands = Hands(self, self.simulation, self.pointed)
        self._views = QStackedLayout(self)
        self._views.addWidget(self.simulation)

    @cached_property
    def own(self) -> DataView:
        """Built when a table is first shown, so that the panel opens sooner."""
        view = DataView(self.theme)
        view.node_changed.connect(self.explanation_changed)
        self._views.addWidget(view)
        return view

    @staticmethod
    def traces(frame: PpmFrame | DataFrame) -> Traces:
        return traces_of(frame.record, frame.problem) if isinstance(frame, PpmFrame) else {}

    @staticmethod
    def rival(parameters: PpmParameters, method: Mapping[str, object]) -> PpmParameters:
        return parameters.edited(**method, compare=False)

    def arrange(self) -> None:
        self.simulation.arrange(room_of(self))

    def show_frame(self, frame: PpmFrame | DataFrame) -> None:
        if isinstance(frame, DataFrame):
            self._views.setCurrentWidget(self.own)
            self.own.show_frame(frame)
        else:
            self._views.setCurrentWidget(self.simulation)
            self.simulation.show_frame(frame)
            self.pointed.show_frame(frame)
            self.hands.show_frame()

    def glide(self, previous: PpmFrame | DataFrame, frame: PpmFrame | DataFrame, blend: float) -> None:
        if isinstance(previous, PpmFrame) and isinstance(frame, PpmFrame) and self.hands.carried is None:
            # A dot that was dropped is there already.
            self.simulation.iterates.show_points(
                previous.points, frame.points, 1 if frame.stage == "edit" else blend
            )

    def explain(self, frame: PpmFrame | DataFrame) -> Explanation:
        if isinstance(frame, DataFrame):
            return explain_node(frame, self.own.node)
        return explain_step(frame, self.pointed.explained())


class PpmPage(Page[PpmParameters, PpmFrame | DataFrame]):
    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(name, parent)
        self.form.reset.clicked.disconnect()
        self.form.reset.clicked.connect(lambda: self.set_values(self.parameters.data_values()))

    def set_values(self, values: Mapping[str, object]) -> None:
        super().set_values(values or LESSON)

    def set_theme(self, theme: Theme) -> None:
        super().set_theme(theme)
        assert isinstance(self.panel, PpmPanel)
        self.panel.hands.held.connect(self.player.pause)


PANEL = PpmPanel
PAGE = PpmPage
