"""One module per entry of `experiments.PANELS`.

A module defines `PANEL`, the class that draws its frames. It defines `PAGE` as well if it needs more than the
standard page, and only `PAGE` if it plays no frames.
"""
