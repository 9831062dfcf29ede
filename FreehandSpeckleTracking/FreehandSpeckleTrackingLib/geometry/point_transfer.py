"""Where a point of the anatomy goes when the frames that show it are given other poses."""

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points


def transfer_point(point: Array, old: Array, new: Array) -> Array | None:
    """The new place of a point, or None if no frame that has both poses shows it.

    `old` and `new` are (n, 4, 4), from each frame's (column, row, mm off its plane) to the world, and NaN
    where a frame has no pose. A point between two frames keeps its share of the way from one to the other.
    """
    local = transform_points(np.linalg.inv(old), point[None])[:, 0]
    heights = local[:, 2].copy()
    local[:, 2] = 0
    moved = np.einsum("nij,nj->ni", new[:, :3, :3], local) + new[:, :3, 3]
    before, after = heights[:-1], heights[1:]
    pairs = np.flatnonzero((before * after <= 0) & (before != after))
    if len(pairs):
        share = (before[pairs] / (before[pairs] - after[pairs]))[:, None]
        places = (1 - share) * moved[pairs] + share * moved[pairs + 1]
    else:  # the first and the last frame fill up to one step beyond their planes
        nearest = int(np.nanargmin(np.abs(heights)))
        step = np.nanmax(np.abs(after - before), initial=0)
        places = moved[[nearest] if abs(heights[nearest]) <= step else []]
    places = places[np.isfinite(places).all(axis=1)]
    # A probe that went back and forth saw the point more than once.
    return np.median(places, axis=0) if len(places) else None
