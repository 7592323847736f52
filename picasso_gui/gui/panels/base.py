"""A panel draws the frames of one experiment and knows nothing of how they are made."""

from collections.abc import Mapping
from typing import Any, Generic

from PySide6.QtCore import Signal
from PySide6.QtGui import QMoveEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from picasso_gui.experiments.base import F
from picasso_gui.experiments.comparing import Traces
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Choice


class Panel(QWidget, Generic[F]):
    redraw_wanted = Signal()
    explanation_changed = Signal()
    """`explain` would now give something else for the same frame, such as for another variable."""
    edit_wanted = Signal(object, float)
    parameters: Any
    """Those of the newest run, which may not be on screen yet. Edits build on these."""

    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__()
        self.theme = theme
        self.options = options
        """Ways of looking that do not change the run. They outlive the panel, which a new theme replaces."""
        self.explaining = False
        """Whether the fold-out is open, so that the picture should point out what it speaks of."""

    @staticmethod
    def traces(frame: F) -> Traces:
        """The run's curves up to this frame, for pins and races. It may be called on any thread."""
        return {}

    @staticmethod
    def rival(parameters: Any, method: Mapping[str, object]) -> Any:
        """The parameters that give another method the same instance."""
        return parameters.changed_by_user(**method)

    def show_frame(self, frame: F) -> None:
        """Draw what changes from frame to frame. Frames come in any order, and from any run."""
        raise NotImplementedError

    def glide(self, previous: F, frame: F, blend: float) -> None:
        """Draw what moves, `blend` of the way from the run's previous frame.

        Called after every `show_frame` and up to 60 times a second. At rest `blend` is 1.
        """

    def explain(self, frame: F) -> Explanation | None:
        """This step's formula with its real numbers. Asked only while the fold-out is open."""
        return None

    def arrange(self) -> None:
        """Place the cards to suit `room_of(self)`. Called whenever that may have changed."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.arrange()

    def moveEvent(self, event: QMoveEvent) -> None:
        self.arrange()

    def release(self) -> None:
        """Free what Qt does not own, before the panel is deleted."""

    def edit(self, *, from_frame: float = 0, **changes: object) -> None:
        """Change parameters as the form would, and play the new run from a frame; inf is its end."""
        self.edit_wanted.emit(changes, from_frame)

    def option(self, name: str, words: Mapping[object, str]) -> Choice:
        """A drop-down list that keeps its value in `options[name]` and redraws the frame when it changes."""
        choice = Choice(name, words)
        choice.choose(self.options.setdefault(name, next(iter(words))))
        choice.currentIndexChanged.connect(lambda: self._set_option(name, choice.currentData()))
        return choice

    def _set_option(self, name: str, value: object) -> None:
        self.options[name] = value
        self.redraw_wanted.emit()
