"""Errors of poses and measurements, and fusion with a tracker."""
