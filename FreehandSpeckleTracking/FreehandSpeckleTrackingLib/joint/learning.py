"""Learning a probe's correlation lengths from a calibration sweep."""

from dataclasses import replace

import numpy as np

from FreehandSpeckleTrackingLib.joint.adaptation import sharpness
from FreehandSpeckleTrackingLib.joint.fitting import find_directions, refine, start_fit
from FreehandSpeckleTrackingLib.joint.observing import Observations
from FreehandSpeckleTrackingLib.joint.regimes import Regime
from FreehandSpeckleTrackingLib.joint.solver import STRETCH, JointFit
from ImagePoseLib.arrays import Array

_LOOSE_STRETCH = 0.3


def learn_widths(seen: Observations, regime: Regime, steps: Array | None) -> tuple[Array, Array]:
    """Each patch's correlation length and sharpness, from the true (tz, tilt, yaw) steps between keys.

    With no steps, the frames are taken to be parallel on the whole, and the lengths are in unknown units.
    """
    top, floor, _ = regime.freedom
    loose = replace(regime, freedom=(top, floor, _LOOSE_STRETCH))
    fit = start_fit(seen, loose, np.ones(len(seen.grid)))
    find_directions(fit, np.zeros(len(fit.steps)))
    fit.steps[:, 1:] = 0
    if steps is not None:
        fit.widths = (
            fit.widths * np.abs(steps[~seen.blind, 0]).sum() / np.abs(fit.steps[~seen.blind, 0]).sum()
        )
        fit.steps = steps.copy()
    for _ in range(3):
        refine(fit, 2, advance=steps is None, tilt=False, select=True)
        trend = _over_the_image(fit, fit.curves[..., STRETCH])
        fit.widths = fit.widths * np.exp(trend)
        fit.curves[..., STRETCH] -= trend
    return fit.widths, _over_the_image(fit, sharpness(fit))


def _over_the_image(fit: JointFit, values: Array) -> Array:
    """A smooth fit to `[window, patch]` values. A beam changes with depth, and a little towards the sides."""
    grid = fit.seen.grid
    down, across = (grid.corners / grid.corners.max(axis=0) * 2 - 1).T
    terms = np.stack([down**0, down, down**2, down**3, down**4, across**2], axis=1)
    # Tissue varies, so no patch counts for more than a few percent's precision.
    weights = fit.influence / (1 + 0.002 * fit.influence) + 1e-9
    weights = weights / weights.sum()
    normal = terms.T * weights.sum(axis=0) @ terms + np.diag([0, 1e-4, 1e-4, 3e-3, 3e-3, 3e-2])
    return terms @ np.linalg.solve(normal, terms.T @ (weights * values).sum(axis=0))
