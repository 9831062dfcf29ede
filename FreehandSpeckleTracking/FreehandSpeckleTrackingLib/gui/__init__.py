"""The panel, a section to a file. `logic`, `parameters` and `layouts` load with Slicer, without numerics."""
