"""The main window, its sidebar and its File menu."""
