"""What one frame says about its medium: two correlation lengths and two moments for each patch."""

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from ImagePoseLib.arrays import Array

FEATURE_NAMES = ("axial length", "lateral length", "squared signal to noise", "skewness")


def gaussian_length(distances: Array, correlations: Array) -> Array:
    """The w of exp(-δ² / 2w²), by least squares in ρ to first order, over the last axis.

    Distances rise along that axis. The curve is followed to its first low point; NaN is skipped.
    """
    low = correlations < thresholds.FITTED_DOWN_TO
    used = (np.cumsum(low, axis=-1) - low == 0) & np.isfinite(correlations)
    rho = np.where(used, np.clip(correlations, 0.05, 0.9999), 1)
    weighted = np.where(used, np.square(rho * distances), 0)
    with np.errstate(invalid="ignore"):
        return np.sqrt(np.nansum(weighted * distances**2, axis=-1) / (weighted * -2 * np.log(rho)).sum(-1))


def patch_features(intensity: Array) -> Array:
    """(..., 4) `FEATURE_NAMES` of (..., rows, cols) patches, with lengths in pixels; NaN if flat."""
    mean = intensity.mean(axis=(-2, -1), keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        centred = intensity / mean - 1
        squares = centred * centred
        variance = squares.mean(axis=(-2, -1))
        skewness = np.maximum(
            (squares * centred).mean(axis=(-2, -1)) / variance**1.5, thresholds.LEAST_SKEWNESS
        )
        lengths = [_length_along_rows(patches) for patches in (centred, centred.swapaxes(-2, -1))]
        features = np.stack([*lengths, 1 / variance, skewness], axis=-1)
    return np.where(variance[..., None] > 1e-6, features, np.nan)


def _length_along_rows(centred: Array) -> Array:
    # Each lag's sum of products is one diagonal of the rows' Gram matrix.
    size = centred.shape[-2]
    gram = centred @ centred.swapaxes(-2, -1)
    lags = np.arange(1, size // 2 + 1)
    products = np.stack([np.trace(gram, lag, -2, -1) for lag in lags], axis=-1)
    energy = np.cumsum(np.diagonal(gram, 0, -2, -1), axis=-1)
    scale = np.sqrt(energy[..., size - 1 - lags] * (energy[..., -1:] - energy[..., lags - 1]))
    return gaussian_length(lags.astype(np.float32), products / scale)
