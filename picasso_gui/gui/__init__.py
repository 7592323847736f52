"""The window. Nothing outside this package imports Qt."""

from picasso_gui.gui.error_reporting import guard_overrides

guard_overrides()
