"""One 3D object, as the alignment and the view take it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from picasso_gui.arrays import Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """Stands in for its points wherever an array is wanted, as in `shape @ rotation.T`."""

    name: str
    points: Floats
    """(p, 3) samples of the surface, or the cloud itself, in the file's own units and position."""
    vertices: Floats | None = None
    faces: Ints | None = None
    """With `vertices`, the triangles to draw. Both are None for a cloud."""
    path: Path | None = None

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.points, dtype=dtype, copy=copy)

    def __matmul__(self, matrix: ArrayLike) -> Floats:
        product: Floats = self.points @ np.asarray(matrix)
        return product

    def __repr__(self) -> str:
        return f"Shape({self.name!r}, {len(self.points)} points)"
