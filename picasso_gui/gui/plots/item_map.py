"""The items of a search in two dimensions, with the question and the posterior drawn over them."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetrics

from picasso_gui.arrays import Floats
from picasso_gui.experiments.search import SearchFrame, SearchRun
from picasso_gui.experiments.search_views import Belief
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme, faded

_MOST_NAMES = 30
_NOWHERE = np.empty((0, 2))


class ItemMap(Plot):
    """All subspaces in tiles until one is chosen; then that one alone."""

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Items", equal=True)
        self._items = self.add(Dots(theme, 4, still=True))
        self._particles = self.add(Dots(theme, 3))
        self._particles.set_colours([faded(theme.text, 0.55)])
        self._trail = self.add(pg.PlotCurveItem(pen=self.pen(faded(theme.good, 0.4)), antialias=True))
        self._line = self.add(pg.PlotCurveItem(pen=self.pen(theme.text, dashed=True), antialias=True))
        self._link = self.add(pg.PlotCurveItem(pen=self.pen(faded(theme.text, 0.4)), antialias=True))
        self._ellipses = {
            mass: self.add(pg.PlotCurveItem(pen=self.pen(theme.good, width), antialias=True))
            for mass, width in ((0.5, 1.2), (0.9, 2.4))
        }
        self._closer = self._marker("o", 13, theme.text, theme.surface)
        self._farther = self._marker("o", 12, theme.surface, theme.text)
        self._target = self._marker("star", 21, theme.bad, theme.surface)
        self._names = [self.text(anchor=(0.5, 0.5)) for _ in range(_MOST_NAMES)]
        self._scene: tuple[SearchRun, int | None] | None = None
        self._candidates = b""
        self._reach = np.zeros(4)
        self._zoomed = 1.0

    def _marker(self, symbol: str, size: float, fill: str, outline: str) -> pg.ScatterPlotItem:
        pen, size = self.pen(outline, 1.5), size * self.theme.scale
        return self.add(pg.ScatterPlotItem(symbol=symbol, size=size, brush=fill, pen=pen, antialias=True))

    def show_frame(self, frame: SearchFrame) -> None:
        run, subspace = frame.run, frame.subspace
        if self._scene != (run, subspace):
            self._scene, self._candidates = (run, subspace), b""
            self._name_tiles(run if subspace is None else None)
            if subspace is None:
                self._show_tiles(run)
            else:
                self._show_subspace(run, subspace)
        if subspace is None and self._candidates != frame.candidates.tobytes():
            self._candidates = frame.candidates.tobytes()
            self._fade_tiles(frame)
        places = run.atlas.tiled if subspace is None else run.atlas.flat
        in_view = subspace is None or frame.localising_answers
        pair = places[list(frame.pair)] if frame.pair and in_view else _NOWHERE
        self._link.setData(*pair.T)
        self._closer.setData(pos=pair[:1])
        self._farther.setData(pos=pair[1:])
        self._target.setData(pos=places[[run.target]] if subspace in (None, run.target_group) else _NOWHERE)
        self._line.setData(*self._bisector(frame.belief).T)
        outlines = [np.vstack([belief.ellipse(0.9), [np.nan, np.nan]]) for belief in frame.trail]
        self._trail.setData(*np.vstack([_NOWHERE, *outlines]).T, connect="finite")

    def glide(self, previous: SearchFrame, frame: SearchFrame, blend: float) -> None:
        belief = frame.belief and _between(previous.belief or frame.belief, frame.belief, blend)
        self._particles.set_points(belief.particles if belief else _NOWHERE)
        for mass, curve in self._ellipses.items():
            curve.setData(*(belief.ellipse(mass) if belief else _NOWHERE).T)
        zoomed = blend if previous.subspace is None else 1.0
        if frame.subspace is not None and zoomed != self._zoomed:
            # The chosen tile grows to fill the plot.
            atlas = frame.run.atlas
            corners = (_tile_corners(atlas.centres) - atlas.centres[frame.subspace]) / atlas.scales[
                frame.subspace
            ]
            self._look_at(corners + zoomed * (self._reach - corners))
            self._zoomed = zoomed

    def _show_tiles(self, run: SearchRun) -> None:
        self.title.say(f"{len(run.items):,} items in {len(run.group_names):,} subspaces")
        self.label_axes("", "")
        self.note.say(
            "Each subspace is drawn on its own first two principal components. Distances between "
            "subspaces mean nothing, so these pairs have no bisector."
        )
        self._show_key()
        self._items.set_size(3 if len(run.group_names) <= _MOST_NAMES else 2)
        self._items.set_points(run.atlas.tiled)
        self.view.setMouseEnabled(False, False)
        self._look_at(_tile_corners(run.atlas.centres))

    def _name_tiles(self, run: SearchRun | None) -> None:
        for label in self._names:
            label.hide()
        if run and len(run.group_names) <= _MOST_NAMES:
            metrics = QFontMetrics(self.small_font)
            room = int(27 * metrics.height() / (run.atlas.centres[:, 0].max() + 1))
            for label, name, (x, y) in zip(self._names, run.group_names, run.atlas.centres, strict=False):
                label.setText(metrics.elidedText(" ".join(name.split()), Qt.TextElideMode.ElideRight, room))
                label.setPos(x, y + 0.47)
                label.show()

    def _fade_tiles(self, frame: SearchFrame) -> None:
        series = self.theme.series
        palette = [faded(colour, opacity) for opacity in (0.08, 0.85) for colour in series]
        of_group = np.arange(len(frame.candidates)) % len(series) + len(series) * frame.candidates
        self._items.set_colours(palette, of_group[frame.run.items.group_index])

    def _show_subspace(self, run: SearchRun, subspace: int) -> None:
        points, colour = run.atlas.flat[run.items.members[subspace]], self.theme.colour(subspace)
        where = f" in subspace “{run.group_names[subspace]}”" * (len(run.group_names) > 1)
        self.title.say(f"{len(points):,} item{'s' * (len(points) > 1)}{where}")
        self.label_axes(
            *(
                f"Principal component {number} ({share:.0%} of variance)"
                for number, share in enumerate(run.atlas.shares[subspace], 1)
            )
        )
        self.note.say(
            "Ellipses: the posterior's marginal in this plane. Line: where the pair's bisecting "
            "hyperplane cuts the parallel plane through the posterior mean."
        )
        self._show_key(
            ("╌", self.theme.text, "bisector"),
            ("∴", self.theme.text, "particles"),
            ("◎", self.theme.good, "50%, 90%, trail"),
        )
        self._items.set_size(5 if len(points) <= 1500 else 3)
        self._items.set_colours([faded(colour, 0.8)])
        self._items.set_points(points)
        self.view.setMouseEnabled(True, True)
        low, high = [points[:, axis].min() for axis in (0, 1)], [points[:, axis].max() for axis in (0, 1)]
        self._reach, self._zoomed = 1.12 * np.array([np.minimum(low, -1), np.maximum(high, 1)]), 1.0
        self._look_at(self._reach)

    def _show_key(self, *more: tuple[str, str, str]) -> None:
        text = self.theme.text
        self.show_legend(
            ("★", self.theme.bad, "target"), ("●", text, "closer"), ("○", text, "farther"), *more
        )

    def _look_at(self, corners: Floats) -> None:
        self.view.setRange(QRectF(*corners[0].tolist(), *(corners[1] - corners[0]).tolist()), padding=0)

    def _bisector(self, belief: Belief | None) -> Floats:
        if belief is None or belief.bisector is None:
            return _NOWHERE
        normal, offset = np.split(belief.bisector / np.hypot(*belief.bisector[:2]), [2])
        along = 3 * np.abs(self._reach).max() * np.array([-normal[1], normal[0]])
        return np.array([offset * normal - along, offset * normal + along])


def _tile_corners(centres: Floats) -> Floats:
    return np.array([centres.min(axis=0) - 0.5, centres.max(axis=0) + np.array([0.5, 0.58])])


def _between(start: Belief, end: Belief, blend: float) -> Belief:
    return Belief(
        start.mean + blend * (end.mean - start.mean),
        start.root + blend * (end.root - start.root),
        start.particles + blend * (end.particles - start.particles),
        end.bisector,
    )
