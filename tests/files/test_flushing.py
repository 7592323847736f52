import errno
import os
import sys
from types import SimpleNamespace

import pytest

from picasso_gui.files import writing


@pytest.mark.parametrize(
    ("platform", "drive_can", "wanted"),
    [("darwin", True, ["full"]), ("darwin", False, ["plain"]), ("linux", True, ["plain"])],
)
def test_the_strongest_flush_of_the_system_and_drive_is_used(monkeypatch, platform, drive_can, wanted):
    flushes = []

    def fcntl(fd, command):
        assert (fd, command) == (7, 51)
        if not drive_can:
            raise OSError(errno.ENOTSUP, "Operation not supported")
        flushes.append("full")

    monkeypatch.setattr(writing, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setitem(sys.modules, "fcntl", SimpleNamespace(fcntl=fcntl, F_FULLFSYNC=51))
    monkeypatch.setattr(os, "fsync", lambda fd: flushes.append("plain"))
    writing.flush_to_disk(7)
    assert flushes == wanted
