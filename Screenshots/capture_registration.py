"""Takes the registration module's screenshots, on the built-in sample and the sarcoma scans.

python -m Testing.Application.run --script Screenshots/capture_registration.py
"""

import tempfile
from pathlib import Path

import numpy as np
import slicer
from PIL import Image

from ImagePoseLib.files.points import Points
from ImagePoseLib.rigid import rigid_matrix, transform_points
from ImagePoseLib.scene.transforms import matrix_to_parent, set_matrix_to_parent
from MIRegistrationCovarianceLib.scene import add_point_list
from Testing.Application.driving import (
    CHECKOUT,
    REAL_DATA,
    capture,
    click,
    load_sample,
    prepare_for_pictures,
    settle,
    wait_for_job,
    wait_until,
)
from Testing.Application.registration_case import MODULE, pair, pick

TARGETS = Points(("Lesion", "Ventricle"), np.array([[31.0, -28.0, 14.0], [-9.0, 12.0, 8.0]]))
LANDMARKS = np.array([[-31.0, 40.0, 14.0], [31.0, -28.0, 14.0], [-20.0, -50.0, 14.0]])
PICKING_ERRORS = np.array([[0.3, -0.2, 0.2], [-0.2, 0.3, -0.4], [4.0, 3.0, 0.0]])  # the last is a slip


def save(name, *open_sections):
    for section in slicer.util.findChildren(panel.form, className="ctkCollapsibleButton"):
        section.collapsed = section.objectName.removesuffix("Section") not in open_sections
    capture(CHECKOUT / "Screenshots" / f"registration-{name}.png")


def save_views():
    """The axial view in each of three patterns, side by side."""
    path, pictures = CHECKOUT / "Screenshots" / "registration-views.png", []
    for parameters.fusion in ("checkerboard", "edges", "spyglass"):
        capture(path, slicer.app.layoutManager().sliceWidget("Red").sliceView())
        pictures.append(np.array(Image.open(path).convert("RGB")))
    Image.fromarray(np.hstack(pictures)).save(path)
    parameters.fusion = "colours"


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
look_at(TARGETS.ras[0])
save("result", "inputs", "fusion", "signOff", "export")
save_views()

click(ui.errorMapCheckBox)
click(ui.gridCheckBox)
save("error-map", "display", "figures")
click(ui.errorMapCheckBox)
click(ui.gridCheckBox)

transform = parameters.outputTransform
click(ui.adjustButton)
set_matrix_to_parent(transform, rigid_matrix([3, 0, 0], [0, 0, 0]) @ matrix_to_parent(transform))
settle()
wait_until(lambda: panel.idle)
save("assess", "inputs", "fusion", "signOff")
click(ui.adjustButton)
press(ui.registerButton)

parameters.targets.SetDisplayVisibility(False)
parameters.targets, ui.toleranceSpinBox.value = None, 3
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

slicer.mrmlScene.Clear(0)
settle()
slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
case = REAL_DATA / "registration" / "sarcoma" / "dicom-002"
pick(ui.fixedDicomButton, case / "CT" / "image")
pick(ui.movingDicomButton, case / "MR_T1" / "image")
pick(ui.structuresOpenButton, case / "CT" / "mask" / "RS.dcm")
save("dicom-open", "inputs", "signOff")
ui.toleranceSpinBox.value = 5
press(ui.registerButton)
with tempfile.TemporaryDirectory() as folder:
    pick(ui.reportButton, Path(folder) / "report.html")
    wait_for_job(panel)
    pick(ui.exportButton, Path(folder) / "registration.dcm")
save("dicom-result", "inputs", "fusion", "signOff", "export")
