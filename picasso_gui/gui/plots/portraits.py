"""The target, the question and the best guess of a search, as pictures in a row."""

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments.base import Portrait
from picasso_gui.experiments.search.views import SearchFrame
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import row
from picasso_gui.gui.widgets.card import Card
from picasso_gui.gui.widgets.pixels import rgb_image

_GAP = 8


class PortraitRow(QWidget):
    pressed = Signal(int)
    """The place of the picture that was clicked, while they are `asked`."""

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._theme = theme
        self._portraits: tuple[Portrait, ...] = ()
        self._marked: int | None = None
        self._otherwise = ""
        self._asked = False

    def show_portraits(
        self, *portraits: Portrait | None, marked: int | None = None, asked: bool = False, otherwise: str
    ) -> None:
        content = tuple(filter(None, portraits)), marked, asked, otherwise
        if content != (self._portraits, self._marked, self._asked, self._otherwise):
            self._portraits, self._marked, self._asked, self._otherwise = content
            self.setCursor(Qt.CursorShape.PointingHandCursor if asked else Qt.CursorShape.ArrowCursor)
            self.setAccessibleName(", ".join(portrait.name for portrait in self._portraits) or otherwise)
            self.update()

    def squares(self) -> list[QRectF]:
        count, line = len(self._portraits), self.fontMetrics().height()
        side, step = self._spacing()
        left, top = (self.width() - step * (count - 1) - side) / 2, (self.height() - line - side) / 2
        return [QRectF(left + step * place, top, side, side) for place in range(count)]

    def _spacing(self) -> tuple[float, float]:
        """The side of a picture, and the distance from one to the next."""
        share = self.width() / max(len(self._portraits), 1)
        side = min(share, self.height() - self.fontMetrics().height()) - _GAP
        return side, min(share, 1.3 * side + _GAP)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for place, square in enumerate(self.squares()):
            if (
                self._asked
                and event.button() == Qt.MouseButton.LeftButton
                and square.contains(event.position())
            ):
                self.pressed.emit(place)
        super().mousePressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(self._theme.muted)
            if not self._portraits:
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._otherwise)
                return
            line, (_, step) = self.fontMetrics().height(), self._spacing()
            for place, (portrait, square) in enumerate(zip(self._portraits, self.squares(), strict=True)):
                self._paint_picture(painter, portrait, square, place)
                name = self.fontMetrics().elidedText(
                    portrait.name, Qt.TextElideMode.ElideMiddle, int(step) - _GAP
                )
                below = QRectF(square.center().x() - step / 2, square.bottom() + _GAP / 2, step, line)
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine, name)

    def _paint_picture(self, painter: QPainter, portrait: Portrait, square: QRectF, place: int) -> None:
        area, outline = QRectF(square), QPainterPath()
        painter.save()
        if (pixels := portrait.pixels) is not None:
            image = rgb_image(pixels)
            area.setSize(image.size().toSizeF().scaled(square.size(), Qt.AspectRatioMode.KeepAspectRatio))
            area.moveCenter(square.center())
            painter.drawImage(area, image)
        else:
            painter.drawText(area, Qt.AlignmentFlag.AlignCenter, "No\npicture")
        outline.addRoundedRect(area.adjusted(-1, -1, 1, 1), 3, 3)
        marked = place == self._marked
        pen = QPen(self._theme.accent if marked or self._asked else self._theme.border)
        pen.setWidthF(4 if marked else 2)
        painter.strokePath(outline, pen)
        if self._asked:
            line = 1.3 * self.fontMetrics().height()
            badge = QRectF(area.left(), area.top(), line, line)
            painter.fillRect(badge, self._theme.accent)
            painter.setPen(self._theme.surface)
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, str(place + 1))
        painter.restore()


class PortraitStrip(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self.target, self.question, self.best = PortraitRow(theme), PortraitRow(theme), PortraitRow(theme)
        self._asked = Card("Question", self.question, key="question")
        self.setLayout(
            row(
                (Card("Target", self.target, key="target"), 2),
                (self._asked, 8),
                (Card("Best guess", self.best, key="best"), 2),
            )
        )

    def show_frame(self, frame: SearchFrame) -> None:
        self.setVisible(frame.portraits is not None)
        if portraits := frame.portraits:
            self._asked.title.set_text(_question_title(frame))
            self.target.show_portraits(portraits.target, otherwise="Not known")
            marked = None if frame.asking else frame.chosen
            self.question.show_portraits(
                *portraits.shown, marked=marked, asked=bool(frame.asking), otherwise="None asked yet"
            )
            self.best.show_portraits(portraits.best, otherwise="None yet")


def open_question(frame: SearchFrame) -> str:
    count = len(frame.asking)
    ask = (
        "closer to the target? Click, or press 1 or 2"
        if count == 2
        else f"closest? Click, or press 1 to {count}"
    )
    return f"Question {frame.answers + 1:,}: which is {ask}."


def _question_title(frame: SearchFrame) -> str:
    if frame.asking:
        return open_question(frame)
    if not frame.shown:
        return "Question"
    if frame.claimed:
        return f"Question {frame.answers + 1:,}: “that's it”"
    answer = "none was close" if frame.chosen is None else "the outlined picture was chosen"
    return f"Question {frame.answers:,}: {answer}"
