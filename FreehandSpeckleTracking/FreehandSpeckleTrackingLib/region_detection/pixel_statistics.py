"""What each pixel does over a few distinct frames spread through a sweep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from FreehandSpeckleTrackingLib.region_detection import thresholds
from ImagePoseLib.arrays import Array

Grey = Callable[[int], Array]  # gives a frame by its index

_SPARSE_SIDE = 40  # pixels of each frame that are read, each way


@dataclass(frozen=True, eq=False)
class SparseFrames:
    """A coarse lattice of the `pixels` of each frame that does not repeat the last, and their `indices`."""

    pixels: Array
    indices: Array

    @classmethod
    def read(cls, grey: Grey, count: int, crop: tuple[slice, slice]) -> "SparseFrames":
        down, across = (max(side // _SPARSE_SIDE, 1) for side in grey(0)[crop].shape)
        pixels = np.array([grey(index)[crop][::down, ::across] for index in range(count)])
        # A repeated frame may still differ in its clock.
        changed = (pixels[1:] != pixels[:-1]).mean(axis=(1, 2))
        least = max(thresholds.REPEAT_SHARE, thresholds.REPEAT_OF_MOST * changed.max(initial=0))
        fresh = np.r_[True, changed > least]
        return cls(pixels[fresh], np.flatnonzero(fresh))


@dataclass(frozen=True, eq=False)
class PixelStatistics:
    """`frames` (m, rows, cols) are the sweep's frames `indices`, which `to_bytes` has scaled to 0 to 255."""

    frames: Array
    indices: Array
    to_bytes: Callable[[Array], Array]

    @classmethod
    def sample(cls, grey: Grey, distinct: Array) -> "PixelStatistics":
        places = np.linspace(0, len(distinct) - 1, thresholds.STUDIED_FRAMES).round().astype(int)
        indices = np.unique(distinct[places])
        frames = np.stack([grey(index) for index in indices])
        to_bytes = _byte_scale(frames)
        return cls(to_bytes(frames), indices, to_bytes)

    def cropped(self, crop: tuple[slice, slice]) -> "PixelStatistics":
        frames = self.frames[:, crop[0], crop[1]]
        return (
            self
            if frames.shape == self.frames.shape
            else PixelStatistics(frames, self.indices, self.to_bytes)
        )

    @cached_property
    def low(self) -> Array:
        return self.frames.min(axis=0)

    @cached_property
    def high(self) -> Array:
        return self.frames.max(axis=0)

    @cached_property
    def span(self) -> Array:
        return self.high - self.low

    @cached_property
    def mean(self) -> Array:
        return self.frames.sum(axis=0, dtype=np.uint16) / np.float32(len(self.frames))

    @cached_property
    def background(self) -> int:
        """The commonest level among the pixels that change least."""
        span, mean = self.span[::3, ::3], self.mean[::3, ::3]
        return int(np.bincount(mean[span <= np.percentile(span, 5)].round().astype(int)).argmax())


def _byte_scale(frames: Array) -> Callable[[Array], Array]:
    if frames.dtype == np.uint8:
        return np.asarray
    # Not the maximum: captions may be far brighter than 12-bit echoes in a 16-bit file.
    low, high = np.percentile(frames[::2, ::6, ::6].astype(float), (0, 98)).tolist()
    high = min(float(frames.max()), low + 2 * (high - low)) if high > low else float(frames.max())
    scale = 255 / (high - low) if high > low else 0.0
    return lambda values: np.clip((values.astype(np.float32) - low) * scale + 0.5, 0, 255).astype(np.uint8)
