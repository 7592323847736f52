from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "experiments"
"""Holds the frozen presets, sessions and sweep journals of released versions."""
