"""Getting things out of the window: pictures, numbers, films, and the code that repeats a run."""
