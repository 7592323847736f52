"""The Search panel: the items, the subspace posterior and the error."""

from picasso_gui.experiments.search import SearchFrame, SearchRun
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.item_map import ItemMap
from picasso_gui.gui.plots.posterior_bars import PosteriorBars
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import column, row


class SearchPanel(Panel[SearchFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.map = ItemMap(theme)
        self.bars = PosteriorBars(theme)
        self.errors = Curves(theme, "From estimate to target", "Answers", "Error (spreads)")
        self.setLayout(row((self.map, 3), (column((self.bars, 3), (self.errors, 2)), 2)))
        self._run: SearchRun | None = None

    def show_frame(self, frame: SearchFrame) -> None:
        run = frame.run
        if run is not self._run:
            self._run = run
            self.bars.set_subspaces(run.group_names, run.target_group, run.tau)
        self.map.show_frame(frame)
        self.bars.show_state(frame.posterior, frame.candidates, frame.scores)
        self.errors.show_curves({"Error": run.errors[: frame.answers + 1]}, steps=50)

    def glide(self, previous: SearchFrame, frame: SearchFrame, blend: float) -> None:
        self.map.glide(previous, frame, blend)
        self.bars.show_lengths(previous.posterior + blend * (frame.posterior - previous.posterior))


PANEL = SearchPanel
