"""Registration through the library, the Logic and the panel, in one run of the application.

python -m Testing.Application.run --script Testing/Benchmarks/registration_panel.py

Times are the best of three, with rendering paused, since its cost is the graphics card's. A stall is the
longest time for which the event loop did not turn: in those three runs, then in one more with rendering.
"""

import numpy as np
import slicer

from ImagePoseLib import Volume
from MIRegistrationCovarianceLib import monte_carlo, register, resample
from Testing.Application.driving import open_panel, wait_until
from Testing.Application.registration_case import MODULE, add_points, add_volume, pair
from Testing.Benchmarks.panel_timing import best, peak_megabytes, timed

HEAD, CT = (176, 256, 256), (400, 512, 512)
SIZES = {"sample": (None, None), "256 x 256 x 176": (HEAD, HEAD), "512 x 512 x 400": (CT, HEAD)}
STUDY = {"levels": 2, "trials": 3}


def enlarged(volume, shape):
    if shape is None:
        return volume
    array, scale = volume.array, np.array(volume.array.shape) / shape
    for axis in (2, 1, 0):
        array = array.take(((np.arange(shape[axis]) + 0.5) * scale[axis]).astype(int), axis)
    to_source = np.diag([*scale[::-1], 1])
    to_source[:3, 3] = (scale[::-1] - 1) / 2
    return Volume(array, volume.ijk_to_ras @ to_source)


def report(name, size, library, logic, button, panel):
    def press():
        assert button.enabled
        button.click()
        wait_until(lambda: panel.job is None)

    base, (pressed, stall) = best(library)[0], best(press)
    cells = f"{base:.2f} | {best(logic)[0] - base:+.2f} | {pressed - base:+.2f}"
    stalls = f"{stall:.2f} / {timed(press)[1]:.2f}"
    print(f"| {name} | {size} | {cells} | {stalls} | {peak_megabytes(logic):.0f} |", flush=True)


def measure(panel, size):
    slicer.mrmlScene.Clear(0)
    ui, logic = panel.ui, panel.logic
    fixed, moving = map(enlarged, pair(), SIZES[size])
    nodes = add_volume(fixed, "Fixed"), add_volume(moving, "Moving")
    panel.parameters.fixedVolume, panel.parameters.movingVolume = nodes

    def rerun():
        logic.register(*nodes, output=panel.parameters.outputTransform)

    report("Register", size, lambda: register(fixed, moving), rerun, ui.registerButton, panel)
    transform = panel.parameters.outputTransform
    matrix = logic.result(transform).moving_to_fixed
    panel.parameters.targets = targets = add_points([[0, 0, 0]])

    def drag():
        targets.SetNthControlPointPosition(0, targets.GetNthControlPointPosition(0)[0] + 1, 0, 0)
        panel.updateNow()

    print(f"| Drag a target | {size} | | | {best(drag)[0]:+.2f} | | |")
    if SIZES[size][0] != CT:  # which would take a minute
        calls = (lambda: resample(moving, fixed, matrix), lambda: logic.resample(transform))
        report("Resample", size, *calls, ui.resampleButton, panel)
    if size == "sample":
        ui.levelsSpinBox.value, ui.trialsSpinBox.value = STUDY.values()
        options = {"dof": 6, "search": False, "initial": matrix, **STUDY}
        calls = (lambda: monte_carlo(fixed, moving, **options), lambda: logic.validate(transform, **STUDY))
        report("Validate, 2 x 3 trials", size, *calls, ui.validateButton, panel)


if __name__ == "__main__":
    panel = open_panel(MODULE)
    print("| Work | Fixed volume | Library (s) | Logic adds | Panel adds | Stalls (s) | Arrays (MB) |")
    print("|---|---|---|---|---|---|---|")
    for size in SIZES:
        measure(panel, size)
