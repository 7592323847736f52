"""A column of differences as states mod m: from angles, whole numbers, or a coding of two states."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, cast

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError
from picasso_gui.files.reading import paced
from picasso_gui.files.tables import Column, Table
from picasso_gui.files.tables.cells import TRUTHS
from picasso_gui.files.tables.roles import says, words
from picasso_gui.notes import ranges

Unit = Literal["states", "degrees", "radians"]
ANGLE_STATES = 360
FULL_CIRCLE = {"degrees": 360.0, "radians": math.tau}
UNIT_WORDS = {
    "states": "state states mod",
    "degrees": "deg degs degree degrees °",
    "radians": "rad radian radians",
}
_SIGN_WORDS = "sign signs"
_SAME_WORDS = "same equal agree agrees agreement match matches"
_OPPOSITE_WORDS = "opposite different differ differs disagree flip flipped"
TWO_STATE_WORDS = f"{_SIGN_WORDS} {_SAME_WORDS} {_OPPOSITE_WORDS} parity relation"
_ANSWERS = {**TRUTHS, "yes": 1, "no": 0}
_RELATIONS = {
    **dict.fromkeys([*_SAME_WORDS.split(), "+", "="], 0),
    **dict.fromkeys([*_OPPOSITE_WORDS.split(), "-", "−"], 1),
}
_MIN_AGREEMENT = 0.5
"""Halfway between that of signs, which is about 0, and that of exact differences, which is 1."""


class States(NamedTuple):
    y: Ints
    """−1 where a sign is 0, which says nothing."""
    m: int
    unit: Unit
    values: Floats
    codes: tuple[int, int] | None = None
    """What the file writes for the same state and for the opposite one, unless that is 0 and 1."""
    notes: tuple[str, ...] = ()


def read_states(table: Table, column: Column, i: Ints, j: Ints, m: int | None, unit: Unit | None) -> States:
    m, unit, notes = _stated(column, m, unit)
    values, codes = _values(table, column)
    if unit not in FULL_CIRCLE:
        codes = codes or _two_state_codes(column, values, i, j, m)
    if codes:
        if m not in (None, 2) or unit in FULL_CIRCLE:
            raise InputError(f"In {column} nodes are the same or opposite. Set m to 2, and give no unit.")
        known = np.isin(values, codes)
        fault = f"as its difference, where {codes[0]} means the same and {codes[1]} opposite. Correct it."
        refuse(table, values, ~known & (values != 0), fault)
        y: Ints = np.where(known, values == codes[1], -1).astype(np.int32)
        return States(y, 2, "states", values, None if codes == (0, 1) else codes, notes)
    m, unit = _scale(values, m, unit)
    y = _in_states(table, values, m, unit)
    return States(y, m, unit, values, None, notes + _doubts(table, values, m, unit))


def _stated(
    column: Column, m: int | None, unit: Unit | None
) -> tuple[int | None, Unit | None, tuple[str, ...]]:
    """What the caller gives, or else the heading."""
    units = [cast(Unit, name) for name, known in UNIT_WORDS.items() if says(column.heading, known)]
    own_unit = units[0] if len(units) == 1 else None
    modulus = re.search(r"\bmod (\d+)", " ".join(words(column.heading)))
    own_m = max(int(modulus[1]), 2) if modulus else None
    notes = tuple(
        f"The heading “{column.heading}” gives {name} as {own}, but {given} is set and used."
        for name, own, given in (("m", own_m, m), ("the unit", own_unit, unit))
        if own and given and own != given
    )
    return m or own_m, unit or own_unit, notes


def two_state_words(cells: Iterable[str]) -> Mapping[str, float] | None:
    """The number for each word, if the cells all say yes or no, or all say same or opposite."""
    said = {cell.lower() for cell in set(cells)}
    return next((numbers for numbers in (_RELATIONS, _ANSWERS) if said and said <= numbers.keys()), None)


def _values(table: Table, column: Column) -> tuple[Floats, tuple[int, int] | None]:
    """The numbers of the cells and, if those are words, the numbers for the same state and the opposite."""
    if not (column.text and (numbers := two_state_words(column.text))):
        return table.numbers([column])[:, 0], None
    if not (codes := (0, 1) if numbers is _RELATIONS else _headed_codes(column, 0)):
        raise InputError(
            f"In {column}, “{column.text[0]}” could mean the same state or the opposite one. "
            "Head the column “same” or “opposite”."
        )
    return np.array([numbers[cell.lower()] for cell in paced("Reading states", column.text)], float), codes


def _two_state_codes(
    column: Column, values: Floats, i: Ints, j: Ints, m: int | None
) -> tuple[int, int] | None:
    """Taken mod 2, the signs +1 and −1 would both be “opposite”, and a 1 under “same” would be too."""
    if not np.isin(values, (-1, 0, 1)).all():
        return None
    has = {value for value in (-1, 0, 1) if (values == value).any()}
    if says(column.heading, _SIGN_WORDS) and (-1 in has or 0 not in has):
        return 1, -1
    if m not in (None, 2) or says(column.heading, "mod"):
        return None
    if codes := _headed_codes(column, -1 if -1 in has else 0):
        return codes
    if has == {-1, 1}:
        return 1, -1
    if m == 2 and has == {-1, 0, 1} and _agreement(values, i, j) < _MIN_AGREEMENT:
        raise InputError(
            "The values −1, 0 and 1 could be signs, where 1 is the same state and 0 unknown, or differences, "
            "where 0 is the same state. Head the column “sign” or “difference mod 2”."
        )
    return None


def _headed_codes(column: Column, no: int) -> tuple[int, int] | None:
    """Under a heading such as “same” or “flipped”, 1 is yes."""
    if not says(column.heading, f"{_SAME_WORDS} {_OPPOSITE_WORDS}"):
        return None
    return (1, no) if says(column.heading, _SAME_WORDS) != says(column.heading, "not") else (no, 1)


def _agreement(values: Floats, i: Ints, j: Ints) -> float:
    """A difference of ±1 says which of its nodes has state 1. This is the mean product of two such claims."""
    nodes, claims = np.concatenate([i, j]), np.concatenate([values, -values])
    sums, counts = np.bincount(nodes, claims), np.bincount(nodes, np.abs(claims))
    pairs = (counts * (counts - 1)).sum()
    return float((sums**2 - counts).sum() / pairs) if pairs else 1.0


def _scale(values: Floats, m: int | None, unit: Unit | None) -> tuple[int, Unit]:
    """Nothing is inferred from the values' range: 0 … 5 could be states, degrees or radians."""
    mostly_whole = np.mean(values % 1 == 0) > 0.5
    span = f"The differences run from {values.min():g} to {values.max():g}"
    if unit in FULL_CIRCLE:
        return m or ANGLE_STATES, unit
    if unit is None and not mostly_whole:
        raise InputError(f"{span}, in no stated unit. Set the unit to degrees or radians.")
    if m is None:
        raise InputError(f"{span}. Set the number of states m or, if they are angles, the unit.")
    return m, "states"


def _in_states(table: Table, values: Floats, m: int, unit: Unit) -> Ints:
    if unit == "states":
        refuse(table, values, values % 1 != 0, "as its difference, but states are whole. Check the unit.")
        fault = f"as its difference, but {m:,} states differ by at most {m - 1:,}. Check m and the unit."
        refuse(table, values, np.abs(values) >= m, fault)
    else:
        fault = f"as its difference, which is more than a full turn in {unit}. Check the unit."
        # 2π is often written rounded up.
        refuse(table, values, np.abs(values) > 1.003 * FULL_CIRCLE[unit], fault)
    states: Ints = np.rint(values * (m / FULL_CIRCLE.get(unit, m))).astype(np.int32) % m
    return states


def _doubts(table: Table, values: Floats, m: int, unit: Unit) -> tuple[str, ...]:
    """Where the values wrap, or hardly fit the unit or m."""
    notes, widest = [], np.abs(values).max()
    if unit == "degrees" and 0 < widest <= 1.003 * math.tau:
        notes.append(f"No angle is over {widest:g}°. If they are radians, set that unit.")
    if unit == "states" and (negative := values < 0).any():
        # Among differences that are otherwise positive, −1 may be meant as a missing value.
        rows = f": {name_rows(table, negative)}" if values.min() == -1 and values.max() > 1 else ""
        notes.append(f"Negative differences are taken mod {m:,}, so that −1 is {m - 1:,}{rows}.")
        if m > 2 and (np.abs(values) == 1).all():
            notes.append("Every difference is +1 or −1. If they are signs, set m to 2.")
    return tuple(notes)


def name_rows(table: Table, chosen: Bools) -> str:
    return f"row{'s' * int(chosen.sum() > 1)} {ranges(paced('Listing rows', table.rows[chosen].tolist()))}"


def refuse(table: Table, values: Floats, wrong: Bools, fault: str) -> None:
    if wrong.any():
        raise InputError(f"Row {table.rows[wrong.argmax()]} has {values[wrong.argmax()]:g} {fault}")
