"""Other systems' screens, simulated by Qt's offscreen platform."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.paths import ROOT

FILM = """
import sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from picasso_gui.experiments.lessons import Step
from picasso_gui.gui.tools.export.film import Film, film_bytes
app = QApplication([])
app.setStyle("Fusion")
step = Step("search", {}, {}, to_frame=2, text="Watch the bars.")
Path("film.png").write_bytes(film_bytes(Film((step,), size=(1024, 640)), ".png"))
print(app.devicePixelRatio())
"""
TYPE = """
from PySide6.QtGui import QFontInfo
from benchmarks.screen import timed_window
with timed_window() as window:
    window.start("search")
    for presenting in (False, True):
        window.presenter.present(presenting)
        window.spin(seconds=0.2)
        page = window.page
        fonts = page.caption.font(), page.form.font(), window.menuBar().font(), page.panel.bars.small_font
        print(*(QFontInfo(font).pixelSize() for font in fonts), page.explainer.sheet.height())
print(window.screen().logicalDotsPerInch())
"""


def run_on_screen(script, folder, *, dots=96, ratio=1):
    screen = {"name": "one", "x": 0, "y": 0, "width": 1920, "height": 1080, "dpr": ratio}
    screens = {"screens": [screen | {"logicalDpi": dots, "logicalBaseDpi": dots}]}
    (folder / "screens.json").write_text(json.dumps(screens))
    environment = os.environ | {
        "QT_QPA_PLATFORM": "offscreen:configfile=screens.json",
        "PYTHONPATH": str(ROOT),
        "XDG_CONFIG_HOME": str(folder),
    }
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=folder)
    return [float(word) for word in output.split()]


pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the offscreen platform finds no fonts")


def test_a_film_looks_the_same_from_a_retina_screen(tmp_path):
    pictures = []
    for dots, ratio in ((96, 1), (72, 2)):
        assert run_on_screen(FILM, tmp_path, dots=dots, ratio=ratio) == [ratio]
        with Image.open(tmp_path / "film.png") as picture:
            assert picture.size == (1024, 640)
            pictures.append(np.array(picture.convert("L").reduce(8), float))
    assert np.abs(pictures[0] - pictures[1]).mean() < 1.5


def test_type_is_as_large_at_72_dots_an_inch(tmp_path):
    *usual, _ = run_on_screen(TYPE, tmp_path)
    *on_a_mac, dots = run_on_screen(TYPE, tmp_path, dots=72)
    assert dots == 72 and on_a_mac == usual and usual[0] == 15
