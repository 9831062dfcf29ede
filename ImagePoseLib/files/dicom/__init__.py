"""DICOM datasets, slices and series."""
