"""What the ultrasound panel's tests start from."""

import functools
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import qt
import slicer

from FreehandSpeckleTrackingLib import scene
from FreehandSpeckleTrackingLib.gui.logic import SweepLogic
from ImagePoseLib.rigid import transform_points
from Testing.Application.driving import ApplicationTest, click, open_panel, settle, wait_until
from Testing.FreehandSpeckleTracking.scene.small_scans import small_calibration, small_sweep

MODULE = "FreehandSpeckleTracking"
true_sweep = functools.cache(small_sweep)
calibration_text = functools.cache(lambda: small_calibration().to_json())


def rest(panel):
    """Wait for the work, and for the previews and displays that follow it."""
    settle(0)
    wait_until(lambda: panel.idle)


def add_sweep(name="Sweep", **changes):
    sweep = replace(true_sweep(), **{"poses": None, **changes})
    return scene.completed(scene.adding_sweep(slicer.mrmlScene, sweep, name))


def place(line, to_world, ends, volume):
    """As two clicks on the volume do. The ends are in the first frame's mm."""
    line.RemoveAllControlPoints()
    for index, end in enumerate(transform_points(to_world, ends)):
        line.AddControlPoint(*end)
        line.SetNthControlPointAssociatedNodeID(index, volume.GetID())
    settle(0)
    return line


def add_line(to_world, ends, volume):
    """As the Markups toolbar does."""
    return place(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsLineNode"), to_world, ends, volume)


def pick(combo_box, text):
    """As a click on the item that starts with `text` does."""
    index = next(n for n in range(combo_box.count) if combo_box.itemText(n).startswith(text))
    combo_box.currentIndex = index
    combo_box.activated(index)
    settle(0)


@contextmanager
def answering(answer):
    """Press Yes or No in the question that the block must raise. Yields the question's text in a list."""
    asked, timer = [], qt.QTimer()

    def respond():
        if (box := qt.QApplication.activeModalWidget()) is not None:
            asked.append(box.text)
            box.button(getattr(qt.QMessageBox, answer)).click()

    timer.connect("timeout()", respond)
    timer.start(20)
    try:
        yield asked
    finally:
        timer.stop()
    assert asked, "nothing was asked"


class UltrasoundCase(ApplicationTest):
    """The panel is open with a small sweep, its calibration and a direction, and keeps nothing for good."""

    def setUp(self):
        super().setUp()
        self.enterContext(slicer.util.RenderBlocker())  # which takes most of the time without a graphics card
        self.shelf = scene.CalibrationShelf(self.folder / "kept")
        self.enterContext(mock.patch.object(SweepLogic, "shelf", self.shelf))
        self.panel = open_panel(MODULE).ready()
        self.ui, self.logic = self.panel.ui, self.panel.logic
        self.ui.newCalibrationSection.collapsed = self.ui.liveSection.collapsed = True
        self.calibration = scene.add_calibration(slicer.mrmlScene, calibration_text(), "Probe")
        self.sweep = self.choose(add_sweep())
        pick(self.ui.calibrationComboBox, "Probe")

    def choose(self, sweep, direction=1):
        rest(self.panel)
        self.ui.sweepSelector.setCurrentNode(sweep)
        rest(self.panel)
        self.assertIs(self.panel.parameters.sweep, sweep)
        if direction:
            self.head(direction)
        return sweep

    def head(self, direction):
        """Choose which way the probe moved."""
        rest(self.panel)
        button = self.ui.intoButton if direction > 0 else self.ui.outOfButton
        if not button.checked:
            self.press(button)

    def rows(self):
        """The table of measurements, as {name: value}."""
        rest(self.panel)
        table = self.ui.measurementTable
        return {table.item(row, 0).text(): table.item(row, 1).text() for row in range(table.rowCount)}

    def press(self, button):
        rest(self.panel)
        click(button)
        rest(self.panel)

    def reconstruct(self):
        self.press(self.ui.reconstructButton)
        self.assertEqual(self.panel.running.bar.message.text, "")
        return self.panel.parameters.outputVolume

    def assert_blocked(self, words, bar=None):
        rest(self.panel)
        bar = bar or self.panel.running.bar
        self.assertFalse(bar.button.enabled)
        self.assertIn(words, bar.reasonLabel.text)

    def assert_verdict(self, kind, words):
        rest(self.panel)
        self.assertIn(words, self.panel.outcome.verdict.text)
        self.assertEqual(self.panel.outcome.verdict.kind, kind)

    def assert_shown(self, volume):
        self.assert_verdict("good", "Reliable")
        for view in self.panel.displays.slices:
            self.assertEqual(view.layers.GetBackgroundVolumeID(), volume.GetID())
        self.assertTrue(volume.GetNodeReference("outlines").GetDisplayVisibility())
        self.assertTrue(self.chart().GetTitle().startswith(self.ui.plotComboBox.currentText))

    def assert_withdrawn(self, volume, words):
        self.assert_verdict("warning", words)
        self.assertFalse(volume.GetNodeReference("outlines").GetDisplayVisibility())
        self.assertIsNone(self.chart())
        self.assertFalse(self.ui.drawLineButton.enabled)

    @property
    def state(self):
        return self.panel.readState()

    def chart(self):
        return slicer.mrmlScene.GetSingletonNode("SweepPlot", "vtkMRMLPlotViewNode").GetPlotChartNode()
