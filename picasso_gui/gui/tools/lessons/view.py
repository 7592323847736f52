"""What a step names on a panel: its plots, and the controls that change the way of looking.

The bar that holds a step's words, and the ring around the plot that they are about.
"""

from collections.abc import Callable, Iterator, Mapping

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QRegion
from PySide6.QtWidgets import QComboBox, QFrame, QSlider, QSpinBox, QStackedWidget, QWidget

from picasso_gui.errors import InputError
from picasso_gui.experiments.lessons import Lesson, unknown_name_message
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.widgets import Line, Message, column, label, push_button, row
from picasso_gui.gui.widgets.card import Card

Control = QComboBox | QSlider | QSpinBox
_PAINTED = ("picasso_gui.gui.plots.", "picasso_gui.gui.scene.")


def plots_of(root: QWidget) -> dict[str, QWidget]:
    """Plots by attribute name. Where two views use one name, the one on screen has it."""
    plots: dict[str, QWidget] = {}
    for name, widget in _named(root, depth=2):
        parent = widget.parentWidget()
        is_body = type(widget).__module__.startswith(_PAINTED)
        plot = parent if isinstance(parent, Card) and is_body else widget
        is_plot = isinstance(plot, Card) or name == "question"
        if is_plot and (name not in plots or not plots[name].isVisibleTo(root)):
            plots[name] = plot
    return plots


def bring_up(root: QWidget, name: str) -> QWidget:
    """The plot of this name, turned to the top if it shares its place with others."""
    plots = plots_of(root)
    if name not in plots:
        raise InputError(unknown_name_message("plot", name, plots))
    deck = plots[name].parentWidget()
    if isinstance(deck, QStackedWidget) and (turn_to := getattr(deck, "bring_up", None)):
        turn_to(plots[name])
    return plots[name]


def view_of(panel: QWidget) -> dict[str, str | int]:
    return {
        name: control.currentText() if isinstance(control, QComboBox) else control.value()
        for name, control in _controls(panel).items()
        if control.isVisibleTo(panel)
    }


def reset_view(panel: QWidget) -> None:
    for control in _controls(panel).values():
        if isinstance(control, QComboBox):
            control.setCurrentIndex(0)


def set_view(panel: QWidget, view: Mapping[str, object]) -> None:
    """Call once a frame is shown, since it gives the controls their ranges."""
    controls = _controls(panel)
    spelt = {name.casefold(): name for name in controls}
    for given, value in view.items():
        if (name := spelt.get(given.casefold())) is None:
            raise InputError(unknown_name_message("view option", given, controls))
        control = controls[name]
        if isinstance(control, QComboBox):
            words = [control.itemText(place).casefold() for place in range(control.count())]
            if str(value).casefold() not in words:
                raise InputError(unknown_name_message(f"“{name}” called", value, words))
            control.setCurrentIndex(words.index(str(value).casefold()))
        elif isinstance(value, int) and control.minimum() <= value <= control.maximum():
            control.setValue(value)
        else:
            ends = f"from {control.minimum()} to {control.maximum()}"
            raise InputError(f"“{name}” should be a whole number {ends}, not {value!r:.60}.")


def _controls(panel: QWidget) -> dict[str, Control]:
    named = ((widget.accessibleName(), widget) for widget in panel.findChildren(QWidget))
    return {name: widget for name, widget in named if name and isinstance(widget, Control)}


def _named(owner: QWidget, depth: int) -> Iterator[tuple[str, QWidget]]:
    for attribute, value in vars(owner).items():
        if attribute.startswith("_"):
            continue
        for name, part in value.items() if isinstance(value, dict) else [(attribute, value)]:
            if isinstance(part, QWidget):
                yield str(name), part
                if depth > 1 and not isinstance(part, Card):
                    yield from _named(part, depth - 1)


RING_COLOUR = "#d6249f"
"""No plot uses this colour, and it stands out in both themes."""
_RING = 5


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
            painter.setPen(QPen(QColor(RING_COLOUR), _RING))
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
        self.previous = push_button("‹ Previous", "Previous step (Page Up)", lambda: move(-1))
        self.next = push_button("Next ›", "Next step (Page Down)", lambda: move(1))
        self.next.setObjectName("primary")
        self.resume = push_button("", "Return to the script (B)", resume)
        self.leave = push_button("✕", "End the lesson", leave)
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
            f"#lesson {{ background: {theme.surface}; border-top: 3px solid {RING_COLOUR}; }}"
            f"#words {{ font-size: {max(LIGHT.points * 1.47, theme.points * 1.15)}pt; }}"
        )
        # Room for most steps, so that the plots stand still from one to the next.
        self.text.ensurePolished()
        self.text.setMinimumHeight(3 * self.text.fontMetrics().lineSpacing())

    def show_step(self, lesson: Lesson, number: int) -> None:
        self.title.set_text(lesson.title)
        self.count.setText(f"Step {number + 1} of {len(lesson.steps)}")
        self.text.set_text(lesson.steps[number].text)
        self.error.set_text("")
        self.previous.setEnabled(number > 0)
        self.next.setText("Next ›" if number + 1 < len(lesson.steps) else "More lessons…")
        self.show()

    def show_modified(self, strayed: bool) -> None:
        """Once the panel is not as the step set it, the words may not hold."""
        self.resume.setText("Changed: back to the script (B)" if strayed else "Replay (B)")
        self.text.setEnabled(not strayed)
