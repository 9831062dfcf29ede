"""The result in the views: slices, rendering, outlines, the moving frame, the patch map and the plot."""

from collections.abc import Generator
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui import layouts
from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.gui.views import volume_rendering
from FreehandSpeckleTrackingLib.gui.views.plot import showChart
from FreehandSpeckleTrackingLib.gui.views.slices import (
    ACROSS,
    ALONG,
    FROM_ABOVE,
    FrameView,
    SliceView,
    labelAxes,
)
from FreehandSpeckleTrackingLib.scene.outlines import OUTLINES, draw_outlines, renew_legend, show_outlines
from FreehandSpeckleTrackingLib.scene.patch_map import PATCH_MAP, draw_patch_map, patch_labels
from FreehandSpeckleTrackingLib.scene.playback import BROWSER, playing_frame
from FreehandSpeckleTrackingLib.scene.results import SweepResult
from ImagePoseLib.gui.views import Caption
from ImagePoseLib.gui.widgets import scrollTo

_SCROLL_DELAY = 200  # ms, in which the verdict takes its place in the panel


class DisplaysSection(SweepSection):
    def __init__(self, panel: SweepHost, layoutSwitch: layouts.LayoutSwitch) -> None:
        super().__init__(panel)
        self._layoutSwitch = layoutSwitch
        self.slices = [SliceView(view) for view in layouts.SLICE_VIEWS]
        self.playback = FrameView(layouts.PLAYBACK_VIEW, in3D=True)
        self._caption = Caption()
        self._showing, self._patches = panel.previewJob(), panel.previewJob()
        self._preparing = panel.previewJob()
        self._request: object = None  # set by showSoon, until it is served
        self._plotted: Any = None
        self._browser: Any = None
        self._outlined: Any = None  # the model whose legend the 3D view knows
        self._scrollTimer = qt.QTimer()
        self._scrollTimer.setSingleShot(True)
        self._scrollTimer.connect("timeout()", self._scrollToResult)
        panel.ui.showResultButton.connect("clicked()", self.showSoon)

    def showSoon(self) -> None:
        """Lay the result out, a step at each turn of the event loop."""
        self._request = object()
        self.panel.requestUpdate()

    def showAtOnce(self) -> None:
        scene.completed(self._layingOutChosen())
        self.panel.updateNow()

    def refresh(self, state: SweepState) -> None:
        current = state.outcome.current
        self.ui.displayControls.enabled = current is not None
        self.ui.patchesCheckBox.enabled = current is not None and len(current.trajectory.patch_centres) > 0

    def nodeDeleted(self, node: Any) -> None:
        if scene.is_result(node):
            self.sceneClosing()

    def sceneClosing(self) -> None:
        self.playback.forget()
        self._showing.cancel()
        self._patches.cancel()
        self._plotted = self._browser = self._outlined = None

    def draw(self, state: SweepState) -> None:
        panel = self.panel
        stored, current = state.outcome.stored, state.outcome.current
        if self._request is not None and self._showing.isDue(self._request):
            self._request = None
            self._showing.start(lambda _progress: None, lambda _value: self._layingOutChosen())
        # The first result would otherwise wait for its views, so they are made while the user chooses.
        if panel.entered and state.preview is not None and self._preparing.isDue(True):
            self._preparing.start(lambda _progress: None, lambda _value: layouts.RESULT_LAYOUT.makingViews())
        view, outlines = (
            volume_rendering.threeDViewNode(),
            current and current.volume.GetNodeReference(OUTLINES),
        )
        if outlines and outlines is not self._outlined and volume_rendering.threeDView():
            self._outlined = outlines
            renew_legend(outlines)
        for volume in scene.result_volumes(slicer.mrmlScene):
            chosen = volume is panel.parameters.outputVolume
            show_outlines(volume, chosen and current is not None and panel.parameters.showOutlines, view)
            if (display := volume_rendering.renderingOf(volume)) is not None and not self._showing.running:
                display.SetVisibility(chosen and panel.parameters.showRendering)
        if all(one.node for one in (self.playback, *self.slices)) and volume_rendering.threeDView():
            self._drawViews(stored, current)

    def _layingOutChosen(self) -> Generator[None, None, None]:
        if (result := self.panel.readState().outcome.current) is not None:
            yield from self.layingOut(result)

    def layingOut(self, result: SweepResult) -> Generator[None, None, None]:
        """Arrange the views for a result, in steps. The panel's next update fills in the rest."""
        yield from layouts.RESULT_LAYOUT.makingViews()
        volume, oriented = result.volume, result.reconstruction.placement is not None
        self._layoutSwitch.use(layouts.RESULT_LAYOUT)
        yield
        orientations = zip(
            self.slices, ("Axial", "Sagittal", "Coronal"), (ACROSS, ALONG, FROM_ABOVE), strict=True
        )
        for view, anatomical, axes in orientations:
            if volume.GetScene() is None:
                return
            view.showVolume(volume)
            with slicer.util.NodeModify(view.node):  # or each change would reslice the volume
                labelAxes(view.node, oriented)
                if oriented:
                    view.node.SetOrientation(anatomical)
                else:
                    view.turn(result.first_frame_to_world, axes)
                view.fit()
            yield
        if volume.GetScene() is None:
            return
        slicer.app.applicationLogic().GetSelectionNode().SetActiveVolumeID(volume.GetID())
        if volume.GetNodeReference(OUTLINES) is None:
            draw_outlines(volume, result.trajectory, result.path_to_world)
        volume_rendering.aimCamera(result)
        volume_rendering.prepareRendering(volume)
        self.playback.node.AddThreeDViewID(volume_rendering.threeDViewNode().GetID())
        self.playback.node.SetSliceEdgeVisibility3D(False)
        self.playback.forget()
        self._plotted = None
        if (browser := volume.GetNodeReference(BROWSER)) is not None:
            browser.SetSelectedItemNumber(browser.GetNumberOfItems() // 2)
            slicer.modules.sequences.showSequenceBrowser(browser)
        self._scrollTimer.start(_SCROLL_DELAY)

    def _scrollToResult(self) -> None:
        scrollTo(self.ui.measureSection)
        scrollTo(self.ui.verdictBox)

    def _drawViews(self, stored: SweepResult | None, current: SweepResult | None) -> None:
        browser = None if current is None else current.volume.GetNodeReference(BROWSER)
        if browser is not self._browser and browser is not None:
            browser.Modified()  # a reopened one does not show the item that it says it does
        self._browser = browser
        frame = None if current is None else playing_frame(current.volume, current.options["upside_down"])
        if current is None or frame is None:
            self.playback.clear()
        else:
            self.playback.follow(*frame)
            self.playback.setCaption(_("Frame {number}").format(number=current.playing_number()))
        self._drawPatches(current)
        if not layouts.LIVE_LAYOUT.shown:
            self._drawCaptions(stored, current)
        if not layouts.CALIBRATION_LAYOUT.shown:
            self._drawPlot(current, self.panel.parameters.plot)

    def _drawPlot(self, result: SweepResult | None, motion: str) -> None:
        if result is None:
            showChart(None)
        elif self._plotted != (result.record, motion):
            showChart(scene.draw_motion(result.volume, result.reconstruction, motion))
        self._plotted = result and (result.record, motion)

    def _drawPatches(self, result: SweepResult | None) -> None:
        node = None
        if result is not None and self.panel.parameters.showPatches and len(result.trajectory.patch_centres):
            node = result.volume.GetNodeReference(PATCH_MAP)
            if node is None and self._patches.isDue(result.record):
                path, toWorld = result.trajectory, result.path_to_world
                self._patches.start(
                    lambda _progress: patch_labels(path, toWorld),
                    lambda labels: draw_patch_map(result.volume, labels),
                )
        else:
            self._patches.cancel()
        maps = [volume.GetNodeReferenceID(PATCH_MAP) for volume in scene.result_volumes(slicer.mrmlScene)]
        for view in self.slices:
            if node is not None:
                view.layers.SetLabelVolumeID(node.GetID())
                view.layers.SetLabelOpacity(0.35)
            elif view.layers.GetLabelVolumeID() in maps:  # a label map of the user's stays
                view.layers.SetLabelVolumeID(None)

    def _drawCaptions(self, stored: SweepResult | None, current: SweepResult | None) -> None:
        """Screenshots travel without the panel, so the views themselves say what not to trust."""
        volume, marks = self.panel.parameters.outputVolume, []
        if stored is not None and stored.reconstruction.placement is None:
            marks.append(_("Not patient-oriented"))
        if volume is not None and not (current and current.verdict.reliable):
            marks.append(_("UNRELIABLE") if current else _("OUT OF DATE"))
        titles = _("Across the sweep"), _("Along the sweep"), _("Parallel to the skin")
        if stored is not None and stored.reconstruction.placement is not None:
            titles = _("Axial"), _("Sagittal"), _("Coronal")
        key = [_("Blue: used. Orange: rejected")] if current and self.panel.parameters.showPatches else []
        for view, title in zip(self.slices, titles, strict=True):
            showsIt = volume is not None and view.layers.GetBackgroundVolumeID() == volume.GetID()
            view.setCaption("\n".join([title, *marks, *key]) if showsIt else "")
        self._caption.show("\n".join(marks), [volume_rendering.threeDView()])
