"""Points that stand for a structure, at which its error is reported and held to the tolerance."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.volume import Volume

_POINTS = 200
_CANDIDATES = 5000


def points_over(mask: Volume) -> Array:
    """(m, 3) RAS points spread evenly through a mask, out to its surface, where rigid errors are largest."""
    voxels = np.flatnonzero(mask.array)
    voxels = np.random.default_rng(0).choice(voxels, min(len(voxels), _CANDIDATES), replace=False)
    indices = np.column_stack(np.unravel_index(voxels, mask.array.shape)[::-1])
    points = transform_points(mask.ijk_to_ras, indices)
    distances = np.square(points - points.mean(axis=0)).sum(axis=1)
    chosen = []
    for _ in range(min(_POINTS, len(points))):  # each is the farthest from those before it
        chosen.append(distances.argmax())
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(axis=1))
    return points[chosen]


def distinct_names(names: list[str]) -> list[str]:
    """With a number on each repeat, so that no structure is lost to another of its name."""
    return [
        f"{name} ({names[:place].count(name) + 1})" if name in names[:place] else name
        for place, name in enumerate(names)
    ]
