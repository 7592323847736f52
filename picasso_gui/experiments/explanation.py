"""One step of a method, worked with its real numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    heading: str
    numbers: tuple[float, ...]


@dataclass(frozen=True)
class Explanation:
    """Only `formula` is markup, so users' names belong in the other fields."""

    words: str
    """One or two plain sentences."""
    formula: tuple[str, ...]
    """Lines of LaTeX: the rule, then the rule with the numbers in it."""
    columns: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    """A small table, such as prior, likelihood and posterior for a few subspaces."""
    marked: int | None = None
    """The column that the formula works out."""
