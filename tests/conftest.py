import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data, which is not part of the project."""
    folder = Path(os.environ.get("PICASSO_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set PICASSO_TEST_DATA")
    return folder
