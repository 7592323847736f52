"""The bar that holds a step's words, and the ring around the plot that they are about."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QRegion
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from picasso_gui.experiments.lessons import Lesson
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.widgets import Card, Line, Message, column, describe, label, row

POINTER = "#d6249f"
"""No plot uses this colour, and it stands out in both themes."""
_RING = 5


def button(words: str, tip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(words)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    describe(made, tip)
    return made


class Ring(QWidget):
    """A child of the plot, so that it follows wherever the plot goes."""

    def __init__(self, plot: QWidget) -> None:
        super().__init__(plot)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._plot, self._margins = plot, plot.contentsMargins()
        if not isinstance(plot, Card):  # A card has room for the ring already.
            plot.setContentsMargins(self._margins + _RING + 3)
        plot.installEventFilter(self)
        self._fit()
        self.show()

    def remove(self) -> None:
        if not isinstance(self._plot, Card):
            self._plot.setContentsMargins(self._margins)
        self.hide()
        self.deleteLater()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit()
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        inset = _RING / 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(POINTER), _RING))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(inset, inset, -inset, -inset), 6, 6)

    def _fit(self) -> None:
        area, edge = self._plot.rect(), _RING + 2
        self.setGeometry(area)
        # With a hole, the ring is not painted again for each frame of the plot.
        self.setMask(QRegion(area).subtracted(QRegion(area.adjusted(edge, edge, -edge, -edge))))


class LessonBar(QFrame):
    def __init__(
        self, move: Callable[[int], object], resume: Callable[[], object], leave: Callable[[], object]
    ) -> None:
        super().__init__()
        self.setObjectName("lesson")
        self.setAccessibleName("Lesson")
        self.title, self.count = Line(role="title"), label(role="title")
        self.text, self.error = Message("words"), Message("error")
        self.text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.previous = button("‹ Previous", "Previous step (Page Up)", lambda: move(-1))
        self.next = button("Next ›", "Next step (Page Down)", lambda: move(1))
        self.next.setObjectName("primary")
        self.resume = button("", "Return to the script (B)", resume)
        self.leave = button("✕", "End the lesson", leave)
        head = row((self.title, 1), self.resume, self.previous, self.count, self.next, self.leave)
        layout = column(head, self.text, self.error, spacing=2)
        layout.setContentsMargins(12, 6, 10, 6)
        self.setLayout(layout)
        self._theme: Theme | None = None
        self.hide()

    def set_theme(self, theme: Theme) -> None:
        if theme == self._theme:
            return
        self._theme = theme
        self.setStyleSheet(
            f"#lesson {{ background: {theme.surface}; border-top: 3px solid {POINTER}; }}"
            f"#words {{ font-size: {max(LIGHT.points * 1.47, theme.points * 1.15)}pt; }}"
        )
        # Room for most steps, so that the plots stand still from one to the next.
        self.text.ensurePolished()
        self.text.setMinimumHeight(3 * self.text.fontMetrics().lineSpacing())

    def show_step(self, lesson: Lesson, number: int) -> None:
        self.title.say(lesson.title)
        self.count.setText(f"Step {number + 1} of {len(lesson.steps)}")
        self.text.say(lesson.steps[number].text)
        self.error.say("")
        self.previous.setEnabled(number > 0)
        self.next.setText("Next ›" if number + 1 < len(lesson.steps) else "More lessons…")
        self.show()

    def show_strayed(self, strayed: bool) -> None:
        """Once the panel is not as the step set it, the words may not hold."""
        self.resume.setText("Changed: back to the script (B)" if strayed else "Replay (B)")
        self.text.setEnabled(not strayed)
