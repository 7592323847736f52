import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from picasso_gui.errors import InputError
from picasso_gui.files.journal import Format, Journal, is_vacant, read_journal

KIND = Format("test log", 2)


def numbers(path):
    return [record["n"] for _, record in read_journal(path, KIND).records if "n" in record]


@pytest.fixture
def path(tmp_path):
    journal = Journal.create(tmp_path / "new" / "log.jsonl", KIND, {"who": "Zoë"})
    for n in range(3):
        journal.append({"n": n, "text": "two\nlines \udcff"})
    journal.close()
    return journal.path


def test_the_file_and_its_folder_are_synced_before_returning(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    journal = Journal.create(tmp_path / "log.jsonl", KIND, {})
    assert os.name == "nt" or tmp_path.stat().st_ino in [status.st_ino for status in synced]
    journal.append({"n": 0})
    assert (synced[-1].st_ino, synced[-1].st_size) == (
        journal.path.stat().st_ino,
        journal.path.stat().st_size,
    )
    journal.close()


def test_a_cut_at_any_byte_loses_only_that_line_and_destroys_nothing(path):
    whole = path.read_bytes()
    for cut in range(len(whole)):
        path.write_bytes(whole[:cut])
        if cut < whole.index(b"\n"):
            assert is_vacant(path, KIND)
            journal, kept, torn = Journal.create(path, KIND, {}), [], b""
        else:
            journal, contents = Journal.reopen(path, KIND)
            kept, torn = list(range(whole[: cut + 1].count(b"\n") - 1)), contents.tail
            assert path.read_bytes() == whole[:cut]
        journal.append({"n": 9})
        journal.close()
        assert numbers(path) == [*kept, 9]
        lines = [json.loads(line) for line in path.read_bytes().splitlines()]
        assert not torn or whole[:cut].endswith(lines[-2]["text"].encode("latin-1"))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\n \n"),
        lambda text: text + b"\0" * 4096,
        lambda text: text + b'{"n": \n\n',
    ],
)
def test_an_editor_or_a_power_cut_does_no_harm(path, resave):
    path.write_bytes(resave(path.read_bytes()))
    journal, _ = Journal.reopen(path, KIND)
    journal.append({"n": 3})
    journal.close()
    assert numbers(path) == [0, 1, 2, 3]


def test_damage_and_later_versions_are_named(path):
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b'{"n": 1', b'{"n" 1'))
    with pytest.raises(InputError, match="Line 3 is damaged"):
        Journal.reopen(path, KIND)
    path.write_bytes(whole.replace(b'"version": 2', b'"version": 3'))
    with pytest.raises(InputError, match="Update picasso-gui"):
        Journal.reopen(path, KIND)


@pytest.mark.parametrize("content", [b"a,b\n1,2", b"notes", b'{"format": "other"}\n', b"\n", b"\x89PNG\0"])
def test_another_file_is_never_touched(tmp_path, content):
    (path := tmp_path / "mine.jsonl").write_bytes(content)
    with pytest.raises(InputError, match="not a test log"):
        Journal.reopen(path, KIND)
    with pytest.raises(InputError, match="exists already"):
        Journal.create(path, KIND, {})
    assert path.read_bytes() == content
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_sync_changes_nothing_and_can_be_retried(path, monkeypatch, code):
    def fail(_):
        raise OSError(code, os.strerror(code))

    path.write_bytes(before := path.read_bytes() + b'{"n": 7, "te')
    journal, _ = Journal.reopen(path, KIND)
    with monkeypatch.context() as patch, pytest.raises(InputError, match=os.strerror(code)):
        patch.setattr(os, "fsync", fail)
        journal.append({"n": 3})
    assert path.read_bytes() == before
    journal.append({"n": 3})
    journal.close()
    assert numbers(path) == [0, 1, 2, 3]


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on file size")
def test_a_write_that_really_runs_out_of_room_half_way(path):
    script = f"""
import pathlib, pytest, resource
from picasso_gui.files.journal import *
journal, contents = Journal.reopen(pathlib.Path({str(path)!r}), {KIND!r})
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (contents.end + 4, limits[1]))
pytest.raises(InputError, journal.append, dict(n=3)).match("Free some space")
assert journal.path.stat().st_size == contents.end
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
journal.append(dict(n=4))"""
    subprocess.run([sys.executable, "-B", "-c", script], check=True, capture_output=True)
    assert numbers(path) == [0, 1, 2, 4]


def test_one_writer_at_a_time_and_any_number_of_readers(path):
    with ThreadPoolExecutor(1) as other_thread:
        journal, _ = other_thread.submit(Journal.reopen, path, KIND).result()
    with pytest.raises(InputError, match="another window"):
        Journal.reopen(path.parent / ".." / "new" / path.name, KIND)
    assert numbers(path) == [0, 1, 2]
    journal.close()
    Journal.reopen(path, KIND)[0].close()


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps an open file in place")
def test_a_file_changed_behind_the_lock_stops_the_writer(path):
    first, _ = Journal.reopen(path, KIND)
    second, _ = Journal.reopen(renamed := path.rename(path.with_name("renamed.jsonl")), KIND)
    second.append({"n": 3})
    with pytest.raises(InputError, match="changed or deleted"):
        first.append({"n": 4})
    assert numbers(renamed) == [0, 1, 2, 3]
    renamed.unlink()
    with pytest.raises(InputError, match="changed or deleted"):
        second.append({"n": 5})
    first.close()
    second.close()
