"""Reading and writing users' files.

Files under resources/: inside the package once installed, beside it in a checkout.
"""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
RESOURCES = (_PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent) / "resources"
