"""The slice, 3D and plot views that the module arranges."""
