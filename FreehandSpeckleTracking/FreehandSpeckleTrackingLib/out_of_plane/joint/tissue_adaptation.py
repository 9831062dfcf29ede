"""Tissue adaptation: how much longer than the calibration's a patch's correlation length is.

Measured in beam widths, speckle is alike across the image and out of it, whatever the scatterers, noise and
grey map. So the part of the picture that fades with distance is as stretched along the sweep as it is
sideways. Anatomy that persists fades in neither way, and drops out.
"""

import numpy as np

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.out_of_plane.joint.gauss_newton import FLOOR, TOP, JointFit, of_window
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import falloff
from ImagePoseLib.arrays import Array


def sharpness(fit: JointFit) -> Array:
    """`[window, patch]`: the log curvature, across the beams, of the correlation that fades with distance."""
    sums = pair_sums(fit.steps, fit.seen.lags)
    logs = np.empty(fit.curves.shape[:2])
    for window, curves in enumerate(fit.curves):
        apart = fit.separations(window, sums).squared
        shape, fall = falloff(apart)
        present = fit.presence(window)
        steep, far = present * apart * shape * shape, present * (1 - shape) ** 8
        contrast = steep / (steep.sum(axis=1, keepdims=True) + TINY) - far / (
            far.sum(axis=1, keepdims=True) + 1
        )
        across = np.vecdot(contrast, of_window(fit.seen.curvature, window))
        along = np.vecdot(contrast, fall) * (curves[:, TOP] - curves[:, FLOOR])
        logs[window] = np.log(np.maximum(across, 0.005) / np.maximum(along, 0.02))
    return logs


def stretch(fit: JointFit, nominal: Array) -> Array:
    """`[window, patch]`: the log of the paper's r_e, from the calibration's sharpness.

    Speckle of width σ pixels has curvature 1 / (σ² + 1) once it is smoothed, hence the slope.
    """
    return -0.5 / (1 - np.minimum(np.exp(nominal), 0.4)) * np.clip(sharpness(fit) - nominal, -1, 1)
