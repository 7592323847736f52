"""The NIfTI files that make up one scan: its parts, the echoes of each, and what is left out.

Which NIfTI files of a folder belong together, by the names that dcm2niix, BIDS and people give them.

A protocol's name may hold any word, “phase” included. So a name has several possible meanings, and the one
that gives the file a partner is taken.

What the JSON sidecars of dcm2niix and BIDS say about a NIfTI file.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from picasso_gui.errors import InputError
from picasso_gui.files.output_folders import name_key
from picasso_gui.files.reading import FolderListing, list_folder, open_text, reading
from picasso_gui.notes import listed
from picasso_gui.ppm.dixon.signal import HERTZ_PER_PPM_TESLA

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


PAIRS = (("magnitude", "phase"), ("real", "imaginary"))
_ECHO = re.compile(r"(?<![a-z0-9])(?:echo|te|e)[-_]?(?P<echo>\d+)(?![a-z0-9])")
_PART = re.compile(
    r"(?<![a-z])(?:part-)?"
    r"(?:(?P<magnitude>magnitude|magn?)|(?P<phase>phase|pha|phs|ph)|(?P<real>real)|(?P<imaginary>imaginary|imag))"
    r"(?P<echo>\d*)(?![a-z])"
)
_BIDS_LABEL = re.compile(r"(?<![a-z0-9])(?:sub|ses|task|run)-[a-z0-9]+")
_CLASH_LETTER = re.compile(r"(_e\d+|_ph|_real|_imaginary)([a-z])$")
"""dcm2niix adds a letter to the name of a second run that would get the same name as the first."""
_COUNTS_RUNS = re.compile(r"(?<![a-z])(?:run|rep|scan|ses|session|visit|sub|subj|subject|patient|acq)_?$")
_IMAGE_TYPES = {
    "magnitude": {"M", "MAGNITUDE"},
    "phase": {"P", "PHASE"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}


class Member(NamedTuple):
    """A file, with one meaning of its name."""

    file: Path
    series: str
    part: str
    echo: int | None
    series_number: int | None
    """As its sidecar states it."""


def group_files(files: Sequence[Path]) -> list[list[Member]]:
    """Every file is in one group, which is a scan or a part of one."""
    meanings = {file: _meanings(file) for file in files}
    by_series = defaultdict(list)
    for members in meanings.values():
        for member in members:
            by_series[member.series].append(member)
    free, groups = set(files), []

    def available(series: str) -> list[Member]:
        return [member for member in by_series.get(series, ()) if member.file in free]

    def take(members: list[Member]) -> None:
        parts = {member.part for member in members}
        if any(map(parts.issuperset, PAIRS)) and len({member.file for member in members}) == len(members):
            groups.append(members)
            free.difference_update(member.file for member in members)

    longest_first = sorted(by_series, key=len, reverse=True)
    for series in longest_first:
        take(available(series))
    for series in longest_first:
        phases = [member for member in available(series) if member.part == "phase"]
        for earlier, number in _series_before(phases[0]) if phases else ():
            partners = [each for each in available(earlier) if each.series_number in (None, number)]
            if phases[0].file in free and all(each.part == "magnitude" for each in partners):
                take(partners + phases)
    unpaired = defaultdict(list)
    for file in filter(free.__contains__, files):
        unpaired[meanings[file][0].series].append(meanings[file][0])
    return [*groups, *unpaired.values()]


def _meanings(file: Path) -> list[Member]:
    """The likeliest first, and one for each series that the file may be in."""
    status = sidecar.stat() if (sidecar := own_sidecar(file)).exists() else None
    return _kept_meanings(file, status and (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4096)
def _kept_meanings(file: Path, version: object) -> list[Member]:
    """Each edit in the panel groups the folder's files again."""
    facts, name = _own_facts(file), stem_of(file).lower()
    stated = [part for part, words in _IMAGE_TYPES.items() if words & facts.image_type]
    unmarked = stated[0] if len(stated) == 1 else "magnitude"
    found: dict[str, Member] = {}
    for spelling in dict.fromkeys([_CLASH_LETTER.sub(r"\1_\2", name), name]):
        for series, part, echo in _parsed(spelling, unmarked):
            found.setdefault(series, Member(file, series, part, echo, facts.series_number))
    return sorted(found.values(), key=lambda member: member.part not in stated)


def _own_facts(file: Path) -> Facts:
    with suppress(InputError):  # A damaged sidecar is reported if its scan is opened.
        return read_facts([own_sidecar(file)])
    return read_facts([])


def _parsed(name: str, unmarked: str) -> Iterator[tuple[str, str, int | None]]:
    """The series, part and echo, if one word names the part, if all such words do, and if none does."""
    masked = _BIDS_LABEL.sub(lambda label: "x" * len(label[0]), name)
    words, echoes = list(_PART.finditer(masked)), list(_ECHO.finditer(masked))[-1:]
    choices = [*([word] for word in reversed(words)), words, []]
    # The part entity of BIDS and the last _ph of dcm2niix mean nothing else.
    if sure := [word for word in words if word[0].startswith("part-") or name[word.start() :] == "ph"]:
        choices = [marks for marks in choices if marks[-1:] == sure[-1:]]
    for marks in choices:
        part = next(key for key, text in marks[-1].groupdict().items() if text) if marks else unmarked
        numbers = [int(mark["echo"]) for mark in [*marks, *echoes] if mark["echo"]]
        rest = name
        for mark in [*marks, *echoes]:
            rest = rest[: mark.start()] + "_" * len(mark[0]) + rest[mark.end() :]
        yield "_".join(re.findall(r"[^\W_]+", rest)), part, numbers[-1] if numbers else None


def _series_before(phase: Member) -> Iterator[tuple[str, int]]:
    """Siemens gives the phase the series number after the magnitude's. No other number may differ."""
    name = phase.series
    for digits in reversed(list(re.finditer(r"\d+", name))):
        before, after, number = name[: digits.start()], name[digits.end() :], int(digits[0])
        if phase.series_number is None:
            # dcm2niix's usual names start or end with the series number, and mark the phase with _ph.
            is_at_an_end = not (before and after) and digits[0] in name.split("_")
            is_series_number = is_at_an_end and stem_of(phase.file).lower().endswith("_ph")
        else:
            is_series_number = number == phase.series_number
        if is_series_number and not _COUNTS_RUNS.search(before):
            for width in (len(digits[0]), 1):
                yield f"{before}{number - 1:0{width}}{after}", number - 1


_MAP_UNITS = ("hz", "rad/s", "s", "ms", "1/s", "%", "ppm")
_COIL = re.compile(r"(?<![^_])c(oil_?|[a-z]*)\d+(?![^_])")
Echoes = dict[int, Path]


@dataclass(frozen=True)
class Series:
    parts: dict[str, list[Path]]
    """The files by echo, of magnitude and phase, of real and imaginary, or of one part without a partner."""
    facts: dict[Path, Facts]
    notes: tuple[str, ...]


def find_series(path: Path) -> Series:
    """The series to which a file belongs, or the only whole one in a folder."""
    listing = list_folder(path if path.is_dir() else path.parent)
    members = _chosen(path, group_files(list(filter(is_nifti, listing.files))))
    facts = {member.file: read_facts(sidecars_of(member.file)) for member in members}
    present = {member.part for member in members}
    names = next(filter(present.issuperset, PAIRS), (members[0].part,))
    numbered = {name: _by_echo([member for member in members if member.part == name]) for name in names}
    maps = _maps(numbered, facts)
    parts = {name: [files[k] for k in sorted(files.keys() - maps)] for name, files in numbered.items()}
    used = [file for files in parts.values() for file in files]
    odd = [files[echo] for files in numbered.values() for echo in sorted(maps & files.keys())]
    notes = _run_notes(parts, facts, is_by_number=len({member.series for member in members}) > 1)
    if odd:
        notes.append(f"Left out as derived maps or incomplete echoes: {listed([file.name for file in odd])}.")
    if not path.is_dir():
        listing = _relatives(listing, members)
    read = [*used, *odd, *(sidecar for file in [*used, *odd] for sidecar in facts[file].sidecars)]
    return Series(parts, {file: facts[file] for file in used}, (*notes, *listing.notes(read)))


def _chosen(path: Path, groups: list[list[Member]]) -> list[Member]:
    if not path.is_dir():
        by_name = {member.file.name: members for members in groups for member in members}
        # On Windows and macOS, the path may be spelled otherwise than the file's name.
        alike = (members for name, members in by_name.items() if name_key(name) == name_key(path.name))
        groups = [by_name[path.name]] if path.name in by_name else list(alike)[:1]
    if not groups:
        raise InputError(f"{path} holds no NIfTI files. Choose a scan, or the folder that holds one.")
    whole = [members for members in groups if len({each.part for each in members}) > 1]
    if len(found := whole or groups) > 1:
        names = ", ".join(members[0].file.name for members in found[:4])
        if whole:
            raise InputError(
                f"{path.name} holds {len(whole)} scans ({names}). Open a file of the one you want."
            )
        raise InputError(
            f"{path.name} holds {len(found)} series ({names}), but no magnitude and phase of the same run. "
            "Put both there or, if a series is complex, open one of its files."
        )
    return found[0]


def _by_echo(members: list[Member]) -> Echoes:
    """A file with no number is the first echo, unless the others are numbered from 1."""
    numbers = {member.echo for member in members}
    files: Echoes = {}
    for file, _, part, echo, _ in members:
        if echo is None and numbers >= {1, 2}:
            continue
        if (other := files.setdefault(1 if echo is None else echo, file)) != file:
            raise InputError(f"{other.name} and {file.name} are both the {part} of one echo. Move one away.")
    return files


def _maps(numbered: dict[str, Echoes], facts: dict[Path, Facts]) -> set[int]:
    """The numbers that are no echoes. Philips, for one, numbers its T2* and field maps as further echoes."""
    maps = set[int]()
    for files in numbered.values():
        derived = {echo for echo, file in files.items() if _is_derived(facts[file])}
        maps |= derived if len(derived) < len(files) else set()
    whole = set.intersection(*map(set, numbered.values())) - maps
    for part, files in numbered.items():
        peers = [facts[files[echo]] for echo in whole]
        for echo in sorted(files.keys() - whole - maps):
            is_between = not whole or 0 < echo < max(whole)
            if len(whole) < 2 or _is_echo(facts[files[echo]], peers, is_between):
                [lacking] = numbered.keys() - {part}
                raise InputError(
                    f"Echo {echo} has no {lacking} file. Put it beside the others or, if {files[echo].name} "
                    "is not an echo, move that away."
                )
            maps.add(echo)
    return maps


def _is_derived(facts: Facts) -> bool:
    return "DERIVED" in facts.image_type or facts.units in _MAP_UNITS or facts.echo_times == (0,)


def _is_echo(lone: Facts, peers: list[Facts], is_between: bool) -> bool:
    """Whether a file with no partner is like the echoes that have one, but for its own echo time."""
    if lone.image_type and all(peer.image_type not in (lone.image_type, set()) for peer in peers):
        return False
    return is_between or (bool(lone.echo_times) and all(lone.echo_times != peer.echo_times for peer in peers))


def _run_notes(parts: dict[str, list[Path]], facts: dict[Path, Facts], *, is_by_number: bool) -> list[str]:
    """Refuses parts that the sidecars show to be of different runs."""
    first, *others = parts.values()
    pairs = list(zip(first, others[0], strict=True)) if others else []
    for one, other in pairs:
        if key := sign_of_two_runs(facts[one], facts[other]):
            raise InputError(
                f"{one.name} and {other.name} are from different runs: their sidecars differ in {key}. "
                f"Use the {' and '.join(parts)} of one run."
            )
    notes = []
    if is_by_number and any(facts[file].start is None for file in pairs[0]):
        magnitude, phase = (file.name for file in pairs[0])
        notes.append(f"{phase} is taken for the phase of {magnitude}, as it has the next series number.")
    if len(numbers := {facts[file].series_number for file in first} - {None}) > 1:
        notes.append(f"The echoes are from {len(numbers)} series: {listed([file.name for file in first])}.")
    return notes


def _relatives(listing: FolderListing, members: Collection[Member]) -> FolderListing:
    """Of the files beside an opened one, the images that are named after its scan, such as other coils."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", _COIL.sub("", name)))

    names = [words(series) for series in {member.series for member in members}]
    images = filter(is_nifti, listing.files)
    related = [file for file in images if any(name <= words(stem_of(file).lower()) for name in names)]
    return FolderListing(listing.folder, related)
