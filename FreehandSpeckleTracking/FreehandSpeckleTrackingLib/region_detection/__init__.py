"""Finds the echoes among a scanner's borders, captions and rulers, from a few frames."""
