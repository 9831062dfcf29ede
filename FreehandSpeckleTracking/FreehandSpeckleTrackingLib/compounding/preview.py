"""A coarse volume that grows frame by frame while a sweep is being recorded."""

import numpy as np

from FreehandSpeckleTrackingLib.compounding.grid import bin_size
from FreehandSpeckleTrackingLib.geometry.pose_chain import pivot_of
from FreehandSpeckleTrackingLib.geometry.region import Region
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume

_WIDEST = 128  # voxels across a frame
_GROWTH = np.array([32, 8, 8])  # voxels added at a time along k, j and i, so that the size seldom changes
_MOST_VOXELS = 2_000_000  # a larger volume gets coarser


class GrowingVolume:
    """Frames stacked in parallel, each with its middle at its pose. For guidance, not for measuring.

    Parameters
    ----------
    region : Region
        The part of each frame to show, such as the calibration's.

    Examples
    --------
    >>> growing = GrowingVolume(Region((40, 60), (0.2, 0.2), (0, 0, 60, 40)))
    >>> growing.add(np.full((40, 60), 90, np.uint8), np.eye(4))
    >>> int(growing.volume().array.max())
    90
    """

    def __init__(self, region: Region) -> None:
        self._region, self._pivot = region, pivot_of(region.outline)
        self._stride = bin_size(region, np.full(2, np.ptp(region.outline, axis=0).max() / _WIDEST))
        self._spacing = np.array([*self._stride * region.spacing, (self._stride * region.spacing).max()])
        self._origin = np.array([*np.multiply(region.box[:2], region.spacing), 0.0])  # mm, of the first voxel
        self._corner = self._origin.copy()
        self._array = np.zeros((1, 1, 1), np.uint8)
        self._latest_z: float | None = None

    def add(self, frame: Array, pose: Array) -> None:
        """Show a grey or colour `frame` at its (4, 4) `pose` and back to the frame before; NaN is a gap."""
        corner = self._corner + transform_points(pose, self._pivot) - self._pivot
        if not np.isfinite(corner).all():
            self._latest_z = None
            return
        grey = (frame if frame.ndim == 2 else frame[..., 1])[self._region.crop]
        self._array = self._array.astype(grey.dtype, copy=False)
        while True:
            pixels = np.s_[:: self._stride[1], :: self._stride[0]]
            start = np.rint((corner - self._origin) / self._spacing)[::-1]
            lacking = np.maximum([-start, start + grey[pixels][None].shape - self._array.shape], 0)
            padding = np.ceil(lacking / _GROWTH) * _GROWTH
            if np.prod(padding.sum(axis=0) + self._array.shape) <= _MOST_VOXELS:
                break
            self._array, self._stride = self._array[::2, ::2, ::2], 2 * self._stride
            self._spacing = 2 * self._spacing
        if padding.any():
            self._array = np.pad(self._array, padding.T.astype(int))
            self._origin = self._origin - padding[0, ::-1] * self._spacing
        k, j, i = (start + padding[0]).astype(int)
        since = k if self._latest_z is None else round((self._latest_z - self._origin[2]) / self._spacing[2])
        low, high = sorted((k, since + int(np.sign(k - since))))
        image = grey[pixels] * self._region.mask[self._region.crop][pixels]
        self._array[max(low, 0) : high + 1, j : j + image.shape[0], i : i + image.shape[1]] = image
        self._latest_z = corner[2]

    def volume(self) -> Volume:
        """A copy of the volume so far, in the space that the poses map to."""
        ijk_to_world = np.diag([*self._spacing, 1.0])
        ijk_to_world[:3, 3] = self._origin
        return Volume(self._array.copy(), ijk_to_world, modality="US")
