"""Handling a search directly: pointing, dragging and answering."""
