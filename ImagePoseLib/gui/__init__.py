"""What both panels share. It needs the application, and imports no numerics, so Slicer starts quickly."""
