"""The target, the question and the best guess of a search, as pictures in a row."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments.search_views import Portrait, SearchFrame
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card, row

_GAP = 8


class Tiles(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._portraits: tuple[Portrait, ...] = ()
        self._marked: int | None = None
        self._otherwise = ""

    def show_portraits(self, *portraits: Portrait | None, marked: int | None = None, otherwise: str) -> None:
        content = tuple(filter(None, portraits)), marked, otherwise
        if content != (self._portraits, self._marked, self._otherwise):
            self._portraits, self._marked, self._otherwise = content
            self.setAccessibleName(", ".join(portrait.name for portrait in self._portraits) or otherwise)
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(self._theme.muted)
            if not self._portraits:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._otherwise)
                return
            count, line = len(self._portraits), self.fontMetrics().height()
            side = min(self.width() / count, self.height() - line) - _GAP
            step = min(self.width() / count, 1.3 * side + _GAP)
            top = (self.height() - line - side) / 2
            for place, portrait in enumerate(self._portraits):
                middle = self.width() / 2 + step * (place - (count - 1) / 2)
                self._paint_picture(painter, portrait, QRectF(middle - side / 2, top, side, side), place)
                name = self.fontMetrics().elidedText(
                    portrait.name, Qt.TextElideMode.ElideMiddle, int(step) - _GAP
                )
                below = QRectF(middle - step / 2, top + side + _GAP / 2, step, line)
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, name)

    def _paint_picture(self, painter: QPainter, portrait: Portrait, square: QRectF, place: int) -> None:
        area, outline = QRectF(square), QPainterPath()
        painter.save()
        if (pixels := portrait.pixels) is not None:
            height, width = pixels.shape[:2]
            image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
            area.setSize(image.size().toSizeF().scaled(square.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(square.center())
            painter.drawImage(area, image)
        else:
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "No\npicture")
        outline.addRoundedRect(area.adjusted(-1, -1, 1, 1), 3, 3)
        marked = place == self._marked
        pen = QPen(self._theme.accent if marked else self._theme.border)
        pen.setWidthF(4 if marked else 2)
        painter.strokePath(outline, pen)
        painter.restore()


class PortraitStrip(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.target, self.question, self.best = Tiles(theme), Tiles(theme), Tiles(theme)
        self._asked = Card("Question", self.question)
        self.setLayout(
            row((Card("Target", self.target), 2), (self._asked, 8), (Card("Best guess", self.best), 2))
        )
        self.setFixedHeight(11 * self.fontMetrics().height())

    def show_frame(self, frame: SearchFrame) -> None:
        self.setVisible(frame.portraits is not None)
        if portraits := frame.portraits:
            self._asked.title.say(_question_title(frame))
            self.target.show_portraits(portraits.target, otherwise="Not known")
            self.question.show_portraits(*portraits.shown, marked=frame.chosen, otherwise="None asked yet")
            self.best.show_portraits(portraits.best, otherwise="None yet")


def _question_title(frame: SearchFrame) -> str:
    if not frame.shown:
        return "Question"
    if frame.claimed:
        return f"Question {frame.answers + 1:,}: “that's it”"
    answer = "none was close" if frame.chosen is None else "the outlined picture was chosen"
    return f"Question {frame.answers:,}: {answer}"
