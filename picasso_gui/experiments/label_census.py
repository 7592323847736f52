"""What a session records of its collection: enough to know each item again after the table is edited."""

import hashlib
import heapq
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence

import numpy as np

from picasso_gui.experiments.label_log import Census, Rows
from picasso_gui.files.collections.catalogue import Catalogue
from picasso_gui.files.reading import paced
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
