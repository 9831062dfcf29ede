"""How volumes look in a fusion, in the report and in Slicer: a window that suits each, and its colour."""

from dataclasses import dataclass

import numpy as np

from ImagePoseLib.arrays import Array
from ImagePoseLib.volume import Volume
from MIRegistrationCovarianceLib.image.intensity_range import is_ct
from MIRegistrationCovarianceLib.settings import CT_WINDOWS

# Complementary, so that anatomy of equal brightness in both volumes is grey.
FIXED_COLOUR, MOVING_COLOUR = (0.0, 1.0, 0.0), (1.0, 0.0, 1.0)
_BONE_WINDOW = (-450, 1050)  # Hounsfield units; wider than the one that is matched, to show the outline

_SAMPLES = 60_000
_UPTAKE = ("PT", "NM", "RTDOSE")


@dataclass(frozen=True)
class Appearance:
    """`low` is drawn black and `high` at full brightness. `hot` asks for a hot map over the other in grey."""

    low: float
    high: float
    hot: bool = False


def appearance(volume: Volume, ct_window: str = "full") -> Appearance:
    """The window for a volume's modality, which is guessed from its values if the file does not say."""
    stride = max(round((volume.array.size / _SAMPLES) ** (1 / 3)), 1)
    values = volume.array[::stride, ::stride, ::stride].astype(np.float32).ravel()
    values = values[np.isfinite(values)]
    # Padding, which scanners put at or below the background, would otherwise set the black level.
    shown = values[values > values.min(initial=np.inf)]
    if not len(shown):
        return Appearance(0.0, 1.0)
    low, median, high, peak = np.percentile(shown, (1, 50, 99.5, 99.9)).tolist()
    if is_ct(volume):
        return Appearance(*(_BONE_WINDOW if ct_window == "bone" else CT_WINDOWS["soft-tissue"]))
    if volume.modality in _UPTAKE or (not volume.modality and _looks_like_pet(volume, shown)):
        return Appearance(0.0, high if high > median else peak, hot=True)
    return Appearance(low if low < high else float(values.min()), high)


def hot_colours(brightness: Array) -> Array:
    """(..., 3) RGB from black through red and yellow to white, for values from 0 to 1."""
    return (3 * brightness[..., None] - np.arange(3, dtype=np.float32)).clip(0, 1)


def _looks_like_pet(volume: Volume, values: Array) -> bool:
    """Coarse voxels of fractional uptake."""
    return bool(
        volume.spacing.min() > 2.5 and values.min() >= 0 and (values != np.round(values)).mean() > 0.9
    )
