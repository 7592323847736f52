"""Which panel a file or folder belongs to."""

from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.presets import load_preset
from picasso_gui.experiments.shapes_journal import is_shapes_journal, journal_values
from picasso_gui.files import arrays, journal, landmarks, measurements, mesh_tables, meshes, pictures, scans
from picasso_gui.files.collections import image_sources
from picasso_gui.files.mesh_arrays import count_clouds
from picasso_gui.files.reading import list_folder

_TAKE_ITEMS = ("search", "label")
_MOST_TRIED = 5
"""A folder of point clouds may hold thousands of files, each of which could be a scan."""


def destination(path: Path, current: str | None = None) -> tuple[str, dict[str, object]]:
    """The panel that opens `path`, and its values. Features stay in the current panel if it takes them."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = "/" if path.is_dir() else path.suffix.lower()
    if suffix == ".json":
        panel, parameters = load_preset(path)
        return panel, dict(parameters)
    if suffix == journal.SUFFIX:
        return ("shapes", journal_values(path)) if is_shapes_journal(path) else ("label", {"session": path})
    # A picture, or the landmarks of one face, stands for its folder.
    if suffix in pictures.SUFFIXES or (suffix == ".pts" and landmarks.holds_landmarks(path)):
        return destination(path.absolute().parent, current)
    if scans.holds_scan(path):
        panel = "dixon"
    elif landmarks.holds_landmarks(path):
        panel = "matching"
    elif suffix == "/":
        panel = _for_folder(path)
    elif suffix in arrays.SUFFIXES:
        panel = _for_arrays(path)
    elif measurements.holds_measurements(path, by_shape=current not in _TAKE_ITEMS):
        panel = "ppm"
    else:
        panel = "shapes" if suffix in meshes.SUFFIXES else "search"
    return current if current in _TAKE_ITEMS and panel == "search" else panel, {"data": path}


def _for_folder(folder: Path) -> str:
    """Meshes come first, as their textures are pictures."""
    files = list_folder(folder).files
    suffixes = {file.suffix.lower() for file in files}
    if suffixes & set(meshes.SUFFIXES) - set(arrays.SUFFIXES):
        return "shapes"
    if image_sources.list_pictures(folder)[0]:
        return "label"
    if (folder / "features.npz").is_file():
        return "search"
    possible_scans = [file for file in files if file.suffix.lower() in scans.SUFFIXES]
    if any(map(scans.holds_scan, possible_scans[:_MOST_TRIED])):
        return "dixon"
    table_count = sum(file.suffix.lower() in mesh_tables.GENERAL_SUFFIXES for file in files)
    if suffixes & set(arrays.SUFFIXES) or table_count > 1:
        return "shapes"
    raise InputError(
        f"{folder} holds no pictures, features, shapes, landmarks or scan. Choose the folder that does."
    )


def _for_arrays(path: Path) -> str:
    with arrays.open_arrays(path) as stored:
        if any(array.name.lower() == "features" for array in stored):
            return "search"
        clouds = [array for array in stored if count_clouds(array)]
        if len(clouds) > 1 or any(len(array.shape) > 2 and array.shape[1:] != (1, 3) for array in clouds):
            return "shapes"
        return "label" if any(map(image_sources.is_stack, stored)) else "search"
