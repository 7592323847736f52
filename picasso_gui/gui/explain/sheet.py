"""An explanation as it is drawn: words above, formula on the left, table on the right."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments.explanation import Explanation, figure
from picasso_gui.gui.explain.typesetting import EM
from picasso_gui.gui.theme import LIGHT, Theme, faded

_WORD_LINES, _WORKING_LINES = 2.1, 5.2
_TABLE_SHARE = 0.5
"""The most of the width that a table takes from a formula that needs it."""
_FORMULA_SIZE = 1.4
"""Relative to ordinary type: the mathematical font has small letters."""
_LEADING, _APART = EM / 4, 2 * EM
_WRAPPED = Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWordWrap


class Sheet(QWidget):
    """Its height depends on the theme alone; what would not fit is drawn smaller."""

    def __init__(self) -> None:
        super().__init__()
        self.explanation = Explanation("", ())
        self._theme = LIGHT
        self._lines: list[QSvgRenderer] = []
        self._cells: list[list[str]] = []
        """The table as text, a column at a time, headings included."""
        self.setAccessibleName("This step, worked with its numbers")

    def set_theme(self, theme: Theme) -> None:
        self._theme = theme
        self.setFixedHeight(round(self._line_height * (_WORD_LINES + _WORKING_LINES)))

    def show_explanation(self, explanation: Explanation, drawings: Sequence[bytes] = ()) -> None:
        self.explanation, rows = explanation, explanation.rows
        self._lines = [QSvgRenderer(drawing) for drawing in drawings]
        self._cells = [["", *(row.heading for row in rows)]] if rows else []
        for place, heading in enumerate(explanation.columns):
            self._cells.append([heading, *(figure(row.numbers[place]).replace("-", "−") for row in rows)])
        spoken = (f"{cells[0]}: {', '.join(cells[1:])}." for cells in self._cells)
        self.setAccessibleDescription(" ".join([explanation.words, *spoken]))
        self.update()

    @property
    def _em(self) -> float:
        return self._theme.points * self.logicalDpiY() / 72

    @property
    def _line_height(self) -> float:
        return self._em * 1.25

    def paintEvent(self, event: QPaintEvent) -> None:
        top, gap = self._line_height * _WORD_LINES, self._em
        width, height = self.width() - gap, self.height() - top
        widths = [self._column_width(cells) for cells in self._cells]
        table = QSizeF(sum(widths), self._line_height * (len(self.explanation.rows) + 1))
        most, free = _FORMULA_SIZE * self._em / EM, width - min(table.width(), width * _TABLE_SHARE)
        sizes = [line.viewBoxF().size() for line in self._lines]
        places, formula = max(
            _abreast(sizes), _stacked(sizes), key=lambda way: _fit(way[1], free, height, most)
        )
        formula_scale = _fit(formula, width, height, most)
        room = max(width * _TABLE_SHARE, width - formula.width() * formula_scale)
        table_scale = _fit(table, room, height)
        table *= table_scale
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_words(painter, QRectF(0, 0, self.width(), top))
            painter.translate(0, top)
            painter.save()
            formula_scale = _fit(formula, width - table.width(), height, formula_scale)
            painter.translate(0, (height - formula.height() * formula_scale) / 2)
            painter.scale(formula_scale, formula_scale)
            for line, place in zip(self._lines, places, strict=True):
                line.render(painter, place)
            painter.restore()
            painter.translate(self.width() - table.width(), (height - table.height()) / 2)
            painter.scale(table_scale, table_scale)
            self._paint_table(painter, widths)

    def _column_width(self, cells: list[str]) -> float:
        return max(map(self.fontMetrics().horizontalAdvance, [*cells, "0.000"])) + self._em

    def _paint_words(self, painter: QPainter, area: QRectF) -> None:
        words, font = self.explanation.words, self.font()
        for share in (1, 0.9, 0.8, 0.7, 0.6):
            font.setPointSizeF(self._theme.points * share)
            painter.setFont(font)
            if painter.boundingRect(area, _WRAPPED, words).height() <= area.height() + 1:
                break
        painter.drawText(area, _WRAPPED, words)
        painter.setFont(self.font())

    def _paint_table(self, painter: QPainter, widths: list[float]) -> None:
        theme, height, inset = self._theme, self._line_height, self._em / 2
        painter.fillRect(QRectF(0, height - 0.5, sum(widths), 1), QColor(theme.border))
        for place, (cells, width) in enumerate(zip(self._cells, widths, strict=True)):
            marked = place - 1 == self.explanation.marked
            if marked:
                painter.fillRect(QRectF(0, 0, width, height * len(cells)), faded(theme.accent, 0.16))
            side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
            for line, text in enumerate(cells):
                painter.setPen(QColor(theme.text if marked or (line and place) else theme.muted))
                cell = QRectF(inset, line * height, width - 2 * inset, height)
                painter.drawText(cell, side | Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)
            painter.translate(width, 0)


def _stacked(sizes: list[QSizeF]) -> tuple[list[QRectF], QSizeF]:
    """Where each line goes, and the size of them all."""
    places, top = [], 0.0
    for size in sizes:
        places.append(QRectF(QPointF(0, top + _LEADING), size))
        top += size.height() + _LEADING
    return places, QSizeF(max((size.width() for size in sizes), default=0), top)


def _abreast(sizes: list[QSizeF]) -> tuple[list[QRectF], QSizeF]:
    places, left, height = [], 0.0, max((size.height() for size in sizes), default=0)
    for size in sizes:
        places.append(QRectF(QPointF(left, (height - size.height()) / 2), size))
        left += size.width() + _APART
    return places, QSizeF(left - _APART / 2, height)


def _fit(size: QSizeF, width: float, height: float, most: float = 1) -> float:
    return min(most, width / max(size.width(), 1), height / max(size.height(), 1))
