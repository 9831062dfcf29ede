"""The files that mi-register reads and writes."""
