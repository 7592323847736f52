"""What stands between the questions: instructions, a found target, the closing words or a failure."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLineEdit, QPushButton, QScrollArea, QWidget

from picasso_gui.gui.label.gallery import Face
from picasso_gui.gui.label.question import key_button
from picasso_gui.gui.label.stopwatch import Stopwatch
from picasso_gui.gui.label.tile import Tile
from picasso_gui.gui.widgets import Message, column, label, row

Action = tuple[str, Callable[[], object]]
_MOST_ACTIONS = 3


class Notice(QFrame):
    """Enter presses the first button."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title, self.words, self.error = Message("caption"), Message("caption"), Message("error")
        self.title.setStyleSheet("font-weight: 600")
        for message in (self.title, self.words):
            message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.tile = Tile(clickable=False)
        self.participant = QLineEdit()
        self.participant.setAccessibleName("Participant ID")
        self._sign_in = QWidget()
        self._sign_in.setLayout(row(None, label("Participant ID"), self.participant, None))
        self.buttons = [self._button(place) for place in range(_MOST_ACTIONS)]
        self.buttons[0].setObjectName("primary")
        self._actions: tuple[Action, ...] = ()
        self._watch = Stopwatch()
        sheet, scroller = QWidget(), QScrollArea(widgetResizable=True)
        parts = self.title, (self.tile, 12), self.words, self.error, self._sign_in
        middle = column(None, *parts, row(None, *self.buttons, None), None, spacing=16)
        sheet.setLayout(row(None, (middle, 5), None))
        scroller.setWidget(sheet)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        sheet.setAutoFillBackground(False)
        scroller.viewport().setAutoFillBackground(False)
        self.setLayout(column(scroller, margin=10))

    @property
    def ready(self) -> bool:
        return self._watch.settled

    def tell(
        self,
        title: str,
        words: str,
        *actions: Action,
        face: Face | None = None,
        error: str = "",
        participant: str | None = None,
    ) -> None:
        """With `participant`, the notice also asks for an ID."""
        self.title.say(title)
        self.words.say(words)
        self.error.say(error)
        self.tile.show_face(face)
        self.tile.setVisible(face is not None)
        self._sign_in.setVisible(participant is not None)
        self.participant.setText(participant or "")
        self._actions = actions
        for place, button in enumerate(self.buttons):
            button.setVisible(place < len(actions))
            if place < len(actions):
                button.setText(actions[place][0] + "   Enter" * (place == 0))
                button.setAccessibleName(actions[place][0])
        self._watch = Stopwatch()
        self._watch.start()

    def withdraw(self) -> None:
        """Take no press until the next `tell`."""
        self._watch.pause()

    def act(self, place: int) -> None:
        if self.ready and place < len(self._actions):
            self._actions[place][1]()

    def act_on(self, name: str) -> None:
        """Press the button of that name, if there is one."""
        if name in (names := [words for words, _ in self._actions]):
            self.act(names.index(name))

    def _button(self, place: int) -> QPushButton:
        button = key_button("", "")
        button.setToolTip("")
        button.clicked.connect(lambda: self.act(place))
        return button
