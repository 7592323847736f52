"""The strip under a sweep's picture: pause, progress, and what a click opens."""

from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QProgressBar, QSpinBox

from picasso_gui.experiments.sweep_tally import Snapshot
from picasso_gui.gui.sweep import words
from picasso_gui.gui.sweep.picking import RANKS
from picasso_gui.gui.sweep.sweeper import Job
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Choice, Line, column, describe, icon, label, row, tool_button


class Bar(QFrame):
    def __init__(self, toggle: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("card")
        self.play = tool_button("Pause or resume", toggle, "Pause or resume (Space)")
        self.progress, self.status = QProgressBar(textVisible=False), Line(role="note")
        self.scale = Choice("Vertical axis", {None: "Auto axis", False: "Linear axis", True: "Log axis"})
        self.rank = Choice("Which of a point's trials a click opens", RANKS)
        self.number = QSpinBox(minimum=1)
        describe(self.number, "Trial number")
        self.rank.currentIndexChanged.connect(lambda: self.number.setVisible(self.rank.currentData() is None))
        state = column(self.status, self.progress, spacing=2)
        picking = row(label("A click opens"), self.rank, self.number, spacing=5)
        self.setLayout(row(self.play, (state, 1), self.scale, picking, spacing=12, margin=6))
        self.number.hide()

    def show_state(self, theme: Theme, job: Job | None, snapshot: Snapshot | None, total: int) -> None:
        done, running = snapshot.done if snapshot else 0, bool(job and job.is_running)
        self.play.setIcon(icon("pause" if running else "play", theme.text))
        self.play.setEnabled(job is not None and (running or done < total))
        self.progress.setValue(100 * done // total)
        text = f"{done:,} of {total:,} trials"
        if done == total:
            text = f"All {total:,} trials done"
        elif job and not running:
            text += " · stopped" if job.run.error else " · paused"
        elif job and (left := job.seconds_left):
            text += f" · about {words.duration(left)} left"
        elif job:
            text += f" · {job.run.activity[0]}"
        self.status.say(text)
