"""Clouds as people save them: the points that are read, the notes, and the aligned copies."""

import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from picasso_gui import InputError, load_shapes, save_aligned

RNG = np.random.default_rng(0)
R = Rotation.random(random_state=1).as_matrix()
POINTS = RNG.normal(size=(30, 3)).astype(np.float32).astype(float)
NORMALS = Rotation.random(30, random_state=2).apply([0, 0, 1])
COLUMNS = {
    "xyz": POINTS,
    "voxels": RNG.integers(0, 12, (30, 3)),
    "grid": np.column_stack([np.arange(30) // 6, np.arange(30) % 6, RNG.random(30)]),
    "sphere": NORMALS[::-1],
    "id": np.arange(1, 31),
    "gaps": np.sort(RNG.choice(1000, 30, replace=False)),
    "shuffled": RNG.choice(1000, 30, replace=False),
    "one": np.ones(30),
    "label": RNG.integers(0, 3, 30),
    "time": np.arange(30) / 25,
    "intensity": RNG.random(30),
    "rgb": RNG.integers(0, 256, (30, 3)),
    "shades": RNG.random((30, 3)),
    "normals": NORMALS,
}


def rows(values, separator=" "):
    return "".join(separator.join(f"{value:.17g}" for value in row) + "\n" for row in values)


def table(kinds):
    return np.column_stack([COLUMNS[kind] for kind in kinds.split()])


def check(path, expected=POINTS):
    """The cloud and its aligned copy are right. Returns the notes and the copy."""
    [shape] = shapes = load_shapes(path)
    assert np.array_equal(shape.points, expected)
    [copy] = save_aligned(shapes, [R], path.parent / "out")
    assert load_shapes(copy)[0].points == pytest.approx(expected @ R.T, abs=1e-5)
    return " ".join(shapes.notes), copy


@pytest.mark.parametrize("before", ["", "id", "gaps"])
@pytest.mark.parametrize("point", ["xyz", "voxels", "grid", "sphere"])
@pytest.mark.parametrize("after", ["", "id", "intensity", "rgb", "shades", "normals", "intensity rgb"])
def test_coordinates_are_found_with_no_header(tmp_path, before, point, after):
    (path := tmp_path / "a.xyz").write_text(rows(table(f"{before} {point} {after}")))
    notes, _ = check(path, COLUMNS[point])
    assert (f"taken to be column {len(before.split()) + 1}," in notes) == bool(before or after)


@pytest.mark.parametrize("kinds", ["shuffled xyz", "one xyz", "id xyz normals rgb"])
def test_other_ids_stay_in_the_copy(tmp_path, kinds):
    (path := tmp_path / "a.asc").write_text(rows(values := table(kinds)))
    copy = np.loadtxt(check(path)[1])
    assert np.array_equal(copy[:, 0], values[:, 0])
    assert copy[:, 4:7] == pytest.approx((NORMALS @ R.T)[:, : values.shape[1] - 4])


@pytest.mark.parametrize(
    "kinds", ["label xyz", "rgb xyz", "time xyz", "normals xyz", "label xyz rgb", "id voxels label one"]
)
def test_columns_that_could_be_either_are_refused(tmp_path, kinds):
    (path := tmp_path / "a.xyz").write_text(rows(table(kinds)))
    with pytest.raises(InputError, match=r"could be columns 1, 2, 3 or .* Head the coordinates"):
        load_shapes(path)


@pytest.mark.parametrize(
    ("name", "header", "kinds"),
    [
        ("a.csv", "id,X (mm),Y (mm),Z (mm)", "shuffled xyz"),
        ("a.csv", "intensity,pos_x,pos_y,pos_z", "intensity xyz"),
        ("a.csv", "Normals:0,Normals:1,Normals:2,Points:0,Points:1,Points:2", "normals xyz"),
        ("a.csv", ",0,1,2", "id xyz"),
        ("a.txt", "//X,Y,Z,R,G,B", "xyz rgb"),
        ("a.xyz", "Point ID,Easting,Northing,Height", "label xyz"),
        ("a.xyz", "a,b,c,vx,vy,vz", "xyz shades"),
    ],
)
def test_headings_decide_and_the_other_columns_are_named(tmp_path, name, header, kinds):
    (path := tmp_path / name).write_text(f"{header}\n{rows(table(kinds), ',')}")
    notes, copy = check(path)
    assert notes.partition("Left out")[2].count("column ") == header.count(",") - 2
    assert copy.read_text().startswith(header)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("suffix", ["pts", "asc", "txt"])
def test_a_count_line_and_holes_in_any_encoding(tmp_path, suffix, encoding):
    text = f"# Föhre\n32\n{rows(POINTS[:4])}nan nan nan\n{rows(POINTS[4:])}1 inf 2\n"
    (path := tmp_path / f"a.{suffix}").write_text(text, encoding)
    notes, copy = check(path)
    assert "2 points with a missing or infinite coordinate left out: row 7, 34." in notes
    assert copy.read_text("utf-8").startswith("# Föhre\n32\n")
    assert copy.read_text("utf-8").endswith("\n1 inf 2\n")


def test_a_table_of_something_else_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("mass,length,age\n" + rows(POINTS, ","))
    (tmp_path / "b.xyz").write_text("id x y\n" + rows(table("id xyz")[:, :3]))
    (tmp_path / "c.xyz").write_text(rows(POINTS) + "1 two 3\n")
    for name, words in [("a.csv", "not look like a point cloud"), ("b.xyz", "fewer than"), ("c.xyz", "two")]:
        with pytest.raises(InputError, match=f"{name}: .*{words}"):
            load_shapes(tmp_path / name)


@pytest.mark.parametrize("shape", [(1, 30, 3), (30, 1, 3), (30, 3, 1), (1, 1, 30, 3)])
def test_axes_of_length_one_do_not_count(tmp_path, shape):
    np.save(path := tmp_path / "a.npy", POINTS.reshape(shape))
    notes, copy = check(path)
    assert (notes, np.load(copy).shape) == ("", shape)


def test_a_stack_with_holes_names_and_other_arrays(tmp_path):
    stack = np.stack([POINTS, 2 * POINTS])[:, None]
    stack[1, 0, 20:], stack[1, 0, 25] = np.nan, np.inf
    np.savez(path := tmp_path / "a.npz", points=stack, names=[[b"p"], [b"q"]], mass=[1, 2])
    shapes = load_shapes(path)
    assert [(shape.name, len(shape.points)) for shape in shapes] == [("p", 30), ("q", 20)]
    assert shapes.notes == (
        "a.npz, “q”: 10 points with a missing or infinite coordinate left out: number 21–30.",
        "a.npz: Arrays that are left out: “mass” (2,).",
    )
    first, second = load_shapes(*save_aligned(shapes, [R, R.T], tmp_path / "out"))
    assert first.points == pytest.approx(POINTS @ R.T)
    assert second.points == pytest.approx(2 * POINTS[:20] @ R)


def test_normals_and_colours_are_no_clouds(tmp_path):
    np.savez(path := tmp_path / "a.npz", xyz=POINTS, normals=NORMALS, colors=COLUMNS["rgb"])
    with np.load(check(path)[1]) as copy:
        assert copy["normals"] == pytest.approx(NORMALS @ R.T)
        assert np.array_equal(copy["colors"], COLUMNS["rgb"])


@pytest.mark.parametrize("form", ["ascii", "binary", "binary_compressed"])
def test_pcd(tmp_path, form):
    points, pair = np.vstack([POINTS, [[np.nan] * 3]]).astype("<f4"), np.full((31, 2), 7, "u1")
    header = "# .PCD v0.7\nVERSION .7\nFIELDS pair x y z\nSIZE 1 4 4 4\nTYPE U F F F\nCOUNT 2 1 1 1\n"
    header += f"WIDTH 31\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 31\nDATA {form}\n"
    # One literal 7, a copy of it 61 times over, and then literals.
    packed = bytes([0, 7, 7 << 5, 61 - 9, 0]) + b"".join(b"\3" + value.tobytes() for value in points.T.flat)
    data = {
        "ascii": rows(np.hstack([pair, points])).encode(),
        "binary": np.hstack([pair, points.view("u1")]).tobytes(),
        "binary_compressed": struct.pack("<II", len(packed), 31 * 14) + packed,
    }[form]
    (path := tmp_path / "a.pcd").write_bytes(header.encode() + data)
    notes, copy = check(path)
    assert notes.endswith("number 31.")
    assert copy.read_bytes().count(b"\n7 7 " if form == "ascii" else b"\7\7") >= 31
    path.write_bytes(header.encode() + data[:-20])
    with pytest.raises(InputError, match="cut short"):
        load_shapes(path)


def test_a_folder_names_what_it_does_not_read(tmp_path):
    for name in ("a.xyz", "b.pts", "pose.txt", "c.fbx", "#recycle/d.xyz", "more/e.xyz"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(rows(POINTS))
    for name in ("a.csv", "f.csv"):
        (tmp_path / name).write_text("x y z\n" + rows(POINTS))
    shapes = load_shapes(tmp_path)
    assert ([shape.path.name for shape in shapes], shapes.skipped) == (["a.xyz", "b.pts", "f.csv"], [])
    assert all(name in " ".join(shapes.notes) for name in ("a.csv", "pose.txt", "c.fbx", "#recycle", "more"))


def test_a_folder_of_plain_tables_is_read(tmp_path):
    (tmp_path / "a.las").write_text("LASF")
    with pytest.raises(InputError, match=r"no shape files .* a\.las"):
        load_shapes(tmp_path)
    for name in ("b.txt", "c.csv"):
        (tmp_path / name).write_text(rows(table("xyz normals"), ","))
    assert np.array_equal(load_shapes(tmp_path), [POINTS, POINTS])


def test_a_title_stays_apart_in_the_copy(tmp_path):
    (path := tmp_path / "a.csv").write_text("Scan,chair\n\n" + rows(POINTS, ","))
    assert check(path)[1].read_text().startswith("Scan,chair\n\n")


@pytest.mark.parametrize("kind", ["normals", "rgb", "shades"])
def test_an_array_of_six_columns(tmp_path, kind):
    np.save(path := tmp_path / "a.npy", np.vstack([table(f"xyz {kind}"), [np.nan] * 6]))
    notes, copy = check(path)
    assert "columns 4–6" in notes
    assert np.load(copy)[:-1, 3:] == pytest.approx(NORMALS @ R.T if kind == "normals" else COLUMNS[kind])
    np.save(path, table(f"{kind} xyz"))
    with pytest.raises(InputError, match="neither normals nor colours"):
        load_shapes(path)


def test_the_last_of_naparis_axes_is_x(tmp_path):
    (path := tmp_path / "a.csv").write_text("index,axis-0,axis-1,axis-2\n" + rows(table("id xyz"), ","))
    assert "taken to be column 4" in check(path, POINTS[:, ::-1])[0]


def test_whole_coordinates_sorted_by_x_before_colours(tmp_path):
    (path := tmp_path / "a.xyz").write_text(rows(values := table("gaps shuffled shuffled rgb")))
    check(path, values[:, :3])


@pytest.mark.parametrize("cuts", [[4], [25], [10, 20]])
@pytest.mark.parametrize("kinds", ["xyz", "xyz intensity rgb"])
def test_the_counts_of_several_scans_are_no_points(tmp_path, cuts, kinds):
    scans = np.split(table(kinds), cuts)
    (path := tmp_path / "a.pts").write_text("".join(f"{len(scan)}\n{rows(scan)}" for scan in scans))
    notes, copy = check(path)
    assert "one cloud" in notes and "missing" not in notes and "cut short" not in notes
    assert f"\n{len(scans[-1])}\n" in copy.read_text()


def test_a_note_that_files_share_is_given_once(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.xyz").write_text("x y z id\n" + rows(table("xyz id")))
    note = "Left out, as they are not coordinates: column 4 (“id”)."
    assert load_shapes(tmp_path).notes == (f"Every file: {note}",)
    (tmp_path / "c.xyz").write_text(rows(POINTS))
    assert load_shapes(tmp_path).notes == (f"a.xyz, b.xyz: {note}",)
