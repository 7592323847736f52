"""What a caller passes as measurements, checked."""

import numpy as np
from numpy.typing import ArrayLike

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.ppm.differences.operators import Differences, memory_needed, modulo

MOST_STATES = 2**16
FEW_STATES = 32
"""Up to here the default method keeps m weights a variable on any graph."""


def checked(
    i: ArrayLike, j: ArrayLike, y: ArrayLike, m: int, weights: ArrayLike | None, paper: bool
) -> tuple[Differences, Bools]:
    """The measurements that count, and which those are: not of a variable with itself, nor of weight 0."""
    if not isinstance(m, int | np.integer) or m < 2:
        raise InputError(f"m is the number of states, so it must be an integer of at least 2, not {m!r}.")
    if m > MOST_STATES:
        raise InputError(f"m is {m:,}, and the limit is {MOST_STATES:,} states. Round y to coarser steps.")
    i, j, y, m = _whole("i", i), _whole("j", j), _whole("y", y), int(m)
    if not len(i) == len(j) == len(y):
        raise InputError(f"i, j and y must be equally long, but hold {len(i)}, {len(j)} and {len(y)} values.")
    factors = None if weights is None else _weights(weights, len(y))
    counts = i != j if factors is None else (i != j) & (factors > 0)
    if not counts.any():
        raise InputError("There is nothing to align. Give at least one measurement between two variables.")
    if (lowest := min(i.min(), j.min())) < 0:
        raise InputError(f"i and j number the variables from 0, so they cannot hold {lowest}.")
    if (extreme := max(int(y.min()), int(y.max()), key=abs)) not in range(-m, m + 1):
        raise InputError(f"y holds {extreme}, but {m} states cannot differ by that. Check m, or pass y % m.")
    n = int(max(i.max(), j.max())) + 1
    job = f"Aligning {n:,} variables of {m:,} states"
    remedy = "Number them without gaps, or use fewer states."
    kept_states = m if paper or m <= FEW_STATES else 1
    require_memory(memory_needed(n, kept_states, len(y)), job, remedy)
    if n * kept_states >= 2**31 or n * n * m >= 2**63:
        raise InputError(f"{job} is past the limit of this method. {remedy}")
    kept = slice(None) if counts.all() else counts
    i, j, y = (values[kept].astype(np.int32, copy=False) for values in (i, j, y))
    if factors is not None:
        factors = np.clip(factors[kept] / np.median(factors[kept]), 1e-6, 1e6).astype(np.float32)
    return Differences(i, j, y if y.min() >= 0 and y.max() < m else modulo(y, m), n, m, factors), counts


def checked_angles(
    i: ArrayLike, j: ArrayLike, y: ArrayLike, weights: ArrayLike | None, m: int
) -> tuple[Differences, Floats, Bools]:
    """The measurements that count, rounded to m states and in radians, and which those are."""
    radians = _numbers("y", y).astype(float)
    if (broken := ~np.isfinite(radians)).any():
        where = broken.argmax()
        raise InputError(f"y[{where}] is {radians[where]}. Give an angle in radians, or leave it out.")
    turns = radians / (2 * np.pi)
    rounded, counts = checked(i, j, np.rint((turns - np.floor(turns)) * m), m, weights, paper=False)
    return rounded, radians[counts], counts


def _weights(given: ArrayLike, count: int) -> Floats:
    weights = _numbers("weights", given).astype(float)
    if len(weights) != count:
        raise InputError(f"There are {len(weights)} weights for {count} measurements. Give one for each.")
    if (broken := ~np.isfinite(weights) | (weights < 0)).any():
        where = broken.argmax()
        raise InputError(
            f"weights[{where}] is {weights[where]}. Use a positive number, or 0 to leave it out."
        )
    return weights


def _whole(name: str, given: ArrayLike) -> Ints:
    values = _numbers(name, given)
    if values.dtype.kind == "f" and (broken := ~np.isfinite(values) | (values != np.round(values))).any():
        where = broken.argmax()
        raise InputError(f"{name}[{where}] is {values[where]}. Round it to a whole number, or leave it out.")
    return values


def _numbers(name: str, given: ArrayLike) -> Ints:
    try:
        values = np.asarray(given)
    except ValueError:
        values = np.asarray(None)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a flat list of numbers, one for each measurement.")
    return values
