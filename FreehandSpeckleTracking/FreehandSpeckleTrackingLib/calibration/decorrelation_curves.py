"""Decorrelation curves at three depths, for the user to check a calibration by."""

import numpy as np
from scipy.optimize import nnls

from FreehandSpeckleTrackingLib.calibration.model import Curve
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import JointModel, falloff
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from ImagePoseLib.arrays import Array

_BINS = 16
_RANGE = 4.0  # correlation lengths


def depth_curves(seen: Observations, model: JointModel, steps: Array) -> tuple[Curve, ...]:
    """From the (tz, tilt, yaw) steps between the keys."""
    distances = np.abs(pair_sums(steps, seen.lags) @ seen.grid.elevation_basis.T)
    usable = np.isfinite(seen.correlation) & (seen.echo[:, None] > 0.5)
    third = np.repeat(np.arange(seen.grid.layout[0]) * 3 // seen.grid.layout[0], seen.grid.layout[1])
    curves = []
    for number, label in enumerate(("Shallow", "Middle", "Deep")):
        chosen = usable & (third == number) & (distances < _RANGE * model.widths)
        if not chosen.any():
            continue
        width = model.widths[third == number].mean()
        bins = (distances[chosen] / width * _BINS / _RANGE).astype(int)
        counts = np.bincount(bins)
        full = counts >= 0.05 * counts.max()
        measured_at, measured = (
            np.bincount(bins, values[chosen])[full] / counts[full] for values in (distances, seen.correlation)
        )
        drawn_at = np.linspace(0, _RANGE * width, 50)
        terms = [
            np.stack([falloff((at / width) ** 2, model.regime.tail)[0], np.ones_like(at)], axis=1)
            for at in (measured_at, drawn_at)
        ]
        curves.append(Curve(label, drawn_at, terms[1] @ nnls(terms[0], measured)[0], measured_at, measured))
    return tuple(curves)
