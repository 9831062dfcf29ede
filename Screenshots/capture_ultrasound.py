"""Takes the ultrasound module's screenshots, on the built-in samples.

python -m Testing.Application.run --script Screenshots/capture_ultrasound.py
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import slicer
from scipy import ndimage

from FreehandSpeckleTrackingLib import samples, scene
from FreehandSpeckleTrackingLib.gui.logic import SweepLogic
from FreehandSpeckleTrackingLib.gui.views import volume_rendering
from FreehandSpeckleTrackingLib.scene.sequences import browser_showing
from FreehandSpeckleTrackingLib.simulation import simulate
from ImagePoseLib.rigid import transform_points
from ImagePoseLib.scene.volumes import volume_from_node
from Testing.Application.driving import (
    CHECKOUT,
    capture,
    click,
    load_sample,
    open_panel,
    prepare_for_pictures,
    settle,
    wait_until,
)
from Testing.Application.ultrasound_case import MODULE, pick, rest


def save(name):
    rest(panel)
    capture(CHECKOUT / "Screenshots" / f"ultrasound-{name}.png")


def press(button):
    rest(panel)
    click(button)
    rest(panel)


def place(markup, points):
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
    slicer.util.updateMarkupsControlPointsFromArray(markup, points)


def dark_parts(volume):
    """The sample's cyst and vessel. An edge is where the echoes' power is halved, beyond the black core."""
    inside = ndimage.minimum_filter(volume.array, 3) > 0
    power = ndimage.gaussian_filter(10 ** (volume.array / 255 * samples.SAMPLE_PROBE.dynamic_range / 10), 1.5)
    power /= np.median(power[inside])
    labels, _count = ndimage.label(inside & (power < 0.05))
    cores = (labels == label for label in np.argsort(-np.bincount(labels.ravel())[1:])[:2] + 1)
    parts = (ndimage.distance_transform_edt(~core) <= 4 for core in cores)
    return sorted(
        (part & inside & (power < 0.5) for part in parts), key=lambda part: np.ptp(part.nonzero()[0])
    )


def result_and_measurements():
    load_sample("Simulated sweep")
    save("inputs")
    press(ui.reconstructButton)
    node = panel.parameters.outputVolume
    volume = volume_from_node(node)
    cyst, vessel = dark_parts(volume)
    centre = np.mean(cyst.nonzero(), axis=1).round().astype(int)
    slicer.modules.markups.logic().JumpSlicesToLocation(
        *transform_points(volume.ijk_to_ras, centre[::-1]), False, 0
    )
    save("result")

    press(ui.patchesCheckBox)
    pick(ui.plotComboBox, "Tilt")
    save("patches")
    press(ui.patchesCheckBox)
    pick(ui.plotComboBox, "Displacement")

    press(ui.threeAxesButton)
    for axis in range(3):
        ends = np.tile(centre, (2, 1))
        through = cyst[(*centre[:axis], slice(None), *centre[axis + 1 :])]
        ends[:, axis] = np.flatnonzero(through)[[0, -1]]
        place(panel.parameters.line, transform_points(volume.ijk_to_ras, ends[:, ::-1]))
        rest(panel)
    segments = panel.parameters.segmentation = slicer.mrmlScene.AddNewNodeByClass(
        "vtkMRMLSegmentationNode", "Segments"
    )
    segments.CreateDefaultDisplayNodes()
    for name, mask, colour in (("Cyst", cyst, (0.3, 0.75, 0.9)), ("Vessel", vessel, (0.85, 0.3, 0.25))):
        segment = segments.GetSegmentation().AddEmptySegment(name, name, colour)
        slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), segments, segment, node)
    segments.CreateClosedSurfaceRepresentation()
    segments.GetDisplayNode().SetOpacity2DFill(0.25)
    press(ui.renderingCheckBox)
    node.GetNodeReference("playback").SelectLastItem()
    volume_rendering.threeDView().cameraNode().GetCamera().Azimuth(15)
    ui.sweepSection.collapsed = ui.calibrationSection.collapsed = True
    save("measure")
    ui.sweepSection.collapsed = ui.calibrationSection.collapsed = False
    print(*(row.cells() for row in panel.logic.measurements(node)), sep="\n")
    print(f"True cyst: {samples.SAMPLE_CYST.volume:.3f} mL")


def live():
    click(ui.liveSampleButton)
    wait_until(lambda: panel.live.session is not None)
    session, browser = panel.live.session, browser_showing(panel.parameters.liveSource)
    browser.SetPlaybackActive(False)
    with slicer.util.RenderBlocker():  # frame by frame, so that the picture is the same on a slow machine
        while browser.GetSelectedItemNumber() < 125:
            browser.SelectNextItem()
            wait_until(lambda: (status := session.poll()).motion and status.motion.frames == status.frames)
    settle(0.2)
    capture(CHECKOUT / "Screenshots" / "ultrasound-live.png", turns=2)
    browser.SetPlaybackActive(True)
    rest(panel)
    ui.liveSection.collapsed = True


def calibration():
    load_sample("Simulated phantom")
    rest(panel)
    press(ui.calibrateButton)
    ui.newCalibrationSection.collapsed = False
    save("calibration")
    ui.newCalibrationSection.collapsed = True


def ruler():
    """The sample as a video of the scanner's screen would hold it: with a ruler, and no pixel size."""
    probe = replace(samples.SAMPLE_PROBE, border=40, caption=True)
    sweep = simulate(probe, samples.SAMPLE_TISSUE, samples.sample_sweep().poses[70:110], seed=2)
    screen = replace(sweep, spacing=None, poses=None)
    panel.parameters.sweep = scene.completed(scene.adding_sweep(slicer.mrmlScene, screen, "Screen recording"))
    press(ui.rulerButton)
    column = sweep.frames.shape[2] - 5
    marks = np.flatnonzero(sweep.frames[0, :, column])[[0, -1]]
    place(
        panel.ruler.markup,
        transform_points(panel.readState().frames.pixelToNode, [(column, row, 0) for row in marks]),
    )
    ui.rulerLengthSpinBox.value = np.ptp(marks) * sweep.spacing[1]
    save("ruler")


with tempfile.TemporaryDirectory() as folder:
    SweepLogic.shelf = scene.CalibrationShelf(Path(folder))
    prepare_for_pictures()
    panel = open_panel(MODULE).ready()
    ui = panel.ui
    for pictures in (result_and_measurements, live, calibration, ruler):
        pictures()
        slicer.mrmlScene.Clear(0)
