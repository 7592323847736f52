"""The keys of version 1 sessions, which recorded no values, for today's rows of their table."""

from collections.abc import Iterator, Sequence
from itertools import chain, combinations, islice

import numpy as np

from picasso_gui.experiments.label_census import digest_of_keys
from picasso_gui.experiments.label_log import Census
from picasso_gui.experiments.sources import ItemsParameters
from picasso_gui.files.collections.catalogue import Catalogue, numbered, row_key
from picasso_gui.files.collections.features import TABLE
from picasso_gui.files.reading import paced
from picasso_gui.files.tables import Table
from picasso_gui.files.tables.roles import is_table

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
    yield numbered(catalogue.names)
    yield catalogue.keys
    if parameters.data and is_table(parameters.data):
        table = TABLE.read(parameters.data, parameters.columns)
        if len(table.rows) == len(catalogue):
            yield from _digest_keys(known, table, TABLE.roles_of(table, parameters.columns))
            yield from (numbered(column.text) for column in table.columns if column.text)


def _digest_keys(known: set[str], table: Table, roles: Sequence[str]) -> Iterator[Sequence[str]]:
    """Searches for the columns whose digests are the known keys. Counters and TRUE/FALSE are in doubt."""
    numeric = [k for k, column in enumerate(table.columns) if column.is_numeric and not column.flaw]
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
        yield numbered(map(row_key, np.delete(values, left_out, axis=1)))
