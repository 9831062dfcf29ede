"""The image region, found in the background from a few frames and outlined on them."""

from dataclasses import replace
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.geometry.region import Region
from FreehandSpeckleTrackingLib.gui.parameters import frameOptions
from FreehandSpeckleTrackingLib.scene.outlines import draw_region
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep
from ImagePoseLib.errors import InputError
from ImagePoseLib.scene.nodes import owned_node, remove_owned

OUTLINE = "regionOutline"
_FRAMES = 32
_ANY_PIXEL_SIZE = (0.1, 0.1)  # the outline is drawn in pixels, so this is never seen


class RegionSection:
    def __init__(self, panel: Any) -> None:
        self._panel = panel
        self._job = panel.previewJob()
        self.found: Region | None = None
        self._drawn: Any = None
        panel.ui.regionResetButton.connect("clicked()", self._reset)

    def refresh(self) -> None:
        panel, frames = self._panel, self._panel.frames
        panel.ui.regionResetButton.visible = bool(panel.parameters.box)
        if frames.recording is None:
            self._job.cancel()
            self.found, panel.ui.regionLabel.text = None, ""
        elif panel.parent.isEntered:
            choice = FrameChoice(**frameOptions(panel.parameters) | {"spacing": frames.spacing})
            if self._job.isDue((frames.recording.node, frames.recording.node.GetMTime(), choice)):
                self._find(choice)
        self._draw()

    def _find(self, choice: FrameChoice) -> None:
        recording = self._panel.frames.recording
        self.found, self._panel.ui.regionLabel.text = None, _("Looking…")
        try:
            every = -(-len(choice.numbers(recording)) // _FRAMES)
            choice = replace(choice, spacing=choice.spacing or _ANY_PIXEL_SIZE)
            pending = PendingSweep(self._panel.parameters.sweep, choice, every=every)
        except InputError as error:
            self._refused(str(error))
        else:
            self._job.start(lambda progress: pending.load(progress).region, self._take, self._refused)

    def _refused(self, _why: str) -> None:
        # The message would number the frames wrongly, as most were left out. A run gives the right one.
        self._panel.ui.regionLabel.text = _("Not found in these frames")

    def _take(self, region: Region) -> None:
        self.found = region
        shape = _("Rectangle") if region.fan is None else _("Fan")
        width, depth = np.ptp(region.outline, axis=0)
        sized = _("{shape}, {width:.0f} × {depth:.0f} mm").format(shape=shape, width=width, depth=depth)
        self._panel.ui.regionLabel.text = shape if self._panel.frames.spacing is None else sized

    def _draw(self) -> None:
        frames, owner = self._panel.frames, self._panel.parameters.parameterNode
        shown = None if frames.recording is None else frames.recording.shown_node
        if self.found is None or shown is None or frames.view.node is None:
            self._drawn = None
            remove_owned(owner, OUTLINE)
            return
        ends = [frames.pixelToNode()] * 2
        if not frames.recording.is_sequence:
            ends = list(frames.recording.pixel_to_node(range(len(frames.recording)))[[0, -1]])
        wanted = self.found, np.array(ends).tobytes(), shown.GetTransformNodeID()
        if wanted != self._drawn:
            model = owned_node(owner, OUTLINE, "vtkMRMLModelNode", "Image region", hidden=True)
            draw_region(model, self.found.outline / self.found.spacing, *ends)
            model.SetAndObserveTransformNodeID(shown.GetTransformNodeID())
            model.GetDisplayNode().SetViewNodeIDs([frames.view.node.GetID()])
            self._drawn = wanted

    def _reset(self) -> None:
        self._panel.regionBox.end()
        self._panel.parameters.box = []
