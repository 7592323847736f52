import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from picasso_gui.cli import main
from picasso_gui.errors import InputError
from picasso_gui.experiments import EXPERIMENTS, experiment_named, results
from picasso_gui.experiments.presets import load_preset, save_preset
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.files.output_folders import CopiedContent
from picasso_gui.files.writing import write_whole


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
    names = {path.name for path in tmp_path.rglob("[!.]*")}
    assert names == {"aligned", "a.obj", "summary.json", "preset.json"}


def test_the_source_of_a_later_output_stops_the_whole_export(export, tmp_path):
    (texture := tmp_path / "skin.png").write_bytes(b"mine")
    with pytest.raises(InputError, match="overwrite your input"):
        export([("skin.png", b"another"), ("skin-2.png", CopiedContent.of(texture, b"mine"))])
    assert list(tmp_path.iterdir()) == [texture]
    assert texture.read_bytes() == b"mine"


def test_a_bad_destination_is_refused_without_a_run(tmp_path):
    parameters = experiment_named("ppm").parameters()
    (preset := tmp_path / "preset.json").touch()
    with pytest.raises(InputError, match="overwrite your input"):
        results.check_destination(tmp_path, "ppm", parameters, preset)
    with pytest.raises(InputError, match="is a file"):
        results.check_destination(preset / "results", "ppm", parameters)
    results.check_destination(tmp_path / "new/results", "ppm", parameters, preset)
    assert list(tmp_path.iterdir()) == [preset]


def run(*words):
    return main(["run", *map(str, words)])


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def clouds(tmp_path):
    (folder := tmp_path / "clouds").mkdir()
    for number, cloud in enumerate(np.random.default_rng(0).normal(size=(3, 50, 3))):
        np.save(folder / f"{number}.npy", cloud)
    return folder


def test_a_second_run_leaves_nothing_of_the_first(tmp_path, clouds):
    assert run("shapes", "--data", clouds, "--out", tmp_path / "used") == 0
    for name in ("used", "used", "fresh"):
        assert run("ppm", "--n", 30, "--out", tmp_path / name) == 0
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh")


@pytest.mark.parametrize(
    "words", [*EXPERIMENTS, "ppm --data pairs.csv --m 2", "shapes --data clouds", "dixon --export-as npz"]
)
def test_a_file_in_the_way_of_any_output_is_refused_before_the_run(
    words, tmp_path, clouds, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text("a,b,1\nb,c,0\na,c,1\n")
    words = [*words.split(), "--out", out := tmp_path / "out"]
    assert run(*words) == 0
    files = [path for path in out.rglob("[!.]*") if path.is_file()]
    shutil.rmtree(out)
    monkeypatch.setattr(results, "run_to_end", None)
    for file in files:
        write_whole(file, b"mine")
        assert run(*words) == 2
        assert f"{file} is in the way" in capsys.readouterr().err
        assert file.read_bytes() == b"mine"
        file.unlink()


def test_sweeps_share_a_folder_and_can_be_run_again_from_the_preset_there(tmp_path, qapp, capsys):
    def sweep(preset, trials):
        return main(["sweep", str(preset), "--trials", str(trials), "--workers", "1", "--out", str(out)])

    out = tmp_path / "out"
    small = SweepParameters(base={"n": 20, "compare": False}, x={"name": "pi0", "values": [0.8, 0.9]})
    for name in "ab":
        save_preset(tmp_path / f"{name}.json", "sweep", small)
        assert sweep(tmp_path / f"{name}.json", 1) == 0
    first = contents(out)
    assert len(list(out.glob("[ab].*"))) == 8
    for trials in (2, 3):
        assert sweep(out / "a.json", trials) == 0
        assert contents(out).keys() - first.keys() == {Path("a-2.json")}
        assert [load_preset(out / name)[1].trials for name in ("a.json", "a-2.json")] == [1, trials]
    assert sweep(tmp_path / "a.json", 1) == 0
    assert contents(out).keys() == first.keys()
    (out / "a.svg").write_text("retouched")
    capsys.readouterr()
    assert sweep(tmp_path / "a.json", 4) == 2
    assert "trial" not in capsys.readouterr().err
    assert (out / "a.svg").read_text() == "retouched"


def test_run_panel_gives_what_the_command_prints(capsys):
    assert run("ppm", "--n", 30) == 0
    assert results.run_panel("ppm", {"n": 30}) == json.loads(capsys.readouterr().out)
    with pytest.raises(InputError, match="Choose from search"):
        results.run_panel("label")
