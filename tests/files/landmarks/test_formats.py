"""Landmarks as other programs write them. Each file is made here from known points."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from picasso_gui import InputError, load_landmarks
from picasso_gui.cli import main
from picasso_gui.experiments.opening import destination, preview

POINTS = np.random.default_rng(1).uniform(5, 200, (4, 5, 2)).round(2)
PARTS = ["nose", "left_ear", "right_ear", "neck", "tail"]


def save(path, *rows, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [row if isinstance(row, str) else ",".join(map(str, row)) for row in rows]
    path.write_text("\n".join(lines) + "\n", encoding)
    return path


def long_rows(row, frames=range(4)):
    return [
        row.format(f=f, k=k, x=x, y=y, part=PARTS[k], video="ab"[f // 2], t=f % 2)
        for f in frames
        for k, (x, y) in enumerate(POINTS[f])
    ]


def assert_points(found, expected=POINTS):
    assert len(found) == len(expected)
    for points, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(points, wanted)


def without(*absent):
    return [np.delete(points, [k for g, k in absent if g == f], 0) for f, points in enumerate(POINTS)]


def opened(path):
    """What Python reads, once the window is seen to choose Matching and to read the same."""
    found = load_landmarks(path)
    assert destination(path, "search") == ("matching", {"data": path})
    if path.suffix == ".csv":
        sheet = preview("matching", path, None, None)
        assert not sheet.fault
        accepted = load_landmarks(path, columns=sheet.columns)
        assert (accepted.names, accepted.notes) == (found.names, found.notes)
        assert_points(accepted, found)
    return found


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("index,axis-0,axis-1", "{k}.0,{y},{x}"),
        ("label,area,centroid-0,centroid-1", "{k},7{k},{y},{x}"),
        ("row,col", "{y},{x}"),
        ("Centroid Row,Centroid Column", "{y},{x}"),
        ("r,c", "{y},{x}"),
        ("v,u", "{y},{x}"),
        ("cy,cx", "{y},{x}"),
        ("YM,XM", "{y},{x}"),
        ("row,col,y,x,x_error,y_error", "1,2,{y},{x},0.1,0.2"),
    ],
)
def test_rows_before_columns_are_not_transposed(tmp_path, header, row):
    for f in range(4):
        save(tmp_path / "frames" / f"{f}.csv", header, *long_rows(row, [f]))
    assert_points(opened(tmp_path / "frames"))
    assert_points(load_landmarks(save(tmp_path / "t.csv", f"frame,{header}", *long_rows("{f}," + row))))


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("index,axis-0,axis-1,axis-2", "{k}.0,{f}.0,{y},{x}", "0 1 2 3"),
        ("file,frame,x,y", "{video},{t},{x},{y}", "a/0 a/1 b/0 b/1"),
        ("frame,x,y,video", "{t},{x},{y},{video}", "0/a 0/b 1/a 1/b"),
        ("mouse,frame,bodypart,x,y", "{video},{t},{part},{x},{y}", "a/0 a/1 b/0 b/1"),
        ("mouse,frame,x,y", "{video},{t},{x},{y}", "a/0 a/1 b/0 b/1"),
        ("file,frame,x,y", "film.avi,{f},{x},{y}", "0 1 2 3"),
        ("file,frame,x,y", "im{f},{f},{x},{y}", "im0 im1 im2 im3"),
        ("frame,time,x,y", "{f},{x},{x},{y}", "0 1 2 3"),
        ("track_id,t,y,x", "{k},{f}.5,{y},{x}", "0.5 1.5 2.5 3.5"),
    ],
)
def test_frames_are_neither_fused_nor_split(tmp_path, header, row, names):
    found = opened(save(tmp_path / "t.csv", header, *long_rows(row)))
    assert found.names == names.split()
    assert_points(found, POINTS[[0, 2, 1, 3]] if "0/b" in names else POINTS)


def test_a_first_row_that_names_a_picture_is_no_header(tmp_path):
    assert_points(load_landmarks(save(tmp_path / "t.csv", *long_rows("img{f}.png,{x},{y}"))))


def test_a_frame_spelt_another_way_once_keeps_its_point(tmp_path):
    rows = long_rows("im{f},{x},{y}")
    rows[6] = rows[6].upper()
    assert_points(found := load_landmarks(save(tmp_path / "t.csv", "frame,x,y", *rows)))
    assert found.notes == ("Read the frame “IM1” as “im1”.",)


def test_an_empty_row_in_the_file_of_a_frame_is_named(tmp_path):
    for f in range(4):
        rows = long_rows("{x},{y}", [f])
        save(tmp_path / f"{f}.csv", "x,y", *("," if (f, k) == (1, 2) else row for k, row in enumerate(rows)))
    assert_points(found := opened(tmp_path), without((1, 2)))
    assert found.notes == ("1.csv: Rows with no point are left out: 4.",)


def test_a_row_of_totals_is_no_frame(tmp_path):
    header = ["id", *(f"{axis}{k}" for k in range(5) for axis in "xy")]
    rows = [*([f"s{f}", *POINTS[f].flat] for f in range(4)), ["Total", *POINTS.sum(0).flat]]
    with pytest.raises(InputError, match="Row 6 sums up"):
        load_landmarks(save(tmp_path / "t.csv", header, *rows))


def test_points_in_space_are_refused(tmp_path):
    path = save(tmp_path / "t.csv", "index,axis-0,axis-1,axis-2", *long_rows("{k},{x},{y},{x}"))
    with pytest.raises(InputError, match="3D"):
        load_landmarks(path)


@pytest.mark.parametrize(
    ("heading", "seen", "unseen"),
    [
        ("visibility", "2", "0,0,0"),
        ("v", "1", "31,17,0"),
        ("is_visible", "True", "31,17,False"),
        ("Visible", "yes", ",17,no"),
        ("missing", "0", "31,17,1"),
        ("likelihood", "0.98", "31,17,0.02"),
        ("confidence", "0.3", "0,0,0"),
        ("remark", "a", "-1,-1,a"),
        ("remark", "a", "-999.0,-999.0,a"),
        ("remark", "a", "9999,9999,a"),
        ("remark", "a", "NaN,NaN,a"),
        ("remark", "a", "NA,NA,a"),
        ("remark", "a", ",,a"),
    ],
)
def test_absent_points_are_left_out_and_named(tmp_path, heading, seen, unseen):
    rows = long_rows("im{f},{part},{x},{y}," + seen)
    rows[0], rows[13] = f"im0,nose,{unseen}", f"im2,neck,{unseen}"
    found = opened(save(tmp_path / "t.csv", f"image,keypoint,x,y,{heading}", *rows))
    assert_points(found, without((0, 0), (2, 3)))
    assert found.truth[2].tolist() == [0, 1, 2, 4]
    assert found.notes[-1].endswith("left out: “im0” (nose), “im2” (neck).")


def test_a_marker_is_a_point_where_others_reach_it(tmp_path):
    def read(points):
        rows = [(f, *point) for f, frame in enumerate(points) for point in frame]
        return load_landmarks(save(tmp_path / "t.csv", "frame,x,y", *rows))

    centred, pixels = POINTS - 100, POINTS.copy()
    centred[1, 2], pixels[1, 2] = -1, 0
    for points in (centred, pixels):
        assert_points(found := read(points), points)
        assert "are kept" in found.notes[0] and "“1” (point 3)" in found.notes[0]
    pixels[3, :2] = 0
    assert_points(read(pixels), without((1, 2), (3, 0), (3, 1)))


@pytest.mark.parametrize("seed", range(12))
def test_wide_tables_in_any_column_order(tmp_path, seed):
    random = np.random.default_rng(seed)
    style = [
        "{axis}{k}",
        "{part}_{axis}",
        "{part}.{axis}",
        "{AXIS} {part} (px)",
        "{part}{AXIS}",
        "p{k}{axis}",
    ]
    columns = [(k, axis) for axis in range(2) for k in range(5)]
    columns = [sorted(columns), columns, random.permutation(columns).tolist()][seed % 3]
    header = [style[seed // 2].format(k=k, part=PARTS[k], axis="xy"[a], AXIS="XY"[a]) for k, a in columns]
    gap = int(random.integers(4)), int(random.integers(5))
    rows = [[f"s{f}", *("" if (f, k) == gap else POINTS[f, k, a] for k, a in columns)] for f in range(4)]
    found = opened(save(tmp_path / "t.csv", ["id", *header], *rows))
    order = [k for k, axis in columns if axis == 0]
    assert found.names == ["s0", "s1", "s2", "s3"]
    assert_points(found, [POINTS[f, [k for k in order if (f, k) != gap]] for f in range(4)])
    assert (found.truth is not None) == ("part" in style[seed // 2])


def test_a_wide_table_needs_no_frame_column_and_has_a_visibility_for_each_point(tmp_path):
    values = np.dstack([POINTS, np.full((4, 5), 2)])
    values[1, 3, 2] = 0
    header = [f"{axis}{k}" for k in range(5) for axis in "xyv"]
    found = opened(save(tmp_path / "t.csv", header, *values.reshape(4, -1)))
    assert_points(found, without((1, 3)))
    assert found.notes == ("Points marked as not visible are left out: “2” (point 4).",)


def test_a_wide_table_with_no_header_takes_roles(tmp_path):
    path = save(tmp_path / "t.csv", *POINTS.transpose(0, 2, 1).reshape(4, -1))
    with pytest.raises(InputError, match="x1, y1, x2, y2"):
        load_landmarks(path)
    assert_points(load_landmarks(path, columns="1-5=x, 6-10=y"))


def test_given_roles_replace_the_suggested_ones(tmp_path):
    path = save(tmp_path / "t.csv", "frame,x,y,p,q", *long_rows("{f},{k},{k},{x},{y}"))
    found = load_landmarks(path, columns="p=x, q=y")
    assert_points(found)
    assert "Not used: column 2 (“x”), column 3 (“y”)." in found.notes


def deeplabcut_header(coords, parts=PARTS, animals=None, index=1):
    levels = {"scorer": ["me"] * 5, "individuals": animals, "bodyparts": parts}
    gap = [""] * (index - 1)
    rows = [[name, *gap, *np.repeat(cells, len(coords))] for name, cells in levels.items() if cells]
    return [*rows, ["coords", *gap, *coords * 5]]


@pytest.mark.parametrize("parts", [PARTS, list("12345")])
@pytest.mark.parametrize("separator", [",", "/", "\\"])
def test_deeplabcut_labels_with_their_pictures(tmp_path, separator, parts):
    folder, cells = tmp_path / "labeled-data" / "m4", POINTS.astype(object)
    cells[0, 4] = cells[1, 4] = cells[2] = ""
    rows = [[separator.join(["labeled-data", "m4", f"img0{f}.png"]), *cells[f].flat] for f in range(4)]
    header = deeplabcut_header(["x", "y"], parts, index=3 if separator == "," else 1)
    path = save(folder / "CollectedData_me.csv", *header, *rows)
    (folder / "CollectedData_me.h5").write_bytes(b"HDF")
    for f in range(4):
        Image.new("L", (4, 4)).save(folder / f"img0{f}.png")
    for found in (opened(path), opened(folder)):
        assert_points(found, [POINTS[0, :4], POINTS[1, :4], POINTS[3]])
        assert [file.name for file in found.pictures] == ["img00.png", "img01.png", "img03.png"]
        assert any("fewer than 3 points" in note and "img02" in note for note in found.notes)
    assert found.notes[-1] == "1 file not read: CollectedData_me.h5."


def test_deeplabcut_predictions_of_several_animals(tmp_path, capsys):
    values = np.dstack([POINTS, np.full((4, 5), 0.99)])
    values[2, 3, 2] = 0.3
    parts, animals = ["nose", "tail", "nose", "tail", "food"], ["m1", "m1", "m2", "m2", "single"]
    header = deeplabcut_header(["x", "y", "likelihood"], parts, animals)
    path = save(tmp_path / "t.csv", *header, *([f, *values[f].flat] for f in range(4)))
    found = opened(path)
    assert_points(found, without((2, 3)))
    assert found.truth[2].tolist() == [0, 1, 2, 4]
    assert found.notes == ("Points whose likelihood is under 0.6 are left out: “2” (m2 tail).",)
    assert main(["run", "matching", "--data", str(path)]) == 0
    assert json.loads(capsys.readouterr().out)["points"] == 19


def specimen(points, *lines):
    return [f"LM={len(points)}", *(f"{x:.5f} {y:.5f}" for x, y in points), *lines]


@pytest.mark.parametrize(("encoding", "mark"), [("utf-8", "."), ("cp1252", ","), ("utf-16", ".")])
def test_tps_points_land_on_their_pictures(tmp_path, encoding, mark):
    lines = []
    for f, points in enumerate(POINTS * [1, -1] + [0, 240]):
        if f == 1:
            points[2] = -1
        Image.new("L", (300, 240)).save(tmp_path / f"Flügel{f}.jpg")
        block = specimen(points, "CURVES=1", "POINTS=2", "1.0 2.0", "3.0 4.0", "SCALE=0.01")
        lines += [*(line.replace(".", mark) for line in block), f"IMAGE=C:\\wings\\Flügel{f}.jpg", f"ID={f}"]
    for path in (save(tmp_path / "wings.TPS", *lines, encoding=encoding), tmp_path):
        found = opened(path)
        assert_points(found, without((1, 2)))
        assert found.names == [file.stem for file in found.pictures] == [f"Flügel{f}" for f in range(4)]
        assert all(word in " ".join(found.notes) for word in ("SCALE", "CURVES", "“Flügel1” (point 3)"))


def test_tps_files_of_curves_alone_and_of_one_specimen_each(tmp_path):
    for f, points in enumerate(POINTS):
        save(tmp_path / f"{f}.tps", "LM=0", "CURVES=1", "POINTS=5", *specimen(points, "ID=0")[1:])
    assert_points(opened(tmp_path), POINTS * [1, -1])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["LM3=1", "1 2 3"], "3D"),
        (["LM=3", "1 2", "3 4", "ID=1"], "Line 1 announces 3"),
        (["LM=1", "1 two"], "Line 2 holds “two”"),
        (["1 2"], "LM="),
        (specimen(POINTS[0]), "one frame"),
    ],
)
def test_a_bad_tps_file_names_the_cause(tmp_path, lines, cause):
    with pytest.raises(InputError, match=cause):
        load_landmarks(save(tmp_path / "t.tps", *lines))


def test_faces_in_ibug_files(tmp_path):
    for f in range(4):
        save(tmp_path / f"{f}.pts", "version: 1", "n_points:  5", "{", *long_rows("{x} {y}", [f]), "}")
    assert_points(found := opened(tmp_path))
    assert found.notes == ()
    assert destination(tmp_path / "0.pts") == ("matching", {"data": tmp_path})


def test_arrays_may_have_axes_of_length_one(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    np.save(folder / "0.npy", POINTS[0][:, None])
    np.savez(folder / "1.npz", corners=POINTS[1][None])
    savemat(folder / "2.mat", {"pts_coord": POINTS[2].T[None], "size": [[3, 4]]})
    save(folder / "3.txt", *long_rows("{x} {y}", [3]), encoding="utf-16")
    assert_points(found := opened(folder))
    assert found.notes == ("2.mat: Arrays not used: “size”.",)
    np.save(tmp_path / "all.npy", POINTS[:, None])
    savemat(tmp_path / "a.mat", {"shapes": POINTS.transpose(1, 2, 0)})
    savemat(tmp_path / "b.mat", {"shapes": POINTS.T})
    savemat(tmp_path / "c.mat", {"shapes": POINTS})
    for name in ("all.npy", "a.mat", "b.mat", "c.mat"):
        assert_points(opened(tmp_path / name))


def test_a_folder_names_what_it_does_not_read(tmp_path):
    for f in range(4):
        for folder in ("marks", "$RECYCLE.BIN"):
            save(tmp_path / folder / f"{f}.csv", "x,y,size", *long_rows("{x},{y},3", [f]))
    save(tmp_path / "marks" / "4.json", "[]")
    save(tmp_path / "marks" / "all.csv", "frame,x,y", *long_rows("{f},{x},{y}"))
    assert_points(found := opened(tmp_path))
    notes = " ".join(found.notes)
    assert all(name in notes for name in ("4.json", "all.csv", "$RECYCLE.BIN"))
    assert notes.count("size") == 1


def test_tables_of_several_frames_are_joined(tmp_path):
    save(tmp_path / "a.csv", "frame,x,y", *long_rows("{t},{x},{y}", [0, 1]))
    save(tmp_path / "b.csv", "frame,x,y", *long_rows("{t},{x},{y}", [2, 3]))
    assert_points(found := opened(tmp_path))
    assert (found.names, found.notes) == (["a/0", "a/1", "b/0", "b/1"], ())


@pytest.mark.parametrize(
    "header", ["file,row,col", "file,left,top,width,height", "name,x0,x1,x2,y", "x0,y0,z0,x1,y1,z1,x2,y2,z2"]
)
def test_features_are_not_taken_for_landmarks(tmp_path, header):
    values = np.random.default_rng(0).random((9, header.count(",") + 1))
    assert destination(save(tmp_path / "t.csv", header, *values))[0] == "search"


@pytest.mark.parametrize(
    ("style", "others"),
    [
        ("{axis}{k}", "bbox_x bbox_y bbox_w bbox_h"),
        ("{axis}_{k}", "gaze_angle_x gaze_angle_y eye_lmk_x_0 eye_lmk_y_0"),
        ("point{k}_{axis}", "centre_x centre_y"),
        ("{axis}{k}", "x y"),
        ("{axis}{k}", "image_width image_height"),
        ("{part}_{axis}", "size_x size_y box_x box_y"),
    ],
)
def test_other_columns_of_a_wide_table_are_named_and_not_used(tmp_path, style, others):
    header = [style.format(k=k, part=PARTS[k], axis=axis) for k in range(5) for axis in "xy"]
    rows = [[640 + f] * len(others.split()) + [*POINTS[f].flat] for f in range(4)]
    assert_points(found := opened(save(tmp_path / "t.csv", others.split() + header, *rows)))
    assert found.names == list("1234")
    assert all(f"“{name}”" in found.notes[0].partition("Not used")[2] for name in others.split())


@pytest.mark.parametrize(
    ("header", "cause"),
    [("y1,x2,y2,x3,y3", "“y1” has no x1"), ("x0,y1,x2,y2,x3,y3", "“x0” has no y0")],
)
def test_half_a_pair_is_named(tmp_path, header, cause):
    with pytest.raises(InputError, match=cause):
        load_landmarks(save(tmp_path / "t.csv", header, *POINTS.reshape(4, -1)[:, : header.count(",") + 1]))


@pytest.mark.parametrize("seed", range(6))
def test_deeplabcut_columns_in_any_order(tmp_path, seed):
    values = np.dstack([POINTS, np.full((4, 5), 0.99)])
    values[2, :2, 2] = 0.3
    header = deeplabcut_header(["x", "y", "likelihood"], ["nose", "neck", "tail1", "tail2", "tail3"])
    order = [2, *np.random.default_rng(seed).permutation([0, 1, *range(3, 15)])]
    rows = [*header, *([f, *values[f].flat] for f in range(4))]
    found = opened(save(tmp_path / "t.csv", *([row[0], *(row[k + 1] for k in order)] for row in rows)))
    parts = [k // 3 for k in order if k % 3 == 0]
    assert_points(found, [POINTS[f, [k for k in parts if f != 2 or k > 1]] for f in range(4)])


@pytest.mark.parametrize(
    ("more", "row"), [("", "wing{f}"), ("", "wing{f}.tif"), (",Area", "wing{f}.tif:a,0")]
)
def test_imagej_labels_name_the_frames(tmp_path, more, row):
    rows = [f"{k},{row}" for k, row in enumerate(long_rows(row + ",{x},{y}"), 1)]
    assert_points(load_landmarks(save(tmp_path / "t.csv", f" ,Label{more},X,Y", *rows)))
    with pytest.raises(InputError, match="clearly the frame"):
        load_landmarks(save(tmp_path / "t.csv", "Label,X,Y", *long_rows("{part},{x},{y}")))


@pytest.mark.parametrize("count", [4, 5])
@pytest.mark.parametrize("seen", [2, 0.9, None])
def test_keypoints_listed_in_one_cell(tmp_path, seen, count):
    values = np.dstack([POINTS, np.full((4, 5), seen)] if seen else [POINTS])[:, :count]
    values[1, 3, 2:] = 0
    rows = [f'{f},"[1, 2, 3, 4]","{values[f].ravel().tolist()}"' for f in range(4)]
    found = opened(save(tmp_path / "t.csv", "image_id,bbox,keypoints", *rows))
    assert found.names == list("0123")
    assert_points(
        found, [POINTS[f, [k for k in range(count) if not seen or (f, k) != (1, 3)]] for f in range(4)]
    )
