import threading

import pytest
from PySide6.QtCore import Qt

from picasso_gui import InputError, progress
from picasso_gui.files.collections import dinov2
from picasso_gui.gui.widgets.download_prompt import DownloadPrompt


@pytest.fixture
def offer(qtbot):
    qtbot.addWidget(strip := DownloadPrompt())
    assert strip.isHidden()
    strip.offer_if(True)
    yield strip
    strip.release()


def test_a_download_shows_progress_and_can_be_cancelled(offer, qtbot, monkeypatch):
    arrived = threading.Event()

    def download():
        while not arrived.wait(0.005):
            progress.report("Downloading", 0.5)

    monkeypatch.setattr(dinov2, "download_model", download)
    qtbot.mouseClick(offer.download, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: offer.strip.bar.value() == 500)
    offer.offer_if(False)
    assert offer.strip.cancel.isVisible()
    qtbot.mouseClick(offer.strip.cancel, Qt.MouseButton.LeftButton)
    assert offer.download.isVisible()
    assert "weaker" in offer.strip.line.text()
    arrived.set()
    with qtbot.waitSignal(offer.ready):
        qtbot.mouseClick(offer.download, Qt.MouseButton.LeftButton)
    assert offer.isHidden()


def test_a_failure_is_shown_beside_the_offer(offer, qtbot, monkeypatch):
    def download():
        raise InputError("No connection.")

    monkeypatch.setattr(dinov2, "download_model", download)
    qtbot.mouseClick(offer.download, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: offer.error.text() == "No connection.")
    assert offer.download.isVisible()
