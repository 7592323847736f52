import json

import pytest

from picasso_gui.experiments.lessons import LessonStep, append_step, load_lesson, parse_lesson
from picasso_gui.experiments.presets import load_preset, save_preset
from picasso_gui.experiments.shapes import ShapesParameters
from tests.paths import RELEASED

PRESETS = RELEASED / "presets"
"""These were saved by 0.1.0, and must never be saved again."""


def test_released_files_with_an_unknown_up_axis_mean_mixed_axes():
    assert load_preset(PRESETS / "shapes-unknown-v1.json")[1].up == "mixed"
    assert load_lesson(PRESETS / "shapes-unknown-v1.toml").steps[0].values["up"] == "mixed"


def test_a_step_added_to_a_released_lesson_and_its_earlier_steps_each_keep_their_meaning(tmp_path):
    (path := tmp_path / "mine.toml").write_bytes((PRESETS / "shapes-unknown-v1.toml").read_bytes())
    append_step(path, LessonStep("shapes", {"up": "unknown"}, text="Any rotation."))
    assert [step.values["up"] for step in load_lesson(path).steps] == ["mixed", "unknown"]


@pytest.mark.parametrize(
    ("version", "stored", "meant"), [(1, "unknown", "mixed"), (1, "z", "z"), (2, "unknown", "unknown")]
)
def test_a_typed_up_axis_is_read_by_the_format_version(tmp_path, version, stored, meant):
    preset = {"format": "picasso-gui preset", "version": version, "panel": "shapes"}
    preset["parameters"] = {"up": stored}
    (tmp_path / "old.json").write_text(json.dumps(preset))
    assert load_preset(tmp_path / "old.json")[1].up == meant
    lesson = f'format = "picasso-gui lesson"\nversion = {version}\n[[step]]\npanel = "shapes"\n'
    lesson += f'text = "Look."\nparameters = {{ up = "{stored}" }}'
    assert parse_lesson(lesson, tmp_path / "old.toml").steps[0].values["up"] == meant


def test_a_new_preset_keeps_any_rotation(tmp_path):
    save_preset(tmp_path / "new.json", "shapes", ShapesParameters(up="unknown"))
    assert load_preset(tmp_path / "new.json")[1].up == "unknown"


@pytest.mark.parametrize(("version", "meant"), [(1, "mixed"), (2, "unknown")])
def test_a_stored_sweep_over_the_up_axis_keeps_its_meaning(tmp_path, version, meant):
    sweep = {"panel": "shapes", "x": {"name": "up", "values": ["z", "unknown"]}}
    preset = {"format": "picasso-gui preset", "version": version, "panel": "sweep", "parameters": sweep}
    (tmp_path / "old.json").write_text(json.dumps(preset))
    assert load_preset(tmp_path / "old.json")[1].x.values == ("z", meant)
