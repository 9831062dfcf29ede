"""Which voxel values are data: ranges that hot voxels cannot stretch, padding and noise."""

from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array

_SURVEYED = 30_000


@dataclass(frozen=True)
class Window:
    """Values are clipped to `low`..`high`. Those at or below `padding` are not data."""

    low: float
    high: float
    padding: float
    usual_range: float  # from the 0.5th to the 99.5th percentile


def survey(array: Array) -> Array:
    """A fixed scatter of voxels, as float64."""
    if array.size <= _SURVEYED:
        return array.astype(float).ravel()
    places = np.sort(np.random.default_rng(0).integers(array.size, size=_SURVEYED))
    return array[np.unravel_index(places, array.shape)].astype(float)


def find_window(values: Array) -> Window | None:
    """The window of surveyed values; None if they are all alike."""
    values = np.sort(values[np.isfinite(values)])
    if not len(values) or values[0] == values[-1]:
        return None
    padding = -np.inf
    above = values[values > values[0]]
    floor, top = np.quantile(above, (0.005, 0.995))
    # Scanners pad with one value, far below air. A blank background is zero, or air itself.
    if values[0] < -1100 and floor < 0 and floor - values[0] > 0.1 * (top - floor) > 0:
        padding, values = values[0], above
    # An object may fill under 0.5% of a blank volume, so the blank does not count towards the top.
    low, high = (
        np.quantile(values, 0.005),
        top if len(above) < len(values) / 2 else np.quantile(values, 0.995),
    )
    if low == high:
        low, high = values[0], values[-1]
    reach = high - low
    return Window(max(values[0], low - reach / 2), min(values[-1], high + reach), padding, reach)


def noise_deviation(values: Array, indices: Array) -> float:
    """The deviation of white noise near (3, n) i, j, k indices.

    It is read from the product of second differences along the three axes, which anatomy barely reaches.
    """
    orders = np.minimum(np.array(values.shape) - 1, 2)
    corners = np.clip(np.rint(indices[::-1]) - 1, 0, (values.shape - orders - 1)[:, None]).astype(np.intp)
    offsets = np.ravel_multi_index(tuple(np.indices(orders + 1).reshape(3, -1)), values.shape)
    blocks = values.take(offsets[:, None] + np.ravel_multi_index(tuple(corners), values.shape))
    kernel = np.einsum("k,j,i->kji", *([1, -2, 1] if order == 2 else [1, -1] for order in orders)).ravel()
    varied = (kernel @ blocks)[blocks.min(axis=0) < blocks.max(axis=0)]
    if not len(varied):
        return 0.0
    return float(np.median(np.abs(varied)) / (0.6745 * np.linalg.norm(kernel)))
