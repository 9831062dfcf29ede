"""A line's length and each segment's volume, with their intervals."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.scene.measurements import segments_stamp
from FreehandSpeckleTrackingLib.scene.results import SweepResult
from FreehandSpeckleTrackingLib.tracking.reconstruction import describe
from FreehandSpeckleTrackingLib.uncertainty.measurements import Measurement
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.widgets import startPlacing
from ImagePoseLib.progress import Progress
from ImagePoseLib.scene.nodes import add_node


class MeasuringSection:
    def __init__(self, panel: Any) -> None:
        self._panel = panel
        self._job = panel.previewJob()
        panel.ui.drawLineButton.connect("clicked()", self._drawLine)
        panel.ui.segmentButton.connect("clicked()", self._segment)

    def refresh(self) -> None:
        panel, ui = self._panel, self._panel.ui
        result, line, segmentation = (
            panel.outcome.current,
            panel.parameters.line,
            panel.parameters.segmentation,
        )
        ui.measureSection.visible = panel.outcome.stored is not None
        ui.measureControls.enabled = result is not None
        _setReading(ui.lineReading, self._lineReading(result, line) if result and line else "")
        # Not while the user paints in Segment Editor, where nobody would read it.
        if not (result and segmentation and panel.parent.isEntered):
            self._job.cancel()
            _setReading(ui.segmentReading, "")
        elif self._job.isDue((result.record, segmentation, segments_stamp(segmentation))):
            self._measureSegments(result, segmentation)

    def _lineReading(self, result: SweepResult, line: Any) -> str:
        try:
            length = result.distance(scene.line_ends(line))
        except InputError as error:
            return str(error)
        return _reading(result, length, "mm", _("An end lies outside what was scanned."))

    def _measureSegments(self, result: SweepResult, segmentation: Any) -> None:
        label, segments = self._panel.ui.segmentReading, segmentation.GetSegmentation()
        masks: list[tuple[str, Any]] = []
        for segment in segments.GetSegmentIDs():
            name = segments.GetSegment(segment).GetName()
            try:
                masks.append((name, scene.segment_mask(segmentation, segment)))
            except InputError as error:
                masks.append((name, error))
        edge = _("It touches the edge of what was scanned, so the true volume may be larger.")

        def measure(progress: Progress) -> str:
            lines = []
            for name, mask in masks:
                progress(0, "")
                measured = not isinstance(mask, InputError)
                lines.append(
                    f"{name}: {_reading(result, result.volume_of(mask), 'mL', edge) if measured else mask}"
                )
            return "\n".join(lines)

        _setReading(label, _("Measuring…"))
        self._job.start(measure, lambda text: _setReading(label, text), lambda why: _setReading(label, why))

    def _drawLine(self) -> None:
        line = self._panel.parameters.line
        if line is None or line.GetNumberOfDefinedControlPoints() > 0:
            line = self._panel.parameters.line = add_node(
                slicer.mrmlScene, "vtkMRMLMarkupsLineNode", "Length"
            )
            line.CreateDefaultDisplayNodes()
        startPlacing(line)

    def _segment(self) -> None:
        parameters = self._panel.parameters
        if parameters.segmentation is None:
            node = parameters.segmentation = add_node(slicer.mrmlScene, "vtkMRMLSegmentationNode", "Segments")
            node.CreateDefaultDisplayNodes()
            node.SetReferenceImageGeometryParameterFromVolumeNode(parameters.outputVolume)
            node.GetSegmentation().AddEmptySegment()
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(parameters.segmentation)
        editor.setSourceVolumeNode(parameters.outputVolume)
        slicer.util.showStatusMessage(_("For the millilitres, go back to Freehand Speckle Tracking."), 60_000)


def _reading(result: SweepResult, measurement: Measurement, unit: str, atEdge: str) -> str:
    warnings = [atEdge] if measurement.touches_edge else []
    if not result.trajectory.verdict.reliable:
        warnings.insert(0, _("The sweep is unreliable, so the true value may lie outside this interval."))
    return "\n⚠ ".join([describe(measurement, unit), *warnings])


def _setReading(label: Any, text: str) -> None:
    label.text, label.visible = text, bool(text)
