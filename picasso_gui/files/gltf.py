"""A glTF 2.0 file, binary or text: its JSON, and the arrays that its accessors describe."""

import base64
import json
import re
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from picasso_gui.errors import InputError, require_memory
from picasso_gui.files.mesh_formats import CUT_SHORT
from picasso_gui.files.reading import text_as_path

Json = dict[str, Any]
BUFFER_SUFFIXES = (".bin", ".glbin", ".glbuf")
INSTANCING = "EXT_mesh_gpu_instancing"
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
}
# The first two are read. The others change how a surface looks, and not where it is.
_KNOWN_EXTENSIONS = re.compile(
    rf"KHR_mesh_quantization|{INSTANCING}"
    r"|KHR_materials_(anisotropy|clearcoat|diffuse_transmission|dispersion|emissive_strength|ior|iridescence"
    r"|pbrSpecularGlossiness|sheen|specular|transmission|unlit|variants|volume)"
    r"|KHR_texture_(basisu|transform)|EXT_texture_(astc|avif|webp)|MSFT_texture_dds|KHR_techniques_webgl"
    r"|KHR_lights_punctual|EXT_lights_(ies|image_based)|KHR_animation_pointer|KHR_xmp_json_ld"
)


class Gltf:
    """`tree` is the JSON. `chunks` is what follows it in a GLB, and is None in a text file."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._buffers: dict[int, memoryview] = {}
        self.chunks: memoryview | None = None
        text = content = path.read_bytes()
        if content.startswith(b"glTF"):
            version, size, text_size = struct.unpack_from("<3I", content, 4)
            _require_version(str(version))
            if len(content) < size:
                raise InputError(CUT_SHORT)
            text, self.chunks = content[20 : 20 + text_size], memoryview(content)[20 + text_size : size]
        self.tree: Json = json.loads(text.decode(json.detect_encoding(text), "surrogateescape"))
        _require_version(str(self.tree.get("asset", {}).get("version", 2)))
        required = self.tree.get("extensionsRequired", [])
        refuse_compressed(required)
        if unknown := [name for name in required if not _KNOWN_EXTENSIONS.fullmatch(name)]:
            raise InputError(f"It requires {', '.join(unknown)}, which is not read. Export it without that.")

    def item(self, kind: str, index: int) -> Json:
        if not 0 <= index < len(self.tree.get(kind, [])):
            raise InputError(f"It refers to {kind}[{index}], which does not exist. Export the shape again.")
        item: Json = self.tree[kind][index]
        return item

    def array(self, index: int) -> NDArray[Any]:
        """An accessor's (count, components) values, with sparse ones put in and normalised ones scaled."""
        accessor = self.item("accessors", index)
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        require_memory(8 * shape[0] * shape[1], "This mesh", "Simplify it.")
        values = self._stored(accessor, shape, dtype) if "bufferView" in accessor else np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            count, indices = sparse["count"], sparse["indices"]
            rows = self._stored(indices, (count, 1), np.dtype(_COMPONENTS[indices["componentType"]]))
            values = values.copy()
            values[rows[:, 0]] = self._stored(sparse["values"], (count, shape[1]), dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            values = np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _stored(self, source: Json, shape: tuple[int, int], dtype: np.dtype[Any]) -> NDArray[Any]:
        view = self.item("bufferViews", source["bufferView"])
        start, index = view.get("byteOffset", 0), view["buffer"]
        if index not in self._buffers:
            try:
                self._buffers[index] = self._buffer(index)
            except InputError:
                refuse_compressed(view.get("extensions", {}))
                raise
        content = self._buffers[index][start : start + view["byteLength"]]
        if len(content) < view["byteLength"]:
            raise InputError(CUT_SHORT)
        strides = view.get("byteStride") or shape[1] * dtype.itemsize, dtype.itemsize
        # NumPy checks that every element lies inside the content.
        return np.ndarray(shape, dtype, content, source.get("byteOffset", 0), strides)

    def _buffer(self, index: int) -> memoryview:
        uri = self.item("buffers", index).get("uri", "")
        if uri.startswith("data:"):
            return memoryview(base64.b64decode(uri.partition(",")[2]))
        if self.chunks is not None:
            if uri or index:
                raise InputError("Its geometry is in another file. Export it as a self-contained GLB.")
            return self.chunks[8:]
        if not is_own_buffer(uri):
            raise InputError(f"Its geometry is in “{uri}”, not in a .bin in its folder. Export it as a GLB.")
        if not (file := self._folder / text_as_path(file_name(uri))).is_file():
            raise InputError(f"Its geometry is in {file_name(uri)}, which is missing. Copy that file too.")
        require_memory(file.stat().st_size, "This mesh", "Simplify it.")
        return memoryview(file.read_bytes())


def file_name(uri: str) -> str:
    return unquote(uri, errors="surrogateescape").replace("\\", "/")


def is_own_buffer(uri: str) -> bool:
    """Only a buffer in or below the mesh's folder is opened, so that a mesh cannot draw in a private file."""
    named = Path(file_name(uri))
    return not named.anchor and ".." not in named.parts and named.suffix.lower() in BUFFER_SUFFIXES


def refuse_compressed(extensions: list[str] | Json) -> None:
    for name in extensions:
        if name in _COMPRESSIONS:
            raise InputError(f"It is compressed with {_COMPRESSIONS[name]} ({name}). Export it uncompressed.")


def _require_version(version: str) -> None:
    if version.partition(".")[0] != "2":
        raise InputError(f"This is glTF {version}, which is not read. Export it as glTF 2.0.")
