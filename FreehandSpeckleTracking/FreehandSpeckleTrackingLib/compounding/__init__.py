"""The stages of compounding: choose the grid, merge frames into sheets, spread sheets over voxels."""
