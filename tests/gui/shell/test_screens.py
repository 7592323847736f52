"""Other systems' screens, simulated by Qt's offscreen platform."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tests.paths import ROOT

SCRIPT = """
from pathlib import Path
from PySide6.QtGui import QFontInfo
from benchmarks.screen import timed_window
from picasso_gui.experiments.lessons import LessonStep
from picasso_gui.gui.tools.export.film import Film, film_bytes
with timed_window() as window:
    window.show_panel("search", {"items": 300})
    window.spin(lambda: window.page and window.page.frame)
    for presenting in (False, True):
        window.presenter.present(presenting)
        window.spin(lambda: not window.presenter._refitting.isActive())
        page = window.page
        fonts = page.caption.font(), page.form.font(), window.menuBar().font(), page.panel.bars.small_font
        print(*(QFontInfo(font).pixelSize() for font in fonts), page.explainer.sheet.height())
step = LessonStep("search", {}, to_frame=2, text="Watch the bars.")
Path("film.png").write_bytes(film_bytes(Film((step,), size=(1024, 640)), ".png"))
print(window.screen().logicalDotsPerInch(), window.screen().devicePixelRatio())
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the offscreen platform finds no fonts")


def run_on_screen(folder, dots, ratio):
    """Return the sizes of type, and a film's picture."""
    screen = {"name": "one", "x": 0, "y": 0, "width": 1920, "height": 1080, "dpr": ratio}
    screens = {"screens": [screen | {"logicalDpi": dots, "logicalBaseDpi": dots}]}
    (folder / "screens.json").write_text(json.dumps(screens))
    environment = os.environ | {
        "QT_QPA_PLATFORM": "offscreen:configfile=screens.json",
        "PYTHONPATH": str(ROOT),
        "XDG_CONFIG_HOME": str(folder),
    }
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=folder)
    *sizes, dots_found, ratio_found = map(float, output.split())
    assert (dots_found, ratio_found) == (dots, ratio)
    with Image.open(folder / "film.png") as picture:
        assert picture.size == (1024, 640)
        return sizes, np.array(picture.convert("L").reduce(8), float)


def test_type_and_films_look_the_same_on_a_retina_screen(new_folder):
    usual_sizes, usual_film = run_on_screen(new_folder(), dots=96, ratio=1)
    retina_sizes, retina_film = run_on_screen(new_folder(), dots=72, ratio=2)
    assert retina_sizes == usual_sizes and usual_sizes[0] == 15
    assert np.abs(usual_film - retina_film).mean() < 1.5
