"""Which voxel values are data: ranges that hot voxels cannot stretch, padding and noise."""

from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image import thresholds

_SURVEYED = 20_000
_JITTER = np.random.default_rng(0).random(_SURVEYED)


@dataclass(frozen=True)
class IntensityRange:
    """Values are clipped to `low`..`high`. Those at or below `padding` are not data."""

    low: float
    high: float
    padding: float
    usual_range: float  # from the 0.5th to the 99.5th percentile


def find_intensity_range(array: Array) -> IntensityRange | None:
    """None if the array is constant or has no finite values."""
    # The median of three neighbours drops lone outliers, however many there are.
    runs = _survey(array)
    medians = np.maximum(np.minimum(*runs[:2]), np.minimum(np.maximum(*runs[:2]), runs[2]))
    values, raw = np.sort(medians[np.isfinite(medians)]), runs[np.isfinite(runs)]
    if not len(values) or values[0] == values[-1]:
        values = np.sort(raw)
    if not len(values) or values[0] == values[-1]:
        return None
    padding, above = -np.inf, values[values > values[0]]
    floor, top = _usual_limits(above)
    # Scanners pad CT with one value, far below air.
    if (
        values[0] < thresholds.CT_PADDING
        and floor < 0
        and floor - values[0] > thresholds.PADDING_GAP * (top - floor) > 0
    ):
        padding, values, raw = values[0], above, raw[raw > values[0]]
    low, high = _usual_limits(values)
    if len(above) < len(values) / 2:  # a small object in a blank volume
        high = top
    if low == high:
        low, high = values[0], values[-1]
    reach = high - low
    plausible = raw[(raw >= low - reach / 2) & (raw <= high + reach)]
    return IntensityRange(plausible.min(), plausible.max(), padding, reach)


def is_ct(volume: Volume) -> bool:
    """By the modality or, if there is none, by Hounsfield values: from air or lung up to soft tissue."""
    if volume.modality:
        return volume.modality == "CT"
    lowest, highest = (extreme.reduce(volume.array[::2, ::4, ::4], None) for extreme in (np.fmin, np.fmax))
    return bool(lowest <= thresholds.AIR and highest >= 0)


def _survey(array: Array) -> Array:
    """(3, n) float64: a fixed scatter of voxels between their neighbours in the row."""
    places = np.arange(min(array.size, _SURVEYED))
    if array.size > _SURVEYED:
        places = ((places + _JITTER) * (array.size / _SURVEYED)).astype(np.intp)
    rows = places // array.shape[2]
    k, i = rows // array.shape[1], places - rows * array.shape[2]
    j = rows - k * array.shape[1]
    return np.array([array[k, j, (i + shift).clip(0, array.shape[2] - 1)] for shift in (-1, 0, 1)], float)


def _usual_limits(ordered: Array) -> tuple[float, float]:
    outer = len(ordered) // 200
    return ordered[outer], ordered[-1 - outer]


def noise_deviation(values: Array, indices: Array) -> float:
    """The deviation of white noise near (3, n) i, j, k indices.

    It is read from the product of second differences along the three axes, which anatomy barely reaches.
    """
    orders = np.minimum(np.array(values.shape) - 1, 2)
    corners = np.clip(np.rint(indices[::-1]) - 1, 0, (values.shape - orders - 1)[:, None]).astype(np.intp)
    strides = np.array([values[0].size, values.shape[2], 1])
    offsets = strides @ np.indices(orders + 1).reshape(3, -1)
    blocks = values.take(offsets[:, None] + (strides[:, None] * corners).sum(axis=0), mode="wrap")
    kernel = np.einsum("k,j,i->kji", *([1, -2, 1] if order == 2 else [1, -1] for order in orders)).ravel()
    varied = (kernel.astype(np.float32) @ blocks)[blocks.min(axis=0) < blocks.max(axis=0)]
    if not len(varied):
        return 0.0
    return float(np.median(np.abs(varied)) / (0.6745 * np.linalg.norm(kernel)))
