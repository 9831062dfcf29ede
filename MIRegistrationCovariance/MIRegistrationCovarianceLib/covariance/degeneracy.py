"""Motions that the images barely resist, and their names."""

import numpy as np
from scipy.linalg import eigh

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.metric.mutual_information import Fit
from MIRegistrationCovarianceLib.transform.parameters import FITTED
from MIRegistrationCovarianceLib.transform.pose import SCALE_LIMITS

_KINDS = ("translation along", "rotation about", "scale along")
_AXES = ("left-right (x)", "anterior-posterior (y)", "superior-inferior (z)")


def loose_motions(fit: Fit, curvature: Array) -> Array:
    """(dof, m) steps of 1 mm RMS that cost almost no information."""
    hessians, motions = eigh(curvature, _fair_metric(fit))
    least = thresholds.LEAST_CURVATURE * hessians[-1]
    # If one motion is loose, those nearly as loose are counted with it.
    return motions[:, hessians < (2 * least if hessians[0] < least else least)]


def uncertain_motions(fit: Fit, covariance: Array, deviation: float) -> Array:
    """(dof, m) steps of 1 mm RMS whose standard deviation is over `deviation` mm."""
    metric = _fair_metric(fit)
    variances, motions = eigh(metric @ covariance @ metric, metric)
    return motions[:, variances > deviation**2]


def name_motions(fit: Fit, motions: Array) -> list[str]:
    """The steps that carry most of these motions, and any scale that ran into its limit."""
    shares = np.diag(_fair_metric(fit)) * np.square(motions).sum(axis=1)
    if fit.objective.dof == 9:
        shares[6:][np.isclose(fit.pose.scales[:, None], SCALE_LIMITS).any(axis=1)] = 1
    named = np.compress(
        (shares > 0) & (shares >= min(thresholds.NAMED_SHARE, shares.max())), FITTED[fit.objective.dof]
    )
    return [f"{_KINDS[step // 3]} the {_AXES[step % 3]} axis" for step in named]


def _fair_metric(fit: Fit) -> Array:
    """A scale is judged by what it does across the widest side, not across a slab's thickness."""
    metric, scales = fit.step_metric.copy(), np.arange(6, fit.objective.dof)
    metric[scales, scales] = np.maximum(
        metric[scales, scales], thresholds.LEAST_SCALE_LEVER * metric[scales, scales].max(initial=0)
    )
    return metric
