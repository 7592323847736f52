import pytest

from picasso_gui.errors import InputError
from picasso_gui.files import folders
from picasso_gui.files.folders import list_folder


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


def names(found):
    return list(map(found.name_of, found.files))


def test_files_come_in_natural_order_and_all_that_is_unused_is_named(tmp_path):
    fill(tmp_path, "b10.obj", "b2.obj", "scan.pcd", "more/c.obj", ".old.obj")
    found = list_folder(tmp_path)
    assert names(found) == ["b2.obj", "b10.obj", "scan.pcd"]
    assert found.notes(found.files[:2]) == (
        "1 file not read: scan.pcd.",
        "1 subfolder not read: more.",
        "1 hidden or system item not read: .old.obj.",
    )
    assert names(list_folder(tmp_path, recursive=True)) == ["b2.obj", "b10.obj", "scan.pcd", "more/c.obj"]


@pytest.mark.parametrize(
    "name",
    [
        "$RECYCLE.BIN", "$Recycle.Bin", "RECYCLER", "System Volume Information", "FOUND.000", ".Trashes",
        ".Trash-1000", ".thumbnails", "__MACOSX", "lost+found", "@eaDir", "#recycle", "#snapshot", "@Recycle",
        ".@__thumb", "Catalog Previews.lrdata",
    ],
)  # fmt: skip
def test_a_system_folder_is_named_and_not_entered(tmp_path, name):
    fill(tmp_path, "cats/1.jpg", f"cats/{name}/2.jpg")
    found = list_folder(tmp_path, recursive=True)
    assert names(found) == ["cats/1.jpg"]
    assert found.notes(found.files) == (f"1 hidden or system item not read: cats/{name}.",)


def test_classes_with_names_like_those_of_system_folders_are_read(tmp_path):
    files = ["#1/a.jpg", "@anna/a.jpg", "recycle/a.jpg", "recycled/a.jpg", "thumbs/a.jpg", "trash/a.jpg"]
    fill(tmp_path, *files)
    assert names(list_folder(tmp_path, recursive=True)) == files


def test_system_files_and_sessions_need_no_note(tmp_path):
    fill(tmp_path, ".DS_Store", "._a.jpg", "Thumbs.db", "desktop.ini", "~$book.xlsx", ".s.jsonl.lock")
    (tmp_path / "s.jsonl").write_text('{"format": "picasso-gui session", "version": 1}\n')
    assert list_folder(tmp_path).notes([]) == ()
    (tmp_path / "captions.jsonl").write_text('{"file": "a.jpg"}\n')
    assert list_folder(tmp_path).notes([]) == ("1 file not read: captions.jsonl.",)


def test_a_missing_folder_and_too_many_files_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="Choose another folder"):
        list_folder(tmp_path / "gone")
    fill(tmp_path, "a", "b", "c")
    monkeypatch.setattr(folders, "MAX_FILES", 2)
    with pytest.raises(InputError, match="more than 2 files"):
        list_folder(tmp_path)
