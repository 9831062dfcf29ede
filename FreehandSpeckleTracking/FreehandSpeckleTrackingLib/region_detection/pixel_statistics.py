"""What each pixel does over a few frames spread through a sweep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ImagePoseLib.arrays import Array

_SAMPLES = 20


@dataclass(frozen=True, eq=False)
class History:
    """`frames` (m, rows, cols) are the sweep's frames `indices` on a scale of 0 to 255, without repeats."""

    frames: Array
    indices: Array
    to_bytes: Callable[[Array], Array]

    @classmethod
    def sample(cls, grey: Callable[[int], Array], count: int) -> "History":
        indices = np.unique(np.linspace(0, count - 1, _SAMPLES).round().astype(int))
        frames = np.stack([grey(index) for index in indices])
        to_bytes = _byte_scale(frames)
        frames = to_bytes(frames)
        # A repeated frame may still differ in its clock.
        changed = (frames[1:, ::3, ::3] != frames[:-1, ::3, ::3]).mean(axis=(1, 2))
        fresh = np.r_[True, changed > max(0.005, 0.1 * changed.max(initial=0))]
        return cls(frames[fresh], indices[fresh], to_bytes)

    def cropped(self, crop: tuple[slice, slice]) -> "History":
        return History(self.frames[:, crop[0], crop[1]], self.indices, self.to_bytes)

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
