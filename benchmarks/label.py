"""Times the Label panel from a key press to the next pictures, in the real window."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from benchmarks.common import Row, timed
from benchmarks.screen import timed_window

PHOTOS, PRESSES = 36, 12
_THINKING_SECONDS = 0.7
"""How long the simulated person looks at each question."""


def write_photos(folder):
    """Write 24-megapixel JPEGs with grain, which is what makes a photo slow to decode."""
    rng = np.random.default_rng(0)
    grain = np.tile(rng.integers(0, 24, (500, 500, 3), np.uint8), (8, 12, 1))
    for number in range(PHOTOS):
        scene = Image.fromarray(rng.integers(0, 230, (4, 6, 3), np.uint8)).resize((6000, 4000), 0)
        Image.fromarray(np.asarray(scene) + grain).save(folder / f"{number}.jpg", quality=90)


def time_key_presses(window, **values):
    def question():
        return window.page and window.page.name == "label" and window.page.question

    window.spin(lambda: question() and question().ready, action=lambda: window.show_panel("label", values))
    painted, seconds = [], []
    connection = question().painted.connect(lambda: painted.append(time.perf_counter()))
    for press in range(PRESSES):
        window.spin(seconds=_THINKING_SECONDS)
        start = time.perf_counter()
        QTest.keyClick(window.page, (Qt.Key.Key_1, Qt.Key.Key_2)[press % 2])
        window.spin(lambda press=press: len(painted) > press, seconds=10)
        seconds.append(painted[press] - start)
    question().disconnect(connection)
    return f"{1000 * statistics.median(seconds):.0f} ms, at worst {1000 * max(seconds):.0f} ms"


def plain_load(paths):
    for path in paths:
        QImage(str(path)).scaledToWidth(576, Qt.TransformationMode.SmoothTransformation)


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        (photos := Path(scratch) / "photos").mkdir()
        write_photos(photos)
        folders = {"PICASSO_CACHE": f"{scratch}/cache", "XDG_DATA_HOME": f"{scratch}/data"}
        with patch.dict(os.environ, folders), timed_window() as window:
            plain, _ = timed(lambda: plain_load([photos / "0.jpg", photos / "1.jpg"]), 3)
            baseline = f"{1000 * plain:.0f} ms to load two with Qt"
            for number, (what, values) in enumerate(
                {
                    "the demo": {},
                    "the demo, 9 choices": {"choices": 9},
                    "24-megapixel photos never seen before, Collect": {"data": photos, "task": "collect"},
                    "24-megapixel photos, Find": {"data": photos, "descriptor": "plain"},
                }.items()
            ):
                measured = time_key_presses(window, session=Path(scratch) / f"{number}.jsonl", **values)
                yield Row(
                    f"Key press to next pictures: {what}",
                    measured,
                    baseline if "data" in values else "",
                    "50 ms",
                )
