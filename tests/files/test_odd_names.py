"""Names that are not ASCII, or look like formulas, through whole runs under an ASCII locale."""

import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from PIL import Image

from tests.paths import RELEASED

NAMES = ["=1+1", "<b>x<b>", "Zoë 花", "@sum", "-2+3", "+4"] if os.name != "nt" else ["=1+1", "Zoë 花", "@sum"]
ASCII_ONLY = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def command(*words):
    done = subprocess.run(
        [sys.executable, "-m", "picasso_gui", *words], env=os.environ | ASCII_ONLY, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def features(folder, rng):
    rows = [f"{name},{NAMES[k % 2]},{rng.random()},{rng.random()}\n" for k, name in enumerate(NAMES)]
    (folder / "größe.csv").write_text("name,group,a,b\n" + "".join(rows), "utf-8")
    return folder / "größe.csv"


def pictures(folder, rng):
    for name in NAMES:
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(folder / f"{name}.png")
    return folder


def measurements(folder, rng):
    rows = [f"{a},{b},{i - j}\n" for i, a in enumerate(NAMES) for j, b in enumerate(NAMES[:i])]
    (folder / "größe.csv").write_text("i,j,degrees\n" + "".join(rows), "utf-8")
    return folder / "größe.csv"


def landmarks(folder, rng):
    points = rng.random((8, 2))
    for name in NAMES:
        np.savetxt(folder / f"{name}.txt", rng.permutation(points))
    return folder


def shapes(folder, rng):
    mesh = trimesh.PointCloud(rng.random((12, 3))).convex_hull.export(file_type="obj")
    (folder / "Föhre.mtl").write_text("newmtl wood\n")
    for name in NAMES:
        (folder / f"{name}.obj").write_text(f"mtllib Föhre.mtl\n{mesh}", "utf-8")
    return folder


@pytest.mark.parametrize(
    ("panel", "make"),
    [
        ("search", features),
        ("search", pictures),
        ("ppm", measurements),
        ("matching", landmarks),
        ("shapes", shapes),
    ],
)
def test_a_run_keeps_names_as_text(tmp_path, panel, make):
    (folder := tmp_path / "Bücher").mkdir()
    data, out = make(folder, np.random.default_rng(0)), tmp_path / "Ausgäbe"
    values = {"data": str(data)} | ({"descriptor": "plain"} if make is pictures else {})
    preset = {"format": "picasso-gui preset", "version": 1, "panel": panel, "parameters": values}
    (tmp_path / "für.json").write_text(json.dumps(preset))
    command("run", panel, "--preset", tmp_path / "für.json", "--out", out)
    assert json.loads((out / "preset.json").read_bytes())["parameters"]["data"] == data.as_posix()
    assert not [path.name for path in out.glob("*.json") if "\\udc" in path.read_text("utf-8")]
    tables = [path.read_text("utf-8").splitlines() for path in out.rglob("*.csv")]
    cells = {cell for table in tables for row in csv.reader(table) for cell in row}
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+4", "-2+")) or "?" in cell]
    assert panel == "search" or any(cell.startswith("Zoë 花") for cell in cells)
    if make is shapes:
        assert (out / "aligned/Föhre.mtl").exists()
        assert "mtllib Föhre.mtl" in (out / "aligned/Zoë 花.obj").read_text("utf-8")


def test_a_session_is_exported(tmp_path):
    shutil.copytree(RELEASED / "sessions", folder := tmp_path / "Bücher")
    text = (folder / "collect-v1.jsonl").read_text().replace("banana", "=1+1").replace("lemon", "Zoë 花")
    (session := folder / "Zoë.jsonl").write_text(text.replace("fruit.csv", "Früchte.csv"), "utf-8")
    command("export", session, out := folder / "für.csv")
    command("export", session, out)
    command("summary", session)
    assert {"'=1+1", "Zoë 花"} <= set(out.read_text("utf-8").split(","))


def test_a_flag_is_the_same_text_in_any_locale(tmp_path):
    script = """if True:
        import sys
        from pathlib import Path
        from picasso_gui import cli
        from picasso_gui.experiments.label import LabelParameters
        from picasso_gui.experiments.presets import save_preset
        from picasso_gui.gui import app

        def save(panel, values):
            del values["begin"]
            save_preset(Path(sys.argv[1]), panel, LabelParameters.checked(values))

        app.open_window = save
        sys.exit(cli.main(sys.argv[2:]))
    """
    data, preset = features(tmp_path, np.random.default_rng(0)), tmp_path / "saved.json"
    words = ["label", data, "--task", "study", "--participant", "Zoë", "--json", '{"closing": "花"}']
    env = os.environ | ASCII_ONLY | {"QT_QPA_PLATFORM": "offscreen"}
    subprocess.run([sys.executable, "-c", script, preset, *words], env=env, check=True)
    saved = json.loads(preset.read_bytes())["parameters"]
    assert (saved["participant"], saved["closing"], saved["data"]) == ("Zoë", "花", "größe.csv")
