"""`InputError`, the checks that raise it, and the wording of any exception for the user."""

from collections.abc import Sequence
from numbers import Integral, Real

GIB = 2**30


class InputError(ValueError):
    """A file or parameter cannot be used. The message names the cause and what to do."""


def require_between(name: str, value: object, low: float, high: float, *, include_low: bool = False) -> None:
    """Check that a number is strictly between `low` and `high`. With `include_low`, it may equal `low`."""
    if not (isinstance(value, Real) and (low < float(value) < high or (include_low and value == low))):
        floor = "at least" if include_low else "above"
        raise InputError(f"{name} must be {floor} {low:g} and below {high:g}, not {value!r}.")


def require_index(name: str, value: object, count: int) -> None:
    """Check that a value is a whole number from 0 to `count` − 1."""
    if not (isinstance(value, Integral) and 0 <= int(value) < count):
        raise InputError(f"{name} must be a whole number from 0 to {count - 1}, not {value!r}.")


def require_one_of(name: str, value: object, allowed: Sequence[object]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}.")


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse a job that needs `size` bytes if too little memory is free.

    The check comes before the job starts, because the system kills an app that runs out of memory. `job` is
    the subject of the error message, and `remedy` is its last sentence.
    """
    if size < GIB / 8:
        return
    import psutil

    free = psutil.virtual_memory().available
    if size > 0.8 * free:
        raise InputError(
            f"{job} needs about {size / GIB:,.1f} GB of memory, and {free / GIB:,.1f} GB is free. {remedy}"
        )


def error_message(error: BaseException) -> str:
    """Describe an exception in one sentence, for the window or the terminal."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This job does not fit in memory. Make it smaller, or close other programs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}"
