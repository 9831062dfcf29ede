"""The parts of the panel, from top to bottom."""
