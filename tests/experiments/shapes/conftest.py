import pytest

from picasso_gui.experiments.shapes import scenery


@pytest.fixture
def few_dots(monkeypatch):
    """Dots are only drawn, yet take longer to prepare than a small set takes to align.

    Sets are cached with their dots, so use this only for files that no other test opens.
    """
    monkeypatch.setattr(scenery, "_MAX_DOTS", scenery._MIN_DOTS)
