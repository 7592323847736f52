"""The window. Nothing outside this package imports Qt."""

from picasso_gui.gui.overrides import guard_overrides

guard_overrides()
