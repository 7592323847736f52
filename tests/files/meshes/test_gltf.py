"""Each scene is built by hand, and its triangles are worked out from the glTF 2.0 specification."""

import base64
import json
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.transform import Rotation

from picasso_gui import InputError, load_shapes, save_aligned

R = Rotation.random(random_state=1).as_matrix()
CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0.5], [-1, 0.5, 0.25], [-1, -1, 1]], "<f4")
TRIANGLES = CORNERS.reshape(2, 3, 3)
QUARTER = [0, 0, 0.5**0.5, 0.5**0.5]
COMPONENTS = {"i1": 5120, "u1": 5121, "i2": 5122, "u2": 5123, "u4": 5125, "f4": 5126}


def quarter_turned(points):
    return points[..., [1, 0, 2]] * [-1, 1, 1]


class Asset:
    def __init__(self, positions=CORNERS, **options):
        self.binary, self.node, self.primitive = b"", {"mesh": 0}, {"attributes": {}}
        self.tree = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [self.node]}
        self.tree |= {"meshes": [{"primitives": [self.primitive]}], "accessors": [], "bufferViews": []}
        self.primitive["attributes"]["POSITION"] = self.accessor(positions, **options)

    def view(self, values):
        self.tree["bufferViews"].append({"buffer": 0, "byteOffset": len(self.binary)})
        self.tree["bufferViews"][-1]["byteLength"] = values.nbytes
        self.binary += values.tobytes() + bytes(-values.nbytes % 4)
        return len(self.tree["bufferViews"]) - 1

    def accessor(self, values, dtype=None, padded=False, **options):
        values = np.asarray(values, dtype).reshape(len(values), -1)
        view = self.view(np.pad(values, [(0, 0), (0, int(padded))]))
        if padded:
            self.tree["bufferViews"][view]["byteStride"] = 4 * values.itemsize
        kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[values.shape[1]]
        accessor = {"bufferView": view, "count": len(values), "type": kind}
        self.tree["accessors"].append(
            accessor | {"componentType": COMPONENTS[values.dtype.str[1:]]} | options
        )
        return len(self.tree["accessors"]) - 1

    def save(self, path, uri=None):
        buffer = {"byteLength": len(self.binary)}
        if path.suffix == ".gltf":
            buffer["uri"] = (
                uri or f"data:application/gltf-buffer;base64,{base64.b64encode(self.binary).decode()}"
            )
        text = json.dumps(self.tree | {"buffers": [buffer]}).encode()
        if path.suffix == ".glb":
            text += b" " * (-len(text) % 4)
            chunks = struct.pack("<I4s", len(text), b"JSON") + text
            chunks += struct.pack("<I4s", len(self.binary), b"BIN\0") + self.binary
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
        path.write_bytes(text)
        return path


def quantised():
    asset = Asset((CORNERS * 32767).round(), dtype="<i2", padded=True, normalized=True)
    asset.node |= {"scale": [2, 3, 4], "translation": [5, 0, 0]}
    asset.tree["extensionsRequired"] = ["KHR_mesh_quantization", "KHR_texture_transform"]
    return asset, TRIANGLES * [2, 3, 4] + [5, 0, 0]


def lowest_byte():
    return Asset(np.eye(3) * -128, dtype="i1", padded=True, normalized=True), -np.eye(3)[None]


def whole_numbers():
    return Asset(CORNERS * 4 + 200, dtype="u1", padded=True), TRIANGLES * 4 + 200


def sparse(base=True):
    asset, expected = Asset(), CORNERS * base
    expected[[1, 2, 4]] = [[7, 8, 9], [1, 2, 4], [3, 0, 0]]
    indices = {
        "bufferView": asset.view(np.array([0, 1, 2, 4], "<u2")),
        "byteOffset": 2,
        "componentType": 5123,
    }
    values = {"bufferView": asset.view(expected[[1, 2, 4]])}
    asset.tree["accessors"][0]["sparse"] = {"count": 3, "indices": indices, "values": values}
    if not base:
        del asset.tree["accessors"][0]["bufferView"]
    return asset, expected.reshape(2, 3, 3)


def sparse_over_zeros():
    return sparse(base=False)


def fan():
    asset = Asset()
    asset.primitive["mode"] = 6
    return asset, CORNERS[[[1, 2, 0], [2, 3, 0], [3, 4, 0], [4, 5, 0]]]


def strip():
    asset = Asset()
    asset.primitive |= {"mode": 5, "indices": asset.accessor([5, 0, 1, 3, 2], "u1")}
    return asset, CORNERS[[[5, 0, 1], [3, 1, 0], [1, 3, 2]]]


def instanced():
    asset = Asset()
    attributes = {
        "TRANSLATION": asset.accessor([[0, 0, 3], [4, 0, 0]], "<f4"),
        "ROTATION": asset.accessor(np.array([QUARTER, [0, 0, 0, 1]]) * 32767, "<i2", normalized=True),
        "SCALE": asset.accessor([[2, 1, 1], [-1, 1, 1]], "<f4"),
    }
    asset.node |= {"scale": [1, 5, 1], "extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    turned, mirrored = quarter_turned(TRIANGLES * [2, 1, 1]), TRIANGLES[:, ::-1] * [-1, 1, 1]
    return asset, np.vstack([np.add(turned, [0, 0, 3]), np.add(mirrored, [4, 0, 0])]) * [1, 5, 1]


def morphed():
    asset = Asset()
    asset.primitive["targets"] = [{"POSITION": asset.accessor(CORNERS[::-1])}, {"POSITION": 0}]
    asset.tree["meshes"][0]["weights"] = [0.5, 0]
    asset.tree["nodes"].append({"mesh": 0, "weights": [0, 2]})
    asset.tree["scenes"][0]["nodes"] = [1, 0]
    return asset, np.vstack([CORNERS + CORNERS[::-1] / 2, 3 * CORNERS]).reshape(4, 3, 3)


def skinned():
    asset, share = Asset(), np.array([0, 51, 102, 153, 204, 255])
    for k, weights in enumerate([255 - share, share]):
        asset.primitive["attributes"] |= {
            f"JOINTS_{k}": asset.accessor([[k, 0, 0, 0]] * 6, "u1"),
            f"WEIGHTS_{k}": asset.accessor(np.outer(weights, [1, 0, 0, 0]), "u1", normalized=True),
        }
    binds = [np.eye(4).ravel(), [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -1, 0, 0, 1]]
    asset.tree["skins"] = [{"joints": [1, 2], "inverseBindMatrices": asset.accessor(binds, "<f4")}]
    asset.node |= {"skin": 0, "scale": [9, 9, 9]}
    asset.tree["nodes"] += [{"translation": [0, 0, 2], "children": [2]}, {"rotation": QUARTER}]
    asset.tree["scenes"][0]["nodes"] = [0, 1]
    second, share = quarter_turned(CORNERS - [1, 0, 0]), share[:, None] / 255
    return asset, ((1 - share) * CORNERS + share * second + [0, 0, 2]).reshape(2, 3, 3)


def on_a_camera():
    asset = Asset()
    asset.node |= {"camera": 0, "rotation": QUARTER}
    asset.tree["cameras"] = [{"type": "perspective", "perspective": {"yfov": 1, "znear": 1}}]
    return asset, quarter_turned(TRIANGLES)


SCENES = [quantised, lowest_byte, whole_numbers, sparse, sparse_over_zeros, fan, strip, instanced, morphed]
SCENES += [skinned, on_a_camera]


@pytest.mark.parametrize("suffix", [".glb", ".gltf"])
@pytest.mark.parametrize("scene", SCENES)
def test_a_scene_and_its_aligned_copy_have_the_right_triangles(tmp_path, scene, suffix):
    asset, expected = scene()
    [shape] = shapes = load_shapes(asset.save(tmp_path / f"a{suffix}"))
    assert shape.vertices[shape.faces] == pytest.approx(expected, abs=3e-4)
    assert shapes.notes == ()
    [copy] = load_shapes(*save_aligned(shapes, [R], tmp_path / "out"))
    assert copy.vertices[copy.faces] == pytest.approx(expected @ R.T, abs=3e-4)


@pytest.mark.parametrize("seed", range(5))
def test_random_hierarchies_match_trimesh_in_order(tmp_path, seed):
    rng, scene = np.random.default_rng(seed), trimesh.Scene()
    for k in range(8):
        matrix = np.vstack([rng.normal(size=(3, 4)), [0, 0, 0, 1]])
        parent = f"n{rng.integers(k)}" if k and rng.random() < 0.7 else None
        scene.add_geometry(trimesh.creation.box(rng.random(3) + 1), f"n{k}", None, parent, matrix)
    scene.export(path := tmp_path / "a.glb")
    [shape] = load_shapes(path)
    assert shape.vertices[shape.faces] == pytest.approx(trimesh.load_scene(path).to_mesh().triangles)


@pytest.mark.parametrize(
    ("extension", "words"),
    [
        ("KHR_draco_mesh_compression", "Draco"),
        ("EXT_meshopt_compression", "compressed with meshopt"),
        ("ACME_folded_space", "requires ACME_folded_space"),
    ],
)
def test_a_required_extension_is_refused_by_name_and_an_optional_one_is_not(tmp_path, extension, words):
    asset = Asset()
    asset.primitive["extensions"] = {extension: {}}
    assert len(load_shapes(asset.save(tmp_path / "a.glb"))[0].faces) == 2
    asset.tree["extensionsRequired"] = [extension]
    with pytest.raises(InputError, match=words):
        load_shapes(asset.save(tmp_path / "a.glb"))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda a: a.node.update(children=[0]), "twice"),
        (lambda a: a.node.update(mesh=-1), "does not exist"),
        (lambda a: a.primitive.update(indices=a.accessor([0, 1, 6], "u1")), "does not exist"),
        (lambda a: a.tree["accessors"][0].update(count=9), "damaged"),
        (lambda a: a.tree["accessors"][0].update(count=10**9), "limit"),
        (lambda a: a.tree.update(asset={"version": "1.0"}), "glTF 1.0"),
        (lambda a: a.tree.pop("scenes"), "no scene"),
        (lambda a: a.primitive.update(attributes={}, extensions={"KHR_draco_mesh_compression": {}}), "Draco"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, spoil, words):
    spoil(asset := Asset())
    with pytest.raises(InputError, match=words):
        load_shapes(asset.save(tmp_path / "a.glb"))


def test_what_the_scene_does_not_give_is_named(tmp_path):
    asset = Asset()
    asset.tree["meshes"] += [{"name": "wire", "primitives": [asset.primitive | {"mode": 3}]}]
    asset.tree["meshes"] += [{"name": "spare", "primitives": [asset.primitive]}]
    asset.tree["nodes"] += [{"mesh": 1}, {"mesh": 2}]
    asset.tree |= {"scene": 1, "scenes": [{"nodes": [2]}, {"nodes": [0, 1]}]}
    [shape] = shapes = load_shapes(asset.save(tmp_path / "a.glb"))
    assert np.array_equal(shape.vertices, CORNERS)
    assert all(word in note for word, note in zip(["2 scenes", "spare", "wire"], shapes.notes, strict=True))


def test_indexed_points_are_a_cloud(tmp_path):
    asset = Asset()
    asset.primitive |= {"mode": 0, "indices": asset.accessor([0, 2, 3, 5], "u1")}
    assert np.array_equal(load_shapes(asset.save(tmp_path / "a.glb"))[0].points, CORNERS[[0, 2, 3, 5]])


def test_a_gltf_takes_its_buffer_and_pictures_along(tmp_path):
    (tmp_path / "in/maps").mkdir(parents=True)
    asset = Asset()
    asset.tree["images"] = [{"uri": "maps/old%20oak.png"}, {"uri": "../private.bin"}]
    (tmp_path / "private.bin").write_text("mine")
    Image.new("RGB", (2, 2)).save(tmp_path / "in/maps/old oak.png")
    (tmp_path / "in/my data.bin").write_bytes(asset.binary)
    asset.save(tmp_path / "in/a.gltf", "my%20data.bin")
    shapes = load_shapes(tmp_path / "in")
    assert shapes.notes == ()
    copies = save_aligned(shapes, [R], tmp_path / "out")
    assert {path.name for path in copies} == {"a.gltf", "my data.bin", "old oak.png"}
    assert json.loads(copies[0].read_text())["images"][0] == {"uri": "old%20oak.png"}
    assert load_shapes(copies[0])[0].vertices == pytest.approx(CORNERS @ R.T)


@pytest.mark.parametrize("uri", ["../a.bin", "%2E%2E/a.bin", "{}/a.bin", "a.txt", "gone.bin"])
def test_a_gltf_reads_only_a_bin_in_its_folder(tmp_path, uri):
    (tmp_path / "in").mkdir()
    for name in ("a.bin", "in/a.txt"):
        (tmp_path / name).write_bytes(Asset().binary)
    with pytest.raises(InputError, match="Its geometry is in"):
        load_shapes(Asset().save(tmp_path / "in/a.gltf", uri.format(tmp_path.as_posix())))
