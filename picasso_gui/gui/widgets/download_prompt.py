"""The strip that asks before DINOv2 is downloaded, and shows the progress."""

from PySide6.QtCore import QCoreApplication, Signal
from PySide6.QtWidgets import QWidget

from picasso_gui.errors import error_message
from picasso_gui.files.collections import dinov2
from picasso_gui.gui.jobs import Job
from picasso_gui.gui.widgets import Message, column, push_button, row
from picasso_gui.gui.widgets.status import ProgressStrip

_OFFER = "Using colour and gradients, which is weaker than DINOv2."


class DownloadPrompt(QWidget):
    """Offers to download DINOv2. It is hidden until `offer_if(True)`, and its page must call `release`."""

    ready = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._job = Job("model", self)
        self._job.progressed.connect(self._refresh)
        self.strip, self.error = ProgressStrip(self._job.cancel), Message("error")
        self._job.failed.connect(lambda error: self.error.set_text(error_message(error)))
        self.download = push_button(
            f"Download DINOv2, {dinov2.WEIGHTS_BYTES / 1e6:.0f} MB, from huggingface.co",
            "Fetched once. Your pictures never leave this machine.",
            self._start,
        )
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.release)
        self.setLayout(column(row((self.strip, 1), self.download), self.error))
        self._refresh()
        self.hide()

    @property
    def is_downloading(self) -> bool:
        return self._job.run is not None

    def offer_if(self, wanted: bool) -> None:
        """Show or hide the offer. A download under way stays in view."""
        self.setVisible(wanted or self.is_downloading)

    def release(self) -> None:
        self._job.close()

    def _start(self) -> None:
        self.error.set_text("")
        self._job.start(dinov2.download_model, self._finish)
        self._refresh()

    def _finish(self, weights: object) -> None:
        self.hide()
        self.ready.emit()

    def _refresh(self) -> None:
        if run := self._job.run:
            self.strip.show_progress(*run.activity)
        else:
            self.strip.show_text(_OFFER)
        self.download.setVisible(run is None)
