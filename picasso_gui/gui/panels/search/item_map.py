"""The items of a search in two dimensions, with the question and the posterior drawn over them.

What a person points at on the map of items, and the question that waits for them.
"""

from functools import partial
from itertools import groupby

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QFont, QFontMetrics

from picasso_gui.arrays import Floats, Ints
from picasso_gui.experiments.search.views import SHADES, Belief, JointState, SearchFrame, SearchRun
from picasso_gui.gui.plots.base import Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme, faded
from picasso_gui.gui.widgets.card import Columns
from picasso_gui.notes import count_of


class MapMarks:
    """Pixels are those of the plot's canvas."""

    def __init__(self, plot: Plot) -> None:
        self._plot, theme = plot, plot.theme
        self._items: Ints = np.empty(0, int)
        self._points: Floats = np.empty((0, 2))
        self._lit = plot.add(Dots(theme, 5, still=True))
        self._lit.setZValue(-1)
        self._asked = plot.add(
            pg.ScatterPlotItem(
                size=24 * theme.scale, brush=None, pen=plot.pen(theme.accent, 3), antialias=True
            )
        )
        self._ring = plot.add(
            pg.ScatterPlotItem(
                size=15 * theme.scale, brush=None, pen=plot.pen(theme.accent, 2), antialias=True
            )
        )
        self._numbers: list[pg.TextItem] = []

    def set_items(self, items: Ints, points: Floats) -> None:
        """The items in view, in rising order, and their places."""
        self._items, self._points = items, points

    def light(self, items: Ints, colour: str) -> None:
        self._lit.set_colours([colour])
        self._lit.set_points(self._points[self._rows(items)])

    def ring(self, item: int | None) -> None:
        self._ring.setData(pos=self._points[self._rows([] if item is None else [item])])

    def ask(self, items: tuple[int, ...]) -> None:
        """Ring the items of a question, each beside the number of its key."""
        while len(self._numbers) < len(items):
            self._numbers.append(self._number(len(self._numbers) + 1))
        self._asked.setData(pos=self._points[self._rows(list(items))])
        for place, number in enumerate(self._numbers):
            points = self._points[self._rows(list(items[place : place + 1]))]
            number.setVisible(bool(len(points)))
            if len(points):
                number.setPos(*points[0].tolist())

    def pixel_of(self, item: int) -> QPointF | None:
        """None if the item is out of view."""
        points = self._points[self._rows([item])]
        return self._plot.view.mapViewToScene(QPointF(*points[0].tolist())) if len(points) else None

    def item_at(self, pixel: QPointF, reach: float, among: tuple[int, ...] | None = None) -> int | None:
        """The nearest item within `reach` pixels."""
        rows = slice(None) if among is None else self._rows(list(among))
        right, down = self._offsets(pixel, rows)
        squares = right**2 + down**2
        if not len(squares) or squares.min() > reach**2:
            return None
        return int(self._items[rows][squares.argmin()])

    def neighbour(self, item: int, direction: tuple[int, int], stride: float) -> int:
        """The item that best lies `stride` pixels on, right and down; with none that way, the same."""
        right, down = self._offsets(self.pixel_of(item) or QPointF(), slice(None))
        along, across = right * direction[0] + down * direction[1], right * direction[1] + down * direction[0]
        costs = np.where(along > stride / 4, np.abs(along - stride) + 2 * np.abs(across), np.inf)
        return int(self._items[costs.argmin()]) if costs.min() < np.inf else item

    def _offsets(self, pixel: QPointF, rows: Ints | slice) -> tuple[Floats, Floats]:
        view, points = self._plot.view, self._points[rows]
        centre, (width, height) = view.mapSceneToView(pixel), view.viewPixelSize()
        return (points[:, 0] - centre.x()) / width, (centre.y() - points[:, 1]) / height

    def _rows(self, items: Ints | list[int]) -> Ints:
        rows = self._items.searchsorted(items).clip(0, len(self._items) - 1)
        return np.asarray(rows[self._items[rows] == items])

    def _number(self, number: int) -> pg.TextItem:
        theme, font = self._plot.theme, QFont(self._plot.small_font)
        font.setBold(True)
        text = pg.TextItem(str(number), color=theme.surface, fill=theme.accent, anchor=(-0.55, 1.1))
        text.setFont(font)
        return self._plot.add(text)


_MOST_NAMES = 30
_PATH_ANSWERS = 30
_OPACITIES = np.linspace(0.42, 1, SHADES) ** 2
_NOWHERE = np.empty((0, 2))


class ItemMap(Plot):
    """All subspaces in tiles until one is chosen or leads; then that one alone."""

    minimum_lines = 6

    def __init__(self, theme: Theme, *, narrow: bool = False) -> None:
        super().__init__(theme, "Items", equal=True, key="map")
        self._narrow, self._titles = narrow, ("Items", "Items")
        self._items = self.add(Dots(theme, 4, still=True))
        self._favourites = self.add(pg.ScatterPlotItem(pen=self.pen(theme.surface), antialias=True))
        self._particles = self.add(Dots(theme, 3))
        self._particles.set_colours([faded(theme.text, 0.55)])
        self._trail = self.add(pg.PlotCurveItem(pen=self.pen(faded(theme.good, 0.4)), antialias=True))
        self._line = self.add(pg.PlotCurveItem(pen=self.pen(theme.text, dashed=True), antialias=True))
        self._link = self.add(pg.PlotCurveItem(pen=self.pen(faded(theme.text, 0.4)), antialias=True))
        self._ellipses = {
            mass: self.add(pg.PlotCurveItem(pen=self.pen(theme.good, width), antialias=True))
            for mass, width in ((0.5, 1.2), (0.9, 2.4))
        }
        self._path = self.add(pg.PlotCurveItem(pen=self.pen(faded(theme.bad, 0.8), 1.5), antialias=True))
        self._closer = self._marker("o", 13, theme.text, theme.surface)
        self._farther = self._marker("o", 12, theme.surface, theme.text)
        self._target = self._marker("star", 21, theme.bad, theme.surface)
        self._names = [self.text(anchor=(0.5, 0.5)) for _ in range(_MOST_NAMES)]
        self.marks = MapMarks(self)
        self._target.setZValue(1)
        self._lit: int | None = None
        self._scene: tuple[SearchRun, int | None] | None = None
        self._candidates = b""
        self._in_view: Ints | slice = slice(None)
        self._reach = np.zeros(4)
        self._zoomed = 1.0

    def _marker(self, symbol: str, size: float, fill: str, outline: str) -> pg.ScatterPlotItem:
        pen, size = self.pen(outline, 1.5), size * self.theme.scale
        return self.add(pg.ScatterPlotItem(symbol=symbol, size=size, brush=fill, pen=pen, antialias=True))

    def show_frame(self, frame: SearchFrame) -> None:
        run, subspace = frame.run, frame.subspace
        if self._scene != (run, subspace):
            self.highlight(None)
            self._scene, self._candidates = (run, subspace), b""
            self._name_tiles(run if subspace is None else None)
            if subspace is None:
                self._show_tiles(run)
            else:
                self._show_subspace(run, subspace)
            self._explain(frame)
        self._entitle(frame)
        self.set_numbers(partial(_item_columns, frame))
        if frame.joint:
            self._shade(frame, frame.joint)
        elif subspace is None and self._candidates != frame.candidates.tobytes():
            self._candidates = frame.candidates.tobytes()
            self._fade_tiles(frame)
        self._show_favourites(frame)
        self._show_question(frame)
        self.marks.ask(frame.asking)
        self._target.setData(pos=_target_place(frame))
        self._path.setData(*_recent_path(frame).T, connect="finite")
        self._line.setData(*self._bisector(frame.belief).T)
        outlines = [np.vstack([belief.ellipse(0.9), [np.nan, np.nan]]) for belief in frame.trail]
        self._trail.setData(*np.vstack([_NOWHERE, *outlines]).T, connect="finite")

    def interpolate(self, previous: SearchFrame, frame: SearchFrame, blend: float) -> None:
        stayed = previous.subspace == frame.subspace
        belief = frame.belief and _between((stayed and previous.belief) or frame.belief, frame.belief, blend)
        self._particles.set_points(belief.particles if belief else _NOWHERE)
        for mass, curve in self._ellipses.items():
            curve.setData(*(belief.ellipse(mass) if belief else _NOWHERE).T)
        zoomed = 1.0 if stayed else blend
        if frame.subspace is not None and zoomed != self._zoomed:
            # The chosen tile grows to fill the plot.
            layout = frame.run.layout
            corners = (_tile_corners(layout.centres) - layout.centres[frame.subspace]) / layout.scales[
                frame.subspace
            ]
            self._look_at(corners + zoomed * (self._reach - corners))
            self._zoomed = zoomed

    def highlight(self, group: int | None) -> None:
        """Bring out one subspace's items, and dim the rest."""
        if self._scene and group != self._lit:
            self._lit = group
            self._items.setOpacity(1 if group is None else 0.2)
            members = np.empty(0, int) if group is None else self._scene[0].items.members[group]
            self.marks.light(members, self.theme.colour(group or 0))

    def set_narrow(self, narrow: bool) -> None:
        """Whether there is room for a short title only."""
        self._narrow = narrow
        self.title.set_text(self._titles[narrow])

    def _entitle(self, frame: SearchFrame) -> None:
        run, subspace, groups = frame.run, frame.subspace, len(frame.posterior)
        count = len(run.items if subspace is None else run.items.members[subspace])
        if subspace is None:
            where = f" in {groups:,} subspaces"
        elif frame.joint:
            where = f" in “{run.group_names[subspace]}”, which leads at {frame.posterior[subspace]:.0%}"
        else:
            where = f" in subspace “{run.group_names[subspace]}”"
        short = items = count_of(count, "item")
        if subspace is not None and groups > 1:
            short = f"{frame.posterior[subspace]:.0%} in “{run.group_names[subspace]}”"
        self._titles = items + where * (groups > 1), short
        self.set_narrow(self._narrow)

    def _explain(self, frame: SearchFrame) -> None:
        text, run = self.theme.text, frame.run
        key = [("★", self.theme.bad, "target")] * len(_target_place(frame))
        key += [("━", self.theme.bad, "its path")] * bool(run.path)
        key += [("●", text, "closer"), ("○", text, "farther")]
        if frame.subspace is None:
            note = "Each subspace is drawn on its own first two principal components. "
            if not frame.joint:
                note += "Distances between subspaces mean nothing, so these pairs have no bisector. "
        elif frame.joint:
            note = "Ellipses: the posterior's mean and covariance, if the target is in this subspace. "
        else:
            key += [("╌", text, "bisector"), ("∴", text, "particles")]
            note = (
                "Ellipses: the posterior's marginal in this plane. Line: where the pair's bisecting "
                "hyperplane cuts the parallel plane through the posterior mean. "
            )
        if frame.subspace is not None:
            key.append(("◎", self.theme.good, "50%, 90%, trail"))
        if frame.joint:
            note += "Probable items are stronger and larger. "
        if run.target_group is not None and frame.subspace not in (None, run.target_group):
            note += f"The target is out of view, in “{run.group_names[run.target_group]:.40}”."
        self.show_legend(*key)
        self.note.set_text(note.strip())

    def _show_question(self, frame: SearchFrame) -> None:
        shown = [] if frame.asking else list(frame.shown)
        closer = _places(frame, [] if frame.chosen is None or not shown else [shown.pop(frame.chosen)])
        farther = _places(frame, shown)
        links = [end for start in closer for other in farther for end in (start, other)]
        self._link.setData(*np.reshape(links, (-1, 2)).T, connect="pairs")
        self._closer.setData(pos=closer)
        self._farther.setData(pos=farther)

    def _shade(self, frame: SearchFrame, joint: JointState) -> None:
        series = self.theme.series
        colours = frame.run.items.group_index[self._in_view] % len(series)
        palette = [faded(colour, opacity) for opacity in _OPACITIES for colour in series]
        self._items.set_colours(palette, colours + len(series) * joint.shades[self._in_view])

    def _show_favourites(self, frame: SearchFrame) -> None:
        chances = frame.joint.top_items if frame.joint else {}
        items = _visible(frame, list(chances))
        self._favourites.setData(
            pos=_places(frame, items),
            size=[self.theme.scale * round(6 + 24 * chances[item] ** 0.5) for item in items],
            brush=[self.theme.colour(int(frame.run.items.group_index[item])) for item in items],
        )

    def _show_tiles(self, run: SearchRun) -> None:
        self.label_axes("", "")
        self._in_view = slice(None)
        self._items.set_size(3 if len(run.group_names) <= _MOST_NAMES else 2)
        self._items.set_points(run.layout.tiled)
        self.marks.set_items(np.arange(len(run.items)), run.layout.tiled)
        self.view.setMouseEnabled(False, False)
        self._look_at(_tile_corners(run.layout.centres))

    def _name_tiles(self, run: SearchRun | None) -> None:
        for label in self._names:
            label.hide()
        if run and len(run.group_names) <= _MOST_NAMES:
            metrics = QFontMetrics(self.small_font)
            room = int(27 * metrics.height() / (run.layout.centres[:, 0].max() + 1))
            for label, name, (x, y) in zip(self._names, run.group_names, run.layout.centres, strict=False):
                label.setText(metrics.elidedText(" ".join(name.split()), Qt.TextElideMode.ElideRight, room))
                label.setPos(x, y + 0.47)
                label.show()

    def _fade_tiles(self, frame: SearchFrame) -> None:
        series = self.theme.series
        palette = [faded(colour, opacity) for opacity in (0.08, 0.85) for colour in series]
        of_group = np.arange(len(frame.candidates)) % len(series) + len(series) * frame.candidates
        self._items.set_colours(palette, of_group[frame.run.items.group_index])

    def _show_subspace(self, run: SearchRun, subspace: int) -> None:
        self._in_view = run.items.members[subspace]
        points, colour = run.layout.flat[self._in_view], self.theme.colour(subspace)
        across, up = run.layout.shares[subspace]
        self.label_axes(f"PC 1 ({across:.0%} of variance)", f"PC 2 ({up:.0%})")
        self._items.set_size(5 if len(points) <= 1500 else 3)
        self._items.set_colours([faded(colour, 0.8)])
        self._items.set_points(points)
        self.marks.set_items(self._in_view, points)
        self.view.setMouseEnabled(True, True)
        low, high = [points[:, axis].min() for axis in (0, 1)], [points[:, axis].max() for axis in (0, 1)]
        self._reach, self._zoomed = 1.12 * np.array([np.minimum(low, -1), np.maximum(high, 1)]), 1.0
        self._look_at(self._reach)

    def _look_at(self, corners: Floats) -> None:
        self.view.setRange(QRectF(*corners[0].tolist(), *(corners[1] - corners[0]).tolist()), padding=0)

    def _bisector(self, belief: Belief | None) -> Floats:
        if belief is None or belief.bisector is None:
            return _NOWHERE
        normal, offset = np.split(belief.bisector / np.hypot(*belief.bisector[:2]), [2])
        along = 3 * np.abs(self._reach).max() * np.array([-normal[1], normal[0]])
        return np.array([offset * normal - along, offset * normal + along])


def _item_columns(frame: SearchFrame) -> Columns:
    """Each item in view, on the principal components of its own subspace."""
    run, items = frame.run, frame.run.items
    shown = np.arange(len(items)) if frame.subspace is None else items.members[frame.subspace]
    names = {} if items.names is None else {"Name": [items.names[item] for item in shown]}
    return {
        "Item": shown,
        **names,
        "Subspace": [run.group_names[group] for group in items.group_index[shown]],
        "Principal component 1 (spreads)": run.layout.flat[shown, 0],
        "Principal component 2 (spreads)": run.layout.flat[shown, 1],
    }


def _visible(frame: SearchFrame, items: list[int]) -> list[int]:
    return [item for item in items if frame.subspace in (None, frame.run.items.group_index[item])]


def _places(frame: SearchFrame, items: list[int]) -> Floats:
    layout = frame.run.layout
    return (layout.tiled if frame.subspace is None else layout.flat)[_visible(frame, items)]


def _target_place(frame: SearchFrame) -> Floats:
    run = frame.run
    listed = _places(frame, [] if run.target is None else [run.target])
    if run.unlisted_place is None or not len(listed):
        return listed
    scale = run.layout.scales[run.target_group] if frame.subspace is None else 1
    return np.asarray(listed + scale * (run.unlisted_place - run.layout.flat[run.target]))


def _recent_path(frame: SearchFrame) -> Floats:
    """Where a moving target has been, with a gap wherever that is out of view."""
    places = [
        _places(frame, [item]) for item, _ in groupby(frame.run.path[: frame.answers + 1][-_PATH_ANSWERS:])
    ]
    return np.vstack([_NOWHERE, *(place if len(place) else [np.nan, np.nan] for place in places)])


def _tile_corners(centres: Floats) -> Floats:
    return np.array([centres.min(axis=0) - 0.5, centres.max(axis=0) + np.array([0.5, 0.58])])


def _between(start: Belief, end: Belief, blend: float) -> Belief:
    return Belief(
        start.mean + blend * (end.mean - start.mean),
        start.root + blend * (end.root - start.root),
        start.particles + blend * (end.particles - start.particles),
        end.bisector,
    )
