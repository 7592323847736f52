"""Items to search among, from a folder of pictures, a NumPy file or a table.

Subspaces for pictures that come with none.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files import arrays, tables
from picasso_gui.files.arrays import StoredArray, open_arrays
from picasso_gui.files.collections import features, image_sources
from picasso_gui.files.collections.catalogue import Catalogue, keys_of
from picasso_gui.files.collections.dinov2 import PLAIN_NOTE, Descriptor, download_model
from picasso_gui.files.collections.embedding import embed, weights_for
from picasso_gui.files.collections.features import SUFFIXES
from picasso_gui.files.collections.image_sources import PictureFile
from picasso_gui.files.collections.metadata import Parts, joined, metadata_beside, read_labels, with_metadata
from picasso_gui.files.reading import list_folder, one_blas_thread, paced, readable, yield_gil
from picasso_gui.notes import counted, listed
from picasso_gui.search.collection import Collection, row_blocks

_COMPONENTS, _MOST, _SAMPLE, _STARTS = 20, 12, 5000, 10


@one_blas_thread()
def cluster(features: Floats) -> Ints:
    """k-means on the leading principal components at unit length. Cluster 1 is the largest."""
    from scipy.cluster.vq import kmeans, vq

    rng = np.random.default_rng(0)
    sample = rng.permutation(len(features))[:_SAMPLE]
    mean = features[sample].mean(axis=0)
    centred = features[sample] - mean
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -_COMPONENTS:]
    blocks = row_blocks(*features.shape)
    points = np.concatenate([(features[rows] - mean) @ axes for rows in blocks])
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    count = int(np.clip(round((len(features) / 8) ** 0.5), 1, _MOST))
    fits = []
    for start in range(_STARTS):
        yield_gil("Grouping the pictures", start / _STARTS)
        fits.append(kmeans(points[sample], count, iter=1, thresh=1e-4, rng=rng))
    centres, _ = min(fits, key=lambda fit: float(fit[1]))
    nearest = np.concatenate([vq(points[rows], centres)[0] for rows in blocks])
    ranks = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))
    return np.asarray(1 + ranks[nearest])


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
        if catalogue.album is None:
            raise InputError("These items have neither features nor picture files. Give one or the other.")
        rows = embed(catalogue.album, weights := weights_for(descriptor, model))
        notes += () if weights else (PLAIN_NOTE,)
        groups = cluster(rows) if groups is None else groups
    items = Collection(rows, groups, catalogue.names)
    items.notes = notes
    items.may_mix_units = catalogue.features is not None and catalogue.draw is None
    return items


def _first_file(path: str | Path, extras: str | Path | None, columns: str | None) -> Parts:
    parts = _read(path := Path(path).expanduser(), columns)
    metadata = metadata_beside(path) if extras is None else None
    return with_metadata(parts, metadata) if metadata else parts


def _read(path: Path, columns: str | None = None) -> Parts:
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


def _from_features(path: Path, items: features.StoredCollection) -> Parts:
    words = items.class_names
    groups = np.array(words)[items.group_index] if words else items.groups
    return Parts(
        path.name,
        len(items),
        items.names,
        groups,
        stored=items,
        notes=items.notes,
        aliases=items.aliases,
        is_numbered=items.is_numbered,
    )


def _from_arrays(path: Path, stored: list[StoredArray]) -> Parts:
    stacks = list(filter(image_sources.is_stack, stored))
    named = [stack for stack in stacks if stack.name.lower() in ("images", "pictures")]
    matrices = [array for array in stored if len(array.shape) == 2 and min(array.shape) > 1]
    if not stacks or any(array.name.lower() in ("features", "embeddings") for array in stored):
        parts = _from_features(path, features.from_arrays(stored))
        if named and named[0].shape[0] != parts.count:
            raise InputError(f"{named[0]} does not match the {parts.count:,} items. Save one picture each.")
        return replace(parts, album=image_sources.read_stack(named[0])) if named else parts
    if not named and len(stacks + matrices) > 1:
        raise InputError(
            f"Found {arrays.listing(stored)}. Save the array you want under the key “features” or “images”."
        )
    stack = (named or stacks)[0]
    album = image_sources.read_stack(stack)
    groups, names = features.groups_and_names(stored, stack, len(album))
    if groups is not None and len(groups) and (words := features.class_names(stored, groups)):
        groups = np.array(words)
    return Parts(path.name, len(album), None if names is None else _as_words(names), groups, album)


def _from_folder(folder: Path) -> Parts:
    files, faults = image_sources.list_pictures(folder)
    if not files:
        if (stored := folder / "features.npz").is_file():
            parts, others = _read(stored), list_folder(folder, recursive=True).notes([stored])
            return replace(parts, notes=parts.notes + others)
        remedy = "Choose a folder of JPEG, PNG, HEIC or other pictures, or a file of features."
        raise InputError(" ".join([f"{folder.resolve()} holds no pictures.", *faults[:3], remedy]))
    names = [readable(file.relative_to(folder).as_posix()) for file in paced("Naming pictures", files)]
    album, groups = image_sources.examine(files), _subfolders(names)
    source = folder.resolve().name
    return Parts(source, len(files), names, groups, album, is_folder=True, notes=tuple(faults))


def _subfolders(names: list[str]) -> NDArray[Any] | None:
    """Each picture's subfolder, at the first level at which they part."""
    shared = os.path.commonprefix(names).rfind("/") + 1  # noqa: RUF071
    paths = [name[shared:].partition("/") for name in names]
    groups = [first if slash else "(top folder)" for first, slash, _ in paths]
    return np.array(groups) if len(set(groups)) > 1 else None


def _catalogue(parts: Parts, extras: str | Path | None) -> Catalogue:
    if extras is not None:
        path = Path(extras).expanduser()
        is_table = path.is_file() and path.suffix.lower() in (*tables.SUFFIXES, "")
        parts = joined(parts, read_labels(path, parts.count) if is_table else _read(path))
    rows = parts.stored.features if parts.stored else None
    names = parts.names or [f"item {item}" for item in range(parts.count)]
    if parts.album:
        parts = replace(parts, notes=parts.notes + image_sources.notes_of(parts.album, names))
    return _without_faults(Catalogue(names, keys_of(parts), parts.groups, rows, album=parts.album), parts)


def _without_faults(catalogue: Catalogue, parts: Parts) -> Catalogue:
    """Leave out broken files and copies, unless their items have features."""
    names = catalogue.names
    files = [picture for picture in parts.album or () if isinstance(picture, PictureFile)]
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
