"""One step of a method, worked with its real numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NumberRow:
    heading: str
    numbers: tuple[float, ...]


@dataclass(frozen=True)
class Explanation:
    """Only `formula` is markup, so users' names belong in the other fields."""

    text: str
    """One or two plain sentences."""
    formula: tuple[str, ...]
    """Lines of LaTeX: the rule, then the rule with the numbers in it."""
    columns: tuple[str, ...] = ()
    rows: tuple[NumberRow, ...] = ()
    """A small table, such as prior, likelihood and posterior for a few subspaces."""
    marked: int | None = None
    """The column that the formula works out."""


def format_number(number: float) -> str:
    """A number as the table shows it: four significant digits, or all those before the point."""
    if 1e4 <= abs(number) < 1e7:
        return f"{number:.0f}"
    return f"{number + 0.0:.4g}".replace("e-0", "e-")


def term(number: float) -> str:
    """The same digits as LaTeX, in brackets if negative, so that it can follow any sign."""
    digits, _, power = format_number(number).partition("e")
    latex = rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits.replace("inf", r"\infty")
    return f"({latex})" if number < 0 else latex
