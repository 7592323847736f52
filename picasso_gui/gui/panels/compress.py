"""The Compress panel: a picture, its two codes, what they decode to, and distortion against bits."""

import math
from collections.abc import Container
from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLabel

from picasso_gui.experiments.comparing import Measure, Traces
from picasso_gui.experiments.compress import CODES, NO_BITS, PICTURES, CompressFrame
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.pointer import Pointer
from picasso_gui.gui.plots.portraits import PortraitRow
from picasso_gui.gui.theme import Theme, faded
from picasso_gui.gui.widgets import column, row
from picasso_gui.gui.widgets.card import Card

_CURVES = "answers", "quantiser", "quantiser, each bit three times"
_DISTORTION = Measure("distortion {:.2g}", min, "bit", open_ended=True)


class CompressPanel(Panel[CompressFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        titles = {"original": "Original", "decoded": "From the answers", "quantised": "From the quantiser"}
        self.pictures = [PortraitRow(theme) for _ in titles]
        self.question = PortraitRow(theme)
        self.codes = QLabel()
        self.codes.setTextFormat(Qt.TextFormat.RichText)
        self.codes.setWordWrap(True)
        self.codes.setAlignment(Qt.AlignmentFlag.AlignTop)
        strings = Card("Codes", self.codes, key="codes")
        strings.show_legend(("<u>1</u>", theme.bad, "wrong bit"))
        self.curves = Curves(theme, f"Mean of {PICTURES} pictures", "Bits", "Distortion", key="curves")
        original, decoded, quantised = (
            Card(titles[key], tiles, key=key) for key, tiles in zip(titles, self.pictures, strict=True)
        )
        self.question_card = Card("", self.question, key="question")
        above = row((original, 3), (self.question_card, 5), (decoded, 4), (quantised, 4))
        self.setLayout(column((above, 4), (row((strings, 2), (self.curves, 3)), 5)))
        self.bit_marker = self.curves.add(pg.InfiniteLine(pen=self.curves.pen(theme.accent, 2, dashed=True)))
        self.bit_marker.hide()
        self.curve_highlight = self.curves.add(
            pg.PlotCurveItem(pen=self.curves.pen(faded(theme.accent, 0.3), 9))
        )
        self.curve_highlight.setZValue(-1)
        self._code: int | None = None
        """The code whose picture is under the mouse."""
        for code, tiles in enumerate(self.pictures[1:]):
            tiles.pointer.hovered.connect(partial(self._hover_picture, code))
        self._frame: CompressFrame | None = None
        self._pointed_at = 0
        """The bit under the mouse, from 1."""
        self.codes.linkHovered.connect(lambda link: self._point_at(int(link or 0)))
        Pointer(self.curves).hovered.connect(lambda at: self._point_at(0 if at is None else round(at.x())))

    @staticmethod
    def traces(frame: CompressFrame) -> Traces:
        return {_DISTORTION: frame.curves[CODES.index(frame.parameters.method)]}

    def show_frame(self, frame: CompressFrame) -> None:
        self._frame = frame
        for tiles, portrait in zip(self.pictures, frame.portraits, strict=True):
            tiles.show_portraits(portrait, placeholder="")
        self._show_bit(frame)
        self._show_curves(frame)

    def explain(self, frame: CompressFrame) -> Explanation:
        return (
            frame.asked[(self._hovered(frame) or len(frame.asked)) - 1].explanation
            if frame.asked
            else NO_BITS
        )

    def release(self) -> None:
        self._frame = None  # The mouse leaves after the plots are gone.

    def _hover_picture(self, code: int, place: QPointF | None) -> None:
        hovered = None if place is None else code
        if self._frame and hovered != self._code:
            self._code = hovered
            self.show_frame(self._frame)

    def _hovered(self, frame: CompressFrame) -> int:
        return self._pointed_at if 0 < self._pointed_at <= len(frame.asked) else 0

    def _point_at(self, bit: int) -> None:
        if self._frame and bit != self._pointed_at:
            self._pointed_at = bit
            self._show_bit(self._frame)
            self.explanation_changed.emit()

    def _show_bit(self, frame: CompressFrame) -> None:
        hovered = self._hovered(frame)
        bit = hovered or len(frame.asked)
        question, chosen = (
            (frame.asked[bit - 1].question, int(frame.codes[0][bit - 1])) if bit else ((), None)
        )
        self.question.show_portraits(*question, marked=chosen, placeholder="None asked yet")
        self.question_card.title.set_text(
            f"{f'Question {hovered}' if hovered else 'Last question'}: which is closer?"
        )
        self.bit_marker.setVisible(bool(hovered))
        self.bit_marker.setValue(hovered)
        answers, quantised = (
            self._spelt(code, frame.flipped, range(len(code) + 1) if place == self._code else [hovered])
            for place, code in enumerate(frame.codes)
        )
        self.codes.setText(
            f"Answers, with seed {frame.parameters.seed}<br>{answers}<br><br>"
            f"Quantiser, in as many bits<br>{quantised}"
        )

    def _spelt(self, code: str, flipped: tuple[bool, ...], lit: Container[int]) -> str:
        """Each bit is a link, so that the label tells which is under the mouse."""
        theme, bits = self.theme, []
        tint = faded(theme.accent, 0.35).name(QColor.NameFormat.HexArgb)
        for number, (bit, slip) in enumerate(zip(code, flipped, strict=True), 1):
            style = f"color: {theme.text}; text-decoration: none" + f"; background: {tint}" * (number in lit)
            text = f'<u style="color: {theme.bad}">{bit}</u>' if slip else bit
            bits.append(f'<a href="{number}" style="{style}">{text}</a>')
        return f"<b>{' '.join(''.join(bits[start : start + 8]) for start in range(0, len(bits), 8))}</b>"

    def _show_curves(self, frame: CompressFrame) -> None:
        """On a logarithmic axis, which starts at the decade below the least distortion so far."""
        others, curves = self.curves.others(_DISTORTION), dict(zip(_CURVES, frame.curves, strict=True))
        if others:
            curves = {frame.parameters.method: self.traces(frame)[_DISTORTION]}
        least = min(values.min() for values in (*curves.values(), *(other.values for other in others)))
        decades = max(2, math.ceil(-math.log10(least)))
        ticks = [(step, f"{10.0 ** (step - decades):g}") for step in range(decades + 1)]
        self.curve_highlight.setData(
            [] if self._code is None else np.log10(frame.curves[self._code]) + decades
        )
        self.curves.axis("left").setTicks([ticks])
        self.curves.show_curves(
            curves,
            _DISTORTION,
            steps=frame.parameters.bits,
            top=decades + 0.5,
            scale=lambda values: np.log10(values) + decades,
        )


PANEL = CompressPanel
