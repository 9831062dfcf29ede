"""Ultrasound through the library, the Logic and the panel, in one run of the application.

python -m Testing.Application.run --script Testing/Benchmarks/ultrasound_panel.py

Rendering is paused, since its cost is the graphics card's. A stall is the longest time for which the event
loop did not turn. The panel's time lasts until the result is laid out in the views.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import slicer

from FreehandSpeckleTrackingLib import calibrate, compound, read_sweep, scene, track
from FreehandSpeckleTrackingLib.files.sweeps import write_sweep
from FreehandSpeckleTrackingLib.gui.layouts import RESULT_LAYOUT
from FreehandSpeckleTrackingLib.gui.logic import SweepLogic
from FreehandSpeckleTrackingLib.simulation import Probe, Tissue, freehand_path, simulate, stage_path
from Testing.Application.driving import open_panel, settle, wait_until
from Testing.Application.ultrasound_case import MODULE, rest
from Testing.Benchmarks.panel_timing import best, peak_megabytes, timed

SIZES = ((160, (224, 256), 2), (300, (480, 640), 1), (3000, (224, 256), 1))  # frames, their shape, repeats


def report(name, size, repeats, library, logic, start):
    def by_panel():
        start()
        wait_until(lambda: panel.idle)

    base, scripted = best(library, repeats)[0], best(logic, repeats)[0]
    rest(panel)
    pressed, stall = best(by_panel, repeats)
    cells = f"{base:.2f} | {scripted - base:+.2f} | {pressed - base:+.2f} | {stall:.2f}"
    print(f"| {name} | {size} | {cells} | {peak_megabytes(logic):.0f} |", flush=True)


def make_views():
    for _view in RESULT_LAYOUT.makingViews():
        settle(0)
    panel.layoutSwitch.use(RESULT_LAYOUT)


def measure(folder, count, shape, repeats):
    slicer.mrmlScene.Clear(0)
    ui, logic, size = panel.ui, panel.logic, f"{count} of {shape[1]} x {shape[0]}"
    probe = Probe(shape=shape)
    phantom = simulate(probe, Tissue(), stage_path(60, 0.1), seed=1)
    calibration = calibrate(phantom, step=0.1)
    sweep = replace(simulate(probe, Tissue(), freehand_path(count, 0.15, probe=probe), seed=2), poses=None)
    file = folder / "sweep.seq.nrrd"
    write_sweep(sweep, file)

    def load():
        slicer.mrmlScene.RemoveNode(logic.loadSweep(file))

    report("Open", size, 1, lambda: read_sweep(file), load, lambda: panel.opening.open(str(file)))
    frames = panel.parameters.sweep
    node = panel.parameters.calibration = scene.add_calibration(
        slicer.mrmlScene, calibration.to_json(), "Probe"
    )
    ui.intoButton.click()

    def by_library():
        fresh = replace(sweep)  # which has yet to find its region
        compound(fresh, track(fresh, calibration, direction=1).poses)

    report(
        "Reconstruct",
        size,
        repeats,
        by_library,
        lambda: logic.reconstruct(frames, node, direction=1),
        ui.reconstructButton.click,
    )
    browser = panel.parameters.outputVolume.GetNodeReference("playback")
    seconds = best(lambda: (browser.SelectNextItem(), panel.updateNow()))[0]
    print(f"| Play a frame | {size} | | | {seconds:+.2f} | | |")
    if count < 1000:
        ui.lengthSpinBox.value = length = round(0.15 * count)

        def press():
            for name in logic.shelf.names():
                logic.shelf.remove(name)
            ui.calibrationNameEdit.text = "Timed"
            panel.updateNow()
            ui.calibrateButton.click()

        calls = (
            lambda: calibrate(replace(sweep), length=length),
            lambda: logic.calibrate(frames, length=length),
        )
        report("Calibrate", size, 1, *calls, press)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, slicer.util.RenderBlocker():
        SweepLogic.shelf = scene.CalibrationShelf(Path(folder) / "kept")
        panel = open_panel(MODULE).ready()
        print("| Work | Frames | Library (s) | Logic adds | Panel adds | Longest stall (s) | Arrays (MB) |")
        print("|---|---|---|---|---|---|---|")
        print("| Make the views, once | | | | {:+.2f} | {:.2f} | |".format(*timed(make_views)))
        for size in SIZES:
            measure(Path(folder), *size)
