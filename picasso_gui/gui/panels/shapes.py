"""Shapes turning into agreement, over plots of how well they agree."""

import numpy as np
from PySide6.QtGui import QColor

from picasso_gui.experiments.shapes import CLOSE_DEGREES, ShapesFrame
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.shape_grades import CONFIDENCE, ERROR, GradesPlot, palette
from picasso_gui.gui.scene.picture import Camera
from picasso_gui.gui.scene.view import ShapesView
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Card, column, row
from picasso_gui.ppm.shape_poses import wrapped

_HINT = "Drag to orbit, scroll to zoom"
_MEAN_CONFIDENCE = "Mean confidence", "Confidence", 1


class ShapesPanel(Panel[ShapesFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.layout_choice = self.option("Layout", {"grid": "Grid", "overlaid": "Overlaid"})
        self.draw_choice = self.option("Draw as", {"surfaces": "Surfaces", "points": "Points"})
        self.colour_choice = self.option("Colour by", {"error": "Error", "confidence": "Confidence"})
        camera = options.setdefault("camera", Camera())
        assert isinstance(camera, Camera)
        self._flat = False
        self.view = ShapesView(theme.surface, camera, overlaid=options["Layout"] == "overlaid")
        self.view.pointed_at.connect(self._describe)
        self.view.went_flat.connect(self._explain_flat)
        self.card = Card(_HINT, self.view)
        for choice in (self.layout_choice, self.draw_choice, self.colour_choice):
            self.card.header.addWidget(choice)
        self.grades = GradesPlot(theme)
        self.trend = Curves(theme, "", "", "")
        self.setLayout(column((self.card, 5), (row((self.grades, 3), (self.trend, 2)), 2)))
        self._palette = np.array([QColor(colour).getRgbF() for colour in palette(theme)])[:, :3]
        self._frame: ShapesFrame | None = None
        self._measure = CONFIDENCE
        self._pointed_at = -1

    def show_frame(self, frame: ShapesFrame) -> None:
        self._frame, has_truth = frame, frame.errors is not None
        self._measure = ERROR if has_truth and self.options["Colour by"] == "error" else CONFIDENCE
        self.colour_choice.setVisible(has_truth)
        self.draw_choice.setVisible(not self._flat and bool(frame.scenery.surfaces.present.any()))
        self.view.only_dots = self.options["Draw as"] == "points"
        self.view.set_overlaid(self.options["Layout"] == "overlaid")
        key = zip(palette(self.theme), self._measure.grade_names, strict=False)
        self.card.show_legend(*(("●", colour, meaning) for colour, meaning in key))
        self.grades.show_frame(self._measure, frame)
        title, axis, top = (f"Within {CLOSE_DEGREES}°", "Shapes (%)", 100) if has_truth else _MEAN_CONFIDENCE
        self.trend.title.say(title)
        self.trend.label_axes("Step", axis)
        self.trend.show_curves({title: top * np.array(frame.trend)}, top=top)
        self._describe(self._pointed_at)

    def glide(self, previous: ShapesFrame, frame: ShapesFrame, blend: float) -> None:
        before, after = (self._palette[self._measure.grades(each)] for each in (previous, frame))
        angles = previous.angles + blend * wrapped(frame.angles - previous.angles)
        self.view.show_shapes(frame.scenery, angles, before + blend * (after - before))
        self.grades.glide(self._measure, previous, frame, blend)

    def release(self) -> None:
        self.view.release()

    def _explain_flat(self, reason: str) -> None:
        self._flat = True
        self.draw_choice.hide()
        self.card.note.say(f"This is a 2D projection of the points, because {reason}.")

    def _describe(self, number: int) -> None:
        self._pointed_at, frame = number, self._frame
        if frame is None or not 0 <= number < len(frame.angles):
            self.card.title.say(_HINT)
            return
        facts = [frame.scenery.names[number]]
        if frame.errors is not None:
            facts.append(f"{frame.errors[number]:.1f}° off")
        if frame.scored:
            facts.append(f"confidence {frame.confidence[number]:.2f}")
        self.card.title.say(" · ".join(facts))


PANEL = ShapesPanel
