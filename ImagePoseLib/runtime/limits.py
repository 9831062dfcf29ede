"""Sizes past which input is refused before anything is allocated."""

import math
from collections.abc import Iterable

from ImagePoseLib.errors import InputError

MAX_FOLDER_FILES = 50_000
MAX_FRAMES = 20_000
MAX_SWEEP_PIXELS = 8_000_000_000
MAX_INPUT_VOXELS = 2_000_000_000
MAX_OUTPUT_VOXELS = 500_000_000


def require_within(what: str, shape: Iterable[float], limit: int, advice: str = "") -> None:
    """Refuse an array of this shape if it has more than `limit` elements, called `what`."""
    count = math.prod(float(length) for length in shape)
    if not count <= limit:
        raise InputError(f"{count:,.0f} {what} are more than the limit of {limit:,}. {advice}".strip())
