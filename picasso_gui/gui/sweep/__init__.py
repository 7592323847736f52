"""The parts of the Sweep panel."""
