"""Copies each new picture of a volume node into a sequence, with the time at which it arrived."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

from FreehandSpeckleTrackingLib.files.read_options import stated_spacing
from FreehandSpeckleTrackingLib.geometry.frame_axes import FrameAxes
from FreehandSpeckleTrackingLib.scene.sequences import (
    SHORTEST_INDEX_STEP,
    add_browser,
    browser_showing,
    index_seconds,
)
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import CALIBRATED
from FreehandSpeckleTrackingLib.scene.sweep_source import read_items
from FreehandSpeckleTrackingLib.scene.sweep_to_nodes import append_frame, empty_sequence
from FreehandSpeckleTrackingLib.sweep import checked_spacing, require_sweep_within_limits
from ImagePoseLib.arrays import Array
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import Node
from ImagePoseLib.scene.transforms import world_matrix
from ImagePoseLib.scene.volumes import node_array, node_ijk_to_ras

# These follow from frame rates of 2 to 100 a second, and were not tuned.
STALL = 3.0  # seconds without a new picture that end the recording
_LONGEST_CHECK_GAP = 0.25  # seconds; for any longer the window was busy, and no frame could have arrived
_SHORTEST_INTERVAL = 0.01  # seconds
_LATE = 1.5  # usual intervals
_SAME_SIZE = 0.01  # relative


def source_pixel_size(source: Node) -> tuple[float, float] | None:
    """(x, y) mm as the node and its parent transforms give them; None if they do not."""
    return _pixel_size(source, _axes(source, upside_down=False))


def could_be_live(node: Node) -> bool:
    """Whether a volume node is worth offering as a source: it is flat, or has no picture yet."""
    return not node.IsA("vtkMRMLLabelMapVolumeNode") and min(next(read_items([node])).size) <= 1


class FrameRecorder:
    """Records from when it is made until `stop`, or until the source can give no more. Main thread only.

    The sequence is in no scene until `keep`, so nothing that happens to the scene can lose a frame.
    `arrived(frame, seconds)` gets a read-only view of each frame, with the probe at the top.

    ended: None while it records; then why it ended, or "" if that needs no explanation.
    spacing: the pixel size in mm, as given or else as the source has it.
    """

    def __init__(
        self,
        source: Node,
        arrived: Callable[[Array, float], object],
        *,
        spacing: float | tuple[float, float] | None = None,
        upside_down: bool = False,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        if not isinstance(source, slicer.vtkMRMLScalarVolumeNode):
            raise InputError("The live source must be a volume node.")
        self.source, self._arrived, self._upside_down, self._clock = source, arrived, upside_down, clock
        self.spacing = None if spacing is None else checked_spacing(spacing)
        self.ended: str | None = None
        self.times: list[float] = []
        self._sequence = empty_sequence(timed=True)
        self.axes: FrameAxes | None = None
        self._own_size: tuple[float, float] | None = None
        self._browser, self._skipped = browser_showing(source), 0
        self._item = -1 if self._browser is None else self._browser.GetSelectedItemNumber()
        self._began = self._checked = clock()
        self._quiet = 0.0
        self._last: Array | None = None
        self._waiting: Array | None = None
        self._event = (0, 0.0)  # the image's modification time, and the seconds, at the last event
        if source.GetImageData() is not None and source.GetImageData().GetNumberOfPoints():
            _axes(source, upside_down)  # which refuses a 3D volume now
            self._last = node_array(source).copy()
            self._event = (source.GetImageData().GetMTime(), -1.0)
            self._waiting = self._last if self._browser is not None else None
        self._tags = [
            source.AddObserver(event, self._on_update)
            for event in (source.ImageDataModifiedEvent, "ModifiedEvent")
        ]

    @property
    def missed(self) -> int:
        """How many frames never reached the node: exact for a sequence, else the least that gaps show."""
        if self._browser is not None or len(self.times) < 4:
            return self._skipped
        gaps = np.diff(self.times) / np.median(np.diff(self.times))
        # A frame that is merely late is followed by a short gap.
        late = np.flatnonzero(gaps[:-1] > _LATE)
        return int(np.rint(gaps[late] + np.minimum(gaps[late + 1], 1) - 2).clip(0).sum())

    def check(self) -> None:
        """Call it several times a second. It ends the recording if the source has gone or stalled."""
        now = self._clock()
        self._quiet += min(now - self._checked, _LONGEST_CHECK_GAP)
        self._checked = now
        if self.source.GetScene() is None:
            self.stop("The source was deleted.")
        elif self.times and self._browser is not None and self._played_to_the_end():
            self.stop()
        elif self.times and self._quiet > STALL:
            self.stop(f"No new picture came for {STALL:g} seconds. Check the scanner and the connection.")

    def stop(self, why: str = "") -> None:
        if self.ended is None:
            self.ended = why
            for tag in self._tags:
                self.source.RemoveObserver(tag)

    def keep(self, scene: Any, name: str = "Live sweep") -> Node:
        """Stop, and add the frames to the scene. Returns their sequence, or None if none came."""
        self.stop()
        if self.times and self._sequence.GetScene() is None:
            self._sequence.SetName(scene.GenerateUniqueName(name))
            self._sequence.SetAttribute(CALIBRATED, self.spacing and "true")
            add_browser(scene.AddNode(self._sequence))
        return self._sequence if self.times else None

    def _on_update(self, *_event: object) -> None:
        seconds, image = self._clock() - self._began, self.source.GetImageData()
        scalars = image and image.GetPointData().GetScalars()
        if not scalars or not 0 < scalars.GetNumberOfTuples() == image.GetNumberOfPoints():
            return  # the source is between resizing its image and filling it
        voxels = node_array(self.source)
        if not self._is_new(voxels, image.GetMTime(), seconds):
            return
        try:
            if self._browser is None:
                self._append(voxels, seconds)
            elif self._advance():
                self._append(voxels, self._item_seconds(self._item))
        except InputError as error:
            self.stop(str(error))
        except MemoryError:
            self.stop("There is not enough memory for more frames.")

    def _is_new(self, voxels: Array, stamp: int, seconds: float) -> bool:
        """One frame raises several events. A frame that repeats the last picture comes later than those."""
        if self._browser is not None:
            return self._browser.GetSelectedItemNumber() != self._item
        (last_stamp, last_seconds), self._event = self._event, (stamp, seconds)
        repeated = stamp != last_stamp and seconds - last_seconds > _SHORTEST_INTERVAL
        return repeated or not self._same_picture(voxels)

    def _same_picture(self, voxels: Array) -> bool:
        return self._last is not None and np.array_equal(voxels, self._last)

    def _advance(self) -> bool:
        """Follow a playing sequence's browser, and say whether its frame goes on with the sweep."""
        assert self._browser is not None
        before, self._item = self._item, self._browser.GetSelectedItemNumber()
        if not self.times:
            if self._waiting is not None and self._item == before + 1:  # it played on from the frame on show
                self._append(self._waiting, self._item_seconds(before))
        elif self._item < before:
            self.stop("The sequence started again from an earlier frame.")
        else:
            self._skipped += max(self._item - before - 1, 0)
        return self.ended is None

    def _item_seconds(self, item: int) -> float:
        """A sequence's own time, since a pause in playing it was no pause of the probe."""
        assert self._browser is not None
        own = index_seconds(self._browser.GetMasterSequenceNode(), range(item, item + 1))
        return item / self._browser.GetPlaybackRateFps() if own is None else float(own[0])

    def _played_to_the_end(self) -> bool:
        assert self._browser is not None
        return self._item == self._browser.GetNumberOfItems() - 1

    def _append(self, voxels: Array, seconds: float) -> None:
        if self.axes is None:
            self.axes = _axes(self.source, self._upside_down)
            self._own_size = _pixel_size(self.source, self.axes)
            self.spacing = self.spacing or self._own_size
        else:
            self._require_alike(voxels, self.axes)
        frame = self.axes.frames(voxels)[0]
        require_sweep_within_limits((len(self.times) + 1, *frame.shape))
        # Frames that waited in a queue arrive at once, and a sequence would keep only one of them.
        seconds = round(max(seconds, self.times[-1] + 2 * SHORTEST_INDEX_STEP if self.times else -np.inf), 4)
        kept = append_frame(self._sequence, frame, self.spacing or (1, 1), repr(seconds))
        self.times.append(seconds)
        if not self._same_picture(voxels):  # a frozen scanner goes on sending its last picture
            self._last, self._quiet = voxels.copy(), 0.0
        elif len(self.times) == 1:
            self._quiet = 0.0
        self._arrived(kept, seconds)

    def _require_alike(self, voxels: Array, axes: FrameAxes) -> None:
        assert self._last is not None
        same = (voxels.shape, voxels.dtype) == (self._last.shape, self._last.dtype)
        size = _pixel_size(self.source, axes)
        if not same or not np.allclose(size or 0, self._own_size or 0, rtol=_SAME_SIZE):
            raise InputError("The picture's size, depth or zoom changed. Keep the settings during a sweep.")


def _axes(source: Node, upside_down: bool) -> FrameAxes:
    size = node_array(source).shape[2::-1]
    if min(size) > 1:
        raise InputError("The live source is a 3D volume. Choose the node that shows the scanner's picture.")
    return FrameAxes.of_flat(size, [node_ijk_to_ras(source)], upside_down)


def _pixel_size(source: Node, axes: FrameAxes) -> tuple[float, float] | None:
    to_world = world_matrix(source) @ node_ijk_to_ras(source) @ axes.pixel_to_ijk
    return stated_spacing(np.linalg.norm(to_world[:3, :2], axis=0), calibrated=True)
