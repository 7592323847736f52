"""The geometry of a glTF scene, as a viewer shows it before any animation plays.

trimesh passes over sparse and normalised accessors, instances, skins, morph targets and fans.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from picasso_gui import progress
from picasso_gui.arrays import Floats, Ints
from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.gltf import INSTANCING, Gltf, Json, refuse_compressed
from picasso_gui.files.mesh_formats import ACTIVITY, Mesh, require_mesh_size
from picasso_gui.files.reading import paced, stack_rows
from picasso_gui.files.surfaces import require_vertices, strip_triangles
from picasso_gui.notes import listed

# A primitive's lower modes are points and lines.
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_TRANSFORM = ("translation", "rotation", "scale")


class _Part(NamedTuple):
    """One primitive of a node's mesh."""

    node_index: int
    node: Json
    primitive: Json

    @property
    def mode(self) -> int:
        return int(self.primitive.get("mode", _TRIANGLES))

    @property
    def instancing(self) -> dict[str, int]:
        return dict(self.node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {}))


def read_gltf(path: Path) -> Mesh:
    gltf = Gltf(path)
    if not gltf.tree.get("scenes"):
        raise InputError("It has no scene that places its meshes. Export it with one.")
    world = _world_matrices(gltf, gltf.item("scenes", gltf.tree.get("scene", 0)))
    found = list(_parts(gltf, world))
    parts = [part for part in found if part.mode >= _TRIANGLES] or found
    _require_size(gltf, parts)
    points: list[Floats] = []
    faces: list[Ints] = []
    offset = 0
    for part in paced(ACTIVITY, parts):
        vertices, matrices = _posed(gltf, part, world)
        indices = _indices(gltf, part.primitive, len(vertices))
        if part.mode < _TRIANGLES:
            vertices = vertices[np.bincount(indices, minlength=len(vertices)) > 0]
        else:
            starts = offset + len(vertices) * np.arange(len(matrices))
            triangles = _triangles(indices, part.mode) + starts[:, None, None]
            is_mirrored = np.linalg.det(matrices) < 0
            triangles[is_mirrored] = triangles[is_mirrored, :, ::-1]
            faces.append(triangles.reshape(-1, 3))
        placed = vertices @ matrices[:, :3, :3].mT
        placed += matrices[:, None, :3, 3]
        points.append(placed.reshape(-1, 3))
        offset += len(points[-1])
    return Mesh(stack_rows(points, 3, ACTIVITY), faces, tuple(_notes(gltf, found)))


def _world_matrices(gltf: Gltf, scene: Json) -> dict[int, Floats]:
    """Of the scene's nodes, last child first. That order decides which points of the surface are sampled."""
    world: dict[int, Floats] = {}
    waiting = [(root, np.eye(4)) for root in scene.get("nodes", [])]
    while waiting:
        progress.report(ACTIVITY)
        index, matrix = waiting.pop()
        if index in world:
            raise InputError(f"Node {index} is in the scene twice. Export the shape again.")
        node = gltf.item("nodes", index)
        if "matrix" in node:
            matrix = matrix @ np.reshape(node["matrix"], (4, 4)).T
        if transform := {key: np.array([node[key]], float) for key in _TRANSFORM if key in node}:
            matrix = matrix @ _matrices(transform)[0]
        world[index] = matrix
        waiting += [(child, matrix) for child in node.get("children", [])]
    return world


def _matrices(transform: dict[str, NDArray[Any]]) -> Floats:
    """Translation × rotation × scale, for each row of those that are given."""
    matrices = np.tile(np.eye(4), (max(map(len, transform.values()), default=1), 1, 1))
    if (quaternions := transform.get("rotation")) is not None:
        from scipy.spatial.transform import Rotation

        is_set = quaternions.any(axis=1, keepdims=True)  # Some exporters write zeros for no rotation.
        matrices[:, :3, :3] = Rotation.from_quat(np.where(is_set, quaternions, [0, 0, 0, 1])).as_matrix()
    if "scale" in transform:
        matrices[:, :3, :3] *= transform["scale"][:, None]
    matrices[:, :3, 3] = transform.get("translation", 0)
    return matrices


def _parts(gltf: Gltf, world: dict[int, Floats]) -> Iterator[_Part]:
    for index in paced(ACTIVITY, world):
        node = gltf.item("nodes", index)
        for primitive in gltf.item("meshes", node["mesh"])["primitives"] if "mesh" in node else ():
            position = primitive["attributes"].get("POSITION")
            # A file may hold plain geometry beside the compressed, for readers like this one.
            if position is None or "bufferView" not in gltf.item("accessors", position):
                refuse_compressed(primitive.get("extensions", {}))
            if position is not None:
                yield _Part(index, node, primitive)


def _require_size(gltf: Gltf, parts: list[_Part]) -> None:
    """From the counts alone, since a small file can ask for any number of instances."""

    def length(accessor: int) -> int:
        return int(gltf.item("accessors", accessor)["count"])

    vertices = faces = 0
    for part in paced(ACTIVITY, parts):
        copies = max(map(length, part.instancing.values()), default=1)
        position = part.primitive["attributes"]["POSITION"]
        corners = length(part.primitive.get("indices", position))
        vertices += copies * length(position)
        faces += copies * {_TRIANGLES: corners // 3, _STRIP: corners - 2, _FAN: corners - 2}.get(part.mode, 0)
    require_mesh_size(vertices, faces)
    require_memory(48 * (vertices + faces), "This mesh", "Simplify it.")


def _posed(gltf: Gltf, part: _Part, world: dict[int, Floats]) -> tuple[Floats, Floats]:
    """The vertices, morphed and skinned, and a matrix that places each instance of them."""
    node, attributes = part.node, part.primitive["attributes"]
    vertices = gltf.array(attributes["POSITION"]).astype(float)
    weights = node.get("weights") or gltf.item("meshes", node["mesh"]).get("weights", [])
    for weight, target in zip(weights, part.primitive.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            vertices += float(weight) * gltf.array(target["POSITION"]).astype(float)
    if "skin" in node and "JOINTS_0" in attributes:
        if part.instancing:
            raise InputError("A mesh is both skinned and instanced. Export it with its pose applied.")
        # The joints alone place a skinned mesh: its own node's transform does not count.
        joints = _joint_matrices(gltf, gltf.item("skins", node["skin"]), world)
        return _skinned(gltf, attributes, vertices, joints), np.eye(4)[None]
    given = {key: part.instancing.get(key.upper()) for key in _TRANSFORM}
    instances = _matrices({key: gltf.array(index) for key, index in given.items() if index is not None})
    return vertices, world[part.node_index] @ instances


def _joint_matrices(gltf: Gltf, skin: Json, world: dict[int, Floats]) -> Floats:
    if not world.keys() >= set(skin["joints"]):
        raise InputError("A mesh is skinned to joints outside the scene. Export it with its pose applied.")
    matrices = np.array([world[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        matrices = matrices @ gltf.array(skin["inverseBindMatrices"])[: len(matrices)].reshape(-1, 4, 4).mT
    return matrices


def _skinned(gltf: Gltf, attributes: Json, vertices: Floats, matrices: Floats) -> Floats:
    """Linear blend skinning."""
    sets = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
    joints = np.hstack([gltf.array(attributes[f"JOINTS_{k}"]) for k in sets])
    weights = np.hstack([gltf.array(attributes[f"WEIGHTS_{k}"]) for k in sets], dtype=float)
    if not (totals := weights.sum(axis=1, keepdims=True)).all():
        raise InputError("Some skinned vertices follow no joint. Export the mesh with its pose applied.")
    weights /= totals
    for start in paced(ACTIVITY, range(0, len(vertices), 8192)):
        rows = slice(start, start + 8192)
        blend = np.einsum("vj,vjab->vab", weights[rows], matrices[joints[rows], :3])
        vertices[rows] = np.einsum("vab,vb->va", blend[..., :3], vertices[rows]) + blend[..., 3]
    return vertices


def _indices(gltf: Gltf, primitive: Json, vertices: int) -> Ints:
    if "indices" not in primitive:
        return np.arange(vertices)
    indices = gltf.array(primitive["indices"]).ravel().astype(np.int64)
    require_vertices(indices, vertices)
    return indices


def _triangles(indices: Ints, mode: int) -> Ints:
    if mode == _STRIP:
        return strip_triangles(indices)
    if mode == _FAN:
        return np.stack(np.broadcast_arrays(indices[1:-1], indices[2:], indices[:1]), axis=1)
    if mode != _TRIANGLES:
        raise InputError(f"A mesh is drawn in mode {mode}, which glTF does not define. Export it again.")
    return indices.reshape(-1, 3)


def _notes(gltf: Gltf, parts: list[_Part]) -> Iterator[str]:
    def names(meshes: set[int]) -> str:
        return listed([f"“{gltf.item('meshes', k).get('name', f'mesh {k}')}”" for k in sorted(meshes)])

    if (scenes := len(gltf.tree["scenes"])) > 1:
        yield f"Of its {scenes} scenes, only the default one is read."
    if unplaced := set(range(len(gltf.tree.get("meshes", [])))) - {part.node["mesh"] for part in parts}:
        yield f"Meshes that the scene does not show are left out: {names(unplaced)}."
    if any(part.mode >= _TRIANGLES for part in parts):
        if loose := {part.node["mesh"] for part in parts if part.mode < _TRIANGLES}:
            yield f"The points and lines of {names(loose)} are left out, as they have no surface."
    elif lines := {part.node["mesh"] for part in parts if part.mode}:
        yield f"The lines of {names(lines)} are read as a cloud of their ends."
