"""Names, groups and pictures from a second file, matched to the items of the first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.errors import InputError
from picasso_gui.files.albums import Album
from picasso_gui.files.features import (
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
from picasso_gui.files.pairing import best_match, order_of_rows
from picasso_gui.files.reading import paced, reading, require_at_most
from picasso_gui.files.tables import Column
from picasso_gui.files.tables.cells import Row, is_number, open_rows, require_few_rows
from picasso_gui.files.tables.layout import cell_at, title_notes
from picasso_gui.notes import listed, of_file
from picasso_gui.search.collection import Collection

_LIST_HEADINGS = ("word", "words", "token", "tokens", "text", "sentence", "0")
_VECTORS = re.compile(r"(.*?)(?:vectors?|vecs|tensors?)(.*)\.tsv", re.IGNORECASE)


@dataclass(frozen=True)
class Parts:
    """What one file or folder, named `source`, holds of `count` items. `stored` has their features."""

    source: str
    count: int
    names: list[str] | None = None
    groups: NDArray[Any] | None = None
    album: Album | None = None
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


def with_metadata(items: Parts, path: Path) -> Parts:
    """The user did not choose this file, so one that does not fit is passed over, with the reason."""
    try:
        items, note = joined(items, read_labels(path, items.count)), f"Labels are from {path.name}."
    except InputError as error:
        note = f"{path.name} is not used. {error}"
    return replace(items, notes=(note, *items.notes))


def read_labels(path: Path, items: int) -> Parts:
    """A table of names and groups. It needs no header: TensorBoard writes none over a single column."""
    rows: list[Row] = []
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
                filled.get(number, Row(number, [""])) for number in range(rows[0].number, rows[-1].number + 1)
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
    return Parts(
        path.name, len(body), names, groups, notes=of_file(path.name, notes + group_notes), aliases=aliases
    )


def _body_start(rows: list[Row], width: int, items: int) -> int:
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


def joined(items: Parts, extras: Parts) -> Parts:
    """`items`, with whatever they lack taken from `extras`. Stored groups come before subfolders."""
    order, notes = _order(items, extras)
    stored = items.stored
    if stored is None and extras.stored:
        stored = Collection(extras.stored.features[order])
    keeps_groups = items.groups is not None and not items.is_folder
    twice = {
        "features": items.stored and extras.stored,
        "pictures": items.album and extras.album,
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
        album=items.album or (extras.album and [extras.album[k] for k in order]),
        stored=stored,
        notes=items.notes + extras.notes + notes,
    )


def _order(items: Parts, extras: Parts) -> tuple[list[int], tuple[str, ...]]:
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
    if not (folder.is_folder and folder.names and folder.album) or rows.is_folder:
        return list(range(items.count)), notes
    order, guess = order_of_rows(folder.names, folder.album, rows.stored.features if rows.stored else None)
    return (order if folder is extras else np.argsort(order).tolist()), notes + guess
