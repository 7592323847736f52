"""What decides a trial's result besides its parameters: the code, the data and the picture model."""

import functools
import hashlib
from pathlib import Path

import picasso_gui
from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.experiments.base import fingerprint
from picasso_gui.experiments.sweep import SweepParameters
from picasso_gui.files.collections.dinov2 import find_model
from picasso_gui.files.reading import list_folder

Setup = dict[str, object]
"""Of built-in types only, so that a worker with any other code can still unpack it, and refuse it."""


@functools.cache
def code_version() -> str:
    """The version number alone would miss a solver or reader that is edited in a checkout."""
    return f"{picasso_gui.__version__}+{source_digest(Path(picasso_gui.__file__).parent)}"


def source_digest(package: Path) -> str:
    """Of every module but the window's and the command line's. It is the same on every system."""
    digest = hashlib.sha256()
    for parts in sorted(file.relative_to(package).with_suffix("").parts for file in package.rglob("*.py")):
        is_module = all(map(str.isidentifier, parts))  # Editors and macOS leave other files among them.
        if is_module and parts[0].partition("_")[0] not in ("gui", "cli"):
            source = package.joinpath(*parts).with_suffix(".py").read_bytes().replace(b"\r\n", b"\n")
            digest.update(b"\0".join([".".join(parts).encode(), source, b""]))
    return digest.hexdigest()[:12]


def has_model(parameters: SweepParameters) -> bool:
    """Downloading DINOv2 changes the features of pictures."""
    has_pictures = bool(parameters.data) or "drawn" in parameters.model_dump_json()
    return parameters.panel == "search" and has_pictures and find_model() is not None


def setup_of(parameters: SweepParameters, *, with_data: bool) -> Setup:
    """Workers on this machine read the same files, so for them the data need not be compared."""
    data = list(map(_data_digest, parameters.inputs())) if with_data else None
    return {"code": code_version(), "model": has_model(parameters), "data": data}


def require_setup(parameters: SweepParameters, wanted: Setup) -> None:
    """Called on a worker, whose results would otherwise be kept as if they were the sender's."""
    if wanted["code"] != code_version():
        raise InputError(
            f"A worker has another version of picasso-gui's code: {code_version()}, not {wanted['code']}. "
            "Give all the same code, then restart the workers and the app."
        )
    for path in parameters.inputs():
        if not path.exists():
            raise InputError(f"A worker cannot find {path}. Put it at that path on every machine.")
    found = setup_of(parameters, with_data=wanted["data"] is not None)
    if found["data"] != wanted["data"]:
        paths = " or ".join(map(str, parameters.inputs()))
        raise InputError(f"A worker has other data at {paths}. Copy it to every machine again.")
    if found["model"] != wanted["model"]:
        raise InputError("Only some of the machines have the DINOv2 model. Download it on all of them.")


def _data_digest(path: Path) -> str:
    return _content_digest(path, fingerprint(path))


@functools.lru_cache(maxsize=16)
def _content_digest(path: Path, version: object) -> str:
    """Copies differ in their times of change, so the content is compared."""
    digest = hashlib.sha256()
    files = list_folder(path, recursive=True).files if path.is_dir() else [path]
    for file in progress.track("Comparing the data", list(filter(Path.is_file, files))):
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()
