"""Which NIfTI files of a folder make up one scan, by the names that dcm2niix, BIDS and people give them."""

import re
from collections import defaultdict
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.reading import natural

Series = dict[str, dict[int, Path]]
"""For each part (magnitude, phase, real, imaginary), the file of each echo number."""

_SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_ECHO = re.compile(r"(?<![a-z0-9])(?:echo|te|e)[-_]?(\d+)(?![a-z0-9])")
_PART = re.compile(
    r"(?<![a-z])(?:part-)?"
    r"(?:(?P<magnitude>magnitude|magn?)|(?P<phase>phase|pha|phs|ph)|(?P<real>real)|(?P<imaginary>imaginary|imag))"
    r"(?P<echo>\d*)(?![a-z])"
)


def is_nifti(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and not path.name.startswith(".")


def sidecar_of(path: Path) -> Path:
    return path.with_name(_SUFFIX.sub(".json", path.name))


def find_series(path: Path) -> Series:
    """The series to which a file belongs, or the only one with a phase in a folder."""
    folder = path if path.is_dir() else path.parent
    found = _all_series(sorted(filter(is_nifti, folder.iterdir()), key=lambda file: natural(file.name)))
    if not path.is_dir():
        return _series(next(files for files in found if path.name in (file.name for file in files)))
    if not found:
        raise InputError(f"{path} holds no NIfTI files. Choose a scan, or the folder that holds one.")
    whole = [files for files in found if len({_parse(file)[1] for file in files}) > 1] or found
    if len(whole) > 1:
        names = ", ".join(files[0].name for files in whole[:4])
        raise InputError(f"{path.name} holds {len(whole)} scans ({names}). Open a file of the one you want.")
    return _series(whole[0])


def _parse(file: Path) -> tuple[str, str, int]:
    """The name of its series, its part and its echo number."""
    name, part, echo = _SUFFIX.sub("", file.name).lower(), "magnitude", 1
    if parts := list(_PART.finditer(name)):
        last = parts[-1]
        part = next(key for key, text in last.groupdict().items() if text)
        echo, name = int(last["echo"] or 1), name[: last.start()] + name[last.end() :]
    if echoes := list(_ECHO.finditer(name)):
        last = echoes[-1]
        echo, name = int(last[1]), name[: last.start()] + name[last.end() :]
    return "_".join(re.findall(r"[^\W_]+", name)), part, echo


def _all_series(files: list[Path]) -> list[list[Path]]:
    groups, parts = defaultdict(list), defaultdict(set)
    for file in files:
        name, part, _ = _parse(file)
        groups[name].append(file)
        parts[name].add(part)
    # Siemens gives the phase the series number after the magnitude's.
    for name in [name for name in groups if parts[name] == {"phase"}]:
        for number in reversed(list(re.finditer(r"\d+", name))):
            spellings = (f"{int(number[0]) - 1:0{width}}" for width in (len(number[0]), 1))
            earlier = (name[: number.start()] + text + name[number.end() :] for text in spellings)
            if partner := next((other for other in earlier if parts[other] == {"magnitude"}), None):
                groups[partner] += groups.pop(name)
                break
    return list(groups.values())


def _series(files: list[Path]) -> Series:
    series: Series = {}
    for file in files:
        _, part, echo = _parse(file)
        if (other := series.setdefault(part, {}).setdefault(echo, file)) != file:
            raise InputError(f"{other.name} and {file.name} are both the {part} of one echo. Move one away.")
    return series
