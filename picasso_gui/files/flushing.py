"""Making what was written outlast a power cut."""

import os
import sys
from contextlib import suppress


def flush_to_disk(fd: int) -> None:
    """Return once the open file or folder is on the disk itself."""
    if sys.platform == "darwin":
        import fcntl

        # On macOS, fsync stops at the drive's own cache. Some network and FAT drives can do no better.
        with suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)
