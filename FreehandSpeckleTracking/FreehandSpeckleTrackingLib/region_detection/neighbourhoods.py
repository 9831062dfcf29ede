"""Quick filters over each pixel's neighbours."""

import numpy as np

from ImagePoseLib.arrays import Array


def window_count(mask: Array, radius: int) -> Array:
    """True pixels in the square around each pixel, for radii up to 7. Far faster than a general filter."""
    counts = np.pad(mask.astype(np.uint8), radius, mode="edge")
    for _ in range(2):
        length = len(counts) - 2 * radius
        total = counts[:length].copy(order="K")
        for shift in range(1, 2 * radius + 1):
            total += counts[shift : shift + length]
        counts = total.T
    return counts


def fills(mask: Array, radius: int, share: float) -> Array:
    """Where more than `share` of the square around a pixel is True."""
    return window_count(mask, radius) > int(share * (2 * radius + 1) ** 2)


def near(mask: Array, radius: int) -> Array:
    return window_count(mask, radius) > 0


def either_side(image: Array, distance: int) -> tuple[Array, Array]:
    """The pixels `distance` to the left and to the right of each."""
    padded = np.pad(image, ((0, 0), (distance, distance)), mode="edge")
    return padded[:, : -2 * distance], padded[:, 2 * distance :]
