"""3D views, on vispy."""
