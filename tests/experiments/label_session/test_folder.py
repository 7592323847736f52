"""Session files as editors, sync tools and failing disks leave them. All answers are simulated."""

import json
import shutil

import numpy as np
import pytest

from picasso_gui import InputError, export, summarise, triplets
from picasso_gui.cli import main
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session import Session


def answer(session, count):
    """Returns the triplets that were given."""
    given = []
    for _ in range(count):
        given.append([session.screen.reference, *session.screen.shown])
        session.answer("choice", 0)
    return given


def start(path, participant=""):
    return Session.start(LabelParameters(task="collect", participant=participant), path)


@pytest.fixture
def given(tmp_path):
    with start(tmp_path / "a.jsonl", "A") as a, start(tmp_path / "b.jsonl", "B") as b:
        return answer(a, 4) + answer(b, 4)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: ("\n \n" + text.replace("\n", "\n\n")).encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: "\n".join(
            json.dumps(json.loads(line), indent=1, sort_keys=True) for line in text.splitlines()
        ).encode(),
    ],
)
def test_a_resaved_session_exports_and_resumes_like_a_clean_one(tmp_path, given, resave):
    (path := tmp_path / "b.jsonl").write_bytes(resave(path.read_text()))
    assert triplets(tmp_path).notes == ()
    with Session.resume(path) as session:
        given += answer(session, 1)
    assert triplets(tmp_path).tolist() == given


@pytest.mark.parametrize("name", ["B.JSONL", "b.jsonl.txt", "b.json", "b.jsonl~", "b"])
def test_a_session_is_found_under_any_name(tmp_path, given, name):
    (tmp_path / "b.jsonl").rename(tmp_path / name)
    assert triplets(tmp_path).tolist() == given


def test_sessions_that_were_joined_into_one_file_keep_their_participants(tmp_path, given):
    (joined := tmp_path / "all.txt").write_bytes(b"".join(map(bytes.strip, read_all(tmp_path))))
    assert triplets(joined).tolist() == given
    assert [each.participants for each in summarise(joined).each] == [["A"], ["B"]]
    assert triplets(tmp_path).tolist() == given
    with pytest.raises(InputError, match="several sessions"):
        Session.resume(joined)


def read_all(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*.jsonl"))]


@pytest.mark.parametrize("damage", [b"\0" * 90, b'{"event": "ans', b'{"event": "answer"}', b"\xff\xfe", b""])
def test_a_damaged_or_deleted_line_costs_that_answer_alone_and_is_named(tmp_path, given, damage):
    lines = (path := tmp_path / "b.jsonl").read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([*lines[:2], damage, *lines[3:]]))
    del given[5]
    with Session.resume(path) as session:
        given += answer(session, 1)
    found = triplets(tmp_path)
    assert found.tolist() == given
    assert "b.jsonl: Answers are missing from the file: 2." in found.notes
    assert any("b.jsonl: Line 3" in note for note in found.notes) == bool(damage)


def test_what_cannot_be_read_is_named_alike_everywhere(tmp_path, given, capsys):
    text = (tmp_path / "b.jsonl").read_text()
    (tmp_path / "late").mkdir()
    unread = {
        "late/headless.jsonl": text.partition("\n")[2],
        "torn.jsonl": text[:200] + "\n" + text.partition("\n")[2],
        "newer.jsonl": text.replace('"version": 2', '"version": 99'),
        "empty.jsonl": "",
        ".c.jsonl.icloud": "bplist00",
        "more.zip": "PK",
    }
    for name, content in unread.items():
        (tmp_path / name).write_text(content)
    rows = export(tmp_path, tmp_path / "out.csv")
    assert (rows, rows.sessions) == (8, 2)
    assert sorted(note.split()[0] for note in rows.notes) == sorted(unread)
    assert rows.notes == triplets(tmp_path).notes == summarise(tmp_path).notes
    for words, count in (
        (["export", tmp_path, tmp_path / "out.npy"], "2 sessions"),
        (["summary", tmp_path], '"sessions": 2'),
    ):
        assert main(list(map(str, words))) == 0
        out, err = capsys.readouterr()
        assert count in out
        assert err.splitlines() == [f"picasso-gui: note: {note}" for note in rows.notes]


def test_conflict_copies_are_one_session_with_every_answer_once(tmp_path, given):
    shutil.copy(tmp_path / "a.jsonl", tmp_path / "a (older).jsonl")
    shutil.copy(tmp_path / "a.jsonl", fork := tmp_path / "a (conflicted copy).jsonl")
    with Session.resume(tmp_path / "a.jsonl") as session:
        given += answer(session, 4)
    with Session.resume(fork) as session:
        session.undo()
        del given[3]
        given += answer(session, 2)
    shutil.copy(fork, tmp_path / "a (conflicted copy 2).jsonl")
    found = triplets(tmp_path)
    assert sorted(found.tolist()) == sorted(given)
    assert (found.sessions, len(found.notes), summarise(tmp_path).answers) == (2, 3, len(given))


def test_a_copy_that_another_participant_continued_counts_for_them(tmp_path, given):
    (tmp_path / "c.jsonl").write_text((tmp_path / "b.jsonl").read_text().replace('"B"', '"C"'))
    for name, count in (("b", 3), ("c", 2)):
        with Session.resume(tmp_path / f"{name}.jsonl") as session:
            answer(session, count)
    assert {each.participants[0]: each.answers for each in summarise(tmp_path).each} == {
        "A": 4,
        "B": 7,
        "C": 2,
    }


def test_a_session_survives_the_loss_of_its_file_before_and_after_the_last_answer(tmp_path):
    with start(path := tmp_path / "results" / "a.jsonl") as session:
        given = answer(session, 3)
        path.parent.rename(tmp_path / "moved")
        given += answer(session, 3)
        assert "written again" in session.notes[0]
        path.write_text("something else")
    assert path.read_text() == "something else"
    assert triplets(session.path).tolist() == triplets(tmp_path).tolist() == given


def test_the_results_are_a_plain_number_and_array_in_use(tmp_path, given):
    found = triplets(tmp_path)
    assert (type(found.max()), type(found + 1)) == (np.int64, np.ndarray)
    assert json.dumps(export(tmp_path, tmp_path / "out.csv")) == "8"
