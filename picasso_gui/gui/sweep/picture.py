"""A sweep as a figure for a paper: on white, with its parameters under it and in the file's metadata."""

from pathlib import Path
from typing import Literal

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QApplication, QWidget

from picasso_gui import __version__
from picasso_gui.experiments.presets import preset_bytes
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.experiments.sweep_tally import Snapshot
from picasso_gui.gui.plots.base import discard
from picasso_gui.gui.plots.export import image_of, png_bytes, svg_bytes
from picasso_gui.gui.sweep import words
from picasso_gui.gui.sweep.chart import Chart, theory_by_measure
from picasso_gui.gui.theme import LIGHT
from picasso_gui.gui.tools.export.renderer import start_qt
from picasso_gui.gui.widgets import column, label

_STYLE = f"""
QLabel {{ color: {LIGHT.text}; }} #note {{ color: {LIGHT.text}; }} #card {{ border: none; }}
#caption {{ font-weight: 600; }}
"""


def picture_bytes(
    parameters: SweepParameters, snapshot: Snapshot, kind: Literal["png", "svg"], log: bool | None = None
) -> bytes:
    """Needs no screen. Call it on the main thread."""
    start_qt()
    chart, title = Chart(LIGHT, parameters), words.title_of(parameters)
    while chart.add_plot():
        pass
    chart.show_snapshot(snapshot, theory_by_measure(parameters), log)
    for plot in chart.plots.values():
        plot.title.setVisible(chart.is_map)  # The title of curves only repeats their axis.
    sheet = _sheet(chart, title, words.footnote(parameters, snapshot))
    # Data is named without its folder, since figures are passed around.
    folder = parameters.data.parent if parameters.data else Path()
    preset = preset_bytes("sweep", parameters.pinned(), folder).decode()
    try:
        if kind == "svg":
            return svg_bytes(sheet, LIGHT.surface, title, preset)
        texts = {"Title": title, "Description": preset, "Software": f"picasso-gui {__version__}"}
        return png_bytes(image_of(sheet, LIGHT.surface), texts)
    finally:
        discard(sheet)
        QApplication.sendPostedEvents(sheet, QEvent.Type.DeferredDelete)


def _sheet(chart: Chart, title: str, footnote: str) -> QWidget:
    sheet = QWidget()
    sheet.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
    sheet.setStyleSheet(_STYLE)
    heading, note = label(title, "caption", wrap=True), label(footnote, "note", wrap=True)
    for text in (heading, note):
        text.setContentsMargins(9, 0, 9, 0)
    sheet.setLayout(column(heading, (chart, 1), note, spacing=2, margin=8))
    sheet.setFixedSize(240 + 420 * chart.columns, 130 + 370 * chart.rows)
    sheet.show()
    # An axis learns the width of its numbers only by drawing them.
    for _ in range(3):
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        sheet.grab()
    return sheet
