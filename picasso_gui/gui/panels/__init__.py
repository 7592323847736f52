"""One module a panel in `experiments.PANELS`. Each defines `PANEL`, or `PAGE` if it plays no frames."""
