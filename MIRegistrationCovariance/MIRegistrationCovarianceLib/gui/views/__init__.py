"""The views that the module arranges."""
