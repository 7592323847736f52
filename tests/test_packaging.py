import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from PIL import Image

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def test_the_wheel_holds_every_resource_and_draws_a_lesson_away_from_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    assert files_in(site / "picasso_gui" / "resources") == files_in(ROOT / "resources")
    script = (
        "from picasso_gui import cli; from picasso_gui.files import RESOURCES; print(RESOURCES);"
        "raise SystemExit(cli.main(['render', 'onto-the-simplex', 'lesson.png']))"
    )
    env = os.environ | {"PYTHONPATH": str(site), "PYTHONIOENCODING": "utf-8"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env, encoding="utf-8")
    assert Path(output.splitlines()[0]).is_relative_to(site)
    with Image.open(tmp_path / "lesson.png") as picture:
        assert picture.entropy() > 2


def test_help_survives_the_encoding_of_a_pipe_on_windows():
    command = [sys.executable, "-m", "picasso_gui", "run", "search", "--help"]
    assert b"--tau" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*")}


def test_the_dependencies_are_what_the_source_imports():
    imported = set()
    for path in (ROOT / "picasso_gui").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    imported -= {*sys.stdlib_module_names, "picasso_gui"}
    # Three belong to extras, and pydantic and PySide6 pin their own cores.
    imported -= {"distributed", "imageio_ffmpeg", "pyarrow", "pydantic_core", "shiboken6"}
    homes = {module: set(map(plain, names)) for module, names in packages_distributions().items()}
    declared = set(map(plain, PROJECT["dependencies"]))
    assert not [module for module in imported if not homes.get(module, set()) & declared]
    assert not declared.difference(*(homes[module] for module in imported))


def plain(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")
