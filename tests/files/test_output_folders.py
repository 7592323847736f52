"""A set of files replaces only an earlier set, and then wholly."""

import codecs
import errno
import io
import json
import os
import random
import sys
from pathlib import Path

import pandas
import pytest

from picasso_gui.errors import InputError
from picasso_gui.files.folders import list_folder
from picasso_gui.files.output_folders import (
    CopiedContent,
    check_replaceable,
    require_writable,
    write_together,
)
from picasso_gui.files.tables import read_table
from picasso_gui.files.writing import csv_bytes, write_whole

OLD = {"summary.json": b"1", "a.csv": b"2", "sub/b.obj": b"3"}
NEW = {"summary.json": b"4", "a.csv": b"5", "other/c.obj": b"6"}
DENIED = PermissionError(errno.EACCES, "Permission denied")


def write(folder, files, *inputs):
    return write_together(folder, files.items(), inputs)


def everything(folder):
    paths = folder.rglob("*")
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def visible(folder):
    return {name: content for name, content in everything(folder).items() if content and name[0] != "."}


def test_a_set_goes_wholly_and_other_files_stay(tmp_path):
    mine = {"notes.txt": b"mine"}
    for folder in (used := tmp_path / "used", fresh := tmp_path / "fresh"):
        write_whole(folder / "notes.txt", b"mine")
        write(folder, {"rho.csv": b"7"})
    write(used, OLD)
    assert write(used, NEW) == [used / name for name in NEW]
    write(fresh, NEW)
    assert visible(used) == NEW | mine | {"rho.csv": b"7"}
    assert everything(used) == everything(fresh)
    assert not list_folder(used).hidden


@pytest.mark.parametrize("name", OLD)
def test_an_edited_result_is_the_users_even_at_the_same_size_and_time(tmp_path, name):
    write(tmp_path, OLD)
    status = (path := tmp_path / name).stat()
    path.write_bytes(b"9")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    before = everything(tmp_path)
    with pytest.raises(InputError, match=f"{path.name} has been changed"):
        check_replaceable(tmp_path, ["summary.json"], [])
    with pytest.raises(InputError, match=f"{path.name} has been changed"):
        write(tmp_path, NEW)
    assert everything(tmp_path) == before
    path.rename(tmp_path / "mine")
    write(tmp_path, NEW)
    assert visible(tmp_path) == NEW | {"mine": b"9"}


def test_an_earlier_result_that_is_now_an_input_stays(tmp_path):
    write(tmp_path, OLD)
    with pytest.raises(InputError, match="overwrite your input"):
        write(tmp_path, NEW, tmp_path / "sub")
    with pytest.raises(InputError, match="overwrite your input"):
        write(tmp_path, NEW | {"d.obj": CopiedContent.of(tmp_path / "sub/b.obj", b"3")})
    assert visible(tmp_path) == OLD


@pytest.mark.parametrize("failure", [DENIED, KeyboardInterrupt()])
def test_whichever_move_fails_nothing_changes(tmp_path, monkeypatch, failure):
    write(tmp_path, OLD)
    before, rename = everything(tmp_path), Path.rename
    for failing in range(len(OLD) + len(NEW) + 2):
        calls = iter(range(-failing, 100))

        def move(source, target, calls=calls):
            if next(calls) == 0:
                raise failure
            return rename(source, target)

        monkeypatch.setattr(Path, "rename", move)
        with pytest.raises(InputError if failure is DENIED else KeyboardInterrupt):
            write(tmp_path, NEW)
        assert everything(tmp_path) == before


def test_results_that_cannot_be_put_back_are_not_deleted(tmp_path, monkeypatch):
    write(tmp_path, OLD)
    rename = Path.rename

    def move(source, target):
        if target == tmp_path / "a.csv":
            raise DENIED
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", move)
    with pytest.raises(InputError, match=r"are in .*\.part"):
        write(tmp_path, NEW)
    assert set(OLD.values()) <= set(everything(tmp_path).values())


def test_a_locked_result_is_named_before_the_run(tmp_path, monkeypatch):
    write(tmp_path, OLD)
    real_open = Path.open

    def as_if_open_in_excel(path, mode="r", *rest, **options):
        if path.name == "a.csv" and mode != "rb":
            raise DENIED
        return real_open(path, mode, *rest, **options)

    monkeypatch.setattr(Path, "open", as_if_open_in_excel)
    with pytest.raises(InputError, match=r"a\.csv.* Close or unlock"):
        check_replaceable(tmp_path, ["summary.json"], [])


@pytest.mark.skipif(sys.platform == "win32", reason="links need special rights")
@pytest.mark.parametrize("name", ["a.csv", "other/c.obj"])
@pytest.mark.parametrize("aim", ["mine", "missing"])
def test_a_link_is_the_users(tmp_path, name, aim):
    write(out := tmp_path / "out", OLD)
    (tmp_path / "mine").write_bytes(OLD["a.csv"])
    (link := out / name).parent.mkdir(exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(tmp_path / aim)
    with pytest.raises(InputError, match=link.name):
        write(out, NEW)
    assert link.is_symlink()


@pytest.mark.parametrize("change", [{"version": 2}, {"files": 3}, {"files": {"a.csv": "", "../mine": ""}}])
def test_a_manifest_that_cannot_be_trusted_gives_no_right_to_replace(tmp_path, change):
    write(tmp_path, OLD)
    [manifest] = tmp_path.glob(".*")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match="no record"):
        write(tmp_path, NEW)
    for name in OLD:
        (tmp_path / name).unlink()
    write(tmp_path, NEW)
    assert visible(tmp_path) == NEW


@pytest.mark.parametrize("seed", range(5))
def test_random_exports_and_edits_lose_nothing_of_the_users_and_mix_nothing(tmp_path, seed):
    rng, names = random.Random(seed), ["a", "b", "é", "d", "sub/e", "sub/f", "g", "h"]
    mine, sets = {}, []
    for step in range(40):
        name, content, action = rng.choice(names), b"%d" % step, rng.random()
        if action < 0.1:
            write_whole(tmp_path / name, content)
            mine[name] = content
        elif action < 0.5:
            (tmp_path / name).unlink(missing_ok=True)
            mine.pop(name, None)
        else:
            files, before = dict.fromkeys(rng.sample(names, 2), content), visible(tmp_path)
            hit = [each for each in sets if each & files.keys()]
            at_stake = set(files).union(*hit)
            if at_stake & mine.keys():
                with pytest.raises(InputError):
                    write(tmp_path, files)
                assert visible(tmp_path) == before
            else:
                write(tmp_path, files)
                sets = [each for each in sets if each not in hit] + [set(files)]
                assert visible(tmp_path) == {key: before[key] for key in before.keys() - at_stake} | files


def test_nothing_is_drafted_in_a_private_folder(tmp_path, monkeypatch):
    """On Windows, mode 0o700 gives an owner-only ACL, which a file keeps when it is moved out."""
    modes, mkdir = set(), os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.add(mode) or mkdir(path, mode))
    for files in (OLD, NEW):
        write(tmp_path / "out", files)
    assert modes == {0o777}


def test_a_folder_that_denies_writing_is_refused_at_the_first_try(tmp_path, monkeypatch):
    """On Windows, os.access allows it, and only the attempt fails."""
    tries = []

    def deny(path, mode=0o777):
        tries.append(path)
        raise DENIED

    monkeypatch.setattr(os, "mkdir", deny)
    for attempt in (require_writable, lambda folder: write(folder, NEW)):
        with pytest.raises(InputError, match="Permission denied"):
            attempt(tmp_path)
    assert len(tries) == 2


@pytest.mark.parametrize("names", [["plain", "a,b"], ["niño", "µm"], ["東京", 'é "q"']])
def test_a_table_reads_the_same_in_excel_pandas_and_our_reader(tmp_path, names):
    content = csv_bytes(["name", "x"], zip(names, [1.5, -2], strict=True))
    as_excel_does = content.decode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "cp1252")
    (path := tmp_path / "t.csv").write_bytes(content)
    for source in (io.StringIO(as_excel_does), path):
        assert pandas.read_csv(source).to_dict("list") == {"name": names, "x": [1.5, -2]}
    assert [column.heading for column in read_table(path).columns] == ["name", "x"]
    assert content.isascii() == "".join(names).isascii()
