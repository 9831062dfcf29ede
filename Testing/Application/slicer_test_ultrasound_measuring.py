"""Measuring on a reconstruction in the panel."""

import csv

import numpy as np
import slicer

from ImagePoseLib import InputError
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.markups import labels_from_node
from Testing.Application.driving import assert_fits_small_screen, open_panel
from Testing.Application.ultrasound_case import (
    MODULE,
    UltrasoundCase,
    add_line,
    add_sweep,
    answering,
    pick,
    place,
    rest,
    true_sweep,
)

ALONG = np.array([[7, 7, 1.0], [7, 7, 7.0]])


class Measuring(UltrasoundCase):
    def setUp(self):
        super().setUp()
        self.volume = self.reconstruct()
        self.path = self.logic.result(self.volume)
        self.to_world = self.state.outcome.current.first_frame_to_world

    def draw(self, ends):
        return place(self.panel.parameters.line, self.to_world, ends, self.volume)

    def labels(self):
        rest(self.panel)
        node = self.panel.measuring.labels.node
        return labels_from_node(node) if node else []

    def paint(self):
        self.press(self.ui.segmentButton)
        self.assertEqual(slicer.util.selectedModule(), "SegmentEditor")
        segments = self.panel.parameters.segmentation
        segment = segments.GetSegmentation().GetNthSegmentID(0)
        segments.GetSegmentation().GetSegment(segment).SetName("<i>Cyst")
        mask = np.zeros_like(slicer.util.arrayFromVolume(self.volume))
        mask[tuple(slice(length // 3, 2 * length // 3) for length in mask.shape)] = 1
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segments, segment, self.volume)
        rest(open_panel(MODULE))
        return segments, segment, mask

    def recalibrate(self, length):
        pick(self.ui.routeComboBox, "The sweep's length")
        self.ui.lengthSpinBox.value = length
        self.press(self.ui.calibrateButton)
        self.assertIs(self.reconstruct(), self.volume)

    def test_a_line_reads_with_its_interval_in_the_table_and_on_the_image(self):
        self.press(self.ui.drawLineButton)
        self.assertIn("both ends", self.ui.measurementRemarks.text)
        line, expected = self.draw(ALONG), self.path.distance(*ALONG).brief("mm")
        self.assertEqual((self.rows(), self.labels()), ({"Length 1": expected}, [expected]))
        self.assertFalse(line.GetDisplayNode().GetPropertiesLabelVisibility())
        self.ui.measurementTable.item(0, 0).setText("Depth")
        line.SetNthControlPointPosition(1, transform_points(self.to_world, [7, 8, 30]))
        rest(self.panel)
        self.assertIn("Depth: An end lies outside what was scanned", self.ui.measurementRemarks.text)
        self.ui.rangeSlider.minimumValue = 5
        self.assert_withdrawn(self.volume, "settings")
        self.assertEqual((self.rows(), self.labels()), ({}, ["out of date"]))

    def test_after_recalibrating_a_line_follows_the_anatomy_and_a_segment_is_out_of_date(self):
        line = add_line(self.to_world, ALONG, self.volume)
        segments, segment, _mask = self.paint()
        self.recalibrate(6)
        shrunk = 6 * self.logic.result(self.volume).length.value / self.path.length.value
        self.assertAlmostEqual(self.logic.measureLine(self.volume, line).value, shrunk, delta=0.15)
        self.assertEqual(self.rows()["<i>Cyst"], "see below")
        self.assertIn("Out of date", self.ui.measurementRemarks.text)
        self.assertFalse(segments.GetDisplayNode().GetSegmentVisibility(segment))
        self.save_and_reopen()
        self.assertEqual(self.rows()["<i>Cyst"], "see below")
        self.assertEqual(len(self.labels()), 1)
        parameters = self.panel.parameters
        with self.assertRaisesRegex(InputError, "Out of date"):
            self.logic.measureSegment(parameters.outputVolume, parameters.segmentation, "<i>Cyst")

    def test_measurements_are_hidden_with_their_sweep(self):
        line = add_line(self.to_world, ALONG, self.volume)
        segments, _segment, _mask = self.paint()
        rows = self.rows()
        self.choose(add_sweep(frames=true_sweep().frames[:30], times=None))
        self.reconstruct()
        self.assertEqual((self.rows(), self.labels()), ({}, []))
        self.assertFalse(line.GetDisplayVisibility() or segments.GetDisplayVisibility())
        self.ui.lineSelector.setCurrentNode(line)
        self.assertEqual(self.rows(), {"Length 1": "see below"})
        self.choose(self.sweep, direction=None)
        self.assertEqual(self.rows(), rows)
        self.assertTrue(line.GetDisplayVisibility() and segments.GetDisplayVisibility())

    def test_a_segment_reads_in_millilitres_and_is_flagged_at_the_edge(self):
        segments, segment, mask = self.paint()
        for at_edge in (False, True):
            measured = self.logic.measureSegment(self.volume, segments, "<i>Cyst")
            self.assertAlmostEqual(measured.value, mask.sum() * np.prod(self.volume.GetSpacing()) / 1000)
            self.assertIn(measured.brief("mL"), self.rows()["<i>Cyst"])
            self.assertEqual("touches the edge" in self.ui.measurementRemarks.text, at_edge)
            mask[len(mask) // 2] = 1
            slicer.util.updateSegmentBinaryLabelmapFromArray(mask, segments, segment, self.volume)
        frame = self.volume.GetNodeReference("movingFrame")
        self.assertEqual(self.panel.displays.playback.layers.GetBackgroundVolumeID(), frame.GetID())
        self.ui.measurementTable.selectRow(0)
        with answering("Yes"):
            self.press(self.ui.deleteMeasurementButton)
        self.assertEqual(self.rows(), {})

    def test_three_axes_give_a_volume_that_is_exported_without_any_nodes_name(self):
        self.sweep.SetName("Jane Doe")
        self.press(self.ui.threeAxesButton)
        for ends in (ALONG, [[3, 7, 4], [11, 7, 4]], [[7, 4, 4], [7, 9, 4]]):
            self.draw(ends).SetName("Jane Doe")
            rest(self.panel)
        self.assertEqual(list(self.rows()), ["Length 1", "Length 2", "Length 3", "Ellipsoid 1"])
        self.logic.exportMeasurements(self.volume, self.folder / "table.csv")
        self.logic.exportReport(self.volume, self.folder / "report.html")
        table, page = ((self.folder / name).read_text("utf-8") for name in ("table.csv", "report.html"))
        *_lines, ellipsoid = csv.DictReader(table.splitlines())
        self.assertAlmostEqual(float(ellipsoid["value"]), np.pi / 6 * 6 * 8 * 5 / 1000, 3)
        self.assertIn(self.rows()["Ellipsoid 1"], page)
        self.assertNotIn("Jane Doe", table + page)
        self.assertRaises(InputError, self.logic.exportReport, self.volume, self.folder / "report.html")

    def test_everything_open_fits_a_small_screen(self):
        frames = true_sweep().frames
        self.choose(add_sweep("Long name " * 20, frames=np.concatenate([frames, frames[-2::-1]]), times=None))
        volume = self.reconstruct()
        self.assertEqual(self.panel.outcome.verdict.kind, "bad")
        add_line(self.to_world, ALONG, volume)
        folds = self.ui.newCalibrationSection, self.ui.advancedSection, self.ui.liveSection
        for unfolded in (True, False):
            for section in folds:
                section.collapsed = not unfolded
            self.panel.outcome.verdict.foldButton.checked = unfolded
            self.assertEqual(self.panel.outcome.verdict.details.visible, unfolded)
            assert_fits_small_screen(self.panel)
