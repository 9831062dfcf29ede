"""Takes the registration module's screenshots, on the built-in sample.

python -m Testing.Application.run --script Screenshots/capture_registration.py
"""

import numpy as np
import slicer

from ImagePoseLib.files.points import Points
from ImagePoseLib.rigid import transform_points
from MIRegistrationCovarianceLib.scene import add_point_list
from Testing.Application.driving import (
    CHECKOUT,
    capture,
    click,
    load_sample,
    prepare_for_pictures,
    settle,
    wait_for_job,
)
from Testing.Application.registration_case import MODULE, pair

TARGETS = Points(("Lesion", "Ventricle"), np.array([[31.0, -28.0, 14.0], [-9.0, 12.0, 8.0]]))
LANDMARKS = np.array([[-31.0, 40.0, 14.0], [31.0, -28.0, 14.0], [-20.0, -50.0, 14.0]])
PICKING_ERRORS = np.array([[0.3, -0.2, 0.2], [-0.2, 0.3, -0.4], [4.0, 3.0, 0.0]])  # the last is a slip


def save(name, *open_sections):
    for section in slicer.util.findChildren(panel.form, className="ctkCollapsibleButton"):
        section.collapsed = section.objectName.removesuffix("Section") not in open_sections
    capture(CHECKOUT / "Screenshots" / f"registration-{name}.png")


def look_at(position):
    slicer.modules.markups.logic().JumpSlicesToLocation(*position, False)


def press(button):
    click(button)
    wait_for_job(panel)


prepare_for_pictures()
load_sample("Simulated head pair")
panel = slicer.util.getModuleWidget(MODULE)
ui, parameters = panel.ui, panel.parameters
look_at(TARGETS.ras[0])
save("inputs", "inputs", "advanced")

press(ui.registerButton)
parameters.targets = add_point_list(slicer.mrmlScene, "targets", TARGETS)
ui.toleranceSpinBox.value = 1
slicer.app.layoutManager().sliceWidget("Yellow").mrmlSliceNode().JumpSliceByOffsetting(*TARGETS.ras[0])
save("result", "inputs", "fusion", "signOff", "display")

click(ui.errorMapCheckBox)
save("error-map", "display", "figures")

click(ui.errorMapCheckBox)
click(ui.gridCheckBox)
parameters.targets.SetDisplayVisibility(False)
parameters.targets, ui.toleranceSpinBox.value = None, 2
in_moving = transform_points(np.linalg.inv(pair()[2]), LANDMARKS + PICKING_ERRORS)
for name, role, points in (
    ("fixed", "fixed_landmarks", LANDMARKS),
    ("moving", "moving_landmarks", in_moving),
):
    node = add_point_list(slicer.mrmlScene, role, Points(("",) * len(points), points))
    parameters.setValue(f"{name}Landmarks", node)
look_at(LANDMARKS[2])
save("landmarks", "inputs", "signOff", "landmarks")

parameters.fixedLandmarks = parameters.movingLandmarks = None
settle()
press(ui.validateButton)
save("validate", "inputs", "validate")
