"""Reading and writing users' files.

Each kind of input has a package: `collections`, `measurements`, `meshes`, `landmarks` and `scans`.
They share these modules:

    tables/             CSV, workbooks and Parquet
    arrays.py           NumPy files
    pictures.py         picture files
    reading.py          errors that name the file, size limits, text encodings and format versions
    folders.py          folder listings and file names
    writing.py          one file, written atomically; CSV
    output_folders.py   a set of result files, written all or none
    journal.py          append-only files for sessions, shape corrections and sweeps
    cache.py            the user's cache of features and previews

What a panel's result files contain is decided by its experiment, in `experiments/`.
"""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
RESOURCES = (_PACKAGE if (_PACKAGE / "resources").is_dir() else _PACKAGE.parent) / "resources"
"""The folder of the app's own files. It is inside an installed package, and beside it in a checkout."""
