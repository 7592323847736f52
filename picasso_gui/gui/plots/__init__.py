"""2D plots, on pyqtgraph."""
