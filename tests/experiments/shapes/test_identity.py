"""A correction applies to the file that it was about, and outlasts what happens to its journal."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh

from benchmarks.shapes import rotation_about_z
from picasso_gui.experiments.chairs import chair
from picasso_gui.experiments.results import run_to_end
from picasso_gui.experiments.shapes import EXPERIMENT, ShapesParameters
from picasso_gui.experiments.shapes.answers import ShapeAnswer, add_digests
from picasso_gui.experiments.shapes.journal import AnswerFile, journal_path
from picasso_gui.ppm.shapes.rotations import degrees_apart
from tests.paths import RELEASED

A, B, C = (ShapeAnswer(event="skip", shape=name) for name in "abc")


@pytest.fixture
def folder(tmp_path, few_dots):
    (tmp_path / "chairs").mkdir()
    for number in range(1, 9):
        shape = chair(number, 0)
        mesh = trimesh.Trimesh(shape.vertices @ rotation_about_z(number).T, shape.faces)
        mesh.export(tmp_path / "chairs" / f"c{number}.off")
    return tmp_path / "chairs"


def result(folder, edits=()):
    return run_to_end("shapes", ShapesParameters(data=folder, edits=edits))


def replace_by_aligned(frame, names):
    for name, content in list(EXPERIMENT.outputs(frame)):
        if Path(name).stem in names:
            (frame.parameters.data / Path(name).name).write_bytes(content)


def old_journal(folder):
    """Written by 0.1.0: c3 is turned by one radian, after an answer that was undone."""
    journal_path(folder).parent.mkdir(parents=True)
    shutil.copy(RELEASED / "sessions" / "chairs-v1.jsonl", journal_path(folder))


@pytest.mark.parametrize("names", [["c3"], [f"c{number}" for number in range(1, 9)]])
def test_an_aligned_copy_is_not_turned_again(folder, names):
    first = result(folder)
    edits = [add_digests(first.solution.turn(2, rotation_about_z(1) @ first.rotations[2]), first.scenery)]
    replace_by_aligned(result(folder, edits), names)
    again = result(folder, edits)
    assert np.allclose(again.rotations, result(folder).rotations)
    assert "aligned copies: c3" in again.notes[0]


def test_an_answer_follows_its_file_to_another_name(folder):
    first = result(folder)
    edits = [add_digests(first.solution.turn(2, rotation_about_z(1) @ first.rotations[2]), first.scenery)]
    for old, new in (("c3", "spare"), ("c7", "c3"), ("spare", "c7")):
        (folder / f"{old}.off").rename(folder / f"{new}.off")
    after = result(folder, edits)
    assert degrees_apart(after.rotations[6], rotation_about_z(1) @ result(folder).rotations[6]) < 3
    assert after.notes == ("The shapes were found to share the up axis z.",)


def test_version_1_opens_whole_and_is_guarded_from_then_on(folder):
    old_journal(folder)
    corrected = result(folder, AnswerFile(folder).read().answers)
    assert degrees_apart(corrected.rotations[2], rotation_about_z(1) @ result(folder).rotations[2]) < 3
    replace_by_aligned(corrected, ["c3"])
    assert result(folder, AnswerFile(folder).read().answers).solution.used == 0


def test_version_1_answers_are_not_applied_to_a_set_that_was_replaced_before(folder):
    old_journal(folder)
    replace_by_aligned(result(folder), [f"c{number}" for number in range(1, 9)])
    assert result(folder, AnswerFile(folder).read().answers).solution.used == 0


@pytest.mark.parametrize("since", ["nothing", "copied", "aligned"])
def test_version_1_in_a_set_that_stood_aligned_goes_by_the_files_times_and_headings(folder, since):
    replace_by_aligned(result(folder), [f"c{number}" for number in range(1, 9)])
    first = result(folder)
    answer = first.solution.turn(2, rotation_about_z(1) @ first.rotations[2])
    header = {"format": "picasso-gui shape alignment", "version": 1, "data": str(folder)}
    record = answer.model_dump(exclude_defaults=True) | {"time": "2020-01-01T00:00:00.000+00:00"}
    journal_path(folder).parent.mkdir(parents=True)
    journal_path(folder).write_text(f"{json.dumps(header)}\n{json.dumps(record)}\n")
    if since == "aligned":
        replace_by_aligned(result(folder, [answer]), ["c3"])
    elif since == "nothing":
        for file in folder.iterdir():
            os.utime(file, (1e9, 1e9))
    for _ in range(2):  # The first reading takes the digests.
        frame = result(folder, AnswerFile(folder).read().answers)
        said = " ".join(frame.notes)
        assert frame.solution.used == (since != "aligned")
        assert ("not be checked" in said, "left out" in said) == (since == "copied", since == "aligned")


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        (lambda text: b"".join(text.splitlines(keepends=True)[:2]), False),
        (lambda text: text[:-20], False),
        (lambda text: b"", False),
        (lambda text: text.decode().encode("utf-16"), False),
        (lambda text: text.replace(b'"a"', b"???"), True),
        (lambda text: b"something else", True),
    ],
)
def test_the_journal_is_put_back(tmp_path, change, is_kept):
    file = AnswerFile(tmp_path)
    file.save((A, B), "z")
    file.path.write_bytes(changed := change(file.path.read_bytes()))
    file.save((A, B, C), "z")
    assert AnswerFile(tmp_path).read().answers == (A, B, C)
    assert [kept.read_bytes() for kept in file.path.parent.glob("*.bak")] == [changed] * is_kept
    shutil.rmtree(file.path.parent)
    file.restore()
    assert AnswerFile(tmp_path).read().answers == (A, B, C)


def test_the_readers_notes_reach_the_frames(folder):
    (folder / "scan.e57").write_bytes(b"ASTM")
    assert "scan.e57" in " ".join(result(folder).notes)
