import errno
import json
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from picasso_gui.errors import InputError
from picasso_gui.files.journal import Format, Journal, can_create_journal, read_journal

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
            assert can_create_journal(path, KIND)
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
        lambda text: b"\n\n" + text.replace(b"\n", b"\r"),
        lambda text: text.decode().encode("utf-16"),
        lambda text: text.decode().encode("utf-16-be"),
        lambda text: text.replace(b"\n", b""),
        lambda text: b"[" + b",\n".join(text.splitlines()) + b"]",
        lambda text: "".join(json.dumps(json.loads(line), indent=2) for line in text.splitlines()).encode(),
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
size = journal.path.stat().st_size
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (size + 4, limits[1]))
pytest.raises(InputError, journal.append, dict(n=3)).match("Free some space")
assert journal.path.stat().st_size == size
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


def swap(path):
    shutil.copy(path.replace(path.with_name("old~")), path)


def swap_folder(path):
    shutil.rmtree(old := path.parent.with_name("old"), ignore_errors=True)
    shutil.copytree(path.parent.rename(old), path.parent)


HARMLESS = {
    "swapped": swap,
    "folder swapped": swap_folder,
    "moved": lambda path: path.replace(path.parent.parent / "elsewhere.jsonl"),
    "deleted": lambda path: path.unlink(),
    "folder deleted": lambda path: shutil.rmtree(path.parent),
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-30]),
    "older": lambda path: path.write_bytes(b"\r\n".join(path.read_bytes().splitlines()[:2])),
    "UTF-16": lambda path: path.write_text(path.read_text(), "utf-16"),
}


@pytest.mark.parametrize("most_compared", [0, 2**20])
def test_whatever_happens_to_the_file_its_path_holds_every_record(path, monkeypatch, most_compared):
    monkeypatch.setattr("picasso_gui.files.journal._MAX_COMPARED_BYTES", most_compared)
    journal, _ = Journal.reopen(path, KIND)
    for n, change in enumerate(random.Random(0).sample([*HARMLESS] * 3, 3 * len(HARMLESS)), 3):
        HARMLESS[change](path)
        journal.append({"n": n})
        assert numbers(path) == list(range(n + 1)), change
        assert not list(path.parent.glob("*.bak")), change
    path.unlink()
    journal.restore()
    with pytest.raises(InputError, match="another window"):
        Journal.reopen(path, KIND)
    journal.close()
    assert numbers(path) == list(range(n + 1))
    assert "written again" in journal.notes[0]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(b'"n": 1', b'"n": 7'),
        lambda text: text.replace(b'"n": 1', b"???"),
        lambda text: text.replace(b"Zo", b'"Chlo'),
        lambda text: text + b"a remark\n",
    ],
)
def test_an_edited_file_is_kept_beside_the_journal(path, edit):
    journal, _ = Journal.reopen(path, KIND)
    path.write_bytes(edited := edit(path.read_bytes()))
    journal.append({"n": 3})
    journal.close()
    assert numbers(path) == [0, 1, 2, 3]
    assert path.with_name("log.jsonl.bak").read_bytes() == edited
    assert "log.jsonl.bak" in journal.notes[0]


@pytest.mark.parametrize("other", [b"a,b\n1,2\n", b'{"format": "test log", "version": 2, "id": "other"}\n'])
def test_another_file_in_its_place_stays_there(path, other):
    journal, _ = Journal.reopen(path, KIND)
    path.write_bytes(other)
    journal.append({"n": 3})
    journal.close()
    assert path.read_bytes() == other
    assert numbers(journal.path) == [0, 1, 2, 3]
    assert journal.path.name in journal.notes[0]


@pytest.mark.skipif(os.name == "nt", reason="needs flock")
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_with_no_locks_two_writers_both_keep_their_records(path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    first, second = (Journal.reopen(path, KIND)[0] for _ in range(2))
    for n in (10, 20):
        first.append({"n": n})
        second.append({"n": n + 1})
    first.close()
    second.close()
    assert (numbers(first.path), numbers(second.path)) == ([0, 1, 2, 10, 20], [0, 1, 2, 11, 21])
    assert "no file locks" in first.notes[0]


def test_salvage_names_the_damaged_lines_and_leaves_them_in_the_file(path):
    path.write_bytes(damaged := path.read_bytes().replace(b'1, "text": "two', b'1, "text": "tw\xff'))
    journal, contents = Journal.reopen(path, KIND, salvage=True)
    journal.append({"n": 3})
    journal.close()
    assert contents.damaged == [3]
    assert path.read_bytes() == damaged + b'{"n": 3}\n'
