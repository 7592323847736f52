"""The Dixon panel: both candidates, the choice between them, and the water and fat that follow."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QPushButton

from picasso_gui.arrays import Floats
from picasso_gui.experiments.comparing import Measure, Traces
from picasso_gui.experiments.dixon import PURPOSE, DixonFrame, boundary_voxel, explain_voxel
from picasso_gui.experiments.dixon.parameters import DixonEdit
from picasso_gui.experiments.dixon.study import SliceResult
from picasso_gui.experiments.explanation import Explanation
from picasso_gui.gui.keys import shortcut
from picasso_gui.gui.panels.base import Panel
from picasso_gui.gui.panels.dixon.scan_picture import ScanPicture, ramp
from picasso_gui.gui.plots.curves import Curves
from picasso_gui.gui.plots.heat_map import cell_columns
from picasso_gui.gui.plots.pointer import POINTING, focus_next
from picasso_gui.gui.theme import Theme
from picasso_gui.gui.widgets import Line, Slider, column, describe, label, push_button, row
from picasso_gui.gui.widgets.card import Columns, set_key
from picasso_gui.ppm.dixon.confidence import is_doubtful

_WATER, _FAT, _WRONG = "#2f74c0", "#ffc233", "#f0262b"
_PHASES = ramp("#e2d9e2", "#6f94c4", "#5a3a9c", "#b3564f", "#e2d9e2")
_GREYS = ramp("black", "white")
_FRACTIONS = ramp("#17407a", "#3f90da", "#c9cfc4", _FAT, "#fff3c4")
_CHOICES = ramp(_WATER, _FAT, _WRONG, steps=3)
_FIELDS = ramp("#2a6fb0", "#eeeeee", "#8a4fb5")
_DECAYS = ramp("#1b1040", "#7a3a9a", "#e08a4a", "#fdf3b0")
_CONFIDENCES = ramp(_WRONG, _WRONG, "#f0702b", "#f0a32b", "#f0c860", "#8794a3")
_DECAY_SCALES = (100, 200, 500, 1000, 2000)
_TITLES = {
    "first": "Candidate 1: more water",
    "second": "Candidate 2: more fat",
    "field": "Field",
    "r2star": "R₂*",
    "choice": "Choice",
    "water": "Water",
    "fat": "Fat",
    "fraction": "Fat fraction",
    "confidence": "Confidence",
}
_HATCHED = ", hatched if doubtful"
_HINT = "Click a region to flip it, or press T, arrows, Enter."
_SWAPPED = Measure("{:.2f}% swapped", min)
_FATTY = Measure("{:.2f}% taking candidate 2")


class DixonPanel(Panel[DixonFrame]):
    def __init__(self, theme: Theme, options: dict[str, object]) -> None:
        super().__init__(theme, options)
        self.frame: DixonFrame | None = None
        self.shown: SliceResult | None = None
        self._voxels = np.empty((0, 0, 2), int)
        """The (x, y) of the voxel at each pixel."""
        self._pointed_at: tuple[int, int] | None = None
        self._telling: tuple[int, int] | None = None
        """The pixel that is explained while the mouse is elsewhere."""
        self._ringed: tuple[int, int] | None = None
        self.pictures = {key: ScanPicture(theme, title, key) for key, title in _TITLES.items()}
        self.curve = Curves(theme, "", "Frame", "% of tissue", key="curve")
        self.slice_name, self.facts, self.readout = label(), Line(role="note"), Line(_HINT, "note")
        self.readout.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self.sliders = {
            "slice": self._slider("slice", 0, 0, 0, "The wheel over a picture, or Page Up and Page Down"),
            "level": self._slider("level", 0, 150, 60, "The signal shown as mid-grey in water and fat"),
            "window": self._slider("window", 2, 200, 120, "The range of signal from black to white"),
        }
        self.buttons = {
            "swap": self._button("Swap all", "Take the other candidate everywhere", "S", self._swap),
            "reverse": self._button(
                "Reverse precession",
                "Solve with the other sign of phase, if most is swapped",
                "P",
                self._reverse,
            ),
            "undo": self._button("Undo", "Take back the last edit", "Ctrl+Z", self._undo),
        }
        for picture in self.pictures.values():
            picture.canvas.clicked.connect(self._flip)
            picture.canvas.hovered.connect(self._read_out)
            picture.canvas.scrolled.connect(self._scroll)
        # Lessons and presenter mode take the page keys for themselves.
        for way, slices, does in (("Up", 1, "Next slice"), ("Down", -1, "Previous slice")):
            for key in (f"Pg{way}", f"Ctrl+{way}"):
                shortcut(key, does, self, partial(self._scroll, slices))
        shortcut("T", POINTING, self, partial(focus_next, self.pictures.values()))
        self._lay_out()

    @staticmethod
    def traces(frame: DixonFrame) -> Traces:
        return {_FATTY if frame.state.swapped is None else _SWAPPED: 100 * np.array(frame.trend)}

    def show_frame(self, frame: DixonFrame) -> None:
        self.frame, scan, slices = frame, frame.study.scan, frame.study.shape[2]
        if self.options.get("shape") != frame.study.shape:
            self.options.update(shape=frame.study.shape, slice=slices // 2)
        with QSignalBlocker(slider := self.sliders["slice"]):
            slider.setMaximum(slices - 1)
            slider.setValue(int(str(self.options["slice"])))
        slider.setEnabled(slices > 1)
        self.slice_name.setMinimumWidth(self.fontMetrics().horizontalAdvance(f"Slice {slices} of {slices} "))
        self.buttons["undo"].setEnabled(bool(self.parameters.edits))
        times = [f"{time * 1000:.3g}" for time in scan.echo_times]
        has_more = len(times) > 2
        echoes = f"{len(times)} echoes from {times[0]} to" if has_more else f"Echoes at {times[0]} and"
        for candidate, fitted in (("first", "field"), ("second", "r2star")):
            self.pictures[candidate].setVisible(not has_more)
            self.pictures[fitted].setVisible(has_more)
        size = " × ".join(f"{side:.3g}" for side in scan.voxel_size)
        self.facts.set_text(f"{echoes} {times[-1]} ms, {scan.field_strength:.3g} T, voxels of {size} mm")
        self.curve.title.set_text("Taking candidate 2" if frame.state.swapped is None else "Swapped")
        [(measure, trend)] = self.traces(frame).items()
        self.curve.show_curves({"Share": trend}, measure)
        self._voxels = self._upright(np.moveaxis(np.indices(frame.study.shape[:2]), 0, -1))
        for picture in self.pictures.values():
            picture.canvas.pixel_size = scan.voxel_size[1::-1] if scan.header else scan.voxel_size[:2]
        self._show_slice()

    def explain(self, frame: DixonFrame) -> Explanation | None:
        if not (self.shown and self._ringed):
            return None
        x, y = self._voxels[self._ringed].tolist()
        return explain_voxel(frame.study, self.shown, (x, y, self.sliders["slice"].value()))

    def _lay_out(self) -> None:
        cards = [(picture, 1) for picture in self.pictures.values()]
        slice_, level, window = self.sliders.values()
        looking = row(self.slice_name, (slice_, 2), label("Level"), (level, 1), label("Window"), (window, 1))
        editing = row((self.readout, 1), *self.buttons.values(), spacing=4)
        top = row((self.facts, 1), label(PURPOSE, "heading"))
        self.setLayout(
            column(
                top, (row(*cards[:5], (self.curve, 1)), 5), (row(*cards[5:]), 6), looking, editing, spacing=6
            )
        )

    def _show_slice(self) -> None:
        if not self.frame:
            return
        z = self.sliders["slice"].value()
        shown = self.shown = self.frame.study.slice_of(self.frame.state, z, is_judged=bool(self.frame.stop))
        self.slice_name.setText(f"Slice {z + 1} of {self.frame.study.shape[2]}")
        for key, picture in self.pictures.items():
            picture.set_numbers(partial(_voxel_columns, shown, key))
        light, phases = self._upright(shown.light), self._upright(np.angle(shown.candidates))
        for place, name in enumerate(("first", "second")):
            shares = phases[..., place] / (2 * np.pi) + 0.5
            self.pictures[name].show_shares(shares, light, _PHASES, ("−180°", "phase", "180°"))
        names = ["1: water", "2: fat"] + ["swapped"] * (shown.swapped is not None)
        classes = shown.choice if shown.swapped is None else np.where(shown.swapped, 2, shown.choice)
        shares = (self._upright(classes) + 0.5) / len(names)
        self.pictures["choice"].show_shares(shares, light, _CHOICES[: len(names)], names)
        fraction = self._upright(shown.fat_fraction)
        confidence = self._upright(shown.confidence)
        judged = light * bool(self.frame.stop)
        self.pictures["confidence"].show_shares(confidence, judged, _CONFIDENCES, ("0%", "50%", "100%"))
        stripes = np.indices(light.shape).sum(axis=0) // max(max(light.shape) // 100, 1) % 3 == 0
        hatched = light - judged * (stripes & is_doubtful(confidence, fraction))
        self.pictures["fraction"].title.set_text(
            _TITLES["fraction"] + _HATCHED * bool((light - hatched > 0.5).any())
        )
        self.pictures["fraction"].show_shares(fraction, hatched, _FRACTIONS, ("0%", "50%", "100%"))
        if shown.r2star is not None:
            self._show_fit(self._upright(shown.field), self._upright(shown.r2star), light)
        self._show_signals()
        self._telling = None
        if self.explaining:
            x, y = boundary_voxel(shown)
            down, across = np.argwhere((self._voxels[..., 0] == x) & (self._voxels[..., 1] == y))[0].tolist()
            self._telling = down, across
        self._read_out(self._pointed_at)

    def _show_fit(self, field: Floats, r2star: Floats, light: Floats) -> None:
        lit = light >= light.max() / 2  # Noise in the air must set no scale.
        reach = max(float(np.percentile(np.abs(field[lit]), 99)), 1)
        labels = (f"−{reach:.0f}", "0", f"{reach:.0f} Hz")
        self.pictures["field"].show_shares(field / (2 * reach) + 0.5, light, _FIELDS, labels)
        usual = np.percentile(r2star[lit], 90)
        top = next((top for top in _DECAY_SCALES if top > usual), _DECAY_SCALES[-1])
        self.pictures["r2star"].show_shares(r2star / top, light, _DECAYS, ("0", f"{top // 2}", f"{top}/s"))

    def _show_signals(self) -> None:
        if not (self.frame and self.shown):
            return
        percent = self.frame.study.brightest / 100
        level, window = (self.sliders[name].value() * percent for name in ("level", "window"))
        labels = [_short(level + window * side) for side in (-0.5, 0, 0.5)]
        for name, signal in (("water", self.shown.water), ("fat", self.shown.fat)):
            self.pictures[name].show_shares(
                (self._upright(signal) - level) / window + 0.5, None, _GREYS, labels
            )

    def _upright(self, plane: NDArray[Any]) -> NDArray[Any]:
        """Arrays are shown as matrices. NIfTI has x across, and y with the front or the head at the top."""
        header = self.frame and self.frame.study.scan.header
        if not header:
            return plane
        direction = header.get_best_affine()[:3, 1]
        return plane.swapaxes(0, 1)[:: -1 if max(direction, key=abs) > 0 else 1]

    def _slider(self, name: str, low: int, high: int, start: int, tip: str) -> Slider:
        slider = Slider(name)
        describe(slider, name.capitalize(), tip)
        set_key(slider, name)
        slider.setRange(low, high)
        slider.setValue(int(str(self.options.get(name, start))))
        slider.valueChanged.connect(partial(self.options.__setitem__, name))
        slider.valueChanged.connect(self._show_slice if name == "slice" else self._show_signals)
        return slider

    def _button(self, words: str, tip: str, key: str, action: Callable[[], None]) -> QPushButton:
        button = push_button(words, f"{tip} ({key})", action)
        shortcut(key, words, button, action).setAutoRepeat(False)
        return button

    def _scroll(self, slices: int) -> None:
        self.sliders["slice"].setValue(self.sliders["slice"].value() + slices)

    def _read_out(self, pixel: tuple[int, int] | None) -> None:
        self._pointed_at = pixel
        if pixel and not np.less(pixel, self._voxels.shape[:2]).all():
            pixel = None
        self._ringed = pixel or self._telling
        for picture in self.pictures.values():
            picture.canvas.ring(self._ringed)
        self.explanation_changed.emit()
        if not (pixel and self.shown):
            self.readout.set_text(_HINT)
            return
        shown, (x, y) = self.shown, self._voxels[pixel]
        signals = f"water {_short(shown.water[x, y])}, fat {_short(shown.fat[x, y])}"
        values = f"{signals}, fat fraction {shown.fat_fraction[x, y]:.0%}"
        if shown.r2star is not None:
            values += f", field {shown.field[x, y]:.0f} Hz, R₂* {shown.r2star[x, y]:.0f}/s"
        if self.frame and self.frame.stop:
            values += f", confidence {shown.confidence[x, y]:.0%}"
        values += ". Click to flip its region."
        self.readout.set_text(f"Voxel ({x}, {y}): {values if shown.tissue[x, y] else 'background'}")

    def _flip(self, down: int, across: int) -> None:
        x, y = self._voxels[down, across].tolist()
        if not (self.frame and self.shown and self.shown.tissue[x, y]):
            return
        if (
            self.frame.is_last
            and self.frame.parameters.changed(edits=self.parameters.edits) == self.parameters
        ):
            self._add(DixonEdit(action="flip", voxel=(x, y, self.sliders["slice"].value())))
        else:  # Regions are those of the result, so show that first.
            self.edit(from_frame=inf)

    def _swap(self) -> None:
        self._add(DixonEdit(action="swap"))

    def _reverse(self) -> None:
        self._add(DixonEdit(action="reverse"))

    def _add(self, edit: DixonEdit) -> None:
        self.edit(from_frame=inf, edits=(*self.parameters.edits, edit))

    def _undo(self) -> None:
        self.edit(from_frame=inf, edits=self.parameters.edits[:-1])


def _voxel_columns(shown: SliceResult, key: str) -> Columns:
    """The values in the picture with this key, one row per voxel."""
    values: dict[str, NDArray[Any]]
    if key in ("first", "second"):
        values = {"Phase (°)": np.angle(shown.candidates[..., int(key == "second")], deg=True)}
    elif key == "choice":
        values = {"Candidate": 1 + shown.choice}
    elif key == "fraction":
        values = {"Fat fraction (%)": 100 * shown.fat_fraction}
    else:
        values = {key.capitalize(): getattr(shown, key)}
    across, down = map(np.arange, shown.choice.shape)
    return cell_columns(("x", across), ("y", down), values)


def _short(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e6 else f"{value:.3g}"


PANEL = DixonPanel
