"""The main window, its menus, and the set-up of the process."""
