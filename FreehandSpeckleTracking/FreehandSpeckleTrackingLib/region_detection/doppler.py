"""Colour overlays, such as Doppler, on frames that are grey or have one tint."""

import numpy as np

from FreehandSpeckleTrackingLib.region_detection import thresholds
from FreehandSpeckleTrackingLib.region_detection.neighbourhoods import near
from ImagePoseLib.arrays import Array

_STRIDE = 4  # pixels between those that are tested first


class ColourFinder:
    def __init__(self, frames: Array, inside: Array) -> None:
        """Only colour `inside` counts, so that logos beside the image cost nothing."""
        self._inside = inside[::_STRIDE, ::_STRIDE]
        pixels = frames[:: max(1, len(frames) // 4), ::8, ::8, :3][:, inside[::8, ::8]]
        pixels = pixels.reshape(-1, 3).astype(np.float32)
        pixels = pixels[np.isfinite(pixels).all(axis=1)]
        white = 255 if frames.dtype == np.uint8 else pixels.max(initial=0)
        lit = pixels[pixels[:, 1] > 0.1 * white]
        self._tint = np.median(lit / lit[:, 1:2], axis=0) if len(lit) else np.ones(3, np.float32)
        self._threshold = thresholds.COLOURFUL * white

    def mask(self, frame: Array) -> Array | None:
        """The overlay and its blurred rim, or None if the frame has none."""
        coarse = self._is_coloured(frame[::_STRIDE, ::_STRIDE]) & self._inside
        if not coarse.any():
            return None
        rows, cols = (np.flatnonzero(coarse.any(axis=axis)) * _STRIDE for axis in (1, 0))
        around = tuple(slice(max(0, at[0] - 3 * _STRIDE), at[-1] + 3 * _STRIDE) for at in (rows, cols))
        mask = np.zeros(frame.shape[:2], bool)
        mask[around] = near(self._is_coloured(frame[around]), 2)
        return mask

    def _is_coloured(self, pixels: Array) -> Array:
        green = pixels[..., 1].astype(np.float32)
        red, blue = (np.abs(pixels[..., channel] - green * self._tint[channel]) for channel in (0, 2))
        return np.maximum(red, blue) > self._threshold
