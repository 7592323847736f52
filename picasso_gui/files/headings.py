"""The words of a column's heading, by which readers suggest its role."""

import re
from functools import lru_cache


@lru_cache(maxsize=4096)
def words(heading: str) -> tuple[str, ...]:
    """In lower case, and split at signs, digits and capitals: “noseX_2” has nose, x and 2."""
    return tuple(re.findall(r"[^\W\d_]+|\d+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def says(heading: str, known: str) -> bool:
    """Whether the heading has one of the words in `known`, which has spaces between them."""
    return not set(words(heading)).isdisjoint(known.split())
