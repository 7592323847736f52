"""What the JSON sidecars of dcm2niix and BIDS say about a NIfTI file."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from picasso_gui.files.reading import open_text, reading
from picasso_gui.ppm.dixon_signal import HERTZ_PER_PPM_TESLA

_SUFFIX = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_BIDS_DEPTH = 4
"""The folders of the data type, the session, the subject and the whole data set."""
_SHARED_NAMES = ("StudyInstanceUID", "PatientID", "ProtocolName")
_SHARED_NUMBERS = ("MagneticFieldStrength", "RepetitionTime", "FlipAngle")
_SAME_RUN_SECONDS = 2


@dataclass(frozen=True)
class Facts:
    sidecars: tuple[Path, ...]
    echo_times: tuple[float, ...]
    field_strength: float | None
    units: str
    image_type: frozenset[str]
    series_number: int | None
    start: float | None
    """When the acquisition began, in seconds after midnight."""
    stated: dict[str, Any]


def is_nifti(path: Path) -> bool:
    return bool(_SUFFIX.search(path.name)) and not path.name.startswith(".")


def stem_of(image: Path) -> str:
    return _SUFFIX.sub("", image.name)


def own_sidecar(image: Path) -> Path:
    return image.with_name(f"{stem_of(image)}.json")


def sidecars_of(image: Path) -> list[Path]:
    """From the most general to the image's own, by the inheritance principle of BIDS."""
    words, found = stem_of(image).split("_"), []
    for level, folder in enumerate(_levels(image)):
        for sidecar in folder.glob("*.json"):
            own = sidecar.stem.split("_")
            if set(own) <= set(words) and (own[-1] == words[-1] or not (level or _has_image(sidecar))):
                found.append((-level, len(own), sidecar == own_sidecar(image), sidecar))
    return [sidecar for *_, sidecar in sorted(found)]


def _levels(image: Path) -> list[Path]:
    """The image's folder and, inside a BIDS data set, those above it."""
    above = image.absolute().parents[1:_BIDS_DEPTH]
    folders = [image.parent, *above]
    for level, folder in enumerate(folders):
        if (folder / "dataset_description.json").exists():
            return folders[: level + 1]
        if folder.absolute().name.startswith("sub-"):
            return folders[: level + 2]
    return folders[:1]


def _has_image(sidecar: Path) -> bool:
    """Outside BIDS, liver.json serves liver_mag.nii and liver_phase.nii, unless it belongs to a liver.nii."""
    return any(sidecar.with_suffix(suffix).exists() for suffix in (".nii", ".nii.gz"))


def read_facts(sidecars: Sequence[Path]) -> Facts:
    """A later sidecar overrides an earlier one."""
    facts = _facts((), {})
    for sidecar in sidecars:
        with reading(sidecar, "a JSON sidecar"), open_text(sidecar) as text:
            stated = {key: value for key, value in json.load(text).items() if value not in (None, "", "n/a")}
            facts = _facts((*facts.sidecars, sidecar), facts.stated | stated)
    return facts


def _facts(sidecars: tuple[Path, ...], stated: dict[str, Any]) -> Facts:
    times = np.ravel(stated.get("EchoTime", stated.get("EchoTimes", [])))
    # The nominal field can be 4% off: a “3 T” magnet may run at 2.89 T.
    nominal = float(stated.get("MagneticFieldStrength", 0))
    exact = float(stated.get("ImagingFrequency", 0)) / HERTZ_PER_PPM_TESLA
    field = exact if not nominal or abs(exact / nominal - 1) < 0.1 else nominal
    began = stated.get("AcquisitionTime", stated.get("AcquisitionDateTime"))
    clock = re.search(r"(\d\d?):(\d\d?):(\d\d?(?:\.\d+)?)", str(began))
    number = str(stated.get("SeriesNumber"))
    return Facts(
        sidecars,
        tuple(map(float, times)),
        field or None,
        str(stated.get("Units", "")).lower(),
        frozenset(str(word).upper() for word in np.ravel(stated.get("ImageType", []))),
        int(number) if number.isdecimal() else None,
        float(np.dot(list(map(float, clock.groups())), [3600, 60, 1])) if clock else None,
        stated,
    )


def sign_of_two_runs(one: Facts, other: Facts) -> str | None:
    """The field, if any, that shows that two parts of an echo were not acquired together."""
    for key in sorted(one.stated.keys() & other.stated.keys()):
        values = one.stated[key], other.stated[key]
        if (key in _SHARED_NAMES and values[0] != values[1]) or (key in _SHARED_NUMBERS and _differ(*values)):
            return key
    if one.echo_times and other.echo_times:
        # One of them may list the times of all echoes.
        fewer, more = sorted((one.echo_times, other.echo_times), key=len)
        if any(all(_differ(time, each) for each in more) for time in fewer):
            return "EchoTime"
    if one.start is not None and other.start is not None:
        return "AcquisitionTime" if abs(one.start - other.start) > _SAME_RUN_SECONDS else None
    if one.series_number is not None and other.series_number is not None:
        return None if other.series_number - one.series_number in (0, 1) else "SeriesNumber"
    return None


def _differ(one: Any, other: Any) -> bool:
    """Numbers may be rounded, or written as text."""
    try:
        numbers = np.array([one, other], float)
    except (ValueError, TypeError):
        return bool(one != other)
    return bool(np.isfinite(numbers).all()) and not np.allclose(numbers[0], numbers[1], rtol=1e-3, atol=0)
