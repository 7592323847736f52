"""Playing lessons in the window, choosing one, and adding steps to one."""
