"""The buttons under the shapes, and their keys."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.widgets import Line, describe, row

_NUDGE_DEGREES = 5


class Bar(QWidget):
    turned = Signal(float)
    """Degrees, anticlockwise from above."""
    tipped = Signal()
    tilted = Signal(float)
    """Degrees, about the view's x axis."""
    mirrored = Signal()
    mirrors_wanted = Signal()
    digit_pressed = Signal(int)
    stepped = Signal(int)
    """Select the shape that is so many places further on."""
    paired = Signal()
    pairs_wanted = Signal()
    front_wanted = Signal()
    skipped = Signal()
    finished = Signal()
    undone = Signal()
    afresh_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.buttons: dict[str, QPushButton] = {}
        self.subject = Line(role="note")
        self.subject.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        for name, glyph, way, key, sign in (
            ("left", "↺", "anticlockwise", "A", 1),
            ("right", "↻", "clockwise", "D", -1),
        ):
            tip = f"Turn {way} by 90°, or with Shift and the key by {_NUDGE_DEGREES}°"
            self._add(name, f"{glyph} 90°", tip, key, partial(self.turned.emit, 90 * sign))
            nudge = partial(self.turned.emit, _NUDGE_DEGREES * sign)
            shortcut(f"Shift+{key}", f"Turn {way} by {_NUDGE_DEGREES}°", self, nudge)
        self._add("flip", "Flip", "Turn by 180°", "F", partial(self.turned.emit, 180))
        self._add("tip", "Tip", "Tip over by 90°", "T", self.tipped.emit)
        tilt = partial(self.tilted.emit, _NUDGE_DEGREES)
        shortcut("Shift+T", f"Tip by {_NUDGE_DEGREES}°", self.buttons["tip"], tilt)
        self._add("mirror", "Mirror", "Swap left and right", "M", self.mirrored.emit)
        turns = list(self.buttons.values())
        self._add(
            "sides",
            "Align both sides",
            "Reflect left specimens to match right ones",
            "L",
            self.mirrors_wanted.emit,
        )
        self._add("pairs", "Check pairs", "Answer about the most doubtful pairs", "Q", self.pairs_wanted.emit)
        self._add("front", "Set front", "Say how the whole set should stand", "U", self.front_wanted.emit)
        self._add("skip", "Skip", "Leave this pair undecided", "S", self.skipped.emit)
        self._add("done", "Done", "Back to all the shapes", "Return", self.finished.emit)
        self._add("undo", "Undo", "Take back the last answer", "Ctrl+Z", self.undone.emit)
        self._add("afresh", "Clear", "Set all answers aside", "Ctrl+Delete", self.afresh_wanted.emit)
        for name in ("sides", "pairs"):
            self.buttons[name].setObjectName("primary")
        for digit in range(1, 10):
            choose = partial(self.digit_pressed.emit, digit)
            shortcut(str(digit), "Choose the turn with this number", self, choose).setAutoRepeat(False)
        shortcut("Ctrl+Right", "Select the next shape", self, partial(self.stepped.emit, 1))
        shortcut("Ctrl+Left", "Select the previous shape", self, partial(self.stepped.emit, -1))
        shortcut("C", "Select a second shape to compare, or let it go", self, self.paired.emit)
        # The panel places the offer of mirrors, as a small window has no room for it here.
        rest = [each for name, each in self.buttons.items() if each not in turns and name != "sides"]
        self.setLayout(row(*turns, (self.subject, 1), *rest, spacing=4))

    def offer(
        self, *, asking: str, may_tip: bool, mirrors: bool, two_sided: bool, can_undo: bool, has_answers: bool
    ) -> None:
        """`asking` is "pairs", "front" or empty."""
        shown = {"tip": may_tip, "skip": asking == "pairs", "done": bool(asking)}
        shown |= {"mirror": mirrors, "sides": two_sided and not asking}
        for name, visible in (shown | dict.fromkeys(("pairs", "front", "afresh"), not asking)).items():
            self.buttons[name].setVisible(visible)
        self.buttons["undo"].setEnabled(can_undo)
        self.buttons["afresh"].setEnabled(has_answers)

    def _add(self, name: str, words: str, tip: str, key: str, action: Callable[[], object]) -> None:
        button = self.buttons[name] = QPushButton(words)
        button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        button.setStyleSheet("padding: 3px 5px")
        button.clicked.connect(lambda: action())
        describe(button, words, f"{tip} ({key})")
        # On the button, so that the key rests while that is hidden or disabled.
        shortcut(key, tip.partition(", or")[0], button, action).setAutoRepeat(False)
