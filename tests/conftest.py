import os
from pathlib import Path

import pytest

from picasso_gui.errors import InputError
from picasso_gui.files.collections.dinov2 import download_model
from picasso_gui.process import use_one_blas_thread

use_one_blas_thread()


def pytest_addoption(parser, pluginmanager):
    """pyproject.toml sets these for pytest-xvfb, which only Linux has, and an unknown option is an error."""
    if not pluginmanager.has_plugin("xvfb"):
        for name in ("xvfb_width", "xvfb_height", "xvfb_colordepth"):
            parser.addini(name, "Not used without pytest-xvfb.")


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data, which is not part of the project."""
    folder = Path(os.environ.get("PICASSO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set PICASSO_TEST_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _session_cache(tmp_path_factory):
    """For fixtures that outlive a test."""
    with pytest.MonkeyPatch.context() as patch:
        _move_user_folders(patch, tmp_path_factory)
        yield


@pytest.fixture(autouse=True)
def _own_folders(monkeypatch, tmp_path_factory):
    _move_user_folders(monkeypatch, tmp_path_factory)


def _move_user_folders(patch, tmp_path_factory):
    """XDG_CACHE_HOME stays, as the Hugging Face cache follows it."""
    home = tmp_path_factory.mktemp("home")
    patch.setenv("PICASSO_CACHE", str(home / "cache"))
    patch.setenv("XDG_DATA_HOME", str(home / "data"))
    patch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home / "data"))


@pytest.fixture(scope="session")
def model():
    """The folder with DINOv2, downloaded into the Hugging Face cache if need be."""
    try:
        return download_model().parent
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture
def no_model(monkeypatch, tmp_path_factory):
    """An empty Hugging Face cache."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
