"""Printable reports and pictures. They are drawn with Pillow, since Slicer has no matplotlib."""
