"""A slice view that stays on a frame, upright, wherever a transform takes it."""

from typing import Any

import numpy as np

from FreehandSpeckleTrackingLib.gui.slice_views import SliceView
from FreehandSpeckleTrackingLib.scene.recordings import holds_frames
from ImagePoseLib.arrays import Array
from ImagePoseLib.rigid import transform_points


class FrameView(SliceView):
    def __init__(self, name: str, *, in3D: bool = False) -> None:
        super().__init__(name)
        self._in3D = in3D
        self._aim: Any = None

    def follow(self, volume: Any, pixelToWorld: Array, size: tuple[int, int]) -> None:
        """Call it whenever the frame may have moved. The user's zoom and pan stay while it has not."""
        if self.node is None:
            return
        centre = transform_points(pixelToWorld, [*(np.array(size) - 1) / 2, 0])
        # Segment Editor, for one, puts its own volume into every view.
        if self._aim is None or self.layers.GetBackgroundVolumeID() != volume.GetID():
            self.showVolume(volume)
            self.layers.SetLabelVolumeID(None)
            self.layers.SetDoPropagateVolumeSelection(False)
            for index in range(6):  # a label that changed as the frame tilts would shake the layout
                self.node.SetAxisLabel(index, "")
            self.node.SetSliceVisible(self._in3D)
            # Only a stack has other frames to slide to.
            self.widget.sliceController().sliceOffsetSlider().enabled = holds_frames(volume)
            self.turn(pixelToWorld, centre=centre)
            self.fit()
        elif np.array_equal(self._aim, pixelToWorld):
            return
        self.turn(pixelToWorld, centre=centre)
        self._aim = pixelToWorld

    def clear(self) -> None:
        self.forget()
        self.showVolume(None)
        self.setCaption("")
        self.node.SetSliceVisible(False)

    def forget(self) -> None:
        """The next `follow` fits the frame afresh."""
        self._aim = None
