import struct

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from picasso_gui import load_shapes, save_aligned
from picasso_gui.ppm.shapes.shape import Shape

MIRROR = Rotation.random(random_state=1).as_matrix() @ np.diag([1, -1, 1])
BALL = trimesh.creation.icosphere(1).apply_scale([1, 2, 3])
CORNERS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [2, 0, 0]], float)


def reflected(path):
    return save_aligned(load_shapes(path), [MIRROR], path.parent / "out")[0]


def vector_area(shape):
    return np.cross(*np.diff(shape.vertices[shape.faces], axis=1).swapaxes(0, 1)).sum(0)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("obj", {"include_normals": True}),
        ("off", {}),
        ("ply", {"encoding": "ascii"}),
        ("ply", {"encoding": "binary"}),
        ("stl", {}),
        ("stl", {"file_type": "stl_ascii"}),
        ("glb", {}),
    ],
)
def test_a_reflected_mesh_keeps_its_faces_outward(tmp_path, suffix, options):
    BALL.export(path := tmp_path / f"ball.{suffix}", **options)
    new = trimesh.load_mesh(reflected(path), process=False)
    assert np.allclose(new.triangles_center, BALL.triangles_center @ MIRROR.T, atol=1e-5)
    assert new.volume == pytest.approx(BALL.volume, rel=1e-4)


def test_so_does_a_shape_with_no_file(tmp_path):
    [copy] = save_aligned([Shape("ball", BALL.vertices, BALL.vertices, BALL.faces)], [MIRROR], tmp_path)
    assert trimesh.load_mesh(copy).volume == pytest.approx(BALL.volume)


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian"])
@pytest.mark.parametrize(
    ("element", "lists"), [("face", [[0, 1, 3, 2], [1, 4, 3]]), ("tristrips", [[0, 1, 2, 3, -1, 1, 4, 3]])]
)
def test_ply_polygons_and_strips_keep_their_front(tmp_path, form, element, lists):
    header = f"ply\nformat {form} 1.0\nelement vertex 5\n" + "".join(f"property double {a}\n" for a in "xyz")
    header += f"element {element} {len(lists)}\nproperty list int int vertex_indices\nend_header\n"
    rows = [[len(each), *each] for each in lists]
    if form == "ascii":
        body = "".join(" ".join(map(str, row)) + "\n" for row in CORNERS.tolist() + rows).encode()
    else:
        body = CORNERS.tobytes() + b"".join(struct.pack(f"<{len(row)}i", *row) for row in rows)
    (path := tmp_path / "a.ply").write_bytes(header.encode() + body)
    assert np.allclose(vector_area(load_shapes(reflected(path))[0]), MIRROR @ [0, 0, 3])


@pytest.mark.parametrize(
    ("name", "text", "face"),
    [
        (
            "a.obj",
            "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 1\nf 1/1 2/1 \\\n3/2 # lid\n",
            "f 1/1 3/2 2/1 # lid",
        ),
        ("a.off", "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2 255 9 0\n", "3 0 2 1 255 9 0"),
        (
            "a.ply",
            "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
            "element face 1\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\n"
            "property uchar red\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2 6 .1 .2 .3 .4 .5 .6 7\n",
            "3 0 2 1 6 .1 .2 .5 .6 .3 .4 7",
        ),
    ],
)
def test_textures_follow_their_corners_and_colours_stay(tmp_path, name, text, face):
    (tmp_path / name).write_text(text)
    assert reflected(tmp_path / name).read_text().splitlines()[-1] == face
