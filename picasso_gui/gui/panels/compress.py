"""The Compress panel: a picture, its two codes, what they decode to, and distortion against bits."""

import math

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from picasso_gui.experiments.compress import PICTURES, CompressFrame
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.portraits import Tiles
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card, column, row

_CURVES = "answers", "quantiser", "quantiser, each bit three times"


class CompressPanel(Panel[CompressFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        titles = "Original", "Decoded from the answers", "Quantised to as many bits"
        self.pictures = [Tiles(theme) for _ in titles]
        self.question = Tiles(theme)
        self.codes = QLabel()
        self.codes.setTextFormat(Qt.TextFormat.RichText)
        self.codes.setWordWrap(True)
        self.codes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.codes.setFixedHeight(7 * self.fontMetrics().height())
        strings = Card("Codes", self.codes)
        strings.show_legend(("<u>1</u>", theme.bad, "wrong bit"))
        self.curves = Curves(theme, f"Mean of {PICTURES} pictures", "Bits", "Distortion")
        cards = ((Card(title, tiles), 1) for title, tiles in zip(titles, self.pictures, strict=True))
        left = column((Card("Last question: which is closer?", self.question), 1), strings)
        self.setLayout(column((row(*cards), 2), (row((left, 2), (self.curves, 3)), 3)))

    def show_frame(self, frame: CompressFrame) -> None:
        for tiles, portrait in zip(self.pictures, frame.portraits, strict=True):
            tiles.show_portraits(portrait, otherwise="")
        answers, quantised = frame.codes
        chosen = int(answers[-1]) if answers else None
        self.question.show_portraits(*frame.question, marked=chosen, otherwise="None asked yet")
        self.codes.setText(
            f"Answers, with seed {frame.parameters.seed}<br>{self._spelt(answers, frame.slips)}<br>"
            f"Quantiser<br>{self._spelt(quantised, frame.slips)}"
        )
        self._show_curves(frame)

    def _spelt(self, code: str, slips: tuple[bool, ...]) -> str:
        wrong = f'<u style="color: {self.theme.bad}">{{}}</u>'
        bits = [wrong.format(bit) if slip else bit for bit, slip in zip(code, slips, strict=True)]
        return f"<b>{' '.join(''.join(bits[start : start + 8]) for start in range(0, len(bits), 8))}</b>"

    def _show_curves(self, frame: CompressFrame) -> None:
        """On a logarithmic axis, which starts at the decade below the least distortion so far."""
        decades = max(2, math.ceil(-math.log10(frame.curves.min())))
        ticks = [(step, f"{10.0 ** (step - decades):g}") for step in range(decades + 1)]
        self.curves.axis("left").setTicks([ticks])
        curves = dict(zip(_CURVES, np.log10(frame.curves) + decades, strict=True))
        self.curves.show_curves(curves, steps=frame.parameters.bits, top=decades + 0.5)


PANEL = CompressPanel
