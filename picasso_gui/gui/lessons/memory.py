"""Keeping the process from swelling over a long class."""

import ctypes
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call before any thread starts.

    glibc gives new threads heaps of their own, and each keeps what was freed in it. Every run and every
    drawn picture has a short-lived thread, so looping lessons would hold on to hundreds of megabytes.
    """
    _glibc("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    _glibc("malloc_trim", 0)


def _glibc(name: str, *numbers: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*numbers)
