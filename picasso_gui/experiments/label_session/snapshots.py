"""What a session records of its collection: enough to know each item again after the table is edited.

The keys of version 1 sessions, which recorded no values, for today's rows of their table.
"""

import hashlib
import heapq
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice

import numpy as np

from picasso_gui.experiments.label_session.file_format import Census, Rows
from picasso_gui.experiments.sources import ItemsParameters
from picasso_gui.files.collections import Catalogue, make_unique, row_key
from picasso_gui.files.collections.features import TABLE
from picasso_gui.files.reading import paced
from picasso_gui.files.tables import Table
from picasso_gui.files.tables.roles import is_table
from picasso_gui.progress import track

MAX_LISTED = 50_000
"""A larger collection's keys are not copied into each session."""
_SAMPLED = 200
_MOST_VALUES, _FEWEST_COLUMNS, _MOST_COLUMNS = 20_000, 4, 32


def with_keys(census: Census, keys: Sequence[str]) -> Census:
    return census.model_copy(update={"keys": list(keys[: len(census.keys)]), "digest": digest_of_keys(keys)})


def key_blocks(keys: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    for start in track("Matching the items", range(0, len(keys), 10_000)):
        yield start, keys[start : start + 10_000]


def digest_of_keys(keys: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for _, block in key_blocks(keys):
        digest.update("\n".join([*block, ""]).encode(errors="backslashreplace"))
    return digest.hexdigest()[:16]


def census_of(catalogue: Catalogue) -> Census:
    count, keys = len(catalogue), catalogue.keys
    if count <= MAX_LISTED:
        return _listed(catalogue, range(count))
    sample = None
    if not catalogue.has_pictures:
        # The lowest keys are the same ones in any order of the rows.
        lowest = (
            start + place
            for start, block in key_blocks(keys)
            for place in heapq.nsmallest(_SAMPLED, range(len(block)), key=block.__getitem__)
        )
        sample = _listed(catalogue, heapq.nsmallest(_SAMPLED, lowest, key=keys.__getitem__))
    return Census(count=count, digest=digest_of_keys(keys), sample=sample)


def _listed(catalogue: Catalogue, places: Sequence[int]) -> Census:
    keys, names = [catalogue.keys[k] for k in places], [catalogue.names[k] for k in places]
    rows = None
    if (features := catalogue.features) is not None and not catalogue.has_pictures:
        width = min(max(_MOST_VALUES // len(places), _FEWEST_COLUMNS), _MOST_COLUMNS)
        with np.errstate(over="ignore"):
            # Adding 0 turns −0, which a spreadsheet does not keep, into 0.
            sums = [zlib.crc32(features[k].astype("<f4") + 0) for k in paced("Matching the items", places)]
            values = np.nan_to_num(features[places, :width].astype("<f4"))
        rows = Rows(
            named=any(name != f"item {k}" for k, name in zip(places, names, strict=True)),
            checksums=b64encode(np.array(sums, "<u4").tobytes()).decode(),
            values=b64encode(values.tobytes()).decode(),
        )
    return Census(count=len(keys), digest=digest_of_keys(keys), keys=keys, names=names, rows=rows)


_MOST_TRIED, _PROBED_ROWS = 5000, 8


def version_1_keys(
    census: Census, used: set[str], catalogue: Catalogue, parameters: ItemsParameters
) -> Sequence[str]:
    """Keys as `census` would have them. `used` holds those that the session shows.

    Version 1 numbered namesakes in order, and it may have taken other columns for names and features.
    """
    known = used.union(census.keys)
    for keys in _candidates(known, catalogue, parameters):
        # Where keys are not listed, nothing else shows that namesakes are still in their order.
        if not known.isdisjoint(keys) if census.keys else digest_of_keys(keys) == census.digest:
            return keys
    return catalogue.keys


def _candidates(
    known: set[str], catalogue: Catalogue, parameters: ItemsParameters
) -> Iterator[Sequence[str]]:
    yield make_unique(catalogue.names)
    yield catalogue.keys
    if parameters.data and is_table(parameters.data):
        table = TABLE.read(parameters.data, parameters.columns)
        if len(table.rows) == len(catalogue):
            yield from _digest_keys(known, table, TABLE.roles_of(table, parameters.columns))
            yield from (make_unique(column.text) for column in table.columns if column.text)


def _digest_keys(known: set[str], table: Table, roles: Sequence[str]) -> Iterator[Sequence[str]]:
    """Searches for the columns whose digests are the known keys. Counters and TRUE/FALSE are in doubt."""
    numeric = [
        k for k, column in enumerate(table.columns) if column.is_numeric and not column.first_non_number
    ]
    if not numeric:
        return
    values = table.numbers([table.columns[k] for k in numeric])
    is_binary = ((values == 0) | (values == 1)).all(axis=0)
    binary = tuple(map(int, np.flatnonzero(is_binary)))
    others = tuple(place for place, k in enumerate(numeric) if roles[k] != "feature")
    doubtful = sorted({*binary, *others})
    subsets = chain.from_iterable(combinations(doubtful, size) for size in range(len(doubtful) + 1))
    probes = values[:: len(values) // _PROBED_ROWS + 1]
    likely = (
        left_out
        for left_out in paced("Matching the items", islice(subsets, _MOST_TRIED))
        if not known.isdisjoint(map(row_key, np.delete(probes, left_out, axis=1)))
    )
    # The probes miss where only the keys of the items shown are known.
    for left_out in chain([(), binary], likely):
        yield make_unique(map(row_key, np.delete(values, left_out, axis=1)))
