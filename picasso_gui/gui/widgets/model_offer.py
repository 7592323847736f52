"""Asks before DINOv2 is downloaded, and shows the download."""

from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtWidgets import QProgressBar, QPushButton, QWidget

from picasso_gui.errors import explain
from picasso_gui.files.collections import dinov2
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.widgets import Line, Message, column, describe, row

_OFFER = "Using colour and gradients, which is weaker than DINOv2."


class ModelOffer(QWidget):
    """A strip that is hidden until `offer_if(True)`. Its page calls `shut_down` before it closes."""

    ready = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.line, self.error = Line(), Message("error")
        self.bar = QProgressBar(textVisible=False, maximum=1000)
        self.bar.setFixedWidth(160)
        self.download = QPushButton(
            f"Download DINOv2, {dinov2.WEIGHTS_BYTES / 1e6:.0f} MB, from huggingface.co"
        )
        describe(self.download, "Download DINOv2", "Fetched once. Your pictures never leave this machine.")
        self.cancel = QPushButton("Cancel")
        self._task = Job("model", self)
        self._task.progressed.connect(self._refresh)
        self._task.failed.connect(self._fail)
        self.download.clicked.connect(self._start)
        self.cancel.clicked.connect(self._task.cancel)
        for button in (self.download, self.cancel):
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.shut_down)
        self.setLayout(column(row((self.line, 1), self.bar, self.download, self.cancel), self.error))
        self._refresh()
        self.hide()

    def offer_if(self, wanted: bool) -> None:
        """A download under way stays in view."""
        self.setVisible(wanted or self._task.run is not None)

    def shut_down(self) -> None:
        self._task.close()

    def _start(self) -> None:
        self.error.set_text("")
        self._task.start(dinov2.download_model, self._finish)
        self._refresh()

    def _finish(self, weights: object) -> None:
        self.hide()
        self.ready.emit()

    def _fail(self, error: Exception) -> None:
        self.error.set_text(explain(error))

    def _refresh(self) -> None:
        run = self._task.run
        activity, share_done = run.activity if run else (_OFFER, None)
        self.line.set_text(activity)
        self.bar.setValue(round(1000 * (share_done or 0)))
        self.download.setVisible(run is None)
        for widget in (self.bar, self.cancel):
            widget.setVisible(run is not None)
