"""The scanner's picture beside two slices of the volume that is growing."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.geometry.frame_axes import FrameAxes
from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.views.slices import ALONG, FROM_ABOVE, FrameView, SliceView, labelAxes
from FreehandSpeckleTrackingLib.scene.sequences import HELPER
from ImagePoseLib.rigid import LPS_TO_RAS
from ImagePoseLib.scene.nodes import add_node, remove_node
from ImagePoseLib.scene.transforms import world_matrix
from ImagePoseLib.scene.volumes import node_ijk_to_ras, update_volume_node
from ImagePoseLib.volume import Volume


class LiveViews:
    def __init__(self, frame: FrameView) -> None:
        self._frame = frame
        self._slices = [SliceView(view) for view in layouts.SLICE_VIEWS[1:]]
        self.node: Any = None  # of the growing volume, which is never saved
        self._shown: Volume | None = None

    def show(self, source: Any, axes: FrameAxes | None, preview: Volume | None) -> None:
        if not layouts.LIVE_LAYOUT.shown:
            return
        if axes is not None:
            pixelToWorld = world_matrix(source) @ node_ijk_to_ras(source) @ axes.pixel_to_ijk
            self._frame.follow(source, pixelToWorld, axes.frame_size)
            self._frame.setCaption(_("Live: the probe should be at the top"))
        if preview is not None and preview is not self._shown:
            self._showPreview(preview)
        titles = _("Along the sweep"), _("Parallel to the skin")
        for view, title in zip(self._slices, titles, strict=True):
            view.showVolume(self.node)
            view.setCaption("" if self.node is None else title + "\n" + _("Preview: do not measure"))

    def clear(self) -> None:
        if self.node is not None:
            remove_node(self.node)
        self.node = self._shown = None
        self._frame.forget()

    def _showPreview(self, preview: Volume) -> None:
        if self.node is None or self.node.GetScene() is None:
            self.node = add_node(slicer.mrmlScene, "vtkMRMLScalarVolumeNode", "Live preview", hidden=True)
            self.node.SetAttribute(HELPER, "preview")
            self.node.CreateDefaultDisplayNodes()
            for part in (self.node, self.node.GetDisplayNode()):
                part.SetSaveWithScene(False)
            # A window that followed the growing volume would flicker, and cost a histogram each time.
            self.node.GetDisplayNode().SetAutoWindowLevel(False)
            self.node.GetDisplayNode().SetWindowLevelMinMax(0, max(float(preview.array.max()), 1e-3))
            self._shown = None
        resized = self._shown is None or self._shown.array.shape != preview.array.shape
        update_volume_node(self.node, preview)
        self._shown = preview
        for view, axes in zip(self._slices, (ALONG, FROM_ABOVE), strict=True) if resized else ():
            view.showVolume(self.node)
            with slicer.util.NodeModify(view.node):
                labelAxes(view.node, False)
                view.turn(LPS_TO_RAS, axes, preview.centre)
                view.fit()
