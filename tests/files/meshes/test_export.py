import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from picasso_gui import progress
from picasso_gui.errors import InputError
from picasso_gui.files.meshes import load_shapes
from picasso_gui.files.meshes.export import save_aligned
from picasso_gui.files.output_folders import require_writable, write_together
from picasso_gui.ppm.shapes.shape import Shape

TURNS = Rotation.random(4, random_state=1).as_matrix()
R = TURNS[0]
POINTS = np.random.default_rng(0).normal(size=(12, 3)) * 1000
NORMALS = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
TRIANGLE = "v 1 0 0\nv 0 2 0\nv 0 0 3\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl m\nf 1/1 2/2 3/3\n"


def copied(path):
    return save_aligned(load_shapes(path), [R], path.parent / "out")[0]


def load(path):
    return trimesh.load_mesh(path, process=False)


def contents(folder):
    paths = set(folder.rglob("*")) - set(folder.rglob(".picasso-gui-*"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def ball():
    mesh = trimesh.creation.icosphere(1).apply_scale([1, 2, 3]).apply_translation([5, 0, 1])
    mesh.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (len(mesh.vertices), 4), np.uint8)
    return mesh


def textured(folder, colour, library="model.mtl"):
    (folder / "maps").mkdir(parents=True)
    Image.new("RGB", (2, 2), colour).save(folder / "maps/skin.png")
    (folder / library).write_text("newmtl m\nKd 1 1 1\nmap_Kd maps\\skin.png\n")
    (folder / "model.obj").write_text(f"mtllib {library}\n{TRIANGLE}")
    return load_shapes(folder)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("obj", {"include_normals": True}),
        ("off", {}),
        ("ply", {"encoding": "ascii", "vertex_normal": True}),
        ("ply", {"encoding": "binary", "vertex_normal": True}),
        ("stl", {}),
        ("stl", {"file_type": "stl_ascii"}),
        ("glb", {}),
    ],
)
def test_trimesh_reads_the_turned_mesh(tmp_path, suffix, options):
    ball().export(path := tmp_path / f"ball.{suffix}", **options)
    old, new = load(path), load(copy := copied(path))
    assert np.allclose(new.vertices, old.vertices @ R.T, atol=1e-6, rtol=0)
    assert np.array_equal(new.faces, old.faces)
    assert np.array_equal(new.visual.vertex_colors, old.visual.vertex_colors)
    assert np.allclose(new.vertex_normals, old.vertex_normals @ R.T, atol=1e-5)
    assert np.allclose(load_shapes(copy)[0].vertices, load_shapes(path)[0].vertices @ R.T, atol=1e-6)
    if suffix == "stl":
        with copy.open("rb") as file:
            stored = trimesh.exchange.stl.load_stl(file)["face_normals"]
        assert np.allclose(stored, old.face_normals @ R.T, atol=1e-5)


def test_obj_keeps_all_other_bytes_and_every_digit(tmp_path):
    rest = b"g caf\xe9\r\nvt 0.5 0.5\r\ns 1\r\nf 1 2 3\r\n"
    path = tmp_path / "a.OBJ"
    path.write_bytes(b"v 1234567.123456789 0 \\\r\n 1e-9 1 0 0 # red\r\n v 0 1 0\r\nv 0 0 1\r\n" + rest)
    copy = copied(path)
    assert copy.read_bytes().endswith(rest)
    assert b" 1 0 0 # red\r\n" in copy.read_bytes()
    assert np.allclose(load_shapes(copy)[0].vertices, load_shapes(path)[0].vertices @ R.T, 1e-15, 0)


@pytest.mark.parametrize("header", ["CNOFF\n# note\n12 1 0", "CNOFF12 1 0"])
def test_off_normals_turn_and_colours_stay(tmp_path, header):
    rows = np.hstack([POINTS, NORMALS, np.full((12, 4), 0.5)])
    np.savetxt(path := tmp_path / "a.off", rows, header=header, footer="3 0 1 2 9 8 7", comments="")
    *lines, face = copied(path).read_text().splitlines()
    assert np.allclose(np.loadtxt(lines[-12:]), np.hstack([POINTS @ R.T, NORMALS @ R.T, rows[:, 6:]]))
    assert face == "3 0 1 2 9 8 7"


@pytest.mark.parametrize("kind", ["ascii", "binary_big_endian"])
def test_ply_with_integer_coordinates_and_normals_after_uneven_faces(tmp_path, kind):
    def records(rows):
        if kind == "ascii":
            return "".join(" ".join(map(str, row)) + "\n" for _, row in rows).encode()
        return b"".join(struct.pack(">" + codes, *row) for codes, row in rows)

    points, faces = POINTS.astype(int), [[0, 1, 2], [3, 4, 5, 6]]
    header = f"ply\nformat {kind} 1.0\nelement vertex 12\n" + "".join(f"property short {a}\n" for a in "xyz")
    header += "property uchar quality\nelement face 2\nproperty list uchar int vertex_indices\n"
    header += "".join(f"property double n{a}\n" for a in "xyz") + "end_header\n"
    rows = [("3hB", [*point, 7]) for point in points]
    rows += [(f"B{len(face)}i3d", [len(face), *face, 0, 0, 1]) for face in faces]
    (path := tmp_path / "a.ply").write_bytes(header.encode() + records(rows))
    copy = copied(path)
    assert np.allclose(load_shapes(copy)[0].vertices, points @ R.T, 1e-13, 0)
    assert copy.read_bytes().endswith(records([("B4i3d", [4, *faces[1], *R[:, 2]])]))


def test_glb_keeps_textures_and_node_transforms(tmp_path):
    mesh = trimesh.creation.box()
    picture = Image.new("RGB", (2, 2), "red")
    mesh.visual = trimesh.visual.TextureVisuals(np.zeros((8, 2)), image=picture)
    scene = trimesh.Scene()
    for k in range(2):
        scene.add_geometry(mesh, transform=trimesh.transformations.rotation_matrix(k, [1, 1, 0], [3, 0, k]))
    scene.export(path := tmp_path / "a.glb")
    new = trimesh.load_scene(copied(path))
    expected = np.sort(scene.to_mesh().vertices @ R.T, axis=0)
    assert np.allclose(np.sort(new.to_mesh().vertices, axis=0), expected)
    assert new.dump()[0].visual.material.baseColorTexture.getpixel((0, 0))[:3] == (255, 0, 0)


def test_same_names_from_different_folders_keep_their_own_materials(tmp_path):
    shapes = textured(tmp_path / "a", "red") + textured(tmp_path / "b", "blue")
    shapes += textured(tmp_path / "c", "lime") + shapes[:1]
    (tmp_path / "c/model.mtl").unlink()
    save_aligned(shapes, TURNS, out := tmp_path / "out")
    assert len(contents(out).keys() - {out / "missing.txt"}) == 8
    for name, colour in [("model", (255, 0, 0)), ("model-2", (0, 0, 255)), ("model-4", (255, 0, 0))]:
        assert load(out / f"{name}.obj").visual.material.image.getpixel((0, 0)) == colour
    assert not (out / (out / "model-3.obj").read_text().split()[1]).exists()


def test_only_named_materials_and_pictures_are_copied_and_all_land_inside(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("old oak.png", "2 b.JPG", "unused.png", "notes.txt", "in/b.mtl"):
        (tmp_path / name).write_text("#")
    maps = "map_Kd -s 1 1 1 -clamp on {0}old oak.png\nbump {0}2 b.JPG -bm 2\nmap_Ks ../notes.txt\n"
    (tmp_path / "in/my a.mtl").write_text(maps.format("../"))
    (tmp_path / "in/a.obj").write_text(f"mtllib ./my a.mtl b.mtl\n{TRIANGLE}")
    out = copied(tmp_path / "in/a.obj").parent
    assert {path.name for path in contents(out)} == {"a.obj", "my a.mtl", "b.mtl", "old oak.png", "2 b.JPG"}
    assert (out / "my a.mtl").read_text() == maps.format("")


@pytest.mark.parametrize("out", ["a", "a/maps", "."])
def test_no_original_material_or_texture_is_replaced(tmp_path, out):
    shapes = textured(tmp_path / "a", "red", library="../shared.mtl")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="overwrite your input"):
        save_aligned(shapes, [R], tmp_path / out)
    assert contents(tmp_path) == before


def test_xyz_turns_normals_but_not_colours(tmp_path):
    colours = np.tile(np.eye(3), (4, 1))
    np.savetxt(path := tmp_path / "a.xyz", np.hstack([POINTS, colours, NORMALS]), header="a scan")
    assert np.allclose(np.loadtxt(copied(path)), np.hstack([POINTS @ R.T, colours, NORMALS @ R.T]), 1e-13)


def test_xyz_keeps_its_headings_labels_and_decimal_commas(tmp_path):
    (path := tmp_path / "a.xyz").write_text("id;Z;Y;X\n007;1,5;0;0\n008;0;2,5;0\n009;0;0;3,5\n")
    copy = copied(path)
    assert copy.read_text().startswith("id;Z;Y;X\n007;")
    assert "." not in copy.read_text()
    assert np.allclose(load_shapes(copy)[0].points, load_shapes(path)[0] @ R.T)


def test_npz_turns_the_right_clouds_and_keeps_other_arrays(tmp_path):
    stack = np.stack([POINTS, POINTS * 0, POINTS + 1]).astype(np.float32)
    np.savez_compressed(tmp_path / "a.npz", points=stack, normals=stack, colours=stack, names=["n"] * 3)
    [copy] = save_aligned(load_shapes(tmp_path / "a.npz")[::-1], TURNS[:2], tmp_path / "out")
    with np.load(copy) as new:
        assert np.allclose(new["points"], [stack[0] @ TURNS[1].T, stack[1], stack[2] @ R.T])
        assert np.array_equal(new["normals"], new["points"])
        assert np.array_equal(new["colours"], stack)


def test_one_stem_in_several_formats_and_a_shape_with_no_file(tmp_path):
    np.save(tmp_path / "a.npy", POINTS.astype(int))
    np.savez(tmp_path / "a.npz", first=POINTS, second=POINTS[:5])
    shapes = [*load_shapes(tmp_path), Shape("../a", POINTS)]
    copies = [new for path in save_aligned(shapes, TURNS, tmp_path / "out") for new in load_shapes(path)]
    for new, old, turn in zip(copies, shapes, TURNS, strict=True):
        assert new.path.parent == tmp_path / "out"
        assert np.allclose(new.points, old @ turn.T, 1e-13)


@pytest.mark.parametrize("rotations", [R, [2 * R], [R * [1, 1, 0]], [R * np.nan], TURNS])
def test_only_one_rotation_a_shape_is_taken(tmp_path, rotations):
    with pytest.raises(InputError, match="rotation"):
        save_aligned([Shape("a", POINTS)], rotations, tmp_path)


def test_a_cancelled_export_leaves_the_last_one_whole(tmp_path):
    def files():
        yield "a.csv", b"new"
        raise progress.Cancelled

    write_together(tmp_path, [("a.csv", b"old")], [])
    with pytest.raises(progress.Cancelled):
        write_together(tmp_path, files(), [])
    assert contents(tmp_path) == {tmp_path / "a.csv": b"old"}


def test_a_file_in_the_way_of_the_folder_is_named():
    with pytest.raises(InputError, match="is a file, not a folder"):
        require_writable(Path(__file__) / "results")


def test_materials_named_on_another_machine_are_found_and_missing_ones_listed(tmp_path):
    (tmp_path / "a.obj").write_text(f"mtllib A.MTL gone.mtl\n{TRIANGLE}")
    (tmp_path / "a.mtl").write_text("map_Kd C:\\art\\Oak.png\nbump lost.png\n")
    (tmp_path / "oak.png").write_text("#")
    save_aligned(load_shapes(tmp_path), [np.eye(3)], out := tmp_path / "out")
    assert (out / "a.obj").read_text().startswith("mtllib a.mtl gone.mtl")
    assert (out / "a.mtl").read_text().startswith("map_Kd oak.png")
    assert (out / "oak.png").exists()
    assert (out / "missing.txt").read_text().splitlines()[1:] == ["gone.mtl", "lost.png"]


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_each_ply_takes_its_own_texture_along(tmp_path, encoding):
    shapes = []
    for colour in ("red", "blue"):
        (tmp_path / colour / "maps").mkdir(parents=True)
        Image.new("RGB", (2, 2), colour).save(tmp_path / colour / "maps/Föhre 1.png")
        line = "comment TextureFile maps\\Föhre 1.png\nelement vertex".encode("cp1252")
        content = ball().export(file_type="ply", encoding=encoding).replace(b"element vertex", line)
        (tmp_path / colour / "a.ply").write_bytes(content)
        loaded = load_shapes(tmp_path / colour)
        assert loaded.notes == ()
        shapes += loaded
    save_aligned(shapes, TURNS[:2], out := tmp_path / "out")
    for name, colour in [("a.ply", (255, 0, 0)), ("a-2.ply", (0, 0, 255))]:
        texture = (out / name).read_bytes().partition(b"TextureFile ")[2].splitlines()[0].decode()
        with Image.open(out / texture) as picture:
            assert picture.getpixel((0, 0)) == colour
    assert load_shapes(out / "a.ply")[0].vertices == pytest.approx(shapes[0].vertices @ R.T, abs=1e-5)
