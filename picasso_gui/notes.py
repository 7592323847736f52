"""Notes: plain sentences on what a reader or solver assumed, changed or left out.

Every result has them as `notes`, a tuple of strings. The window, the command line and Python show that list.

Turns of phrase that captions and messages share.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

MOST_NAMED = 1000
"""A note names this many things, and counts the rest."""


def listed(names: Sequence[object], separator: str = ", ") -> str:
    more = len(names) - MOST_NAMED
    return separator.join(map(str, names[:MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def ranges(numbers: Iterable[int]) -> str:
    """Rising numbers of rows or points, as in “3, 7–12”."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return listed([first if first == last else f"{first}–{last}" for first, last in runs])


def of_file(name: str, notes: Iterable[str]) -> tuple[str, ...]:
    """For a reader of several files, whose notes must say which one they are about."""
    return tuple(f"{name}: {note}" for note in notes)


def of_files(files: Sequence[tuple[str, Iterable[str]]]) -> tuple[str, ...]:
    """From each file's name and notes. A note that several files share is given once."""
    owners = defaultdict(list)
    for name, notes in files:
        for note in dict.fromkeys(notes):
            owners[note].append(name)
    return tuple(
        f"{'Every file' if len(names) == len(files) > 1 else listed(names)}: {note}"
        for note, names in owners.items()
    )


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"picasso-gui: note: {note}", file=sys.stderr)


def counted(count: int, noun: str) -> str:
    """As in “1 answer” and “1,200 answers”."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
