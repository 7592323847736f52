"""Type aliases for numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
