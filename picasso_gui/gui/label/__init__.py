"""The parts of the Label panel."""
