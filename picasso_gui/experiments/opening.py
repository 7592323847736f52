"""Which panel a file or folder belongs to."""

from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.presets import load_preset
from picasso_gui.files import arrays, meshes


def destination(path: Path, current: str | None = None) -> tuple[str, dict[str, object]]:
    """The panel that opens `path`, and the parameters that make it do so."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() == ".json":
        panel, parameters = load_preset(path)
        return panel, dict(parameters)
    return "shapes" if _holds_shapes(path) else "search", {"data": path}


def _holds_shapes(path: Path) -> bool:
    if path.suffix.lower() not in arrays.SUFFIXES:
        return path.is_dir() or path.suffix.lower() in meshes.SUFFIXES
    with arrays.open_arrays(path) as stored:
        clouds = [array for array in stored if len(array.shape) in (2, 3) and array.shape[-1] == 3]
        if any(array.name.lower() == "features" for array in stored):
            return False
        return len(clouds) > 1 or any(len(array.shape) == 3 for array in clouds)
