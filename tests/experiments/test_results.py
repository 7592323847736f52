from dataclasses import replace

import pytest

from picasso_gui.errors import InputError
from picasso_gui.experiments import experiment_named, results
from picasso_gui.files.folders import Copy


@pytest.fixture
def export(monkeypatch, tmp_path):
    """Writes the given outputs into tmp_path, as the results of a small run."""
    ppm = experiment_named("ppm")
    parameters = ppm.parameters()
    frame = next(ppm.frames(parameters))

    def write(outputs, *kept):
        changed = replace(ppm, outputs=lambda _: outputs, summary=lambda _: {})
        monkeypatch.setattr(results, "experiment_named", lambda _: changed)
        results.write_results(tmp_path, "ppm", parameters, frame, *kept)

    return write


def test_outputs_may_lie_in_subfolders(export, tmp_path):
    export([("aligned/a.obj", b"a")])
    assert {path.name for path in tmp_path.rglob("*")} == {"aligned", "a.obj", "summary.json", "preset.json"}


def test_the_source_of_a_later_output_stops_the_whole_export(export, tmp_path):
    (texture := tmp_path / "skin.png").write_bytes(b"mine")
    with pytest.raises(InputError, match="overwrite your input"):
        export([("skin.png", b"another"), ("skin-2.png", Copy.of(texture, b"mine"))])
    assert list(tmp_path.iterdir()) == [texture]
    assert texture.read_bytes() == b"mine"


def test_a_bad_destination_is_refused_without_a_run(tmp_path):
    parameters = experiment_named("ppm").parameters()
    (preset := tmp_path / "preset.json").touch()
    with pytest.raises(InputError, match="overwrite your input"):
        results.check_destination(tmp_path, parameters, preset)
    with pytest.raises(InputError, match="is a file"):
        results.check_destination(preset / "results", parameters)
    results.check_destination(tmp_path / "new/results", parameters, preset)
    assert list(tmp_path.iterdir()) == [preset]
