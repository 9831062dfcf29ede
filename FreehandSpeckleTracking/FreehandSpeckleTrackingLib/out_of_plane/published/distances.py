"""From correlations to signed distances between mini-frames, adapted to the medium: equation (1)."""

from dataclasses import dataclass, fields

import numpy as np

from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.published.measurements import Measurements
from FreehandSpeckleTrackingLib.out_of_plane.published.model import PublishedModel
from FreehandSpeckleTrackingLib.out_of_plane.published.ordering import step_directions
from FreehandSpeckleTrackingLib.out_of_plane.published.plane_fit import nan_median
from ImagePoseLib.arrays import Array


@dataclass(frozen=True, eq=False)
class Distances:
    """Arrays over pairs. Every consecutive pair has a value, so that the frames are always connected:
    a patch that measured nothing takes the median step of those that did, with a wide variance."""

    mean: Array  # mm, signed by the frame order
    variance: Array
    stretch: Array  # r_e
    candidates: Array  # shorter than r_e ŵ_e
    deterministic: Array  # (1, frames, patches): consecutive distances read off the mean curve
    measured: Array  # (1, frames, patches): consecutive pairs that have a value of their own

    def of_patches(self, patches: slice | Array) -> "Distances":
        return Distances(*(getattr(self, field.name)[..., patches] for field in fields(self)))


def pair_distances(model: PublishedModel, measured: Measurements, *, adapt: bool = True) -> Distances:
    """For the model's patches, from measurements at lags 1, 2, 3 and so on."""
    correlations = measured.correlations[..., model.patches]
    own = model.stretch(measured.features[:, model.patches]) if adapt else np.ones(correlations.shape[1:])
    own = own.astype(np.float32)  # arrays over pairs are the largest that the methods hold
    stretch = np.sqrt(own * at_second_frame(own, len(correlations)))
    nominal, deviation = model.likelihood.estimate(correlations)
    scale = stretch * np.float32(model.lengths)
    mean, variance = nominal * scale, np.square(deviation * scale)
    deterministic = model.likelihood.invert_curve(correlations[:1]) * scale[:1]

    seen = correlations[:1] > thresholds.CHANCE
    for steps in (mean[:1], deterministic):
        steps[~seen] = np.nan
        steps[...] = np.where(seen, steps, _typical_steps(steps[0])[:, None])
    variance[:1] = np.where(seen, variance[:1], model.lengths**2)

    directions = step_directions(correlations, model.cells)
    deterministic[0, :-1] *= directions
    # The small constant orders frames whose distance is zero.
    rough = np.cumsum(np.vstack([np.zeros(len(model.patches)), directions * (mean[0, :-1] + 1e-9)]), axis=0)
    mean *= np.where(at_second_frame(rough, len(mean)) < rough, -1, 1)
    return Distances(
        mean, variance, stretch, (nominal < 1) & (correlations > thresholds.CHANCE), deterministic, seen
    )


def at_second_frame(values: Array, lags: int) -> Array:
    """(lags, frames, patches): a (frames, patches) array at the later frame of each pair."""
    return values[np.minimum(np.arange(1, lags + 1)[:, None] + np.arange(len(values)), len(values) - 1)]


def _typical_steps(steps: Array) -> Array:
    """Each step's median over the patches, or that of the steps around it where no patch saw it."""
    typical = nan_median(steps, axis=1)
    known = np.flatnonzero(np.isfinite(typical))
    return np.interp(np.arange(len(steps)), known, typical[known]) if len(known) else np.zeros(len(steps))
