"""Decorrelation curves, for the user to check a calibration by."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.in_plane.band_matching import BAND_LAGS, band_distances
from FreehandSpeckleTrackingLib.in_plane.banded_least_squares import pair_sums
from FreehandSpeckleTrackingLib.in_plane.motion import InPlaneMotion
from FreehandSpeckleTrackingLib.in_plane.thresholds import BAND_DECAY, DECAY_EXPONENT
from FreehandSpeckleTrackingLib.out_of_plane.joint.model import SpeckleModel, falloff
from FreehandSpeckleTrackingLib.out_of_plane.joint.observations import Observations
from ImagePoseLib.arrays import Array

_BINS = 16
_RANGE = 4.0  # correlation lengths
_DETAIL = 4  # pixels; about the width of what a band holds


@dataclass(frozen=True, eq=False)
class Curve:
    """Correlation against mm, at one depth or one scale: as fitted, and as measured."""

    label: str
    distance_mm: Array
    correlation: Array
    measured_distance_mm: Array
    measured_correlation: Array


def depth_curves(seen: Observations, model: SpeckleModel, steps: Array) -> tuple[Curve, ...]:
    """Of the speckle, from the (tz, tilt, yaw) steps between the frames."""
    from scipy.optimize import nnls  # slow to load, and only calibration needs it

    distances = np.abs(pair_sums(seen.between_keys(steps), seen.lags) @ seen.grid.elevation_basis.T)
    usable = np.isfinite(seen.correlation) & (seen.echo[:, None] > 0.5)
    third = np.repeat(np.arange(seen.grid.layout[0]) * 3 // seen.grid.layout[0], seen.grid.layout[1])
    curves = []
    for number, label in enumerate(("Shallow", "Middle", "Deep")):
        chosen = usable & (third == number) & (distances < _RANGE * model.widths)
        if not chosen.any():
            continue
        width = model.widths[third == number].mean()
        measured_at, measured = _binned(distances[chosen], seen.correlation[chosen], width)
        drawn_at = np.linspace(0, _RANGE * width, 50)
        terms = [
            np.stack([falloff((at / width) ** 2)[0], np.ones_like(at)], axis=1)
            for at in (measured_at, drawn_at)
        ]
        curves.append(Curve(label, drawn_at, terms[1] @ nnls(terms[0], measured)[0], measured_at, measured))
    return tuple(curves)


def band_curves(motion: InPlaneMotion, length: float, advance: Array) -> tuple[Curve, ...]:
    """Of the octave bands, from a band length and each step's advance in mm."""
    distances, curves = np.abs(pair_sums(advance, BAND_LAGS)), []
    # Far pairs that a turn brought close again were not measured as such.
    near = pair_sums(np.abs(advance), BAND_LAGS) < _RANGE * length
    drawn_at = np.linspace(0, _RANGE * length, 50)
    for band, decay in enumerate(BAND_DECAY):
        correlation = motion.bands.correlation[..., band]
        if not (chosen := np.isfinite(correlation) & near).any():
            continue
        measured_at, measured = _binned(distances[chosen], correlation[chosen], length)
        own_length = measured_at.sum() / band_distances(measured[:, None])[:, band].sum()
        drawn = np.exp(-decay * (drawn_at / own_length) ** (1 / DECAY_EXPONENT))
        label = f"Detail of {_DETAIL * 2**band * motion.pixel_size:.2g} mm"
        curves.append(Curve(label, drawn_at, drawn, measured_at, measured))
    return tuple(curves)


def _binned(distances: Array, correlations: Array, width: float) -> list[Array]:
    """The mean distance and correlation of pairs that are about as far apart."""
    bins = (distances / width * _BINS / _RANGE).astype(int)
    counts = np.bincount(bins)
    full = counts >= 0.05 * counts.max()
    return [np.bincount(bins, values)[full] / counts[full] for values in (distances, correlations)]
