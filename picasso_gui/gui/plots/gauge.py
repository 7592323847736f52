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
        self._reading: tuple[float, str, str] | None = None
        self.setFixedHeight(round(3.8 * self.fontMetrics().height()))

    def show_value(self, ratio: float, value: str, threshold: str) -> None:
        """Mark `ratio` times the threshold, with the words `value` over it and `threshold` under the line."""
        self._reading = ratio, value, threshold
        self.setAccessibleDescription(f"{value}; {threshold}")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._reading is None:
            return
        ratio, value, threshold = self._reading
        theme, unit = self._theme, self.fontMetrics().height()
        bar = QRectF(unit, self.height() / 2 - unit / 4, self.width() - 2 * unit, unit / 2)
        line, mark = (bar.left() + bar.width() * min(share / _REACH, 1) for share in (1, ratio))
        verdict = theme.good if ratio > 1 else theme.bad
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(bar.adjusted(0, 0, line - bar.right(), 0), faded(theme.bad, 0.3))
            painter.fillRect(bar.adjusted(line - bar.left(), 0, 0, 0), faded(theme.good, 0.3))
            painter.setPen(QPen(QColor(theme.text), 2 * theme.scale))
            painter.drawLine(QPointF(line, bar.top() - unit / 4), QPointF(line, bar.bottom() + unit / 4))
            painter.setPen(QPen(QColor(theme.surface), theme.scale))
            painter.setBrush(QColor(verdict))
            painter.drawEllipse(QPointF(mark, bar.center().y()), unit / 2, unit / 2)
            self._write(painter, value, verdict, mark, 0)
            self._write(painter, threshold, theme.muted, line, self.height() - 1.1 * unit)

    def _write(self, painter: QPainter, text: str, colour: str, centre: float, top: float) -> None:
        width = self.fontMetrics().horizontalAdvance(text) + 4
        left = max(0, min(centre - width / 2, self.width() - width))
        painter.setPen(QColor(colour))
        painter.drawText(
            QRectF(left, top, width, self.fontMetrics().height()), Qt.AlignmentFlag.AlignCenter, text
        )
