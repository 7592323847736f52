"""Exporting pictures, numbers, films, and the code that repeats a run."""
