"""Which NIfTI files of a folder belong together, by the names that dcm2niix, BIDS and people give them.

A protocol's name may hold any word, “phase” included. So a name has several possible meanings, and the one
that gives the file a partner is taken.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from picasso_gui.errors import InputError
from picasso_gui.files.scans_sidecars import Facts, own_sidecar, read_facts, stem_of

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
