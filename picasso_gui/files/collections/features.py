"""Features, names and groups, from NumPy files and tables.

A column with a whole vector in each cell, as data frames of embeddings are saved.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files import arrays, tables
from picasso_gui.files.arrays import StoredArray, describe_arrays
from picasso_gui.files.reading import paced, reading, require_at_most
from picasso_gui.files.tables import Column, Table
from picasso_gui.files.tables.cells import is_number
from picasso_gui.files.tables.layout import holds_vectors
from picasso_gui.files.tables.numerals import parse_numbers
from picasso_gui.files.tables.roles import Roles, TableKind
from picasso_gui.notes import counted, listed
from picasso_gui.search.collection import Collection, matrix_shape

# What NumPy and PyTorch print round the numbers, as in array([np.float32(0.5)], dtype=float32).
_WRAPPING = re.compile(r"np\.\w+\(|^\w+(?=[(\[{])|(?<=\]),\s*\w+=.*", re.DOTALL)
_TO_SPACES = str.maketrans(dict.fromkeys("[](){},;", " "))
_ELLIPSES = {"...", "…"}


def vector_length(column: Column) -> int:
    """0 for a column of anything else, such as lists of tags or tokens, which differ in length."""
    if column.vectors is not None:
        return int(column.vectors.shape[1])
    if not (column.text and holds_vectors(column.text)):
        return 0
    lengths = [len(_entries(cell)) for cell in column.text[:20]]
    return usual if 4 * lengths.count(usual := mode(lengths)) >= 3 * len(lengths) else 0


def vectors_in(table: Table, column: Column) -> Floats:
    if column.vectors is not None:
        return column.vectors
    vectors = np.empty((len(table.rows), length := vector_length(column)))
    for k, cell in enumerate(paced("Reading vectors", table.text(column))):
        entries, place = _entries(cell), f"Row {table.rows[k]}, {column}"
        if not _ELLIPSES.isdisjoint(entries):
            raise InputError(f"{place} holds a list that was shortened with “...”. Save it with .tolist().")
        if len(entries) != length:
            raise InputError(
                f"{place} holds {len(entries):,} numbers, not {length:,}. Mend or delete the row."
            )
        vectors[k] = parse_numbers(entries, ".")
        if not (finite := np.isfinite(vectors[k])).all():
            raise InputError(f"{place} holds “{entries[finite.argmin()][:40]}”. Put a number in its place.")
    return vectors


def _entries(cell: str) -> list[str]:
    return (_WRAPPING.sub("", cell) if "(" in cell else cell).translate(_TO_SPACES).split()


SUFFIXES = arrays.SUFFIXES + tables.SUFFIXES
MAX_ITEMS = 10_000_000
MAX_DIMENSIONS = 65_536

# In order of preference, where a file has several.
GROUP_WORDS = ("group", "subspace", "label", "class", "category", "cluster", "species", "type", "target")
NAME_WORDS = ("name", "filename", "file", "path", "title", "item", "image", "id", "index", "idx")
# These make a label of any heading that they end, unlike the last word of "refractive index".
_ENDINGS = ("group", "label", "class", "category", "cluster", "name", "id")
_COUNTER_HEADING = re.compile(
    r"(\w+[ ._-]+)?(#|№|n[or°º]|nro|num|number|nummer|row|line|serial|seq|key"
    r"|record|case|trial|sample|specimen|subject|patient|participant)\.?",
    re.IGNORECASE,
)
_EMBEDDING_HEADING = re.compile("emb|vec|feat|encod|latent", re.IGNORECASE)
_LONGEST_TUPLE = 4
_COUNTER_ROWS, _OUTER = 2**16, 16
_FEWEST_EVEN, _FEWEST_RISING = 5, 10
"""Rows needed to take even steps, or a rising first column, for a count."""
_ODDS_OF_COUNTER = 10_000


class StoredCollection(Collection):
    """Groups stay the numbers that were stored, and are shown by `class_names`. The rest is as in `Parts`."""

    class_names: list[str] | None = None
    aliases: Sequence[list[str]] = ()
    is_numbered = False

    @property
    def group_names(self) -> list[str]:
        return self.class_names or super().group_names


def from_table(path: Path, columns: str | None = None) -> StoredCollection:
    table = TABLE.read(path, columns)
    with reading(path, "a table"):
        return collection_from_table(table, TABLE.roles_of(table, columns))


def is_label(heading: str) -> bool:
    """Whether a column of this heading identifies or groups items, rather than measuring them."""
    return _rank(heading, GROUP_WORDS + NAME_WORDS) is not None or heading.startswith("Unnamed: 0")


def suggest_roles(table: Table) -> Roles:
    """A role for each of the table's columns."""
    numeric = [column for column in table.columns if column.is_numeric and not _is_index(table, column)]
    # In the middle of a wide table, some column would pass for a count by chance.
    outer = numeric if len(numeric) <= 2 * _OUTER else numeric[:_OUTER] + numeric[-_OUTER:]
    counters = [column for column in outer if _is_counter(table, column)]
    lists = (
        [column for column in table.columns if not is_label(column.heading) and vector_length(column)]
        if len(numeric) < len(table.columns)
        else []
    )
    if len(counters) == len(numeric) and not lists:
        counters = []  # Nothing else is measured, so these are ranks or positions.
    left_out = {column.position for column in counters}
    plain = [
        each
        for each in numeric
        if each.position not in left_out and not (each.has_truths and each.first_non_number)
    ]
    measured = {column.position for column in _measured(plain, lists)}
    left_out = measured | {column.position for column in lists}
    others = [column for column in table.columns if column.position not in left_out]
    grouping = [column.heading if _may_group(column) else "" for column in others]
    group = best_heading(grouping, GROUP_WORDS)
    name = best_heading(["" if k == group else column.heading for k, column in enumerate(others)], NAME_WORDS)
    distinct = {
        k: distinct_share(column.text)
        for k, column in enumerate(others)
        if column.text and not is_label(column.heading)
    }
    if name is None:
        name = next((k for least in (0.9, 0.5) for k, share in distinct.items() if share > least), None)
    if group is None:
        repeating = (k for k, share in distinct.items() if share <= 0.5 and not others[k].heading)
        group = next((k for k in repeating if all(table.text(others[k]))), None)
    if name is None and counters:
        name = others.index(counters[0])
    roles = dict.fromkeys(measured, "feature")
    roles |= {others[k].position: role for k, role in ((group, "group"), (name, "name")) if k is not None}
    return [roles.get(column.position, "unused") for column in table.columns]


def _measured(plain: list[Column], lists: list[Column]) -> list[Column]:
    """A long list is an embedding, and the numbers beside it are metadata. A short one is a size or a box."""
    named = [column for column in lists if _EMBEDDING_HEADING.search(column.heading)]
    longest = max(named or lists, key=vector_length, default=None)
    if longest and (named or not plain or vector_length(longest) > max(len(plain), _LONGEST_TUPLE)):
        return [longest]
    return plain + [column for column in lists if vector_length(column) > _LONGEST_TUPLE]


def distinct_share(text: list[str]) -> float:
    return len(set(text[:20_000])) / len(text[:20_000])


def _may_group(column: Column) -> bool:
    """A “label” or “target” that hardly ever repeats would make each item a subspace of its own."""
    return column.text is not None and (
        len(column.text) < _FEWEST_RISING or distinct_share(column.text) <= 0.9
    )


def may_identify(heading: str, text: list[str]) -> bool:
    """Numbers need a heading such as “id”, as any two columns of small numbers might match."""
    is_worded = not all(map(is_number, text[:100]))
    return distinct_share(text) == 1 and (is_worded or _rank(heading, NAME_WORDS) is not None)


def _is_counter(table: Table, column: Column) -> bool:
    """Whether whole numbers count or identify the rows, as no measurement would by chance."""
    if column.first_non_number:
        return False
    values = table.numbers([column])[:_COUNTER_ROWS, 0]
    if values[0] % 1 or (values % 1).any() or len(values) < 2:
        return False
    steps, count = np.diff(values), len(values)
    is_distinct = len(np.unique(values)) == count
    is_first = column is table.columns[0]
    # Under such a heading the count may start again, as trials do for each participant.
    if _COUNTER_HEADING.fullmatch(column.heading) and (
        np.mean(steps == 1) >= 0.75 or (is_distinct and is_first)
    ):
        return True
    is_even = count >= _FEWEST_EVEN and not np.ptp(steps)
    # A count from which rows were deleted, unlike a measurement that the table is sorted by.
    is_leading = count >= _FEWEST_RISING and is_first and steps.min() > 0 and np.mean(steps == 1) >= 1 / 3
    # The birthday problem: how unlikely it is that so many draws from this range all differ.
    surprise = -np.log1p(-np.arange(count) / max(float(np.ptp(values)) + 1, count)).sum()
    return is_distinct and bool(is_even or is_leading or surprise > np.log(_ODDS_OF_COUNTER))


TABLE = TableKind(
    {"feature": "Feature", "name": "Name", "group": "Group", "unused": "Not used"},
    "feature", is_label, suggest_roles, most_items=MAX_ITEMS,
)  # fmt: skip


def collection_from_table(table: Table, roles: Roles) -> StoredCollection:
    labels = TABLE.singles(table, roles)
    measured = [column for column, role in zip(table.columns, roles, strict=True) if role == "feature"]
    if not measured:
        raise InputError("No column holds features. Add columns of numbers beside the names and groups.")
    plain = [column for column in measured if not vector_length(column)]
    _require_size(len(table.rows), len(plain) + sum(map(vector_length, measured)))
    parts = [table.numbers(plain)] if plain else []
    parts += [vectors_in(table, column) for column in measured if vector_length(column)]
    features = parts[0] if len(parts) == 1 else np.hstack(parts)
    refuse_summary_row(table, features)
    groups, group_notes = _groups(table, labels["group"]) if "group" in labels else (None, [])
    names = table.text(labels["name"]) if "name" in labels else None
    items = StoredCollection(features, groups, names)
    items.is_numbered = "name" in labels and labels["name"].is_numeric
    items.aliases = [
        column.text
        for column, role in zip(table.columns, roles, strict=True)
        if role == "unused"
        and column.text
        and not vector_length(column)
        and may_identify(column.heading, column.text)
    ]
    items.notes = (*table.notes, *_role_notes(table, roles), *group_notes)
    return items


def _role_notes(table: Table, roles: Roles) -> Iterator[str]:
    given = list(zip(table.columns, roles, strict=True))
    for column, role in given:
        if role in ("name", "group") and column.heading.lower() not in (role, f"{role}s"):
            yield f"The {role}s are from {column}{', which is no feature' * column.is_numeric}."
        elif role == "feature" and (length := vector_length(column)):
            yield f"{counted(length, 'feature')} are from the lists in {column}."
    if truths := [column for column, role in given if role == "feature" and column.has_truths]:
        yield f"TRUE and FALSE are read as 1 and 0 in {listed(truths)}."
    yield from unused_notes([column for column, role in given if role == "unused"])


def unused_notes(columns: list[Column]) -> list[str]:
    return [f"Not used: {listed(columns)}."] if columns else []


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


def refuse_summary_row(table: Table, features: Floats) -> None:
    words = {column.text[-1].lower().rstrip("s:") for column in table.columns if column.text}
    if words & {"total", "grand total", "sum", "mean", "average"} and len(features) > 2:
        sums = features[:-1].sum(axis=0)
        if any(np.allclose(features[-1], sums / count, 0.01, 0.01) for count in (1, len(features) - 1)):
            raise InputError(f"Row {table.rows[-1]} sums up the rows above it, and is no item. Delete it.")


def _groups(table: Table, column: Column) -> tuple[NDArray[Any], list[str]]:
    text = table.text(column)
    if "" in text:
        raise InputError(f"Row {table.rows[text.index('')]}, {column} is empty. Give every item a group.")
    if not column.first_non_number:
        numbers = table.numbers([column])[:, 0]
        if (numbers % 1 == 0).all() and len(np.unique(numbers)) == len(set(text)):
            return numbers.astype(np.int64), []
    return worded_groups(text)


def worded_groups(text: list[str]) -> tuple[NDArray[Any], list[str]]:
    """“Cat” and “cat” are one group, in its commoner spelling. Short codes such as “A” and “a” stay apart."""
    usual: dict[str, str] = {}
    changed = {
        word: usual[key]
        for word, _ in Counter(text).most_common()
        if len(word) > 2
        and usual.setdefault(key := unicodedata.normalize("NFC", word).casefold(), word) != word
    }
    if not changed:
        return np.array(text), []
    pairs = [f"“{word}” as “{spelling}”" for word, spelling in changed.items()]
    note = f"Groups that differ only in letter case are one: {listed(pairs)}."
    return np.array([changed.get(word, word) for word in text]), [note]


def _require_size(items: int, dimensions: int) -> None:
    require_at_most(items, MAX_ITEMS, "items")
    require_at_most(dimensions, MAX_DIMENSIONS, "dimensions")


def from_arrays(stored: list[StoredArray]) -> StoredCollection:
    by_key = {array.name.lower(): array for array in stored}
    features = by_key.get("features") or by_key.get("embeddings") or _lone_matrix(stored)
    features.refuse_objects()
    shape = matrix_shape(features.shape)
    if len(shape) != 2 or not features.is_numeric:
        raise InputError(
            f"{features} is not a table of features. Save an (items, dimensions) array of real numbers, "
            "with a row for each item."
        )
    _require_size(*shape)

    items = StoredCollection(features.read(), *groups_and_names(stored, features, shape[0]))
    items.class_names = class_names(stored, items.labels)
    return items


def groups_and_names(stored: list[StoredArray], items: StoredArray, count: int) -> list[NDArray[Any] | None]:
    by_key = {array.name.lower(): array for array in stored if array is not items}

    def per_item(*keys: str) -> NDArray[Any] | None:
        array = next((by_key[key] for key in keys if key in by_key), None)
        if array is None:
            return None
        if math.prod(array.shape) != count or count not in array.shape:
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
    matrices = [
        array for array in unlabelled if len(matrix_shape(array.shape)) == 2 and array.is_numeric
    ] or unlabelled
    if len(matrices) != 1:
        raise InputError(
            f"Found {describe_arrays(stored)}. Save the (items, dimensions) array under the key “features”."
        )
    return matrices[0]
