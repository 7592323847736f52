"""What identifies an item, so that a session finds it again."""

from collections.abc import Iterable, Sequence

from picasso_gui.files.albums import digest_of
from picasso_gui.files.extras import Parts
from picasso_gui.files.reading import paced


def keys_of(parts: Parts) -> Sequence[str]:
    """The picture's content, else the name, else the features. Repeats are numbered."""
    keys: Iterable[str] = parts.names or ()
    if parts.album is not None:
        keys = (picture.digest for picture in parts.album)
    elif parts.stored and not parts.names:
        keys = (digest_of(row.astype("<f4").tobytes())[:16] for row in parts.stored.features)
    seen: dict[str, int] = {}
    distinct = []
    for key in paced("Identifying items", keys):
        seen[key] = repeat = seen.get(key, 0) + 1
        distinct.append(key if repeat == 1 else f"{key}\x1f{repeat}")
    return distinct
