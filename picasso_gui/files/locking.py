"""One writer at a time, on drives that can promise that."""

import errno
from pathlib import Path

from filelock import FileLock, Timeout

from picasso_gui.errors import InputError

_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL}


def lock_beside(path: Path) -> FileLock | None:
    """Take the lock for `path`, making its folder if need be. None on a drive that has no file locks."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    # The lock is on a file of its own, because Windows keeps readers out of a locked one.
    # A soft lock would take the file that a real one leaves behind for another window's.
    lock = FileLock(real.with_name(f".{real.name}.lock"), thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{path.name} is open in another window. Close it there first.") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return None
    return lock
