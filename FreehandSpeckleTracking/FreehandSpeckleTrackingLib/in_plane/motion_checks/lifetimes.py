"""How far the probe seems to travel before each row and column of blocks stops matching a reference."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.in_plane.motion_checks import thresholds
from FreehandSpeckleTrackingLib.in_plane.motion_checks.block_matching import LAYOUT, BlockMatcher, Match
from ImagePoseLib.arrays import Array


@dataclass(frozen=True, eq=False)
class Decay:
    """A reference frame's `matches` with frames at doubling distances, of the blocks that `has_echoes`.

    distances: mm of travel to each of those frames, negative if they come earlier.
    rows, columns: log2 of the mm at which each has lost half of its correlation. NaN if it never matched,
        and infinite if it still matches where the sweep ends or long after the others have stopped.
    kept: the share of each row's correlation that is left at the last distance.
    """

    matches: list[Match]
    has_echoes: Array
    distances: Array
    rows: Array
    columns: Array
    kept: Array

    @classmethod
    def measure(cls, matcher: BlockMatcher, frames: Array, travel: Array, start: int) -> "Decay":
        """From `frames[start]` towards the further end. `travel` is the path's length up to each frame."""
        way = 1 if travel[start] < travel[-1] / 2 else -1
        frames, apart = frames[start::way], np.abs(travel[start::way] - travel[start])
        reference = matcher.reference(frames[0])
        # A pause is skipped, since it would take many doublings to leave.
        matches, places, lines = [], [int(np.argmax(apart > travel[-1] / len(travel) / 4))], []
        guess = np.zeros((len(matcher.centres), 2))
        while True:
            matches.append(match := matcher.match(reference, frames[places[-1]], guess))
            lines.append(_line_medians(match.correlation, reference.has_echoes))
            lifetimes = _lifetimes(np.array(lines), np.log2(apart[places]))
            ended = lifetimes[np.isfinite(lifetimes)]
            outlived = (
                len(ended) > LAYOUT[1] // 2
                and np.log2(apart[places[-1]]) > np.median(ended) + thresholds.STILL
            )
            if outlived or not np.isinf(lifetimes).any() or places[-1] == len(frames) - 1:
                first, last = (line[: LAYOUT[0]] - thresholds.CHANCE for line in (lines[0], lines[-1]))
                rows, columns = np.split(lifetimes, LAYOUT[:1])
                kept = last / np.maximum(first, thresholds.MATCH - thresholds.CHANCE)
                return cls(matches, reference.has_echoes, way * apart[places], rows, columns, kept)
            places.append(max(int(np.abs(apart - 2 * apart[places[-1]]).argmin()), places[-1] + 1))
            guess = _extrapolated(match, apart[places[-1]] / apart[places[-2]])

    @property
    def usual(self) -> float:
        """The lifetime of the median row or column; NaN if most of them never matched."""
        lifetimes = np.r_[self.rows, self.columns]
        return median_of_known(lifetimes) if np.isnan(lifetimes).mean() < 1 / 2 else np.nan


def median_of_known(values: Array) -> float:
    """The lower median of the values that are not NaN; NaN if there are none."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[(len(known) - 1) // 2]) if len(known) else np.nan


def _line_medians(correlation: Array, has_echoes: Array) -> Array:
    """Of each row, then of each column; 0 for those with too few echoes."""
    grid, medians = np.where(has_echoes, correlation, np.inf).reshape(LAYOUT), []
    for lines in (grid, grid.T):
        ranked, counts = np.sort(lines), np.isfinite(lines).sum(axis=1)
        middle = np.take_along_axis(ranked, np.c_[(counts - 1) // 2, counts // 2], axis=1).mean(axis=1)
        medians.append(np.where(counts >= thresholds.FEWEST_IN_LINE, middle, 0))
    return np.concatenate(medians)


def _lifetimes(correlation: Array, octaves: Array) -> Array:
    """Of each line, from its `correlation[distance, line]`. Half is reckoned from its first, less chance."""
    excess = correlation - (correlation[0] + thresholds.CHANCE) / 2
    lifetimes = np.where(correlation[0] > thresholds.MATCH, np.inf, np.nan)
    lines = np.flatnonzero(np.isinf(lifetimes) & (excess < 0).any(axis=0))
    after = (excess[:, lines] < 0).argmax(axis=0)
    share = excess[after, lines] / (excess[after, lines] - excess[after - 1, lines])
    lifetimes[lines] = octaves[after] + share * (octaves[after - 1] - octaves[after])
    return lifetimes


def _extrapolated(match: Match, ratio: float) -> Array:
    """Where to seek each block next: a little short of steady motion, since a hand may also stop."""
    found = match.correlation > thresholds.MATCH
    usual = np.median(match.shift[found], axis=0) if found.any() else 0
    return np.where(found[:, None], match.shift, usual) * min(ratio, 2) ** 0.75
