"""Where a value stands against the threshold that it should pass."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from picasso_gui.gui.theme import Theme, faded

_REACH = 2.5
"""The length of the bar, in thresholds. A larger value rests at its end."""


class Gauge(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._reading: tuple[float, str, str, float, str] | None = None
        self.setFixedHeight(round(4.8 * self.fontMetrics().height()))

    def show_value(self, ratio: float, value: str, threshold: str, floor: float, hopeless: str) -> None:
        """Mark `ratio` times the threshold, with the words `value` over it and `threshold` under the line.

        Under `floor` times the threshold nothing succeeds, which `hopeless` puts in words.
        """
        self._reading = ratio, value, threshold, floor, hopeless
        self.setAccessibleDescription(f"{value}; {threshold}; {hopeless}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._reading is None:
            return
        ratio, value, threshold, floor, hopeless = self._reading
        theme, unit = self._theme, self.fontMetrics().height()
        bar = QRectF(unit, 1.55 * unit, self.width() - 2 * unit, unit / 2)
        line, mark, limit = (bar.left() + bar.width() * min(share / _REACH, 1) for share in (1, ratio, floor))
        verdict = theme.bad if ratio < floor else theme.good if ratio > 1 else theme.text
        ends = bar.left(), limit, max(line, limit), bar.right()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for left, right, colour in zip(
                ends, ends[1:], (theme.bad, theme.colour(1), theme.good), strict=False
            ):
                painter.fillRect(QRectF(left, bar.top(), right - left, bar.height()), faded(colour, 0.3))
            for place, colour in ((limit, theme.bad), (line, theme.text)):
                painter.setPen(QPen(QColor(colour), 2 * theme.scale))
                painter.drawLine(
                    QPointF(place, bar.top() - unit / 4), QPointF(place, bar.bottom() + unit / 4)
                )
            painter.setPen(QPen(QColor(theme.surface), theme.scale))
            painter.setBrush(QColor(verdict))
            painter.drawEllipse(QPointF(mark, bar.center().y()), unit / 2, unit / 2)
            self._write(painter, value, verdict, mark, 0)
            self._write(painter, threshold, theme.text, line, 2.55 * unit)
            self._write(painter, hopeless, theme.bad, limit, 3.65 * unit)

    def _write(self, painter: QPainter, text: str, colour: str, centre: float, top: float) -> None:
        text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, self.width() - 4)
        width = self.fontMetrics().horizontalAdvance(text) + 4
        left = max(0, min(centre - width / 2, self.width() - width))
        painter.setPen(QColor(colour))
        painter.drawText(
            QRectF(left, top, width, self.fontMetrics().height()), Qt.AlignmentFlag.AlignCenter, text
        )
