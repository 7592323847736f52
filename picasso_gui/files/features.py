"""Features, names and groups, from NumPy files and tables."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files import arrays, tables
from picasso_gui.files.arrays import StoredArray, listing
from picasso_gui.files.reading import reading, require_at_most
from picasso_gui.files.roles import Roles, TableKind
from picasso_gui.files.tables import Column, Table
from picasso_gui.search.collection import Collection

SUFFIXES = arrays.SUFFIXES + tables.SUFFIXES
MAX_ITEMS = 10_000_000
MAX_DIMENSIONS = 65_536

# In order of preference, where a file has several.
GROUP_WORDS = ("group", "subspace", "label", "class", "category", "cluster", "species", "type", "target")
NAME_WORDS = ("name", "filename", "file", "path", "title", "item", "image", "id", "index", "idx")
# These make a label of any heading that they end, unlike the last word of "refractive index".
_ENDINGS = ("group", "label", "class", "category", "cluster", "name", "id")


class _Classified(Collection):
    """Items whose groups stay the numbers that were stored, and are shown by name."""

    class_names: list[str] | None = None

    @property
    def group_names(self) -> list[str]:
        return self.class_names or super().group_names


def from_table(path: Path, columns: str | None = None) -> Collection:
    table = TABLE.read(path, columns)
    with reading(path, "a table"):
        return collection_from_table(table, TABLE.roles_of(table, columns))


def is_label(heading: str) -> bool:
    """Whether a column of this heading identifies or groups items, rather than measuring them."""
    return _rank(heading, GROUP_WORDS + NAME_WORDS) is not None or heading.startswith("Unnamed: 0")


def suggest_roles(table: Table) -> Roles:
    """A role for each of the table's columns."""
    others = [column for column in table.columns if not column.is_numeric or _is_index(table, column)]
    group = best_heading([column.heading for column in others], GROUP_WORDS)
    name = best_heading(["" if k == group else column.heading for k, column in enumerate(others)], NAME_WORDS)
    for k, column in enumerate(others):
        if column.text and not is_label(column.heading):
            distinct = len(set(column.text[:20_000])) / len(column.text[:20_000])
            if name is None and distinct > 0.9:
                name = k
            elif group is None and not column.heading and distinct <= 0.5 and all(column.text):
                group = k
    roles = {
        column.position: "group" if k == group else "name" if k == name else "unused"
        for k, column in enumerate(others)
    }
    return [roles.get(column.position, "feature") for column in table.columns]


TABLE = TableKind(
    {"feature": "Feature", "name": "Name", "group": "Group", "unused": "Not used"},
    "feature", is_label, suggest_roles, most_items=MAX_ITEMS,
)  # fmt: skip


def collection_from_table(table: Table, roles: Roles) -> Collection:
    labels = TABLE.singles(table, roles)
    measured = [column for column, role in zip(table.columns, roles, strict=True) if role == "feature"]
    if not measured:
        raise InputError("No column holds features. Add columns of numbers beside the names and groups.")
    _require_size(len(table.rows), len(measured))
    features = table.numbers(measured)
    _refuse_summary_row(table, features)
    groups = _groups(table, labels["group"]) if "group" in labels else None
    names = table.text(labels["name"]) if "name" in labels else None
    return Collection(features, groups, names)


def _rank(heading: str, words: tuple[str, ...]) -> int | None:
    """Where a heading such as Labels, class_id or “Item name” stands among `words`."""
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
    if not parts:
        return None
    for rank, word in enumerate(words):
        forms = (word, word + "s", word + "es")
        is_last = parts[-1] in forms and (len(parts) == 1 or word in _ENDINGS)
        if is_last or (parts[0] in forms and parts[-1] in (*NAME_WORDS, "no", "number")):
            return rank + len(words) * (len(parts) > 1)
    return None


def best_heading(headings: list[str], words: tuple[str, ...]) -> int | None:
    ranked = [(rank, k) for k, heading in enumerate(headings) if (rank := _rank(heading, words)) is not None]
    return min(ranked)[1] if ranked else None


def _is_index(table: Table, column: Column) -> bool:
    """pandas and R write row labels in a first column that has no heading."""
    return column is table.columns[0] and table.header_row is not None and not column.heading


def _refuse_summary_row(table: Table, features: Floats) -> None:
    words = {column.text[-1].lower().rstrip("s:") for column in table.columns if column.text}
    if words & {"total", "grand total", "sum", "mean", "average"} and len(features) > 2:
        sums = features[:-1].sum(axis=0)
        if any(np.allclose(features[-1], sums / count, 0.01, 0.01) for count in (1, len(features) - 1)):
            raise InputError(f"Row {table.rows[-1]} sums up the rows above it, and is no item. Delete it.")


def _groups(table: Table, column: Column) -> NDArray[Any]:
    text = table.text(column)
    if "" in text:
        raise InputError(f"Row {table.rows[text.index('')]}, {column} is empty. Give every item a group.")
    if not column.flaw:
        numbers = table.numbers([column])[:, 0]
        if (numbers % 1 == 0).all() and len(np.unique(numbers)) == len(set(text)):
            return numbers.astype(np.int64)
    return np.array(text)


def _require_size(items: int, dimensions: int) -> None:
    require_at_most(items, MAX_ITEMS, "items")
    require_at_most(dimensions, MAX_DIMENSIONS, "dimensions")


def from_arrays(stored: list[StoredArray]) -> Collection:
    by_key = {array.name.lower(): array for array in stored}
    features = by_key.get("features") or _lone_matrix(stored)
    features.refuse_objects()
    if len(features.shape) != 2 or not features.is_numeric:
        raise InputError(
            f"{features} is not a table of features. Save an (items, dimensions) array of real numbers, "
            "with a row for each item."
        )
    _require_size(*features.shape)

    items = _Classified(features.read(), *groups_and_names(stored, features))
    items.class_names = class_names(stored, items.labels)
    return items


def groups_and_names(stored: list[StoredArray], items: StoredArray) -> list[NDArray[Any] | None]:
    by_key, count = {array.name.lower(): array for array in stored if array is not items}, items.shape[0]

    def per_item(*keys: str) -> NDArray[Any] | None:
        array = next((by_key[key] for key in keys if key in by_key), None)
        if array is None:
            return None
        if array.shape not in ((count,), (count, 1), (1, count)):
            raise InputError(f"{array} does not match {items}. Save one entry for each item.")
        return array.read().ravel()

    return [per_item("groups", "group", "labels", "label"), per_item("names", "name")]


def class_names(stored: list[StoredArray], labels: NDArray[Any]) -> list[str] | None:
    """The word for each of these group numbers, if the file has one."""
    array = next((array for array in stored if array.name.lower() == "class_names"), None)
    if array is None or array.dtype.kind not in "SU" or labels.dtype.kind not in "iu":
        return None
    words = np.char.decode(text, "utf-8") if (text := array.read()).dtype.kind == "S" else text
    return list(map(str, words.ravel()[labels])) if labels.min() >= 0 and labels.max() < words.size else None


def _lone_matrix(stored: list[StoredArray]) -> StoredArray:
    unlabelled = [array for array in stored if not is_label(array.name)] if len(stored) > 1 else stored
    matrices = [array for array in unlabelled if len(array.shape) == 2 and array.is_numeric] or unlabelled
    if len(matrices) != 1:
        raise InputError(
            f"Found {listing(stored)}. Save the (items, dimensions) array under the key “features”."
        )
    return matrices[0]
