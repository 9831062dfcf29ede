"""The table of lines, three-axis volumes and segments with their intervals, and its export."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from FreehandSpeckleTrackingLib.gui.state import SweepHost, SweepSection, SweepState
from FreehandSpeckleTrackingLib.scene.measuring import ownership, readings
from FreehandSpeckleTrackingLib.scene.measuring.labels import LineLabels, label_text
from FreehandSpeckleTrackingLib.scene.measuring.readings import Item
from FreehandSpeckleTrackingLib.scene.results import SweepResult
from FreehandSpeckleTrackingLib.uncertainty.measurements import Reading
from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.file_dialogs import chooseFileToSave
from ImagePoseLib.gui.table_cells import fillCells
from ImagePoseLib.gui.widgets import quietly, setText, startPlacing
from ImagePoseLib.runtime.progress import Progress
from ImagePoseLib.scene.nodes import add_node, nodes_of_class, remove_node

_STATUS_TIME = 60_000  # ms


class MeasuringSection(SweepSection):
    def __init__(self, panel: SweepHost) -> None:
        super().__init__(panel)
        ui = self.ui
        self.labels, self._job = LineLabels(), panel.previewJob()
        self._items: list[Item] = []  # the table's rows
        self._read: dict[Item, tuple[Any, Reading]] = {}  # each with what it was read from
        self._axes: list[Any] = []  # those drawn so far of an ellipsoid's three
        ui.drawLineButton.connect("clicked()", self._drawLine)
        ui.threeAxesButton.connect("clicked()", self._drawAxes)
        ui.segmentButton.connect("clicked()", self._segment)
        ui.deleteMeasurementButton.connect("clicked()", self._delete)
        ui.measurementTable.connect("cellChanged(int,int)", self._rename)
        ui.measurementTable.connect("itemSelectionChanged()", panel.requestUpdate)
        self.bar = panel.actionBar(ui.saveReportButton, ui.exportBar, self._saveReport)
        self.bar.alsoFor(ui.saveTableButton, self._saveTable)

    def followChanges(self) -> None:
        parameters = self.panel.parameters
        with suppress(InputError):  # there is no result
            result = SweepResult(parameters.outputVolume)
            ownership.claim_drawn(result)
            for node in filter(None, (parameters.line, parameters.segmentation)):
                if ownership.owner_of(node) is None:
                    ownership.claim(result, node)
            readings.name_lines(result.volume)
            self._placeNextAxis(result)

    def draw(self, state: SweepState) -> None:
        stored, current = state.outcome.stored, state.outcome.current
        ownership.show_only_those_of(slicer.mrmlScene, self.panel.parameters.outputVolume)
        items = self._itemsOf(stored)
        self._read = {item: entry for item, entry in self._read.items() if item in items}
        self._measureSegments(current, [item for item in items if item.segment])
        lines = [item for item in items if item.unit == "mm"]
        reliable = current is not None and current.verdict.reliable
        self.labels.show(
            [
                (one.node, label_text(self._reading(current, one) if current else None, reliable))
                for one in lines
            ]
        )

    def refresh(self, state: SweepState) -> None:
        ui, table, current = self.ui, self.ui.measurementTable, state.outcome.current
        ui.measureSection.visible = state.outcome.stored is not None
        ui.measureControls.enabled = current is not None
        self._items = self._itemsOf(current)
        rows = [self._reading(current, item) for item in self._items] if current else []
        if table.state() != qt.QAbstractItemView.EditingState:
            with quietly(table):
                fillCells(table, [_cells(row) for row in rows], [_("Name"), _("Value (95% interval)")])
                for number in range(len(rows)):
                    table.item(number, 1).setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
        setText(ui.measurementRemarks, _remarks(rows))
        ui.deleteMeasurementButton.enabled = bool(rows and table.selectedItems())
        ui.saveTableButton.enabled = bool(rows)

    def watchedNodes(self, state: SweepState) -> Iterable[Any]:
        """Any line or segmentation may come to be drawn on the volume."""
        kinds = (ownership.LINE, ownership.SEGMENTATION) if state.outcome.stored else ()
        return [node for kind in kinds for node in nodes_of_class(slicer.mrmlScene, kind)]

    def sceneClosing(self) -> None:
        self.labels.clear()
        self._items, self._read, self._axes = [], {}, []

    def _itemsOf(self, result: SweepResult | None) -> list[Item]:
        """The volume's own, and any of another's that the user has chosen, to be told so."""
        if result is None:
            return []
        parameters, items = self.panel.parameters, readings.items_of(result.volume)
        chosen = [Item(parameters.line)] if parameters.line else []
        chosen += readings.segments_of(parameters.segmentation) if parameters.segmentation else []
        return items + [item for item in chosen if item not in items]

    def _reading(self, result: SweepResult, item: Item) -> Reading:
        """A line is read at once. A segment takes longer, so `_measureSegments` does it."""
        key = result.record, item.stamp()
        if self._read.get(item, (None,))[0] != key:
            if item.segment:
                return Reading(item.name, item.unit, None)
            self._read[item] = key, readings.pending_reading(result, item)()
        return replace(self._read[item][1], name=item.name)

    def _measureSegments(self, result: SweepResult | None, segments: list[Item]) -> None:
        # Not while the user paints in Segment Editor, where nobody would read it.
        if result is None or not self.panel.entered:
            self._job.cancel()
            return
        keys = {item: (result.record, item.stamp()) for item in segments}
        due = {item: key for item, key in keys.items() if self._read.get(item, (None,))[0] != key}
        if not due:
            self._job.cancel()
        elif self._job.isDue(due):
            pending = {item: readings.pending_reading(result, item) for item in due}

            def measure(progress: Progress) -> dict[Item, tuple[Any, Reading]]:
                found = {}
                for item, read in pending.items():
                    progress(0, "")
                    found[item] = due[item], read()
                return found

            self._job.start(measure, lambda found: self._read.update(found))

    def _result(self) -> SweepResult:
        return SweepResult(self.panel.parameters.outputVolume)

    def _drawLine(self) -> None:
        """The last line is used again if it was never placed."""
        parameters, self._axes = self.panel.parameters, []
        line = parameters.line
        if (
            line is None
            or line.GetNumberOfDefinedControlPoints()
            or ownership.owner_of(line) is not parameters.outputVolume
        ):
            line = parameters.line = readings.add_line(self._result())
        startPlacing(line)

    def _drawAxes(self) -> None:
        self._drawLine()
        self._axes = [self.panel.parameters.line]
        hint = _("Draw three diameters at right angles: two in one view, and the third in another.")
        slicer.util.showStatusMessage(hint, _STATUS_TIME)

    def _placeNextAxis(self, result: SweepResult) -> None:
        if any(
            line.GetScene() is None or ownership.owner_of(line) is not result.volume for line in self._axes
        ):
            self._axes = []
        if not self._axes or self._axes[-1].GetNumberOfDefinedControlPoints() < 2:
            return
        if len(self._axes) == 3:
            readings.join_axes(result.volume, self._axes)
            self._axes = []
        else:
            self._axes.append(readings.add_line(result))
            self.panel.parameters.line = self._axes[-1]
            startPlacing(self._axes[-1])

    def _segment(self) -> None:
        parameters, result = self.panel.parameters, self._result()
        node = parameters.segmentation
        segments = [] if node is None else node.GetSegmentation().GetSegmentIDs()
        if node is None or any(ownership.segment_is_out_of_date(result, node, one) for one in segments):
            node = parameters.segmentation = add_node(slicer.mrmlScene, ownership.SEGMENTATION, "Segments")
            node.CreateDefaultDisplayNodes()
            node.SetReferenceImageGeometryParameterFromVolumeNode(result.volume)
            node.GetSegmentation().AddEmptySegment()
            ownership.claim(result, node)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(node)
        editor.setSourceVolumeNode(result.volume)
        slicer.util.showStatusMessage(
            _("For the millilitres, go back to Freehand Speckle Tracking."), _STATUS_TIME
        )

    def _rename(self, row: int, _column: int) -> None:
        if name := self.ui.measurementTable.item(row, 0).text().strip():
            self._items[row].rename(name)
        self.panel.requestUpdate()

    def _delete(self) -> None:
        item = self._items[self.ui.measurementTable.currentRow()]
        question = _("Delete this segment, with all that was painted in it?")
        if item.segment and not slicer.util.confirmYesNoDisplay(question):
            return
        self.ui.measurementTable.clearSelection()
        if item.segment:
            item.node.GetSegmentation().RemoveSegment(item.segment)
        for line in item.lines:
            remove_node(line)

    def _saveReport(self) -> None:
        self._save(self.panel.logic.exportReport, _("Save the report"), "report.html", "HTML (*.html)")

    def _saveTable(self) -> None:
        self._save(
            self.panel.logic.exportMeasurements, _("Save the table"), "measurements.csv", "CSV (*.csv)"
        )

    def _save(self, export: Callable[..., None], title: str, name: str, kinds: str) -> None:
        if path := chooseFileToSave(self.panel.form, title, name, kinds):
            with slicer.util.WaitCursor():
                export(self.panel.parameters.outputVolume, path, overwrite=True)  # the dialog has asked


def _cells(reading: Reading) -> tuple[str, str]:
    name, value, remark = reading.cells()
    if not value:
        return name, _("see below") if remark else _("measuring…")
    return name, f"⚠ {value}" if remark else value


def _remarks(rows: list[Reading]) -> str:
    """Each remark once, with the names that it applies to."""
    names: dict[str, list[str]] = {}
    for row in rows:
        if row.remark:
            names.setdefault(row.remark, []).append(row.name)
    return "\n".join(f"⚠ {', '.join(those)}: {remark}" for remark, those in names.items())
