"""PICASSO: find the item someone has in mind from paired comparisons."""
