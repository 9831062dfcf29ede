"""The finest scale of the pass: patch correlations between neighbouring frames, and between key frames."""

from dataclasses import dataclass

import numpy as np

from FreehandSpeckleTrackingLib.geometry.numerics import TINY
from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.in_plane import thresholds
from FreehandSpeckleTrackingLib.in_plane.alignment import Matches, match_patches
from FreehandSpeckleTrackingLib.in_plane.history import History, by_first_frame
from ImagePoseLib.arrays import Array

ALIGNMENT_LAGS = (1, 3)  # frames
KEY_LAGS = (1, 2, 3, 4, 6, 9, 13)  # key frames
_LARGEST_BLOCK = 32  # frames


@dataclass(frozen=True, eq=False)
class KeyMatches:
    """Frames about evenly spaced in distance, so that slow stretches and pauses reach as far as fast ones.

    keys: their places among the followed frames. echo: `[key, patch]`.
    correlation, curvature: `[first key, lag, patch]`; NaN where there is none. Curvature is minus the
        correlation's second derivative across the beams, per pixel².
    """

    keys: Array
    correlation: Array
    curvature: Array
    echo: Array

    def part(self, start: int, stop: int) -> "KeyMatches":
        first, end = np.searchsorted(self.keys, (start, stop))
        pairs = np.s_[first : max(end - 1, first)]
        beyond = (np.arange(len(self.correlation))[pairs, None] + KEY_LAGS >= end)[..., None]
        correlation = np.where(beyond, np.float32(np.nan), self.correlation[pairs])
        return KeyMatches(
            self.keys[first:end] - start, correlation, self.curvature[pairs], self.echo[first:end]
        )


@dataclass(frozen=True, eq=False)
class SpeckleMatches:
    """motion, information, usual: `[first frame, lag, ...]` at `ALIGNMENT_LAGS`; NaN past the last frame.
    `usual` is the mean correlation of the patches with echoes.
    quartiles: `[step, 2]`, the median and upper quartile of those patches' correlations across each step.
    """

    motion: Array
    information: Array
    usual: Array
    quartiles: Array
    keys: KeyMatches


class SpeckleMatcher:
    """Compares each filtered frame with those before it."""

    def __init__(self, grid: PatchGrid) -> None:
        self._grid = grid
        self._frames = History(ALIGNMENT_LAGS[-1] + _LARGEST_BLOCK)
        self._key_frames = History(KEY_LAGS[-1] + _LARGEST_BLOCK + 1)
        self._places: list[Array] = []  # the sum of the steps in the plane up to each frame
        self._rows: list[tuple[Array, ...]] = []
        self._keys: list[int] = []
        self._key_rows: list[tuple[Array, ...]] = []
        self._since_key = 0.0  # correlation lengths

    def add(self, images: list[Array], guesses: Array) -> None:
        """`guesses` are the (tx, ty, roll) of the step that arrives at each image, right to a few pixels."""
        frames = np.arange(len(self._rows), len(self._rows) + len(images))
        self._frames.extend(images)
        near = self._match(self._frames, frames, ALIGNMENT_LAGS[:1], guesses[:, None], rounds=3)
        self._places += list((self._places[-1] if self._places else 0) + near.motion[:, 0].cumsum(axis=0))
        earlier = np.maximum(frames[:, None] - ALIGNMENT_LAGS[1:], 0)
        far = self._match(self._frames, frames, ALIGNMENT_LAGS[1:], self._moves(earlier, frames))
        usual, quartiles = np.hstack([_usual(near), _usual(far)]), _quartiles(near)
        motion, information = (
            np.hstack([near.motion, far.motion]),
            np.hstack([near.information, far.information]),
        )
        self._rows += zip(motion, information, usual, quartiles, strict=True)
        self._add_keys(self._new_keys(frames, usual, quartiles[:, 0]))

    def matches(self, start: int) -> SpeckleMatches:
        *pairs, quartiles = map(np.array, zip(*self._rows[start:], strict=True))
        first = min(int(np.searchsorted(self._keys, start)), len(self._keys) - 1)
        correlation, curvature, echo = map(np.array, zip(*self._key_rows[first:], strict=True))
        keys = KeyMatches(
            np.array(self._keys[first:]) - start,
            by_first_frame(correlation, KEY_LAGS),
            by_first_frame(curvature, KEY_LAGS),
            echo,
        )
        motion, information, usual = (by_first_frame(values, ALIGNMENT_LAGS) for values in pairs)
        return SpeckleMatches(motion, information, usual, quartiles[1:], keys)

    def _new_keys(self, frames: Array, usual: Array, medians: Array) -> Array:
        """A step that may be a loss of track has a key at each end, so that no good step shares its fate."""
        keys = self._keys[-1:]
        rough = np.sqrt(-2 * np.log(np.clip(usual[:, 0], 0.1, 1)))
        paces = np.where(frames < ALIGNMENT_LAGS[1], rough, pace_between(*usual.T))
        for frame, pace, median in zip(frames.tolist(), paces.tolist(), medians.tolist(), strict=True):
            self._since_key += pace
            doubtful = median < thresholds.DOUBTFUL_STEP
            if doubtful and keys and keys[-1] < frame - 1:
                keys.append(frame - 1)
            if doubtful or not keys or self._since_key + pace / 2 >= thresholds.KEY_SPACING:
                keys.append(frame)
                self._since_key = 0.0
        return np.array(keys[bool(self._keys) :], int)

    def _add_keys(self, frames: Array) -> None:
        if not len(frames):
            return
        numbers = np.arange(len(self._keys), len(self._keys) + len(frames))
        self._keys += frames.tolist()
        self._key_frames.extend(self._frames[frames])
        earlier = np.array([[self._keys[max(key - lag, 0)] for lag in KEY_LAGS] for key in numbers.tolist()])
        found = self._match(self._key_frames, numbers, KEY_LAGS, self._moves(earlier, frames))
        self._key_rows += zip(found.correlation, -found.curvature[..., 1], found.echo, strict=True)

    def _moves(self, earlier: Array, frames: Array) -> Array:
        """The motion in the plane from each of the frames `earlier[i]` to `frames[i]`."""
        starts = np.array([self._places[frame] for frame in earlier.ravel()]).reshape(*earlier.shape, 3)
        return np.array([self._places[frame] for frame in frames])[:, None] - starts

    def _match(
        self, history: History, numbers: Array, lags: tuple[int, ...], guesses: Array, rounds: int = 1
    ) -> Matches:
        """Patches are cut from the newer frame of each pair, so its motion is found backwards."""
        earlier = numbers[:, None] - lags
        partners = np.where(earlier < 0, -1, history.slots(earlier))
        found = match_patches(self._grid, history.buffer, history.slots(numbers), partners, -guesses, rounds)
        tx, ty, roll = np.moveaxis(-found.motion, -1, 0)
        return found._replace(motion=np.stack([tx - roll * ty, ty + roll * tx, roll], axis=-1))


def pace_between(near: Array, far: Array) -> Array:
    """A step's rough length in correlation lengths, from the usual correlation at the two alignment lags.

    Noise lowers both correlations alike, so their ratio depends on distance alone.
    """
    spread = ALIGNMENT_LAGS[1] ** 2 - ALIGNMENT_LAGS[0] ** 2
    pace = np.sqrt(2 * np.log(np.maximum(near / np.maximum(far, 0.02), 1)) / spread)
    return np.maximum(pace, np.clip(1 - near / thresholds.HOLDS_ECHOES, 0, 1))


def _usual(matches: Matches) -> Array:
    weights = np.isfinite(matches.correlation) * matches.echo[:, None] ** 2
    return (np.nan_to_num(matches.correlation) * weights).sum(axis=2) / (weights.sum(axis=2) + TINY)


def _quartiles(near: Matches) -> Array:
    ranked = np.sort(np.where(near.echo > thresholds.HOLDS_ECHOES, near.correlation[:, 0], np.nan), axis=1)
    places = (np.isfinite(ranked).sum(axis=1, keepdims=True) * np.array([0.5, 0.75])).astype(int)
    return np.nan_to_num(np.take_along_axis(ranked, places, axis=1))
