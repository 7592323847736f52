"""Pinned runs and races, for every panel that has a curve."""
