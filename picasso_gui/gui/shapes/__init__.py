"""The parts of the Shapes panel with which a person corrects an alignment."""
