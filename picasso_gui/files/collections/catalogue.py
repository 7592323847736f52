"""Items as a person sees them: names, pictures, and an identity that a session can record.

What identifies an item, so that a session finds it again.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Pixels
from picasso_gui.files.collections.image_sources import digest_of
from picasso_gui.files.collections.metadata import Parts
from picasso_gui.files.reading import paced

if TYPE_CHECKING:
    from picasso_gui.files.collections.image_sources import ImageSource


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """`keys` are distinct, and stay the same when files are moved or items are added.

    `features` is None for pictures that are yet to be embedded. Pictures come from `album`, or are made by
    `draw(item, side)`. `notes` are sentences for the user, such as which files were left out.
    """

    names: Sequence[str]
    keys: Sequence[str]
    groups: NDArray[Any] | None = None
    features: NDArray[Any] | None = None
    draw: Callable[[int, int], Pixels | None] | None = None
    notes: tuple[str, ...] = ()
    album: "ImageSource | None" = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def has_pictures(self) -> bool:
        return self.draw is not None or self.album is not None

    def picture(self, item: int, side: int) -> Pixels | None:
        """RGB pixels, at most about `side` long, or None if there are none. Any thread may call this."""
        if self.album is not None:
            return self.album[item].pixels(side)
        return self.draw(item, side) if self.draw else None

    def prepare(self, items: Iterable[int]) -> None:
        """Do the slow decoding of these items now, so that `picture` is quick."""
        if self.album is not None:
            for item in progress.track("Preparing pictures", list(items)):
                self.album[item].prepare()

    def subset(self, indices: Iterable[int]) -> "Catalogue":
        kept, draw = [int(item) for item in indices], self.draw
        return replace(
            self,
            names=[self.names[item] for item in kept],
            keys=[self.keys[item] for item in kept],
            groups=None if self.groups is None else self.groups[kept],
            features=None if self.features is None else self.features[kept],
            draw=(lambda item, side: draw(kept[item], side)) if draw else None,
            album=None if self.album is None else [self.album[item] for item in kept],
        )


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
