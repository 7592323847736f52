"""The bar that plays, steps and restarts a run."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QLayout, QToolButton

from picasso_gui.gui.assets import icon
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.player import Player
from picasso_gui.gui.theme import LIGHT, Theme
from picasso_gui.gui.widgets import Choice, Slider, describe, label, row, tool_button

_SPEEDS = (0.25, 0.5, 1.0, 2.0, 4.0, 16.0)
_SCRUBBER_ROOM = 100
_ICON_ONLY, _WITH_WORDS = Qt.ToolButtonStyle.ToolButtonIconOnly, Qt.ToolButtonStyle.ToolButtonTextBesideIcon


class Transport(QFrame):
    restart_wanted = Signal()
    new_seed_wanted = Signal()

    def __init__(self, player: Player) -> None:
        super().__init__()
        self.setObjectName("card")
        self._player = player
        self._ink = ""
        self._shows_pause = self._also_busy = self._presenting = False
        self.buttons: dict[str, QToolButton] = {}
        self._add("restart", "Restart with the same seed", "R", self.restart_wanted.emit)
        self._add("back", "Step back", "Left", lambda: player.step(-1))
        self._add("play", "Play or pause", "Space", self._toggle)
        self._add("step", "Step", "Right", lambda: player.step(1))
        self._add("end", "Go to the end", "End", player.seek_end)
        self._add("seed", "New seed", "N", self.new_seed_wanted.emit)
        self._add("cancel", "Cancel", "Esc", player.cancel)
        shortcut("Home", "Go to the start", self, lambda: player.seek(0))
        self._worded = [self.buttons["seed"]]

        self.scrubber = Slider("Position in the run")
        self.scrubber.valueChanged.connect(player.seek)
        self._counter = label(role="note")
        self._counter.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.speed = Choice("Speed", {speed: f"{speed:g}×" for speed in _SPEEDS})
        describe(self.speed, "Speed", "How fast the run plays")
        self.speed.choose(player.speed)
        self.speed.currentIndexChanged.connect(self._set_speed)

        *moves, seed, cancel = self.buttons.values()
        self._tools = row(seed, spacing=4)
        ends = self._counter, self.speed, self._tools, cancel
        self.setLayout(row(*moves, (self.scrubber, 1), *ends, spacing=4, margin=5))
        self.set_theme(LIGHT)
        player.ticked.connect(self._refresh)

    def set_theme(self, theme: Theme) -> None:
        self._ink = theme.text
        side = round(22 * theme.zoom)
        self._counter.setFixedWidth(self.fontMetrics().horizontalAdvance("8888 / 8888+"))
        for name, button in self.buttons.items():
            button.setIconSize(QSize(side, side))
            button.setIcon(icon("pause" if name == "play" and self._shows_pause else name, theme.text))
        self._presenting = theme.presenting
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def add_tool(self, name: str, words: str, tip: str, key: str) -> QToolButton:
        """A button with its words beside the icon `name`. The key clicks it."""
        button = self.buttons[name] = tool_button(words, lambda: None, f"{tip} ({key})")
        self._worded.append(button)
        shortcut(key, tip, button, button.click).setAutoRepeat(False)
        self._tools.addWidget(button)
        return button

    def set_also_busy(self, busy: bool) -> None:
        """Whether there is work to cancel beside the player's."""
        self._also_busy = busy
        self.buttons["cancel"].setEnabled(busy or not self._player.run.finished)

    def _fit(self) -> None:
        """The tools keep their words only where there is room for them."""
        self._style_tools(_ICON_ONLY)
        for layout in self.findChildren(QLayout):
            layout.invalidate()
        self.setMinimumWidth(self.minimumSizeHint().width())
        words = sum(self.fontMetrics().horizontalAdvance(f"{tool.text()}   ") for tool in self._worded)
        if not self._presenting and self.width() >= self.minimumWidth() + words + _SCRUBBER_ROOM:
            self._style_tools(_WITH_WORDS)

    def _style_tools(self, style: Qt.ToolButtonStyle) -> None:
        for tool in self._worded:
            tool.setToolButtonStyle(style)

    def _add(self, name: str, words: str, key: str, action: Callable[[], object]) -> None:
        self.buttons[name] = tool_button(words, action, f"{words} ({key})")
        shortcut(key, words, self, action)

    def _toggle(self) -> None:
        if self._player.playing:
            self._player.pause()
        elif self._player.at_end and (self._player.run.cancelled or self._player.run.first):
            self.restart_wanted.emit()
        else:
            self._player.play()

    def _set_speed(self) -> None:
        self._player.speed = self.speed.currentData()

    def _refresh(self) -> None:
        player, run = self._player, self._player.run
        last = max(run.count - 1, 0)
        with QSignalBlocker(self.scrubber):
            self.scrubber.setRange(run.first, last)
            self.scrubber.setValue(player.number)
        self._counter.setText(f"{player.number} / {last}{'' if run.finished else '+'}")
        self.set_also_busy(self._also_busy)
        if player.playing != self._shows_pause:
            self._shows_pause = player.playing
            self.buttons["play"].setIcon(icon("pause" if player.playing else "play", self._ink))
