"""Photographs each panel on its built-in demo, for the manual. It needs a screen of at least 1280×720.

xvfb-run -a -s "-screen 0 1280x720x24" .venv/bin/python docs/make_pictures.py [PANEL ...]
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import ImageQt
from PIL.Image import Dither, Quantize
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication, QLabel

from picasso_gui.experiments import PANELS
from picasso_gui.gui.app import application
from picasso_gui.gui.shell.window import Window
from picasso_gui.gui.theme import LIGHT
from picasso_gui.gui.tools.lessons.menu import LessonOffer

IMAGES = Path(__file__).parent / "images"
VALUES = {"search": {"world": "drawn"}, "ppm": {"m": 3, "pi0": 0.2, "method": "paper", "start": "random"}}
FRAMES = {"search": 22, "ppm": 4}
"""The moment to show, where it is not the end of the run."""


def wait(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The panel never got there.")
        QApplication.processEvents()
        time.sleep(0.01)


def pose(window, name):
    window.show_panel(name, VALUES.get(name))
    wait(lambda: window.page and window.page.name == name)
    page = window.page
    if name == "label":
        wait(lambda: page.step)
    elif name == "sweep":
        wait(lambda: page.frame and page.frame.done == page.parameters.total)
    else:
        page.player.seek_end()
        wait(lambda: page.player.at_end)
        page.player.seek(FRAMES.get(name, page.player.run.count))
    for offer in window.findChildren(LessonOffer):
        offer.hide()
    drawn = time.monotonic() + 2
    wait(lambda: time.monotonic() > drawn)


def photograph(names, home):
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, home)
    application()
    window = Window()
    window.set_theme(LIGHT)
    window.show()
    try:
        for name in names:
            pose(window, name)
            for label in window.findChildren(QLabel):
                if home in label.text():
                    label.setText(label.text().replace(home, "~/.local/share"))
            picture = ImageQt.fromqpixmap(window.grab()).convert("RGB")
            few_colours = picture.quantize(256, Quantize.MAXCOVERAGE, kmeans=2, dither=Dither.NONE)
            few_colours.save(IMAGES / f"{name}.png", optimize=True)
    finally:
        window.close()


if __name__ == "__main__":
    # An empty home keeps your own sessions and sweeps out of the pictures.
    with TemporaryDirectory() as home:
        os.environ.update(XDG_DATA_HOME=home, PICASSO_CACHE=home)
        photograph(sys.argv[1:] or PANELS, home)
