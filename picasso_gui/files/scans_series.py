"""The NIfTI files that make up one scan: its parts, the echoes of each, and what is left out."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.files.output_folders import name_key
from picasso_gui.files.reading import Listing, list_folder
from picasso_gui.files.scans_names import PAIRS, Member, group_files
from picasso_gui.files.scans_sidecars import (
    Facts,
    is_nifti,
    read_facts,
    sidecars_of,
    sign_of_two_runs,
    stem_of,
)
from picasso_gui.notes import listed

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


def _relatives(listing: Listing, members: Collection[Member]) -> Listing:
    """Of the files beside an opened one, the images that are named after its scan, such as other coils."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", _COIL.sub("", name)))

    names = [words(series) for series in {member.series for member in members}]
    images = filter(is_nifti, listing.files)
    related = [file for file in images if any(name <= words(stem_of(file).lower()) for name in names)]
    return Listing(listing.folder, related)
