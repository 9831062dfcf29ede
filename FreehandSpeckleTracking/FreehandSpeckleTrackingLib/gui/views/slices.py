"""The module's slice views, turned to a frame's axes."""

from typing import Any

import numpy as np
import slicer
from slicer.util import updateVTKMatrixFromArray

from FreehandSpeckleTrackingLib.scene.sweep_source import holds_frames
from ImagePoseLib.arrays import Array
from ImagePoseLib.gui.layouts import View
from ImagePoseLib.gui.views import Caption
from ImagePoseLib.rigid import transform_points

# Columns: the frame's axes that run to the right, up and out of the screen.
ACROSS = np.array([[1, 0, 0], [0, -1, 0], [0, 0, -1]])
ALONG = np.array([[0, 0, 1], [0, -1, 0], [1, 0, 0]])
FROM_ABOVE = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
_MARGIN = 1.12  # leaves room for captions and handles
_PATIENT_LABELS, _PLAIN_LABELS = "LRPAIS", ("-X", "X", "-Y", "Y", "-Z", "Z")


class SliceView:
    """It exists once a layout that holds it has been shown; until then `node` is None."""

    def __init__(self, view: View) -> None:
        self._name = view.tag
        self._caption = Caption()

    @property
    def widget(self) -> Any:
        manager = slicer.app.layoutManager()
        return manager.sliceWidget(self._name) if manager and self._name in manager.sliceViewNames() else None

    @property
    def node(self) -> Any:
        return self.widget and self.widget.mrmlSliceNode()

    @property
    def layers(self) -> Any:
        return self.widget.mrmlSliceCompositeNode()

    def setCaption(self, text: str) -> None:
        if self.widget is not None:
            self._caption.show(text, [self.widget.sliceView()])

    def showVolume(self, volume: Any) -> None:
        self.layers.SetBackgroundVolumeID(volume and volume.GetID())
        self.layers.SetForegroundVolumeID(None)

    def turn(self, frameToWorld: Array, axes: Array = ACROSS, centre: Array | None = None) -> None:
        """`frameToWorld` may scale the frame's axes."""
        across, down = (axis / np.linalg.norm(axis) for axis in frameToWorld[:3, :2].T)
        sliceToWorld = np.eye(4)
        sliceToWorld[:3, :3] = np.column_stack([across, down, np.cross(across, down)]) @ axes
        sliceToWorld[:3, 3] = frameToWorld[:3, 3] if centre is None else centre
        updateVTKMatrixFromArray(self.node.GetSliceToRAS(), sliceToWorld)
        self.node.UpdateMatrices()

    def fit(self) -> None:
        self.widget.sliceLogic().FitSliceToBackground()
        width, height, depth = self.node.GetFieldOfView()
        self.node.SetFieldOfView(_MARGIN * width, _MARGIN * height, depth)


def labelAxes(viewNode: Any, patientOriented: bool) -> None:
    """The labels appear on the slice sliders, in the Data Probe and in 3D."""
    for index, label in enumerate(_PATIENT_LABELS if patientOriented else _PLAIN_LABELS):
        viewNode.SetAxisLabel(index, label)


class FrameView(SliceView):
    def __init__(self, view: View, *, in3D: bool = False) -> None:
        super().__init__(view)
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
            # Only a stack has other frames to slide to.
            self.widget.sliceController().sliceOffsetSlider().enabled = holds_frames(volume)
            with slicer.util.NodeModify(self.node):
                for index in range(6):  # a label that changed as the frame tilts would shake the layout
                    self.node.SetAxisLabel(index, "")
                self.node.SetSliceVisible(self._in3D)
                self.turn(pixelToWorld, centre=centre)
                self.fit()
                self.turn(pixelToWorld, centre=centre)  # fitting a stack goes to its middle frame
        elif not np.array_equal(self._aim, pixelToWorld):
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
