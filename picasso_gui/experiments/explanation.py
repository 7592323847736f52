"""What "Explain this step" shows: one step of a method, worked out with its real numbers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NumberRow:
    heading: str
    numbers: tuple[float, ...]


@dataclass(frozen=True)
class Explanation:
    """A worked step. Only `formula` is markup, so users' names belong in the other fields.

    Attributes
    ----------
    text : str
        One or two plain sentences.
    formula : tuple of str
        Lines of LaTeX: the rule, then the rule with the numbers in it.
    columns : tuple of str
    rows : tuple of NumberRow
        A small table, such as prior, likelihood and posterior for a few subspaces.
    marked : int, optional
        The column that the formula works out.
    """

    text: str
    formula: tuple[str, ...]
    columns: tuple[str, ...] = ()
    rows: tuple[NumberRow, ...] = ()
    marked: int | None = None


def format_number(number: float) -> str:
    """Format a number for the table: four significant digits, or all the digits before the point."""
    if 1e4 <= abs(number) < 1e7:
        return f"{number:.0f}"
    return f"{number + 0.0:.4g}".replace("e-0", "e-")


def term(number: float) -> str:
    """Format a number as LaTeX, with the same digits as `format_number`.

    A negative number is put in brackets, so that it can follow an operator.
    """
    digits, _, power = format_number(number).partition("e")
    latex = rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits.replace("inf", r"\infty")
    return f"({latex})" if number < 0 else latex
