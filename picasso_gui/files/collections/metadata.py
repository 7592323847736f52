"""Names, groups and pictures from a second file, matched to the items of the first.

Which items of two files belong together: by their names, or else by the order that fits the pictures.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from picasso_gui import progress
from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files import pictures
from picasso_gui.files.collections import embedding
from picasso_gui.files.collections.features import (
    GROUP_WORDS,
    MAX_ITEMS,
    NAME_WORDS,
    best_heading,
    distinct_share,
    is_label,
    may_identify,
    unused_notes,
    worded_groups,
)
from picasso_gui.files.collections.image_sources import ImageSource
from picasso_gui.files.reading import normalise_name, paced, reading, require_at_most
from picasso_gui.files.tables import Column
from picasso_gui.files.tables.cells import TextRow, is_number, open_rows, require_few_rows
from picasso_gui.files.tables.layout import cell_at, title_notes
from picasso_gui.notes import listed, of_file
from picasso_gui.search.collection import Collection
from picasso_gui.search.geometry import distances_among

_ROWS_COMPARED = 100
_SHUFFLES = 100
_CLEAR_LEAD = 3.0
"""In standard deviations of the agreement under shuffled orders."""


def best_match(ours: Sequence[list[str]], theirs: Sequence[list[str]]) -> tuple[list[str], list[int]]:
    """Of each side's columns of names, ours that matches most, and where each name stands; −1 for nowhere.

    Only the first columns count for a match of under half: further ones may share a few values by chance.
    """
    best = ours[0], [-1] * len(ours[0])
    forms: list[Callable[[str], str]] = [str, *(partial(_path_ending, parts=n) for n in (99, 4, 3, 2, 1))]
    for names, others in product(ours, theirs):
        if names == others:
            return names, list(range(len(names)))
        for form in forms:
            if not (missing := (places := _places(names, others, form)).count(-1)):
                return names, places
            counts = (names is ours[0] and others is theirs[0]) or 2 * missing < len(names)
            if counts and missing < best[1].count(-1):
                best = names, places
    return best


def _places(names: list[str], others: list[str], form: Callable[[str], str]) -> list[int]:
    """−1 where a name is absent, or there more than once."""
    place: dict[str, int] = {}
    for k, other in enumerate(paced("Matching names", map(form, others))):
        place[other] = -1 if other in place else k
    return [place.get(name, -1) for name in paced("Matching names", map(form, names))]


def _path_ending(name: str, parts: int) -> str:
    """In one letter case, and without a picture's suffix or the zeros that pad a number."""
    name = normalise_name(name).casefold().replace("\\", "/")
    name = name.rpartition(".")[0] if name.endswith(pictures.SUFFIXES) else name
    ending = "/".join(name.split("/")[-parts:])
    return ending.lstrip("0") if parts == 1 and ending.isdecimal() else ending


def order_of_rows(
    names: Sequence[str], images: ImageSource, features: Floats | None
) -> tuple[list[int], tuple[str, ...]]:
    """Each row's place among the pictures, whose `names` are in natural order; and a note if that is a guess.

    File managers sort 2.jpg before 10.jpg, and most scripts after it. Rows that are alike belong to pictures
    that look alike, which tells the orders apart.
    """
    natural = list(range(len(names)))
    sortings = [sorted(natural, key=[key(name) for name in names].__getitem__) for key in (str, str.casefold)]
    orders = list(map(list, dict.fromkeys(map(tuple, [natural, *sortings]))))
    if len(orders) == 1:
        return natural, ()
    scores = np.zeros(len(orders)) if features is None else _agreements(orders, images, features)
    # Natural order stands unless another is clearly better.
    best = int(scores.argmax()) if scores.max() >= _CLEAR_LEAD + max(scores[0], 0) else 0
    rival = max((k for k in range(len(orders)) if k != best), key=scores.__getitem__)
    row = next(row for row in natural if orders[best][row] != orders[rival][row])
    note = (
        f"Rows are paired with pictures in {'alphabetical' if best else 'natural'} order: "
        f"number {row + 1} is {names[orders[best][row]]}, not {names[orders[rival][row]]}."
    )
    is_clear = scores[best] >= _CLEAR_LEAD + max(scores[rival], 0)
    reason = (
        "The features fit the pictures best so."
        if is_clear
        else "This is a guess. To be sure, name the rows."
    )
    return orders[best], (f"{note} {reason}",)


def _agreements(orders: list[list[int]], images: ImageSource, features: Floats) -> Floats:
    """Mantel's test: how distances among rows correlate with those among their pictures, as a z-score."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(np.ptp(orders, axis=0)))[:_ROWS_COMPARED]
    places = {order[row] for order in orders for row in rows}
    looks = {place: _look(images, place) for place in progress.track("Comparing pictures with rows", places)}
    stored = _centred_distances(features[rows].astype(float))
    scores = []
    for order in orders:
        seen = _centred_distances(np.array([looks[order[row]] for row in rows]))
        shuffles = (rng.permutation(len(rows)) for _ in range(_SHUFFLES))
        chance = [np.vdot(stored, seen[np.ix_(shuffle, shuffle)]) for shuffle in shuffles]
        scores.append((np.vdot(stored, seen) - np.mean(chance)) / (np.std(chance) + 1e-12))
    return np.array(scores)


def _look(images: ImageSource, place: int) -> Floats:
    pixels = images[place].pixels(2 * embedding.SIDE)
    image = Image.new("RGB", (1, 1)) if pixels is None else Image.fromarray(pixels).convert("RGB")
    return np.asarray(embedding.describe(np.asarray(image.resize((embedding.SIDE,) * 2))[None])[0], float)


def _centred_distances(points: Floats) -> Floats:
    distances = distances_among(points - points.mean(axis=0))
    centred = distances - distances.mean(axis=0) - distances.mean(axis=1)[:, None] + distances.mean()
    np.fill_diagonal(centred, 0)
    return np.asarray(centred)


_LIST_HEADINGS = ("word", "words", "token", "tokens", "text", "sentence", "0")
_VECTORS = re.compile(r"(.*?)(?:vectors?|vecs|tensors?)(.*)\.tsv", re.IGNORECASE)


@dataclass(frozen=True)
class FileItems:
    """What one file or folder, named `source`, holds of `count` items. `stored` has their features."""

    source: str
    count: int
    names: list[str] | None = None
    groups: NDArray[Any] | None = None
    images: ImageSource | None = None
    stored: Collection | None = None
    is_folder: bool = False
    notes: tuple[str, ...] = ()
    aliases: Sequence[list[str]] = ()
    """Further columns that identify the items, and so can pair them with another file's."""
    is_numbered: bool = False
    """Whether `names` only count the rows, so that another file's are better."""

    @property
    def name_columns(self) -> list[list[str]]:
        """A count that only rises says no more than the order does, and may match other numbers by chance."""
        if not self.names or (self.is_numbered and np.all(np.diff(np.array(self.names, float)) > 0)):
            return list(self.aliases)
        return [self.names, *self.aliases]


def metadata_beside(path: Path) -> Path | None:
    """The other half of a TensorBoard projector pair, such as the metadata.tsv of a vectors.tsv."""
    if not (found := _VECTORS.fullmatch(path.name)):
        return None
    wanted = [f"{found[1]}{word}{found[2]}.tsv".casefold() for word in ("metadata", "meta")]
    beside = {file.name.casefold(): file for file in path.parent.glob("*.[tT][sS][vV]")}
    return next((beside[name] for name in wanted if name in beside), None)


def with_metadata(items: FileItems, path: Path) -> FileItems:
    """The user did not choose this file, so one that does not fit is passed over, with the reason."""
    try:
        items, note = joined(items, read_labels(path, items.count)), f"Labels are from {path.name}."
    except InputError as error:
        note = f"{path.name} is not used. {error}"
    return replace(items, notes=(note, *items.notes))


def read_labels(path: Path, items: int) -> FileItems:
    """A table of names and groups. It needs no header: TensorBoard writes none over a single column."""
    rows: list[TextRow] = []
    with reading(path, "a table"), open_rows(path, of_words=True) as source:
        require_few_rows(path, MAX_ITEMS, "rows")
        for row in paced(f"Reading {path.name}", source.rows):
            rows.append(row)
            require_at_most(len(rows), MAX_ITEMS + 10, "rows")
        width = max((len(row.cells) for row in rows[:100]), default=0)
        if width == 1 and rows[-1].number - rows[0].number + 1 == items > len(rows):
            # In a list of tokens, one may be a space.
            filled = {row.number: row for row in rows}
            rows = [
                filled.get(number, TextRow(number, [""]))
                for number in range(rows[0].number, rows[-1].number + 1)
            ]
        start = _body_start(rows, width, items)
        headings, body = rows[start - 1].cells if start else [], rows[start:]
        if not body:
            raise InputError("There are no rows of names or groups. Save the table again with its data.")
        columns = [[cell_at(row, k) for row in body] for k in range(width)]
        name, group = _roles(headings, columns)
        if name is None and group is None:
            raise InputError("No column holds names or groups. Head one “name” or “group”.")
        if group is not None and "" in columns[group]:
            number = body[columns[group].index("")].number
            raise InputError(f"Row {number}, column {group + 1} is empty. Give every item a group.")
    names = columns[name] if name is not None and any(columns[name]) else None
    titled = [*map(str.strip, headings), *[""] * width]
    unused = [Column(k, titled[k], None) for k in range(width) if k not in (name, group) and any(columns[k])]
    notes = [*source.notes, *title_notes(rows[: max(start - 1, 0)], source.separator), *unused_notes(unused)]
    if start and (len(rows) == items or not any(map(is_label, headings))):
        notes.append(f"Row {rows[start - 1].number} is read as the header.")
    groups, group_notes = (None, []) if group is None else _as_groups(columns[group])
    aliases = [
        columns[each.position] for each in unused if may_identify(each.heading, columns[each.position])
    ]
    return FileItems(
        path.name, len(body), names, groups, notes=of_file(path.name, notes + group_notes), aliases=aliases
    )


def _body_start(rows: list[TextRow], width: int, items: int) -> int:
    """How many rows the title and the header take."""
    if len(rows) == items and not all(map(is_label, rows[0].cells)):
        return 0
    for k, row in enumerate(rows[:10]):
        if len(row.cells) == width and any(map(is_label, row.cells)):
            return k + 1
    return int(len(rows) == items + 1 and (width > 1 or rows[0].cells[0].lower() in _LIST_HEADINGS))


def _roles(headings: list[str], columns: list[list[str]]) -> tuple[int | None, int | None]:
    """The columns of names and of groups: by their headings, or else by whether their text repeats."""
    distinct = [distinct_share(column) for column in columns]
    group = best_heading(headings, GROUP_WORDS)
    name = best_heading(["" if k == group else heading for k, heading in enumerate(headings)], NAME_WORDS)
    if name is None and group is not None and distinct[group] == 1:
        return group, None  # TensorBoard's “label” is often each point's own.
    free = [k for k in range(len(columns)) if k not in (name, group)]
    if name is None:
        worded = [k for k in free if not headings or not all(map(is_number, columns[k][:100]))]
        name = next((k for k in worded if distinct[k] > 0.5), None)
    if group is None and (not headings or name is None):
        group = next((k for k in free if distinct[k] <= 0.5), None)
    return name, group


def _as_groups(column: list[str]) -> tuple[NDArray[Any], list[str]]:
    """Whole numbers stay numbers, so that 2 comes before 10."""
    are_whole = all(cell.isdecimal() and len(cell) < 18 and str(int(cell)) == cell for cell in set(column))
    return (np.array(list(map(int, column))), []) if are_whole else worded_groups(column)


def joined(items: FileItems, extras: FileItems) -> FileItems:
    """`items`, with whatever they lack taken from `extras`. Stored groups come before subfolders."""
    order, notes = _order(items, extras)
    stored = items.stored
    if stored is None and extras.stored:
        stored = Collection(extras.stored.features[order])
    keeps_groups = items.groups is not None and not items.is_folder
    twice = {
        "features": items.stored and extras.stored,
        "pictures": items.images and extras.images,
        "groups": keeps_groups and extras.groups is not None and not extras.is_folder,
    }
    if unused := [what for what, in_both in twice.items() if in_both]:
        notes += (
            f"The {' and '.join(unused)} of {extras.source} are not used, as {items.source} has its own.",
        )
    if extras.names and (spare := sorted(set(range(extras.count)) - set(order))):
        left_out = listed([f"“{extras.names[k]}”" for k in spare])
        notes += (f"Left out of {extras.source}, as {items.source} does not name them: {left_out}.",)
    return replace(
        items,
        names=[extras.names[k] for k in order]
        if extras.names and (items.is_numbered or not items.names)
        else items.names,
        groups=items.groups if keeps_groups or extras.groups is None else extras.groups[order],
        images=items.images or (extras.images and [extras.images[k] for k in order]),
        stored=stored,
        notes=items.notes + extras.notes + notes,
    )


def _order(items: FileItems, extras: FileItems) -> tuple[list[int], tuple[str, ...]]:
    """Each item's place among the extras: by name if they have any name in common, and else in order."""
    notes: tuple[str, ...] = ()
    if items.name_columns and extras.name_columns:
        names, places = best_match(items.name_columns, extras.name_columns)
        if not (missing := places.count(-1)):
            return places, ()
        if missing < items.count:
            raise InputError(
                f"{extras.source} has no single match for {missing:,} of the {items.count:,} names in "
                f"{items.source}, such as “{names[places.index(-1)]}”. Give each item one of its name."
            )
        notes = (
            f"No name in {items.source} picks out one in {extras.source}, so they are matched in order.",
        )
    if items.count != extras.count:
        counts = f"{items.source} has {items.count:,} items, but {extras.source} has {extras.count:,}."
        remedy = "Give both the same items in the same order, or name the items in both."
        raise InputError(" ".join([counts, *(note[:200] for note in extras.notes[:3]), remedy]))
    folder, rows = (items, extras) if items.is_folder else (extras, items)
    if not (folder.is_folder and folder.names and folder.images) or rows.is_folder:
        return list(range(items.count)), notes
    order, guess = order_of_rows(folder.names, folder.images, rows.stored.features if rows.stored else None)
    return (order if folder is extras else np.argsort(order).tolist()), notes + guess
