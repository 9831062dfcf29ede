"""Stage 2: undo what the scanner did between frames, and filter the echoes."""
