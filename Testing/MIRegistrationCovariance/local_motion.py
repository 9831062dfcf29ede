"""Volumes in which one region has moved by a known amount."""

import numpy as np
from scipy import ndimage

from ImagePoseLib import Volume
from ImagePoseLib.rigid import transform_points

# The share of the region's shift at each distance from its centre, in radii.
PROFILES = {
    "solid": lambda distance: np.clip(3.5 - 2.5 * distance, 0, 1),
    "cut out": lambda distance: 1.0 * (distance < 1),
    "bell": lambda distance: np.exp(-np.log(2) * distance**2) * (distance < 3),
}


def with_moved_region(volume, centre, shift, radius=15.0, profile="solid"):
    """The changed volume, and a function that gives, at its points, the shift to their old places."""

    def shifts(points):
        return PROFILES[profile](np.linalg.norm(points - centre, axis=1) / radius)[:, None] * shift

    to_indices, array = np.linalg.inv(volume.ijk_to_ras), volume.array.astype(np.float32)
    middle, reach = transform_points(to_indices, centre), 3 * radius / volume.spacing
    box = tuple(map(slice, *np.clip([middle - reach, middle + reach], 0, volume.size).astype(int)[:, ::-1]))
    indices = np.mgrid[box].reshape(3, -1)[::-1].T
    points = transform_points(volume.ijk_to_ras, indices)
    sources = transform_points(to_indices, points + shifts(points))
    array[box] = ndimage.map_coordinates(array, sources.T[::-1], order=1, mode="nearest").reshape(
        array[box].shape
    )
    return Volume(array, volume.ijk_to_ras), shifts
