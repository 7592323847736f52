import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from picasso_gui import InputError, match_landmarks
from picasso_gui.files.landmarks import holds_landmarks, load_landmarks
from picasso_gui.files.landmarks.frames import MAX_POINTS
from picasso_gui.ppm.matching import frames as matching_frames

POINTS = np.random.default_rng(0).uniform(0, 200, (3, 5, 2)).round(2)


def table(path, header, row, separator=","):
    rows = [
        row.format(frame=10**f, x=x, y=y, name="abcde"[k], k=k, serial=5 * f + k)
        for f in range(3)
        for k, (x, y) in enumerate(POINTS[f])
    ]
    path.write_text("\n".join([header, *rows]).replace(",", separator))
    return path


def folder_of_frames(folder):
    folder.mkdir(exist_ok=True)
    for number, points in enumerate(POINTS, 1):
        np.savetxt(folder / f"take{number}", points)
    return folder


def test_a_folder_may_mix_formats_and_skips_a_bad_file(tmp_path):
    np.savetxt(tmp_path / "f1", POINTS[0])
    np.savetxt(tmp_path / "f2.CSV", POINTS[1, :, ::-1], delimiter=";", header="Y;X", comments="")
    savemat(tmp_path / "f10.mat", {"pts_coord": POINTS[2].T})
    (tmp_path / "f3.txt").write_text("1 2\n3 oops\n5 6\n7 8")
    (tmp_path / "README").write_text("About these files")
    found = load_landmarks(tmp_path)
    assert found.names == ["f1", "f2", "f10"]
    np.testing.assert_allclose(found.points, POINTS)
    assert found.truth is None
    assert len(found.notes) == 1
    assert "f3.txt: Row 2" in found.notes[0]
    assert holds_landmarks(tmp_path)


@pytest.mark.parametrize(
    ("header", "row", "separator", "has_truth"),
    [
        ("frame,x,y", "{frame},{x},{y}", ",", False),
        ("", "{x},{y},{frame}", " ", False),
        ("Y (px),Landmark ID,Image,X (px)", "{y},{name},{frame},{x}", ";", True),
        ("frame_id,landmark,x,y", "{frame},{k},{x},{y}", "\t", True),
        ("frame,id,x,y", "{frame},{name},{x},{y}", ",", True),
        ("frame,id,x,y", "{frame},{k},{x},{y}", ",", False),
        ("id,frame,x,y", "p{serial},{frame},{x},{y}", ",", False),
    ],
)
def test_one_table_in_any_column_order(tmp_path, header, row, separator, has_truth):
    path = table(tmp_path / "all.csv", header, row, separator)
    found = load_landmarks(path)
    assert found.names == ["1", "10", "100"]
    np.testing.assert_allclose(found.points, POINTS)
    assert (found.truth and np.array(found.truth).tolist()) == ([[0, 1, 2, 3, 4]] * 3 if has_truth else None)
    assert holds_landmarks(path) == bool(header)


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("x,y", "{x},{y}", "No column is clearly the frame"),
        ("", "{frame},{k},{x},{y}", "No column is clearly the frame"),
        ("frame,x,y", "1,{x},{y}", "one frame"),
        ("frame,x,y", "{serial},{x},{y}", "from 3 to"),
        ("frame,x1,y1,x2,y2", "{frame},{x},{y},{x},{y}", "could be x"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, header, row, cause):
    with pytest.raises(InputError, match=cause):
        load_landmarks(table(tmp_path / "all.csv", header, row))


def test_a_skipped_file_shifts_no_picture(tmp_path):
    marks = folder_of_frames(tmp_path / "marks")
    (marks / "take1").write_text("broken")
    (tmp_path / "Images").mkdir()
    for number in range(3):
        Image.new("L", (4, 4)).save(tmp_path / "Images" / f"shot.seq{number}.png")
    for path in (tmp_path, marks):
        assert [file.name for file in load_landmarks(path).pictures] == ["shot.seq1.png", "shot.seq2.png"]


def test_other_data_is_not_taken_for_landmarks(tmp_path):
    for name in "ab":
        np.savetxt(tmp_path / f"{name}.txt", np.random.default_rng(0).normal(size=(9, 3)))
    assert not holds_landmarks(tmp_path)
    assert not holds_landmarks(table(tmp_path / "items.csv", "name,x,y", "{name},{x},{y}"))
    assert not holds_landmarks(tmp_path / "absent.csv")


def test_house_and_willow(data):
    house = load_landmarks(data / "house")
    assert house.names == load_landmarks(data / "house/landmarks").names
    assert (house.names[99], house.pictures[99].name) == ("house100", "house.seq99.png")
    np.testing.assert_allclose(house.points[99], np.loadtxt(data / "house/landmarks/house100"))
    np.testing.assert_array_equal(house.contexts[8], np.loadtxt(data / "house/shape_context/house009.scf"))
    cars = load_landmarks(data / "willow/Car")
    assert [file.stem for file in cars.pictures] == cars.names
    with pytest.raises(InputError, match="Car, Duck, Face"):
        load_landmarks(data / "willow")


def test_what_is_loaded_can_be_matched_as_it_is(tmp_path):
    order = [3, 0, 4, 1, 2]
    np.savetxt(tmp_path / "a.txt", POINTS[0])
    np.savetxt(tmp_path / "b.txt", 2 * POINTS[0, order] + 7)
    first, second = match_landmarks(load_landmarks(tmp_path)).labels
    assert sorted(first) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(first[order], second)


def test_the_reader_has_the_solvers_limit():
    assert MAX_POINTS == matching_frames.MAX_POINTS


def test_a_frame_too_large_to_match_is_named_and_skipped(tmp_path):
    folder_of_frames(tmp_path)
    np.savetxt(tmp_path / "take4", np.random.default_rng(0).random((501, 2)))
    frames = load_landmarks(tmp_path)
    assert len(frames) == 3
    assert "take4" in frames.notes[0]
