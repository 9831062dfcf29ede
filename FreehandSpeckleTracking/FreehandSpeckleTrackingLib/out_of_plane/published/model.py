"""Calibration: each patch's nominal decorrelation model, from a scan whose poses are known."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.pose_chain import in_space
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.out_of_plane.published import thresholds
from FreehandSpeckleTrackingLib.out_of_plane.published.features import gaussian_length
from FreehandSpeckleTrackingLib.out_of_plane.published.likelihood import Likelihood, fit_likelihood
from FreehandSpeckleTrackingLib.out_of_plane.published.measurements import compression_of, grid_over, measure
from FreehandSpeckleTrackingLib.out_of_plane.published.plane_fit import nan_median, spans_a_plane
from FreehandSpeckleTrackingLib.out_of_plane.published.regression import shipped_regressor
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.runtime.progress import Progress

_LAGS = (1, 2, 3, 4, 5, 6, 8, 11, 15, 20, 28, 40, 56)
_DISTANCE_BINS = np.geomspace(0.01, 10, 40)  # mm
_MOST_FRAMES, _MOST_PAIRS = 300, 1000  # more would only cost time


@dataclass(frozen=True, eq=False)
class PublishedModel:
    """Arrays hold one entry for each of `patches`, the numbers of the grid's calibrated patches."""

    grid: PatchGrid
    patches: Array
    compression: float  # grey levels per unit of ln(intensity)
    features: Array  # (patches, 4): ŵ_a and ŵ_l in pixels, R̂² and Ŝ
    lengths: Array  # ŵ_e in mm
    own_stretch: Array  # mean ln r_e that the regressor gives the calibration scan, whose true r_e is 1
    likelihood: Likelihood

    @property
    def cells(self) -> Array:
        """(patches, 2): each patch's row and column in the grid."""
        return np.column_stack(np.divmod(self.patches, self.grid.layout[1]))

    def stretch(self, features: Array) -> Array:
        """r_e for (frames, patches, 4) features."""
        return np.exp(shipped_regressor().predict(np.log(features / self.features)) - self.own_stretch)

    def to_dict(self) -> dict[str, Any]:
        """All but the region, which the calibration stores."""
        arrays = {name: getattr(self, name) for name in ("patches", "features", "lengths", "own_stretch")}
        grid = {"size": self.grid.size, "layout": self.grid.layout}
        return arrays | {"grid": grid, "compression": self.compression, "likelihood": asdict(self.likelihood)}

    @classmethod
    def from_dict(cls, content: dict[str, Any], region: Region) -> "PublishedModel":
        return cls(
            PatchGrid(region, tuple(content["grid"]["size"]), tuple(content["grid"]["layout"])),
            np.array(content["patches"]),
            content["compression"],
            np.array(content["features"]),
            np.array(content["lengths"]),
            np.array(content["own_stretch"]),
            Likelihood(**{name: np.array(values) for name, values in content["likelihood"].items()}),
        )


def fit_model(
    sweep: Sweep,
    region: Region,
    poses: Array,
    frames: Array,
    in_plane: Array,
    progress: Progress | None = None,
    first_lag: int = 1,
) -> PublishedModel:
    """From some `frames` of a sweep and the (frames - 1, 3) in-plane steps that their images show.

    `poses` has a 4x4 for each frame of the sweep, NaN where unknown.
    """
    first = max(len(frames) - _MOST_FRAMES, 0) // 2
    frames, in_plane = frames[first : first + _MOST_FRAMES], in_plane[first : first + _MOST_FRAMES - 1]
    grid = grid_over(region)
    compression = compression_of(sweep, grid)
    measured = measure(
        sweep,
        frames,
        grid,
        compression,
        in_plane,
        _LAGS,
        down_to=thresholds.CALIBRATED_DOWN_TO,
        first_lag=first_lag,
        progress=progress,
    )
    distances, correlations = _known_pairs(grid, poses[frames], measured.correlations)
    lengths = gaussian_length(*_mean_curves(distances, correlations))
    scaled = distances / lengths
    # The curve must be seen both near its top and well on its way down.
    near = (scaled < thresholds.NEAR_PAIR[0]) & (correlations > thresholds.NEAR_PAIR[1])
    far = (scaled > thresholds.FAR_PAIR[0]) & (correlations < thresholds.FAR_PAIR[1])
    patches = np.flatnonzero(
        (near.sum(axis=0) >= thresholds.FEWEST_PAIRS) & (far.sum(axis=0) >= thresholds.FEWEST_PAIRS / 2)
    )
    if not spans_a_plane(grid.centres_mm[patches]):
        raise InputError(
            "Too little of the calibration scan shows speckle that changes gradually from frame to frame. "
            "Record at least 50 frames over 5 mm or more, in steps well under the beam's thickness."
        )
    scaled = np.where(scaled < thresholds.FITTED_LENGTHS, scaled, np.nan)[:, patches]
    useful = np.flatnonzero(np.isfinite(scaled).any(axis=1))
    useful = np.random.default_rng(0).permutation(useful)[:_MOST_PAIRS]
    likelihood = fit_likelihood(scaled[useful], correlations[useful][:, patches])
    features = measured.features[:, patches].astype(float)
    nominal = nan_median(features, axis=0)
    own_stretch = np.nanmean(shipped_regressor().predict(np.log(features / nominal)), axis=0)
    return PublishedModel(grid, patches, compression, nominal, lengths[patches], own_stretch, likelihood)


def _known_pairs(grid: PatchGrid, poses: Array, correlations: Array) -> tuple[Array, Array]:
    """(pairs, patches) elevational distances and correlations; NaN in both if either is unknown."""
    centres = transform_points(poses, in_space(grid.centres_mm))
    distances = np.full(correlations.shape, np.nan)
    for row, lag in enumerate(_LAGS[: len(correlations)]):
        distances[row, :-lag] = np.abs((centres[lag:] - centres[:-lag]) @ poses[:-lag, :3, 2:3])[..., 0]
    known = np.isfinite(distances) & (correlations < thresholds.REPEAT)
    return tuple(
        np.where(known, values, np.nan).reshape(-1, len(grid)) for values in (distances, correlations)
    )  # type: ignore[return-value]


def _mean_curves(distances: Array, correlations: Array) -> tuple[Array, Array]:
    """(patches, bins) mean distance and correlation of pairs that are about as far apart."""
    known = np.isfinite(distances)
    shape = (distances.shape[1], len(_DISTANCE_BINS) + 1)
    bins = np.nonzero(known)[1] * shape[1] + np.digitize(distances[known], _DISTANCE_BINS)
    count, distance, correlation = (
        np.bincount(bins, weights, shape[0] * shape[1]).reshape(shape)
        for weights in (None, distances[known], correlations[known])
    )
    count = np.where(count >= thresholds.FEWEST_IN_BIN, count, np.nan)
    return distance / count, correlation / count
