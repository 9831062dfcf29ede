"""A change of depth or zoom moves the image's edges at once, from one steady place to another."""

from bisect import bisect_left

import numpy as np

from FreehandSpeckleTrackingLib.region_detection import thresholds
from FreehandSpeckleTrackingLib.region_detection.pixel_statistics import Grey, PixelStatistics
from ImagePoseLib.arrays import Array

_LINES = 24  # rows and columns on which edges are measured


def find_moved_edges(seen: PixelStatistics, support: Array, grey: Grey) -> int | None:
    """The index of the first frame with another geometry, or None."""
    rows, cols = (_spread(np.flatnonzero(support.any(axis=axis))) for axis in (1, 0))
    support = support | (seen.span > thresholds.INK_CONTRAST)  # what a single frame shows counts here

    def edges(frame: Array) -> Array:
        """(3, lines): how far the left, right and bottom edges lie from the frame's."""
        across = (np.abs(frame[rows].astype(int) - seen.background) > 1) & support[rows]
        down = (np.abs(frame[:, cols].astype(int) - seen.background) > 1) & support[:, cols]
        lines = across, across[:, ::-1], down.T[:, ::-1]
        return np.array([np.where(lit.any(axis=1), lit.argmax(axis=1), -1) for lit in lines])

    def first_like(before: Array, after: Array, candidates: range) -> int:
        def has_changed(index: int) -> bool:
            found = edges(seen.to_bytes(grey(index)))
            return bool((found == after).sum() > (found == before).sum())

        return candidates.start + bisect_left(candidates, True, key=has_changed)

    measured = np.array([edges(frame) for frame in seen.frames])
    for split in range(1, len(measured)):
        before, after = measured[max(0, split - 4) : split], measured[split : split + 4]
        if _edges_jump(before, after):
            return first_like(before[-1], after[0], range(*seen.indices[split - 1 : split + 1]))
    return None


def _edges_jump(before: Array, after: Array) -> bool:
    if len(before) + len(after) < thresholds.ENOUGH_FRAMES:
        return False
    steady = (np.ptp(before, axis=0) <= 1) & (np.ptp(after, axis=0) <= 1)
    move = np.where(steady & (before[-1] >= 0) & (after[0] >= 0), after[0] - before[-1], 0)
    for moved in (move >= thresholds.SMALLEST_MOVE, move <= -thresholds.SMALLEST_MOVE):
        # Tissue edges are ragged, and the image's own move by the same amount all along.
        alike = [_largest_group(line[chosen]) / _LINES for line, chosen in zip(move, moved, strict=True)]
        bottom_moved = alike[2] > thresholds.BOTTOM_MOVED and min(len(before), len(after)) > 1
        if min(alike[:2]) > thresholds.SIDES_MOVED or bottom_moved:
            return True
    return False


def _largest_group(moves: Array) -> int:
    return int((np.abs(moves[:, None] - moves) <= 1).sum(axis=1).max(initial=0))


def _spread(lines: Array) -> Array:
    return lines[np.linspace(0, len(lines) - 1, _LINES + 2).astype(int)[1:-1]]
