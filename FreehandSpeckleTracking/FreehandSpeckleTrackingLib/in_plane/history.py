"""Bookkeeping for a pass that compares each new frame with earlier ones."""

from collections.abc import Sequence

import numpy as np

from ImagePoseLib.arrays import Array


class History:
    """A ring buffer of the last `capacity` arrays of a series, indexed by their numbers in the series."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.count = capacity, 0
        self.buffer = np.empty(0)

    def extend(self, arrays: Array | list[Array]) -> None:
        if not self.count:
            self.buffer = np.zeros((self.capacity, *arrays[0].shape), arrays[0].dtype)
        for array in arrays:
            self.buffer[self.count % self.capacity] = array
            self.count += 1

    def slots(self, numbers: Array) -> Array:
        return numbers % self.capacity

    def __getitem__(self, numbers: Array) -> Array:
        return self.buffer[self.slots(numbers)]


def by_first_frame(values: Array, lags: Sequence[int] | Array) -> Array:
    """`[second frame, lag, ...]` values of pairs as `[first frame, lag, ...]`; NaN past the last frame."""
    turned = np.full((max(len(values) - 1, 0), *values.shape[1:]), np.nan, values.dtype)
    for column, lag in enumerate(lags):
        turned[: max(len(values) - lag, 0), column] = values[lag:, column]
    return turned
