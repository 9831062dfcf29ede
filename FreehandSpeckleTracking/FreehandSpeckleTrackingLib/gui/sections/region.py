"""The image region, found in the background from a few frames and outlined on them."""

from dataclasses import replace
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.parameters import frameOptions
from FreehandSpeckleTrackingLib.gui.sections.markup_tools import RegionBox
from FreehandSpeckleTrackingLib.gui.state import Frames, SweepHost, SweepSection, SweepState, readFrames
from FreehandSpeckleTrackingLib.scene.outlines import draw_region
from FreehandSpeckleTrackingLib.scene.sweep_from_nodes import FrameChoice, PendingSweep
from FreehandSpeckleTrackingLib.sweep import Sweep
from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.progress import Progress
from ImagePoseLib.scene.nodes import owned_node, remove_owned

OUTLINE = "regionOutline"
_FRAMES = 32
_ANY_PIXEL_SIZE = (0.1, 0.1)  # the outline is drawn in pixels, so this is never seen


class RegionSection(SweepSection):
    def __init__(self, panel: SweepHost, box: RegionBox) -> None:
        super().__init__(panel)
        self._box, self._job = box, panel.previewJob()
        self._found: tuple[Any, Sweep | None] = (
            None,
            None,
        )  # what was looked at; the frames if they have a region
        self._drawn: Any = None
        self.ui.regionResetButton.connect("clicked()", self._reset)

    @property
    def preview(self) -> Sweep | None:
        """For the panel's state: a few of the frames that are chosen now."""
        key, sweep = self._found
        return sweep if key == self._key(readFrames(self.panel.parameters)) else None

    def draw(self, state: SweepState) -> None:
        key = self._key(state.frames)
        if key is None:
            self._job.cancel()
        elif self.panel.entered and self._job.isDue(key):
            self._find(key, state.frames)
        self._drawOutline(state)

    def refresh(self, state: SweepState) -> None:
        self.ui.regionResetButton.visible = bool(self.panel.parameters.box)
        if state.preview is None:
            # The finder's message would number the frames wrongly, as most were left out. A run gives it.
            looked = self._found[0] == self._key(state.frames)
            self.ui.regionLabel.text = _("Not found in these frames") if looked else _("Looking…")
            return
        region = state.preview.region
        shape = _("Rectangle") if region.fan is None else _("Fan")
        width, depth = np.ptp(region.outline, axis=0)
        sized = _("{shape}, {width:.0f} × {depth:.0f} mm").format(shape=shape, width=width, depth=depth)
        self.ui.regionLabel.text = shape if state.frames.spacing is None else sized

    def sceneClosing(self) -> None:
        self._found, self._drawn = (None, None), None

    def _choice(self, frames: Frames) -> FrameChoice:
        return replace(FrameChoice(**frameOptions(self.panel.parameters)), spacing=frames.spacing)

    def _key(self, frames: Frames) -> Any:
        recording = frames.recording
        return recording and (recording.node, recording.node.GetMTime(), self._choice(frames))

    def _find(self, key: Any, frames: Frames) -> None:
        def take(sweep: Sweep | None) -> None:
            self._found = key, sweep

        def load(progress: Progress) -> Sweep | None:
            sweep = pending.load(progress)
            return sweep if sweep.region else None

        assert frames.recording is not None
        choice = replace(self._choice(frames), spacing=frames.spacing or _ANY_PIXEL_SIZE)
        try:
            every = -(-len(choice.items(frames.recording)) // _FRAMES)
            pending = PendingSweep(self.panel.parameters.sweep, choice, every=every)
        except InputError:
            take(None)
        else:
            self._job.start(load, take, lambda _why: take(None))

    def _drawOutline(self, state: SweepState) -> None:
        recording, owner = state.frames.recording, self.panel.parameters.parameterNode
        view = None if layouts.LIVE_LAYOUT.shown else layouts.INPUT_VIEW.node
        if state.preview is None or recording is None or recording.shown_node is None or view is None:
            self._drawn = None
            remove_owned(owner, OUTLINE)
            return
        region, parent = state.preview.region, recording.shown_node.GetTransformNodeID()
        ends = [state.frames.pixelToNode] * 2
        if not recording.is_sequence:
            ends = list(recording.pixel_to_node(range(len(recording)))[[0, -1]])
        wanted = state.preview, np.array(ends).tobytes(), parent
        if wanted != self._drawn:
            model = owned_node(owner, OUTLINE, "vtkMRMLModelNode", "Image region", hidden=True)
            draw_region(model, region.outline / region.spacing, *ends)
            model.SetAndObserveTransformNodeID(parent)
            model.GetDisplayNode().SetViewNodeIDs([view.GetID()])
            self._drawn = wanted

    def _reset(self) -> None:
        self._box.end()
        self.panel.parameters.box = []
