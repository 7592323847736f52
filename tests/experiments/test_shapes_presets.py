import json

import pytest

from picasso_gui.experiments.lessons import parse_lesson
from picasso_gui.experiments.presets import load_preset, save_preset
from picasso_gui.experiments.shapes import ShapesParameters


@pytest.mark.parametrize(("stored", "meant"), [("unknown", "mixed"), ("z", "z")])
def test_an_up_axis_stored_before_mirrors_keeps_its_meaning(tmp_path, stored, meant):
    preset = {"format": "picasso-gui preset", "version": 1, "panel": "shapes", "parameters": {"up": stored}}
    (tmp_path / "old.json").write_text(json.dumps(preset))
    assert load_preset(tmp_path / "old.json")[1].up == meant
    lesson = 'format = "picasso-gui lesson"\nversion = 1\n[[step]]\npanel = "shapes"\ntext = "Look."\n'
    lesson += f'parameters = {{ up = "{stored}" }}'
    assert parse_lesson(lesson, tmp_path / "old.toml").steps[0].values["up"] == meant


def test_a_new_preset_keeps_any_rotation(tmp_path):
    save_preset(tmp_path / "new.json", "shapes", ShapesParameters(up="unknown"))
    assert load_preset(tmp_path / "new.json")[1].up == "unknown"


@pytest.mark.parametrize(("base", "meant"), [({}, "mixed"), ({"mirrors": False}, "unknown")])
def test_a_stored_sweep_over_the_up_axis_keeps_its_meaning(tmp_path, base, meant):
    sweep = {"panel": "shapes", "base": base, "x": {"name": "up", "values": ["z", "unknown"]}}
    preset = {"format": "picasso-gui preset", "version": 1, "panel": "sweep", "parameters": sweep}
    (tmp_path / "old.json").write_text(json.dumps(preset))
    assert load_preset(tmp_path / "old.json")[1].x.values == ("z", meant)
