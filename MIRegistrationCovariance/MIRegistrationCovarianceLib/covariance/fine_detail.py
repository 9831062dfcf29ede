"""Both images on one grid, reduced to their fine detail."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from ImagePoseLib.arrays import Array
from MIRegistrationCovarianceLib.covariance import thresholds
from MIRegistrationCovarianceLib.image.grid import Grid, apply_operators
from MIRegistrationCovarianceLib.image.interpolation import map_points
from MIRegistrationCovarianceLib.image.prepared import PreparedImage

_TONES = 32  # bins of the curve that predicts one image's grey values from the other's
_TONE_STEPS = 8  # table entries in each bin
_TONE_STRIDE = 7  # every so many voxels are enough to fit it
_COARSENINGS = np.geomspace(1, 1e4, 200)


@dataclass(frozen=True, eq=False)
class Detail:
    """High-pass images on the common grid, which are zero where `valid` is false."""

    sampled: Array  # (channels, k, j, i)
    interpolated: Array  # (channels, k, j, i)
    valid: Array  # where both images have data
    dark: Array  # where both are as dark as air


class CommonGrid:
    """The sampled image's grid, at a resolution that both images have and with few enough voxels.

    It is coarser for a pair with speckle, which would otherwise be all the detail.
    """

    def __init__(
        self,
        images: tuple[PreparedImage, PreparedImage],
        sampled_to_interpolated: Array,
        *,
        has_speckle: bool = False,
    ) -> None:
        self._images = images
        most_voxels, self._blur = thresholds.SPECKLED_GRID if has_speckle else thresholds.USUAL_GRID
        sampled, interpolated = (image.grid for image in images)
        theirs = interpolated.resolution_along((sampled_to_interpolated @ sampled.to_ras)[:3, :3])
        self.grid = sampled.smoothed(
            _affordable(sampled, np.maximum(sampled.resolution, theirs), most_voxels)
        )
        their_axes = (np.linalg.inv(sampled_to_interpolated) @ interpolated.to_ras)[:3, :3]
        self._partner = interpolated.smoothed(self.grid.resolution_along(their_axes))
        self._partner_image = sitk.GetImageFromArray(self._partner.values, isVector=False)
        self._predictor: int | None = None

    def detail(self, sampled_to_interpolated: Array, echoes: bool = False) -> Detail:
        """The two images' detail at a pose.

        One image gets a second channel: the other's grey values as it predicts them. That serves contrasts
        in which a brighter tissue is sometimes brighter and sometimes darker. The first pose decides which.
        If the sampled image shows the other's edges as `echoes`, the channel is the size of that gradient.
        """
        points = map_points(sampled_to_interpolated, self._points)
        valid = self._own_data & self._images[1].allows(points, self._partner, 0, thresholds.LEAST_COVERAGE)
        valid = valid.reshape(self.grid.values.shape)
        images = self.grid.values, self._resampled(sampled_to_interpolated)
        channels = [images[0]], [images[1]]
        if echoes:
            channels[1].append(np.linalg.norm(np.gradient(images[1]), axis=0))
        elif len(some := np.flatnonzero(valid)[::_TONE_STRIDE]):
            first, second = (image.take(some) for image in images)
            fitted = _tone_curve(first, second), _tone_curve(second, first)
            if self._predictor is None:
                self._predictor = int(fitted[1][1] > fitted[0][1])
            curve = fitted[self._predictor][0]
            channels[self._predictor].append(curve.take(_tone_index(images[self._predictor], len(curve))))
        weights, blur = valid.astype(np.float32), gaussian_operators(valid.shape, self._blur)
        share = weights / (apply_operators(weights, blur) + np.finfo(np.float32).tiny)
        sampled, interpolated = (
            np.array([one * weights - apply_operators(one * weights, blur) * share for one in of_image])
            for of_image in channels
        )
        return Detail(sampled, interpolated, valid, np.maximum(*images) < thresholds.DARK)

    @cached_property
    def _points(self) -> Array:
        indices = np.indices(self.grid.values.shape, np.float32).reshape(3, -1)[::-1]
        return map_points(self.grid.to_ras, np.ascontiguousarray(indices))

    @cached_property
    def _own_data(self) -> Array:
        return self._images[0].allows(self._points, self.grid, -0.5, thresholds.LEAST_COVERAGE)

    def _resampled(self, sampled_to_interpolated: Array) -> Array:
        matrix = self._partner.from_ras @ sampled_to_interpolated @ self.grid.to_ras
        transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
        image = sitk.Resample(
            self._partner_image,
            self.grid.size.tolist(),
            transform,
            sitk.sitkLinear,
            useNearestNeighborExtrapolator=True,
        )
        return sitk.GetArrayFromImage(image)


def gaussian_operators(shape: tuple[int, ...], deviation: float) -> tuple[Array, ...]:
    """For `apply_operators`: Gaussian weights along i, j and k, which are one at the centre."""
    offsets = (np.arange(length) - np.arange(length)[:, None] for length in shape[::-1])
    return tuple(
        (np.exp(-np.square(along / deviation) / 2) * (np.abs(along) <= 2.5 * deviation)).astype(np.float32)
        for along in offsets
    )


def _affordable(grid: Grid, resolution: Array, most_voxels: int) -> Array:
    """The finest resolution from this one on (mm²) whose voxels are few enough and nearly cubes."""
    least = resolution.max() / thresholds.MOST_ELONGATION**2
    tried = np.maximum(resolution, least * _COARSENINGS[:, None])
    steps = np.maximum(1.5 * np.sqrt(tried - grid.blur), grid.spacing)  # as `Grid.smoothed` thins
    counts = (grid.size * grid.spacing / steps).prod(axis=1)
    return tried[np.argmax(counts <= max(most_voxels, counts[-1]))]


def _tone_index(values: Array, count: int) -> Array:
    return (values * np.float32(count - 0.01)).astype(np.intp).clip(0, count - 1)


def _tone_curve(source: Array, target: Array) -> tuple[Array, float]:
    """A table of the mean target value by source value, and the share of the variance that it explains."""
    tones = _tone_index(source, _TONES)
    (pooling,) = gaussian_operators((_TONES,), 1.0)
    counts = pooling @ np.bincount(tones, minlength=_TONES)
    means = (pooling @ np.bincount(tones, target, _TONES))[counts > 0] / counts[counts > 0]
    places = (np.arange(_TONES * _TONE_STEPS) + 0.5) / _TONE_STEPS - 0.5
    curve = np.interp(places, np.flatnonzero(counts > 0), means).astype(np.float32)
    unexplained = (target - curve.take(_tone_index(source, len(curve)))).var()
    return curve, float(1 - unexplained / (target.var() + np.finfo(np.float32).tiny))
