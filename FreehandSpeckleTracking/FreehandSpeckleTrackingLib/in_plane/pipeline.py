"""The one pass over the pixels. It takes frames in blocks, and keeps only the few that it still compares.

Each new frame is compared with earlier ones: in the octave bands always, and patch by patch at the
speckle's scale if a grid is given. A recording and a live probe feed the same pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from FreehandSpeckleTrackingLib.geometry.patch_grid import PatchGrid
from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.in_plane.band_matching import (
    BAND_LAGS,
    BAND_STRIDES,
    band_spectra,
    match_bands,
)
from FreehandSpeckleTrackingLib.in_plane.history import History, by_first_frame
from FreehandSpeckleTrackingLib.in_plane.speckle_matching import SpeckleMatcher, SpeckleMatches
from FreehandSpeckleTrackingLib.preprocessing.octave_bands import BANDS, BandGrid, band_masks, split_octaves
from FreehandSpeckleTrackingLib.preprocessing.speckle_filter import (
    bin_pixels,
    clear_cells,
    filter_speckle,
    speckle_grid,
)
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.arrays import Array
from ImagePoseLib.runtime.progress import Progress
from ImagePoseLib.runtime.threads import thread_map

_BLOCK = 32  # frames that are compared together
_FILTERED_FRAMES, _MATCHED_PAIRS = 8, 24  # that a thread takes at once, which is about what its cache holds
# The stride of each lag if the bands only guide the speckle's alignment and check the scanner
_GUIDING_STRIDES = np.array([1, 4, 4, 4] + [0] * (len(BAND_LAGS) - 4))
_SHOWN_SIDE = 200  # pixels of the binned image on which patches are drawn if the speckle is not followed


@dataclass(frozen=True, eq=False)
class BandMatches:
    """correlation, motion: `[first frame, lag, band]` and `[first frame, lag, (tx, ty, roll)]`; NaN if none.
    echo: `[frame, patch]`, from 0 to 1. filled, brightness: of each frame, as in `Bands`.
    thumbnails: each frame's second band, in 8 bits, by which a return to the same place is recognised.
    """

    correlation: Array
    motion: Array
    echo: Array
    filled: Array
    brightness: Array
    thumbnails: Array

    def part(self, start: int, stop: int) -> "BandMatches":
        beyond = (np.arange(start, stop - 1)[:, None] + BAND_LAGS >= stop)[..., None]
        pairs = (np.where(beyond, np.nan, part[start : stop - 1]) for part in (self.correlation, self.motion))
        return BandMatches(*pairs, *(getattr(self, part.name)[start:stop] for part in fields(self)[2:]))


class _Filtered(NamedTuple):
    spectra: list[Array]
    rows: list[tuple[Array, ...]]  # each frame's (echo, filled, brightness, thumbnail)
    speckle: list[Array]


class FramePipeline:
    """`valid` marks the pixels of the region's beam space that hold echoes in these frames.

    `persistence` is the weight of the previous frame in a running average that is to be undone.
    `bands` says whether the bands are to place frames, which takes more pairs.
    """

    def __init__(
        self, region: Region, valid: Array, speckle: PatchGrid | None, persistence: float, *, bands: bool
    ) -> None:
        self.by_bands = bands
        self.band_grid, self._valid, self._persistence = BandGrid(region), valid, np.float32(persistence)
        shown = np.maximum(np.array(region.shape) // _SHOWN_SIDE, 1).tolist()
        self.grid = speckle_grid(region, (shown[0], shown[1])) if speckle is None else speckle
        self._patch_pixels = self.band_grid.pixels_at(self.grid.centres_mm)
        self._masks = self._masks_of(valid)
        self._speckle = None if speckle is None else SpeckleMatcher(speckle)
        self._spectra = [History(int(BAND_LAGS[-1]) + _BLOCK) for _ in range(BANDS + 1)]
        self._rows: list[tuple[Array, ...]] = []
        self._previous: Array | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, frames: Sequence[Array], overlays: Sequence[Array | None]) -> None:
        """Take at most 32 grey frames, none a repeat, and the frame pixels of each that colour hides."""
        before = [frames[0] if self._previous is None else self._previous, *frames[:-1]]
        parts = [np.s_[start : start + _FILTERED_FRAMES] for start in range(0, len(frames), _FILTERED_FRAMES)]
        filtered = list(thread_map(lambda at: self._filter(before[at][0], frames[at], overlays[at]), parts))
        for band, history in enumerate(self._spectra):
            for part in filtered:
                history.extend(part.spectra[band])
        correlation, motion = self._match(np.arange(len(self), len(self) + len(frames)))
        if self._speckle is not None:
            images = [image for part in filtered for image in part.speckle]
            self._speckle.add(images, np.nan_to_num(motion[:, 0]) * (1, 1, 0))
        own = (row for part in filtered for row in part.rows)
        self._rows += [(*pairs, *row) for *pairs, row in zip(correlation, motion, own, strict=True)]
        self._previous = frames[-1]

    def matches(self, start: int = 0) -> tuple[BandMatches, SpeckleMatches | None]:
        """What was measured among the frames from `start` on."""
        correlation, motion, *rest = map(np.array, zip(*self._rows[start:], strict=True))
        bands = BandMatches(by_first_frame(correlation, BAND_LAGS), by_first_frame(motion, BAND_LAGS), *rest)
        return bands, None if self._speckle is None else self._speckle.matches(start)

    def _masks_of(self, valid: Array) -> tuple[list[Array], Array]:
        shares = self.band_grid.resample(valid.astype(np.float32))
        return band_masks(shares[None]), clear_cells(~valid, self.grid.binning)[None]

    def _filter(self, before: Array, frames: Sequence[Array], overlays: Sequence[Array | None]) -> _Filtered:
        region, weight = self.grid.region, self._persistence
        masks = [
            self._masks if overlay is None else self._masks_of(self._valid & ~(region.rectify(overlay) > 0))
            for overlay in overlays
        ]
        small, speckle, previous = [], [], self._beam_image(before) if weight else None
        # A whole frame about fills a core's cache, so only the small images are filtered together.
        for frame, (_, cells) in zip(frames, masks, strict=True):
            echoes = shown = self._beam_image(frame)
            if previous is not None:
                echoes, previous = (shown - weight * previous) / (1 - weight), shown
            small.append(self.band_grid.resample(echoes))
            if self._speckle is not None:
                speckle.append(filter_speckle(bin_pixels(echoes, self.grid.binning)[None], cells)[0])
        by_band = [np.concatenate(band) for band in zip(*(own for own, _ in masks), strict=True)]
        bands = split_octaves(np.stack(small), by_band)
        second = bands.images[1]
        thumbnails = (second * (127 / np.abs(second).max(axis=(1, 2), keepdims=True, initial=1e-3))).astype(
            np.int8
        )
        rows = zip(
            bands.echo[:, *self._patch_pixels], bands.filled, bands.brightness, thumbnails, strict=True
        )
        return _Filtered(band_spectra(bands.images), list(rows), speckle)

    def _beam_image(self, frame: Array) -> Array:
        image = self.grid.region.rectify(frame)
        return image if frame.dtype.kind == "u" else image - min(image.min(), 0)

    def _match(self, frames: Array) -> tuple[Array, Array]:
        """`[frame, lag, ...]`: the correlations and motion from the frame that lag earlier."""
        strides = BAND_STRIDES if self.by_bands else _GUIDING_STRIDES
        due = (strides > 0) & (frames[:, None] % np.maximum(strides, 1) == 0)
        place, lag = np.nonzero(due & (frames[:, None] >= BAND_LAGS))
        correlation = np.full((len(frames), len(BAND_LAGS), BANDS), np.nan)
        motion = np.full((len(frames), len(BAND_LAGS), 3), np.nan)

        def match(start: int) -> None:
            at = place[start : start + _MATCHED_PAIRS], lag[start : start + _MATCHED_PAIRS]
            ends = frames[at[0]] - BAND_LAGS[at[1]], frames[at[0]]
            correlation[at], shifts = match_bands(*([band[end] for band in self._spectra] for end in ends))
            motion[at] = shifts @ self.band_grid.to_motion.T

        list(thread_map(match, range(0, len(place), _MATCHED_PAIRS)))
        return correlation, motion


def feed(pipeline: FramePipeline, sweep: Sweep, frames: Array, progress: Progress) -> None:
    """Give the pipeline these frames of a recording."""
    for start in range(0, len(frames), _BLOCK):
        progress(start / len(frames), "Comparing frames")
        block = frames[start : start + _BLOCK]
        pipeline.add([sweep.grey(index) for index in block], [sweep.colour_mask(index) for index in block])
