"""The hidden list beside a set of results, by which a later export knows which files it may replace."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from picasso_gui.files.reading import path_as_text, readable, text_as_path

FORMAT, VERSION = "picasso-gui manifest", 1
_PREFIX = ".picasso-gui-"

Digests = dict[str, str]
"""The SHA-256 of each file, by its path from the manifest's folder."""


def name_key(name: str) -> str:
    """Equal for names that Windows or macOS takes for the same file."""
    return readable(name).casefold()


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
