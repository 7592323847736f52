"""A set of files written into a folder together, with only one of them in memory at a time.

A new set wholly replaces each earlier set with which it shares a name. It replaces no other file.

The hidden list beside a set of results, by which a later export knows which files it may replace.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePath

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.files.reading import normalise_name, path_as_text, text_as_path
from picasso_gui.files.writing import draft_path, flush_to_disk, locked, refuse_inputs, swap

FORMAT, VERSION = "picasso-gui manifest", 1
_PREFIX = ".picasso-gui-"

Digests = dict[str, str]
"""The SHA-256 of each file, by its path from the manifest's folder."""


def name_key(name: str) -> str:
    """Equal for names that Windows or macOS takes for the same file."""
    return normalise_name(name).casefold()


def manifest_name(first_file: str) -> str:
    """Each set has its own, so sweeps that share a folder can finish at the same time."""
    return _PREFIX + hashlib.sha256(name_key(first_file).encode()).hexdigest()[:12]


def manifest_bytes(digests: Digests) -> bytes:
    files = {path_as_text(name): digest for name, digest in digests.items()}
    return json.dumps({"format": FORMAT, "version": VERSION, "files": files}, indent=2).encode() + b"\n"


def manifests_with(folder: Path, names: Iterable[str]) -> dict[Path, Digests]:
    """The manifests in `folder` that list any of `names`."""
    keys = set(map(name_key, names))
    found = {path: _read(path) for path in sorted(folder.glob(f"{_PREFIX}*"))}
    return {path: digests for path, digests in found.items() if not keys.isdisjoint(map(name_key, digests))}


def _read(path: Path) -> Digests:
    """One that is damaged, or of an unknown version, lists nothing. Its files then count as the user's."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        content = json.loads(path.read_bytes())
        digests = {text_as_path(name): str(digest) for name, digest in content["files"].items()}
        if (content["format"], content["version"]) == (FORMAT, VERSION) and all(map(_is_inside, digests)):
            return digests
    return {}


def _is_inside(name: str) -> bool:
    path = PurePath(name)
    return bool(path.parts) and not path.anchor and os.pardir not in path.parts


_ACTIVITY = "Writing files"


class CopiedContent(bytes):
    """Content made from the user's file `source`, which the export must therefore leave as it is."""

    source: Path

    @classmethod
    def of(cls, source: Path, content: bytes | bytearray) -> "CopiedContent":
        copy = cls(content)
        copy.source = source
        return copy


def require_writable(folder: Path) -> Path:
    """The folder, or the nearest one above it that exists, if files can be made there."""
    nearest = next(filter(os.path.lexists, [folder, *folder.absolute().parents]))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. Choose a folder to write into.")
    try:  # On Windows, os.access allows every folder.
        (trial := draft_path(nearest)).mkdir()
        trial.rmdir()
    except OSError as error:
        raise InputError(f"Could not write in {nearest}: {error.strerror}. Choose another place.") from error
    return nearest


def check_replaceable(
    folder: Path, names: Sequence[str], inputs: Sequence[Path], *, kept: Sequence[Path] = ()
) -> list[Path]:
    """Refuse a folder that cannot take files of these `names`. Returns the earlier results that would go."""
    targets = [folder / name for name in names]
    for parent in {target.parent for target in targets}:
        require_writable(parent)
    earlier = _earlier_results(folder, names)
    going = {name: digest for name, digest in earlier.items() if not _is_among(folder / name, kept)}
    files = [folder / name for name in going]
    for file in progress.track(_ACTIVITY, [*targets, *files]):
        refuse_inputs(file, inputs)
    by_key = {name_key(name): folder / name for name in going}
    for name, target in zip(names, targets, strict=True):
        own = by_key.get(name_key(name))
        if target.is_dir():
            raise InputError(f"{target} is a folder, so no file can take its name. Choose another place.")
        if os.path.lexists(target) and not (own and _is_among(target, [own])):
            raise InputError(
                f"{target} is in the way, and picasso-gui has no record of writing it (0.1.0 kept none). "
                "Choose another folder, or move it away with any results that belong to it."
            )
    for name, digest in progress.track("Checking the earlier results", going.items()):
        _require_unchanged(folder / name, digest)
    return files


def write_together(
    folder: Path, files: Iterable[tuple[str, bytes]], inputs: Iterable[Path], *, kept: Sequence[Path] = ()
) -> list[Path]:
    """Draft every file and only then move them in, so a refusal, cancel, lock or full disk changes nothing.

    Files in `kept` stay as they are, even if they are among the earlier results.
    """
    drafts = draft_path(require_writable(folder))
    try:
        drafts.mkdir()
        digests, sources = _draft(drafts, files)
        names = list(digests)
        copied = [file for file in _at_stake(folder, names) if _identity(file) in sources]
        going = check_replaceable(folder, names, [*copied[:1], *inputs], kept=kept)
        if names:
            earlier = _earlier_results(folder, names)
            digests |= {name: digest for name, digest in earlier.items() if _is_among(folder / name, kept)}
            _replace(folder, drafts, names, digests, going)
    except OSError as error:
        raise InputError(f"Could not write in {folder}: {error.strerror}. Choose another place.") from error
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    return [folder / name for name in names]


def _earlier_results(folder: Path, names: Sequence[str]) -> Digests:
    sets = manifests_with(folder, names).values()
    return {name: digest for each in sets for name, digest in each.items() if os.path.lexists(folder / name)}


def _at_stake(folder: Path, names: Sequence[str]) -> Iterable[Path]:
    return filter(Path.exists, (folder / name for name in [*names, *_earlier_results(folder, names)]))


def _is_among(path: Path, others: Sequence[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _require_unchanged(path: Path, digest: str) -> None:
    if path.is_file() and not path.is_symlink():
        try:
            with path.open("rb+") as file:  # For writing, which a locked or read-only file refuses.
                if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                    return
        except OSError as error:
            raise locked(path, error) from error
    raise InputError(
        f"{path} has been changed since picasso-gui wrote it, so the results there are not replaced. "
        "Choose another folder, or move that file away."
    )


def _draft(drafts: Path, files: Iterable[tuple[str, bytes]]) -> tuple[Digests, set[tuple[int, int]]]:
    """Drafts are named by number. Also returns the identities of the files that they are copies of."""
    sources, jobs = set(), {}
    with ThreadPoolExecutor(8) as disk:  # The next file is made while the disk takes the last ones.
        for number, (name, content) in enumerate(files):
            progress.report(_ACTIVITY)
            if name in jobs:
                raise ValueError(f"Two outputs are named {name}.")
            if isinstance(content, CopiedContent):
                sources.add(_identity(content.source))
            (draft := drafts / str(number)).write_bytes(content)
            jobs[name] = disk.submit(_flushed_digest, draft)
        return {name: job.result() for name, job in progress.track(_ACTIVITY, jobs.items())}, sources


def _flushed_digest(path: Path) -> str:
    with path.open("rb+") as file:
        flush_to_disk(file.fileno())
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace(folder: Path, drafts: Path, names: list[str], digests: Digests, going: list[Path]) -> None:
    """A manifest is the last to go and the first to come, so even a kill leaves no result unlisted."""
    manifest = folder / manifest_name(names[0])
    (listed := drafts / manifest.name).write_bytes(manifest_bytes(digests))
    _flushed_digest(listed)
    old = [*going, *filter(os.path.lexists, {manifest, *manifests_with(folder, names)})]
    swap(folder, old, {manifest: listed} | {folder / name: drafts / str(k) for k, name in enumerate(names)})
