"""What every reader shares: a check before the file is opened, and one way to fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from picasso_gui.errors import GIB, InputError

MAX_FILE_BYTES = 8 * GIB


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a broken file into an InputError that names the file."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"This is not a file. Choose {kind}.")
        if not size:
            raise InputError("The file is empty. Save or copy it again.")
        require_at_most(size, MAX_FILE_BYTES, "bytes")
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name}: This is not UTF-8 text. Save it as UTF-8.") from error
    except MemoryError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"{path}: {error.strerror}. Check the path.") from error
        raise InputError(
            f"{path.name}: This is not {kind}, or it is damaged. Save or copy it again. ({error})"
        ) from error


def require_at_most(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(f"There are more than {limit:,} {things}, which is the limit. Use fewer.")
