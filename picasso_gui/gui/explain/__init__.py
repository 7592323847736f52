"""The fold-out that works the step on screen with its real numbers."""
