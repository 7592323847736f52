"""One module a panel, named as in `experiments.PANELS`. Each defines `PANEL`."""
