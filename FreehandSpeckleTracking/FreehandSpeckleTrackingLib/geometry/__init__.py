"""Frames, regions, patches and poses: the shapes that every stage shares."""
