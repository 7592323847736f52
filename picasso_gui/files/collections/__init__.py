"""Items to search among, from a folder of pictures, a NumPy file or a table.

Subspaces for pictures that come with none.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Pixels
from picasso_gui.errors import InputError
from picasso_gui.files import arrays, tables
from picasso_gui.files.arrays import StoredArray, open_arrays
from picasso_gui.files.collections import features, image_sources
from picasso_gui.files.collections.dinov2 import PLAIN_NOTE, Descriptor, download_model
from picasso_gui.files.collections.embedding import cluster, embed, weights_for
from picasso_gui.files.collections.features import SUFFIXES
from picasso_gui.files.collections.image_sources import ImageSource, PictureFile, digest_of
from picasso_gui.files.collections.metadata import (
    FileItems,
    joined,
    metadata_beside,
    read_labels,
    with_metadata,
)
from picasso_gui.files.reading import list_folder, normalise_name, paced
from picasso_gui.notes import counted, listed
from picasso_gui.search.collection import Collection


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue:
    """`keys` are distinct, and stay the same when files are moved or items are added.

    `features` is None for pictures that are yet to be embedded. Pictures come from `images`, or are made by
    `draw(item, side)`. `notes` are sentences for the user, such as which files were left out.
    """

    names: Sequence[str]
    keys: Sequence[str]
    groups: NDArray[Any] | None = None
    features: NDArray[Any] | None = None
    draw: Callable[[int, int], Pixels | None] | None = None
    notes: tuple[str, ...] = ()
    images: ImageSource | None = None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def has_pictures(self) -> bool:
        return self.draw is not None or self.images is not None

    def picture(self, item: int, side: int) -> Pixels | None:
        """RGB pixels, at most about `side` long, or None if there are none. Any thread may call this."""
        if self.images is not None:
            return self.images[item].pixels(side)
        return self.draw(item, side) if self.draw else None

    def prepare(self, items: Iterable[int]) -> None:
        """Do the slow decoding of these items now, so that `picture` is quick."""
        if self.images is not None:
            for item in progress.track("Preparing pictures", list(items)):
                self.images[item].prepare()

    def subset(self, indices: Iterable[int]) -> "Catalogue":
        kept, draw = [int(item) for item in indices], self.draw
        return replace(
            self,
            names=[self.names[item] for item in kept],
            keys=[self.keys[item] for item in kept],
            groups=None if self.groups is None else self.groups[kept],
            features=None if self.features is None else self.features[kept],
            draw=(lambda item, side: draw(kept[item], side)) if draw else None,
            images=None if self.images is None else [self.images[item] for item in kept],
        )


def load_collection(
    path: str | Path,
    extras: str | Path | None = None,
    *,
    columns: str | None = None,
    descriptor: Descriptor = "auto",
    model: str | Path | None = None,
    download: bool = False,
) -> Collection:
    """Read features, or embed pictures. `extras` is a second file or folder with names, groups or pictures.

    `columns` gives a table's columns roles, as in "id=name, 3-5=unused".
    Pictures are embedded by DINOv2 if it is in the folder `model` or in the Hugging Face cache, and else by
    a weaker, plain descriptor. Only with `download=True` is the network used, to fetch DINOv2.
    """
    parts = _first_file(path, extras, columns)
    if parts.stored and extras is None and not metadata_beside(Path(path).expanduser()):
        parts.stored.notes = parts.notes
        return parts.stored
    catalogue = _catalogue(parts, extras)
    if download and catalogue.features is None and descriptor != "plain" and model is None:
        download_model()
    return collection_of(catalogue, descriptor, model)


def open_catalogue(
    path: str | Path, extras: str | Path | None = None, columns: str | None = None
) -> Catalogue:
    """The items' names and pictures, and any features that are stored. Nothing is embedded."""
    return _catalogue(_first_file(path, extras, columns), extras)


def collection_of(
    catalogue: Catalogue, descriptor: Descriptor = "auto", model: str | Path | None = None
) -> Collection:
    """The same items in the same order. Pictures are embedded, and clustered if they have no groups."""
    rows, groups, notes = catalogue.features, catalogue.groups, catalogue.notes
    if rows is None:
        if catalogue.images is None:
            raise InputError("These items have neither features nor picture files. Give one or the other.")
        rows = embed(catalogue.images, weights := weights_for(descriptor, model))
        notes += () if weights else (PLAIN_NOTE,)
        groups = cluster(rows) if groups is None else groups
    items = Collection(rows, groups, catalogue.names)
    items.notes = notes
    items.may_mix_units = catalogue.features is not None and catalogue.draw is None
    return items


def _first_file(path: str | Path, extras: str | Path | None, columns: str | None) -> FileItems:
    parts = _read(path := Path(path).expanduser(), columns)
    metadata = metadata_beside(path) if extras is None else None
    return with_metadata(parts, metadata) if metadata else parts


def _read(path: Path, columns: str | None = None) -> FileItems:
    if path.is_dir():
        return _from_folder(path)
    if path.suffix.lower() in arrays.SUFFIXES:
        with open_arrays(path) as stored:
            parts = _from_arrays(path, stored)
            return replace(parts, notes=parts.notes + arrays.unread_notes(stored))
    if path.is_file() and path.suffix.lower() not in (*SUFFIXES, ""):
        raise InputError(
            f"{path.name}: Features are read from {', '.join(SUFFIXES)}. Save it as one of these, "
            "or for pictures, choose their folder."
        )
    return _from_features(path, features.from_table(path, columns))


def _from_features(path: Path, items: features.StoredCollection) -> FileItems:
    words = items.class_names
    groups = np.array(words)[items.group_index] if words else items.groups
    return FileItems(
        path.name,
        len(items),
        items.names,
        groups,
        stored=items,
        notes=items.notes,
        aliases=items.aliases,
        is_numbered=items.is_numbered,
    )


def _from_arrays(path: Path, stored: list[StoredArray]) -> FileItems:
    stacks = list(filter(image_sources.is_stack, stored))
    named = [stack for stack in stacks if stack.name.lower() in ("images", "pictures")]
    matrices = [array for array in stored if len(array.shape) == 2 and min(array.shape) > 1]
    if not stacks or any(array.name.lower() in ("features", "embeddings") for array in stored):
        parts = _from_features(path, features.from_arrays(stored))
        if named and named[0].shape[0] != parts.count:
            raise InputError(f"{named[0]} does not match the {parts.count:,} items. Save one picture each.")
        return replace(parts, images=image_sources.read_stack(named[0])) if named else parts
    if not named and len(stacks + matrices) > 1:
        raise InputError(
            f"Found {arrays.describe_arrays(stored)}. "
            "Save the array you want under the key “features” or “images”."
        )
    stack = (named or stacks)[0]
    images = image_sources.read_stack(stack)
    groups, names = features.groups_and_names(stored, stack, len(images))
    if groups is not None and len(groups) and (words := features.class_names(stored, groups)):
        groups = np.array(words)
    return FileItems(path.name, len(images), None if names is None else _as_words(names), groups, images)


def _from_folder(folder: Path) -> FileItems:
    files, faults = image_sources.list_pictures(folder)
    if not files:
        if (stored := folder / "features.npz").is_file():
            parts, others = _read(stored), list_folder(folder, recursive=True).notes([stored])
            return replace(parts, notes=parts.notes + others)
        remedy = "Choose a folder of JPEG, PNG, HEIC or other pictures, or a file of features."
        raise InputError(" ".join([f"{folder.resolve()} holds no pictures.", *faults[:3], remedy]))
    names = [normalise_name(file.relative_to(folder).as_posix()) for file in paced("Naming pictures", files)]
    images, groups = image_sources.examine(files), _subfolders(names)
    source = folder.resolve().name
    return FileItems(source, len(files), names, groups, images, is_folder=True, notes=tuple(faults))


def _subfolders(names: list[str]) -> NDArray[Any] | None:
    """Each picture's subfolder, at the first level at which they part."""
    shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
    paths = [name[shared:].partition("/") for name in names]
    groups = [first if slash else "(top folder)" for first, slash, _ in paths]
    return np.array(groups) if len(set(groups)) > 1 else None


def _catalogue(parts: FileItems, extras: str | Path | None) -> Catalogue:
    if extras is not None:
        path = Path(extras).expanduser()
        is_table = path.is_file() and path.suffix.lower() in (*tables.SUFFIXES, "")
        parts = joined(parts, read_labels(path, parts.count) if is_table else _read(path))
    rows = parts.stored.features if parts.stored else None
    names = parts.names or [f"item {item}" for item in range(parts.count)]
    if parts.images:
        parts = replace(parts, notes=parts.notes + image_sources.notes_of(parts.images, names))
    return _without_faults(Catalogue(names, keys_of(parts), parts.groups, rows, images=parts.images), parts)


def _without_faults(catalogue: Catalogue, parts: FileItems) -> Catalogue:
    """Leave out broken files and copies, unless their items have features."""
    names = catalogue.names
    files = [picture for picture in parts.images or () if isinstance(picture, PictureFile)]
    faults = {item: file.fault for item, file in enumerate(files) if file.fault}
    if parts.stored:
        return replace(catalogue, notes=_listed("with no picture", list(faults.values())) + parts.notes)
    first: dict[str, int] = {}
    copies = {
        item: f"{names[item]} is a copy of {names[first[file.digest]]}."
        for item, file in enumerate(files)
        if not file.fault and first.setdefault(file.digest, item) != item
    }
    notes = _listed("left out", list(faults.values())) + _listed("left out", list(copies.values()))
    kept = [item for item in range(parts.count) if item not in faults and item not in copies]
    if len(kept) < 2:
        raise InputError(" ".join([f"{parts.source} has fewer than 2 usable pictures. Add more.", *notes]))
    return replace(catalogue.subset(kept), notes=parts.notes + notes)


def _listed(fate: str, reasons: list[str]) -> tuple[str, ...]:
    if not reasons:
        return ()
    return (f"{counted(len(reasons), 'item')} {fate}. {listed(reasons, ' ')}",)


def _as_words(names: NDArray[Any]) -> list[str]:
    return list(map(str, np.char.decode(names, "utf-8", "replace") if names.dtype.kind == "S" else names))


KEY_SEPARATOR = "\x1f"
"""Stands between a name and whatever tells its namesakes apart."""


def keys_of(parts: FileItems) -> Sequence[str]:
    """The picture's content, else the name, else the features. Namesakes go by both name and features."""
    names = parts.names or []
    if parts.images is not None:
        return make_unique(picture.digest for picture in parts.images)
    if parts.stored is None or (names and len(set(names)) == len(names)):
        return make_unique(names)
    rows = parts.stored.features
    if not names:
        return make_unique(map(row_key, rows))
    uses = Counter(names)
    return make_unique(
        name if uses[name] == 1 else name + KEY_SEPARATOR + row_key(rows[k]) for k, name in enumerate(names)
    )


def row_key(row: NDArray[Any]) -> str:
    return digest_of(row.astype("<f4").tobytes())[:16]


def make_unique(keys: Iterable[str]) -> list[str]:
    """The keys, with a number after each repeat."""
    seen: dict[str, int] = {}
    distinct = []
    for key in paced("Identifying items", keys):
        seen[key] = repeat = seen.get(key, 0) + 1
        distinct.append(key if repeat == 1 else f"{key}{KEY_SEPARATOR}{repeat}")
    return distinct
