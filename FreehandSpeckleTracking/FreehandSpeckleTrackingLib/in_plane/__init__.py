"""Stage 3: the probe's motion within the image plane, and where track is lost."""
