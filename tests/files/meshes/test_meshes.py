import struct

import numpy as np
import pytest
import trimesh

from picasso_gui import InputError, load_shapes, progress, save_aligned

BOX = trimesh.creation.box((1, 2, 4))
CORNERS = "0 0 0\n2 0 0\n2 1 0\n0 1 0\n3 0 0\n"
OFF = f"OFF\n5 2 0\n{CORNERS}4 0 1 2 3\n3 1 4 2\n"
OBJ_CORNERS = "".join(f"v {line}\n" for line in CORNERS.splitlines())


def ply_header(encoding):
    return (
        f"ply\nformat {encoding} 1.0\ncomment é\nelement vertex 5\nproperty float x\nproperty float y\n"
        "property float z\nelement face 2\nproperty list uchar int vertex_indices\nend_header\n"
    )


def area(shape):
    return trimesh.Trimesh(shape.vertices, shape.faces).area


def load_one(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    [shape] = load_shapes(folder / name)
    return shape


@pytest.mark.parametrize("kind", ["off", "obj", "ply", "stl", "stl_ascii", "glb"])
def test_each_format_gives_even_samples_of_the_surface(tmp_path, kind):
    shape = load_one(tmp_path, f"box.{kind[:3].upper()}", BOX.export(file_type=kind))
    on_side = np.isclose(abs(shape.points), [0.5, 1, 2])
    assert on_side.any(axis=1).all()
    assert on_side.mean(axis=0) == pytest.approx(np.array([8, 4, 2]) / 14, abs=0.005)
    assert np.array_equal(shape.points, load_shapes(tmp_path)[0].points)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.off", OFF),
        ("a.off", OFF.replace("OFF\n", "OFF")),
        ("a.off", "\ufeff# a note\r\n" + OFF.replace("OFF", "COFF").replace("\n", "\r\n\r\n")),
        ("a.off", OFF.replace("4 2\n", "4 2 0.5 0.5 0.5\n")),
        (
            "a.obj",
            f"mtllib gone.mtl\n{OBJ_CORNERS}usemtl a\nf 1/1 2/1 \\\n3/1 4/1\nusemtl b\nf -4//1 -1//1 -3//1",
        ),
        ("a.obj", f"# é\n{OBJ_CORNERS}f 1 2 3 4\nf 2 5 3\n".encode("cp1252")),
        ("a.ply", ply_header("ascii") + OFF.split("\n", 2)[2]),
        (
            "a.ply",
            ply_header("binary_big_endian").encode()
            + struct.pack(">15fB4iB3i", *map(float, CORNERS.split()), 4, 0, 1, 2, 3, 3, 1, 4, 2),
        ),
    ],
)
def test_polygons_and_dialects(tmp_path, name, content):
    shape = load_one(tmp_path, name, content)
    assert area(shape) == pytest.approx(2.5)
    assert shape.points.mean(axis=0) == pytest.approx([19 / 15, 7 / 15, 0], abs=0.03)


@pytest.mark.parametrize("start", range(8))
def test_a_concave_face_keeps_its_notch(tmp_path, start):
    outline = np.roll([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], start, axis=0)
    outline = outline[:: -1 if start % 2 else 1]
    shape = load_one(tmp_path, "u.obj", "".join(f"v {x} 5 {z}\n" for x, z in outline) + "f 1 2 3 4 5 6 7 8")
    x, _, z = shape.points.T
    assert area(shape) == pytest.approx(7)
    assert not ((x > 1) & (x < 2) & (z > 1)).any()


def test_glb_nodes_are_placed(tmp_path):
    scene = trimesh.Scene()
    scene.graph.update("parent", matrix=trimesh.transformations.translation_matrix((10, 0, 0)))
    scene.add_geometry(BOX, parent_node_name="parent", transform=np.diag([-2.0, 2, 2, 1]))
    scene.add_geometry(BOX)
    shape = load_one(tmp_path, "a.glb", scene.export(file_type="glb"))
    assert shape.vertices.max(axis=0) == pytest.approx([11, 2, 4])
    assert trimesh.Trimesh(shape.vertices, shape.faces).volume == pytest.approx(8 + 64)


def test_a_glb_cannot_pull_in_another_file(tmp_path):
    parts = trimesh.exchange.gltf.export_gltf(trimesh.Scene(BOX))
    for name, content in parts.items():
        (tmp_path / name).write_bytes(content)
    index = parts["model.gltf"]
    glb = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(index), len(index), b"JSON") + index
    with pytest.raises(InputError, match=r"a\.glb"):
        load_one(tmp_path, "a.glb", glb)


def test_point_clouds(tmp_path):
    points = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)
    trimesh.PointCloud(points).export(tmp_path / "a.ply")
    trimesh.PointCloud(points).export(tmp_path / "b.ply", encoding="ascii")
    np.savetxt(tmp_path / "c.xyz", np.hstack([points, points + 1]))
    np.save(tmp_path / "d.npy", points)
    np.savez(tmp_path / "e.npz", e10=points, e2=points, notes=["unused"])
    np.savez(tmp_path / "f.npz", Points=[points, points], names=["f", "g"])
    shapes = load_shapes(str(tmp_path))
    assert [shape.name for shape in shapes] == ["a", "b", "c", "d", "e2", "e10", "f", "g"]
    assert all(shape.faces is None and np.allclose(shape.points, points, atol=1e-6) for shape in shapes)


def test_a_folder_is_read_in_natural_order_and_bad_files_are_listed(tmp_path):
    bad = {
        "cut.off": OFF[:-8],
        "empty.stl": "",
        "flat.obj": "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3",
        "huge.off": "OFF 3 99999999999 0",
        "index.off": OFF.replace("1 4 2", "1 5 2"),
        "nan.off": OFF.replace("3 0 0", "nan 0 0"),
        "words.ply": "not a mesh",
    }
    good = dict.fromkeys(["a10.off", "A2.OFF", "a1.off", "._a1.off", "notes.md"], OFF)
    for name, content in (bad | good).items():
        (tmp_path / name).write_text(content)
    reports = {}
    with progress.watched_by(reports.__setitem__):
        shapes = load_shapes(tmp_path)
    assert [shape.name for shape in shapes] == ["a1", "A2", "a10"]
    assert [message.split(":")[0] for message in shapes.skipped] == list(bad)
    assert list(reports.values()) == [None, *(k / 10 for k in range(10))]
    assert shapes.notes == (*shapes.skipped, "1 file not read: notes.md.")


def test_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no shape files"):
        load_shapes(tmp_path)
    (tmp_path / "a.obj").touch()
    with pytest.raises(InputError, match=r"a\.obj: The file is empty"):
        load_shapes(tmp_path)


@pytest.mark.parametrize("kind", ["ply", "stl", "stl_ascii", "glb"])
def test_a_mesh_cut_anywhere_is_refused(tmp_path, kind):
    whole = BOX.export(file_type=kind)
    for size in range(0, len(whole) - 20, 23):
        with pytest.raises(InputError):
            load_one(tmp_path, f"box.{kind[:3]}", whole[:size])


def test_real_meshes_match_trimesh(data):
    shapes = load_shapes(data / "shapes" / "chair_meshes") + load_shapes(data / "shapes" / "bathtub_0002.off")
    assert len(shapes) == 21
    for shape in shapes:
        assert area(shape) == pytest.approx(trimesh.load_mesh(shape.path).area)


def test_a_million_faces(tmp_path):
    square = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\n"
    (tmp_path / "a.obj").write_text(square + "f 1 2 3\n" * 500_000 + "f 1/1 3/1 4/1\n" * 500_000)
    (shape,) = load_shapes(tmp_path)
    assert np.array_equal(shape.faces, np.repeat([[0, 1, 2], [0, 2, 3]], 500_000, axis=0))
    assert np.allclose(shape.points.mean(axis=0), [1, 0.5, 0], atol=0.05)


def test_the_current_folder_is_named_in_messages(tmp_path, monkeypatch):
    (tmp_path / "a.obj").write_text("#")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"No shape in {tmp_path.name} "):
        load_shapes(".")


@pytest.mark.parametrize("kind", ["ascii", "binary_little_endian"])
def test_lists_before_a_plys_coordinates_and_corners(tmp_path, kind):
    header = ply_header(kind).replace("property float x", "property list uchar int seen\nproperty float x")
    header = header.replace("face 2\n", "face 2\nproperty list uchar float texcoord\n")
    corners = np.loadtxt(CORNERS.splitlines()).tolist()
    records = [(f"B{k}i3f", [k, *range(k), *corner]) for k, corner in enumerate(corners)]
    records += [("B8fB4i", [8, *[0] * 8, 4, 0, 1, 2, 3]), ("B6fB3i", [6, *[0.5] * 6, 3, 1, 4, 2])]
    text = "".join(" ".join(map(str, row)) + "\n" for _, row in records).encode()
    binary = b"".join(struct.pack("<" + codes, *row) for codes, row in records)
    shape = load_one(tmp_path, "a.ply", header.encode() + (text if kind == "ascii" else binary))
    assert shape.vertices.tolist() == corners
    assert area(shape) == pytest.approx(2.5)
    [copy] = load_shapes(*save_aligned([shape], [np.diag([-1, -1, 1])], tmp_path / "out"))
    assert np.array_equal(copy.vertices[copy.faces], -shape.vertices[shape.faces])


def test_a_plys_triangle_strips(tmp_path):
    header = ply_header("ascii").replace("face 2", "tristrips 1")
    shape = load_one(tmp_path, "a.ply", f"{header}{CORNERS}8 0 1 3 2 -1 1 4 2\n")
    assert area(shape) == pytest.approx(2.5)
    assert (trimesh.Trimesh(shape.vertices, shape.faces).face_normals == [0, 0, 1]).all()


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("kind", ["off", "obj", "ply", "stl"])
def test_text_in_any_usual_encoding_and_its_copy(tmp_path, kind, encoding, end):
    text = {
        "off": f"# é\n{OFF}",
        "obj": f"# é\n{OBJ_CORNERS}f 1 2 3 4\nf 2 5 3\n",
        "ply": ply_header("ascii") + OFF.split("\n", 2)[2],
        "stl": BOX.export(file_type="stl_ascii").replace("solid", "solid é", 1),
    }[kind]
    shape = load_one(tmp_path, f"a.{kind}", text.replace("\n", end).encode(encoding))
    assert area(shape) == pytest.approx(28 if kind == "stl" else 2.5)
    [copy] = load_shapes(*save_aligned([shape], [np.diag([-1, -1, 1])], tmp_path / "out"))
    assert np.array_equal(copy.vertices, shape.vertices * [-1, -1, 1])


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.off", OFF.replace("5 2", "5 3") + "2 0 4\n", "three corners left out, on the points (1 5)"),
        ("a.off", OFF + "3 0 1 2\n", "1 line beyond"),
        ("a.obj", f"{OBJ_CORNERS}f 1 2 3 4\nf 2 5 3\nl 1 5\n", "Lines, curves"),
        ("a.obj", f"v nan 0 0\n{OBJ_CORNERS}f 2 3 4 5\nf 3 6 4\nf 1 2 3\n", "on the points (1 2 3)"),
        (
            "a.ply",
            ply_header("ascii").replace("end_", "element edge 1\nproperty int a\nend_") + OFF[10:] + "0\n",
            "“edge” records",
        ),
    ],
)
def test_what_a_mesh_leaves_out_is_named(tmp_path, name, content, words):
    assert area(load_one(tmp_path, name, content)) == pytest.approx(2.5)
    shapes = load_shapes(tmp_path)
    assert shapes.notes[-1].startswith(f"{name}: ")
    assert words in shapes.notes[-1]
    assert shapes.skipped == []
