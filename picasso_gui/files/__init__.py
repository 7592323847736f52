"""Reading and writing users' files.

Each kind of input has a package: `collections`, `measurements`, `meshes`, `landmarks` and `scans`. They
share `tables` and the modules beside it.
"""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
RESOURCES = (_PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent) / "resources"
"""The app's own files are inside the package once installed, and beside it in a checkout."""
