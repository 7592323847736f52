"""One bar a subspace, with the thresholds τ and 1 − τ."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter
from PySide6.QtWidgets import QGraphicsRectItem

from picasso_gui.arrays import Bools, Floats
from picasso_gui.experiments.search.views import SearchFrame, SearchRun
from picasso_gui.gui.plots.base import Layer, Plot
from picasso_gui.gui.plots.dots import Dots
from picasso_gui.gui.theme import Theme, faded
from picasso_gui.gui.widgets.card import Columns

_MOST_NAMES = 12
_MOST_BARS = 400
_FADED = 0.25


def _stretched(probability: Floats | float) -> Floats:
    """The arcsine scale, on which 1% and 99% stand clear of the ends."""
    return np.asarray(np.arcsin(np.sqrt(np.clip(probability, 0, 1))) * 2 / np.pi)


class _Bars(Layer):
    def __init__(self) -> None:
        super().__init__()
        self.bars: list[tuple[int, float, QColor]] = []

    def paint(self, painter: QPainter, *_: object) -> None:
        pixel = painter.transform().inverted()[0].mapRect(QRectF(0, 0, 1, 1)).height()
        thickness = max(min(0.72, 44 * pixel), 2 * pixel)
        for place, length, colour in self.bars:
            painter.fillRect(QRectF(0, place - thickness / 2, length, thickness), colour)


class PosteriorBars(Plot):
    minimum_lines = 5

    def __init__(self, theme: Theme) -> None:
        super().__init__(theme, "Which subspace?", "Probability (ends stretched)", "Subspace", key="bars")
        self.view.invertY()
        ticks = [(float(_stretched(share)), f"{share:.0%}") for share in (0, 0.2, 0.5, 0.8, 1)]
        self.axis("bottom").setTicks([ticks[::2], ticks[1::2]])  # The second are dropped when crowded.
        self._band = self.add(QGraphicsRectItem())
        self._band.setBrush(faded(theme.accent, 0.18))
        self._band.setPen(self.pen(faded(theme.accent, 0.18)))
        self._band.hide()
        self._bars = self.add(_Bars())
        self._scores = self.add(Dots(theme, 6))
        self._scores.set_colours([theme.text])
        self._thresholds = self.add(pg.PlotCurveItem(pen=self.pen(theme.muted, dashed=True), connect="pairs"))
        self._names: Sequence[str] = ()
        self._named: list[int] = []
        self._run: SearchRun | None = None
        self._target: int | None = None
        self._candidates: Bools = np.empty(0, bool)
        self._colours = [(faded(colour, _FADED), QColor(colour)) for colour in theme.series]

    def show_frame(self, frame: SearchFrame) -> None:
        self.setVisible(len(frame.posterior) > 1)
        if (run := frame.run) is not self._run:
            self._run = run
            self.set_subspaces(run.group_names, run.target_group, run.tau)
            key = [("★", self.theme.text, "holds the target")] * (run.target is not None)
            key += [("●", self.theme.text, "wins / T")] * (frame.scores is not None)
            key += [("┆", self.theme.muted, "τ, 1 − τ")] * (run.tau is not None)
            key += [("■", self._colours[0][0].name(QColor.NameFormat.HexArgb), "eliminated")] * (
                not frame.joint
            )
            self.show_legend(*key)
        self.show_state(frame.posterior, frame.candidates, frame.scores)
        self.set_numbers(partial(_subspace_columns, frame))

    def interpolate(self, previous: SearchFrame, frame: SearchFrame, blend: float) -> None:
        self.show_lengths(previous.posterior + blend * (frame.posterior - previous.posterior))

    def highlight(self, place: int | None) -> None:
        self._band.setVisible(place is not None)
        if place is not None:
            self._band.setRect(-1, place - 0.5, 3, 1)
        self.canvas.viewport().update()  # A partial repaint can leave the last band behind.

    def bar_at(self, pixel: QPointF) -> int | None:
        """The bar in whose row a pixel of the canvas lies."""
        place = round(self.view.mapSceneToView(pixel).y())
        return place if 0 <= place < len(self._names) else None

    def pixel_of(self, place: int) -> QPointF:
        return QPointF(self.view.mapViewToScene(QPointF(0.3, place)))

    def set_subspaces(self, names: Sequence[str], target: int | None, tau: float | None) -> None:
        self._names, self._target, self._named = names, target, []
        ends = (-0.6, len(names) - 0.4)
        self.view.setRange(xRange=(-0.07, 1.1), yRange=ends, padding=0)
        lines = _stretched(np.array([] if tau is None else [tau, tau, 1 - tau, 1 - tau]))
        self._thresholds.setData(lines, np.resize(ends, len(lines)))

    def show_state(self, posterior: Floats, candidates: Bools, scores: Floats | None) -> None:
        self._candidates = candidates
        self._scores.set_size(6 if len(posterior) <= 3 * _MOST_NAMES else 3)
        self._scores.set_points(
            np.empty((0, 2)) if scores is None else np.column_stack([_stretched(scores), range(len(scores))])
        )
        self._name_bars(int(posterior.argmax()))

    def show_lengths(self, posterior: Floats) -> None:
        # Beyond a few hundred, bars share their pixels, and the longest are the ones seen.
        places = posterior.argsort()[-_MOST_BARS:]
        colours = self._colours
        bars = [
            (place, length, colours[place % len(colours)][bool(self._candidates[place])])
            for place, length in zip(places.tolist(), _stretched(posterior[places]).tolist(), strict=True)
        ]
        if bars != self._bars.bars:
            self._bars.bars = bars
            self._bars.update()

    def _name_bars(self, leader: int) -> None:
        """Every bar if there is room; otherwise the target's, the leader, and others that keep clear."""
        count = len(self._names)
        named = [] if self._target is None else [self._target]
        for place in (leader, *range(0, count, -(-count // _MOST_NAMES))):
            if all(abs(place - other) >= count / _MOST_NAMES for other in named):
                named.append(place)
        if named != self._named:
            self._named = named
            metrics = QFontMetrics(self.small_font)
            ticks = [
                (
                    place,
                    metrics.elidedText(self._label(place), Qt.TextElideMode.ElideRight, 7 * metrics.height()),
                )
                for place in named
            ]
            axis = self.axis("left")
            axis.setWidth(max(metrics.horizontalAdvance(text) for _, text in ticks) + 2 * metrics.height())
            axis.setTicks([ticks])

    def _label(self, place: int) -> str:
        return "★ " * (place == self._target) + " ".join(self._names[place].split())


def _subspace_columns(frame: SearchFrame) -> Columns:
    scores = {} if frame.scores is None else {"Wins / T": frame.scores}
    return {"Subspace": frame.run.group_names, "Probability": frame.posterior, **scores}
