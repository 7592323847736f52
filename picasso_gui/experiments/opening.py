"""Which panel a file or folder belongs to."""

from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.presets import load_preset


def destination(path: Path) -> tuple[str, dict[str, object]]:
    """The panel that opens `path`, and the parameters that make it do so."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.suffix.lower() == ".json":
        panel, parameters = load_preset(path)
        return panel, dict(parameters)
    return "shapes" if path.is_dir() else "search", {"data": path}
