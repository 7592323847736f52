import csv
import io
import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks.shapes import rotation_about_z
from picasso_gui import InputError, load_shapes
from picasso_gui.cli import main
from picasso_gui.experiments import shapes
from picasso_gui.experiments.chairs import chair
from picasso_gui.experiments.presets import save_preset
from picasso_gui.experiments.results import run_to_end, write_results
from picasso_gui.experiments.shapes import EXPERIMENT, ShapesParameters
from picasso_gui.experiments.shapes.answers import RESTART, ShapeAnswer, active_answers
from picasso_gui.experiments.shapes.journal import (
    AnswerFile,
    extend_history,
    is_shapes_journal,
    journal_values,
)
from picasso_gui.experiments.shapes.questions import (
    front_question,
    mirror_sideways,
    pair_question,
    tip_over,
    up_question,
)
from picasso_gui.ppm.shapes.rotations import AXES, degrees_apart

Y_UP = np.eye(3)[[1, 2, 0]]
A, B, C = (ShapeAnswer(event="skip", shape=name) for name in "abc")


def result(**values):
    return run_to_end("shapes", ShapesParameters(**values))


def exported(frame):
    rows = list(csv.reader(io.StringIO(next(EXPERIMENT.outputs(frame))[1].decode())))[1:]
    return {row[0]: np.array(row[3:], float).reshape(3, 3) for row in rows}


def save_chair(folder, number, rotation=Y_UP):
    shape = chair(number, 0)
    trimesh.Trimesh(shape.vertices @ rotation.T, shape.faces).export(folder / f"c{number}.off")


@pytest.fixture
def folder(tmp_path, few_dots):
    (tmp_path / "chairs").mkdir()
    for number in range(1, 11):
        save_chair(tmp_path / "chairs", number)
    return tmp_path / "chairs"


def test_a_turn_moves_its_shape_and_not_the_set_and_scores_nothing(monkeypatch):
    before = result(count=16)
    monkeypatch.setattr(shapes, "ShapeSolver", None)
    flipped = rotation_about_z(np.pi) @ before.rotations[7]
    after = result(count=16, edits=[before.solution.turn(7, flipped)])
    assert np.allclose(after.rotations[7], flipped, atol=1e-6)
    assert np.mean(degrees_apart(after.rotations, np.eye(3)) < 5) > 0.8


@pytest.mark.parametrize(
    "other", [{}, {"scramble": True, "seed": 3}, {"scramble": True, "up": "mixed", "true_up": "y"}]
)
def test_an_answer_holds_after_adding_a_file_and_under_any_scrambling(folder, other):
    first = result(data=folder, up="y")
    answer = first.solution.turn(4, rotation_about_z(1) @ first.rotations[4])
    save_chair(folder, 0)
    rotations = exported(result(**{"data": folder, "up": "y", "edits": [answer]} | other))
    assert np.allclose(rotations["c5"], Y_UP @ rotation_about_z(1) @ Y_UP.T, atol=0.05)
    assert np.allclose(np.median(list(rotations.values()), axis=0), np.eye(3), atol=0.05)


def test_answers_that_do_not_fit_are_left_out_with_a_note(folder):
    first = result(data=folder, up="y")
    edits = [first.solution.turn(k, rotation_about_z(1)) for k in (0, 1)]
    assert "axis: 2" in result(data=folder, up="z", edits=edits).notes[0]
    (folder / "c1.off").unlink()
    assert "axis: 1" in result(data=folder, up="y", edits=edits).notes[0]


def test_picking_up_and_front_stands_every_shape_that_way(tmp_path, few_dots):
    stored = [AXES[k % 6].T @ rotation_about_z(k) for k in range(10)]
    for number, rotation in enumerate(stored):
        save_chair(tmp_path, number, rotation)
    solution = result(data=tmp_path, up="mixed").solution
    question = up_question(solution)
    own = stored[question.shapes[0]]
    question = front_question(solution, question.rotations[(question.rotations @ own)[:, 2, 2].argmax()])
    answer = question.answer(degrees_apart(question.rotations @ own, np.eye(3)).argmin())
    last = result(data=tmp_path, up="mixed", edits=[answer])
    assert np.median(degrees_apart(last.rotations @ stored, np.eye(3))) < 5


def test_each_choice_of_up_is_an_axis_of_the_file(tmp_path):
    for number in range(3):
        save_chair(tmp_path, number, rotation_about_z(0.2) @ Y_UP)
    ups = up_question(result(data=tmp_path, up="mixed").solution).rotations[:, 2]
    assert np.allclose(np.sort(ups @ AXES[:, 2].T, axis=0)[-1], 1)


def test_a_pair_is_asked_once_and_ends_up_as_chosen():
    solution = result(count=8).solution
    question = pair_question(solution, ())
    assert pair_question(solution, (question.skip(),)).shapes[1] != question.shapes[1]
    last = result(count=8, edits=[question.answer(3)])
    assert np.allclose(last.rotations[question.shapes[:2]], question.rotations[[0, 3]], atol=1e-6)
    assert pair_question(last.solution, last.parameters.edits).shapes[1] != question.shapes[1]


def test_tipping_keeps_an_axis_of_the_file_up():
    assert np.allclose(np.sort(np.abs(tip_over(rotation_about_z(0.5)[None])[0, 2])), [0, 0, 1])
    assert tip_over(rotation_about_z(0.5)[None])[0, 2, 2] == pytest.approx(0)


def test_the_command_repeats_answers_and_writes_copies_of_the_originals(folder, tmp_path):
    values = {"data": folder, "up": "y", "scramble": True, "noise": 0.05}
    parameters = ShapesParameters(**values, edits=[result(**values).solution.front(rotation_about_z(2))])
    originals = {file: file.read_bytes() for file in folder.iterdir()}
    save_preset(tmp_path / "p.json", "shapes", parameters)
    assert main(["run", "shapes", "--preset", str(tmp_path / "p.json"), "--out", str(tmp_path / "out")]) == 0
    for old, new in zip(load_shapes(folder), load_shapes(tmp_path / "out" / "aligned"), strict=True):
        assert np.allclose(new.vertices, old.vertices @ (Y_UP @ rotation_about_z(2) @ Y_UP.T).T, atol=0.05)
    with pytest.raises(InputError, match="overwrite"):
        again = parameters.changed(data=tmp_path / "out" / "aligned")
        write_results(tmp_path / "out", "shapes", again, run_to_end("shapes", again))
    assert originals == {file: file.read_bytes() for file in folder.iterdir()}


def test_empty_flat_and_namesake_files_do_not_stop_the_rest(folder):
    (folder / "empty.obj").touch()
    (folder / "sheet.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    np.save(folder / "c1.npy", chair(0, 0).points @ Y_UP.T)
    last = result(data=folder, up="y", method="paper")
    assert all(name in " ".join(last.notes) for name in ("empty", "sheet"))
    assert {"c1 (c1.off)", "c1 (c1.npy)", "c2"} <= set(exported(last))


def test_the_journal_records_undo_and_opens_as_values(folder):
    file = AnswerFile(folder)
    for answers in [(A,), (A, B), (A,), (A, C)]:
        file.save(answers, "y")
    header, *records = map(json.loads, file.path.read_text().splitlines())
    assert header["version"] == 3 and is_shapes_journal(file.path) and not file.path.is_relative_to(folder)
    assert [record["event"] for record in records] == ["skip", "skip", "undo", "skip"]
    with file.path.open("a") as torn:
        torn.write('{"event": "tu')
    assert journal_values(file.path) == {"data": folder, "up": "y", "mirrors": False, "edits": (A, C)}
    file.save((A, C, B), "y")
    assert AnswerFile(folder).read().answers == (A, C, B)


def test_a_second_window_undoes_nothing_and_a_bad_line_is_named(folder):
    first, second = AnswerFile(folder), AnswerFile(folder)
    first.save((A,), "z")
    with pytest.raises(InputError, match="Another window"):
        second.save((B,), "z")
    with first.path.open("a") as file:
        file.write('{"event": "turn", "shape": "a", "like": {"b": [1, 2]}}\n')
    with pytest.raises(InputError, match="Line 3"):
        second.read()


def test_a_preset_sets_saved_answers_aside_without_losing_them():
    assert extend_history((A, B), (C,)) == (A, B, RESTART, C)
    assert active_answers(extend_history((A, B), ())) == ()
    assert extend_history((A, RESTART, B), (B,)) == (A, RESTART, B)


def test_an_old_journal_with_up_unknown_means_mixed_axes_until_a_new_answer_says_otherwise(folder):
    file = AnswerFile(folder)
    file.path.parent.mkdir(parents=True, exist_ok=True)
    header = {"format": "picasso-gui shape alignment", "version": 2, "data": str(folder)}
    file.path.write_text(f'{json.dumps(header)}\n{{"event": "skip", "shape": "a", "up": "unknown"}}\n')
    assert file.read() == ((A,), {"up": "mixed"})
    file.save((A, B), "unknown", mirrors=True)
    assert journal_values(file.path) == {"data": folder, "edits": (A, B), "up": "unknown", "mirrors": True}


def test_a_change_of_side_is_exported_and_needs_mirrors(folder):
    first = result(data=folder, mirrors=True)
    edits = [first.solution.turn(3, mirror_sideways(first.rotations[3]))]
    rotations = exported(result(data=folder, mirrors=True, edits=edits))
    assert [name for name, each in rotations.items() if np.linalg.det(each) < 0] == [first.scenery.names[3]]
    assert "need mirrors" in result(data=folder, edits=edits).notes[0]


def test_a_front_chosen_at_any_rotation_stands_every_shape_that_way(tmp_path, few_dots):
    stored = Rotation.random(8, random_state=0).as_matrix()
    for number, rotation in enumerate(stored):
        save_chair(tmp_path, number, rotation)
    solution = result(data=tmp_path).solution
    question = up_question(solution)
    own = stored[question.shapes[0]]
    question = front_question(solution, question.rotations[(question.rotations @ own)[:, 2, 2].argmax()])
    answer = question.answer(degrees_apart(question.rotations @ own, np.eye(3)).argmin())
    rotations = np.array(list(exported(result(data=tmp_path, edits=[answer])).values()))
    assert np.median(degrees_apart(rotations @ stored, np.eye(3))) < 5
