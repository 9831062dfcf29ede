"""Tests of what tracking assumes: that the picture changes because the probe travels over still tissue."""

from FreehandSpeckleTrackingLib.in_plane.motion_checks.diagnostics import MotionFindings, check_motion

__all__ = ["MotionFindings", "check_motion"]
