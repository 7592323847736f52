"""Failures that the user can mend, in words that say how."""

GIB = 2**30


class InputError(ValueError):
    """A file or parameter cannot be used. The message names the cause and what to do."""


def require_memory(size: float, job: str, remedy: str) -> None:
    """Refuse a job of `size` bytes before it starts: past the free memory, the system kills the app."""
    if size < GIB / 8:
        return
    import psutil

    free = psutil.virtual_memory().available
    if size > 0.8 * free:
        raise InputError(
            f"{job} needs about {size / GIB:,.1f} GB of memory, and {free / GIB:,.1f} GB is free. {remedy}"
        )


def explain(error: BaseException) -> str:
    """One sentence for the window or the terminal."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This job does not fit in memory. Make it smaller, or close other programs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}"
