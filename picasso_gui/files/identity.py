"""What identifies an item, so that a session finds it again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray

from picasso_gui.files.albums import digest_of
from picasso_gui.files.extras import Parts
from picasso_gui.files.reading import paced

SEPARATOR = "\x1f"
"""Stands between a name and whatever tells its namesakes apart."""


def keys_of(parts: Parts) -> Sequence[str]:
    """The picture's content, else the name, else the features. Namesakes go by both name and features."""
    names = parts.names or []
    if parts.album is not None:
        return numbered(picture.digest for picture in parts.album)
    if parts.stored is None or (names and len(set(names)) == len(names)):
        return numbered(names)
    rows = parts.stored.features
    if not names:
        return numbered(map(row_key, rows))
    uses = Counter(names)
    return numbered(
        name if uses[name] == 1 else name + SEPARATOR + row_key(rows[k]) for k, name in enumerate(names)
    )


def row_key(row: NDArray[Any]) -> str:
    return digest_of(row.astype("<f4").tobytes())[:16]


def numbered(keys: Iterable[str]) -> list[str]:
    """The keys, with a number after each repeat."""
    seen: dict[str, int] = {}
    distinct = []
    for key in paced("Identifying items", keys):
        seen[key] = repeat = seen.get(key, 0) + 1
        distinct.append(key if repeat == 1 else f"{key}{SEPARATOR}{repeat}")
    return distinct
