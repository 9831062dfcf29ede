"""From DICOM folders to a report and a registration object, and assessing, through the real widgets."""

import unittest

import numpy as np
import slicer

from ImagePoseLib.files.transforms import read_transform
from ImagePoseLib.rigid import rigid_matrix
from ImagePoseLib.scene.transforms import matrix_to_parent, set_matrix_to_parent
from ImagePoseLib.scene.volumes import image_array
from MIRegistrationCovarianceLib.transform.parameters import rms_distance
from Testing.Application.driving import (
    REAL_DATA,
    ApplicationTest,
    assert_fits_small_screen,
    click,
    modification_times,
    node_ids,
    open_panel,
    settle,
    wait_for_job,
)
from Testing.Application.registration_case import MODULE, RegistrationCase, add_volume, choose, pair, pick
from Testing.MIRegistrationCovariance.radiotherapy_case import IDENTIFIERS, coarse_pair, save_case


class RegistrationFromDicom(ApplicationTest):
    def setUp(self):
        super().setUp()
        self.panel = open_panel(MODULE)
        self.ui = self.panel.ui

    def sign_off(self, fixed, moving, structures):
        """Returns the result, the report's page and the exported matrix."""
        pick(self.ui.movingDicomButton, moving)
        pick(self.ui.fixedDicomButton, fixed)
        pick(self.ui.structuresOpenButton, structures)
        click(self.ui.registerButton)
        wait_for_job(self.panel)
        pick(self.ui.reportButton, self.folder / "report.html")
        wait_for_job(self.panel)
        pick(self.ui.exportButton, self.folder / "registration.dcm")
        result = self.panel.logic.result(self.panel.parameters.outputTransform)
        return (
            result,
            (self.folder / "report.html").read_bytes(),
            read_transform(self.folder / "registration.dcm"),
        )

    def test_two_folders_and_a_structure_set_give_a_report_and_an_object_that_assesses_well(self):
        structures = save_case(self.folder)
        self.ui.toleranceSpinBox.value = 3
        result, page, matrix = self.sign_off(self.folder / "fixed", self.folder / "moving", structures)
        self.assertEqual(self.panel.outcome.verdict.kind, "good")
        self.assertEqual([self.ui.targetTable.item(row, 0).text() for row in (0, 1)], ["GTV <1>", "Brain"])
        self.assertLess(rms_distance(matrix, coarse_pair()[2], result.overlap_points), 0.6)
        self.assertIn(b"GTV &lt;1&gt;", page)
        self.assertFalse(any(each in page for each in IDENTIFIERS))
        pick(self.ui.initialOpenButton, self.folder / "registration.dcm")
        click(self.ui.assessButton)
        wait_for_job(self.panel)
        self.assertEqual(self.panel.outcome.verdict.kind, "good")
        np.testing.assert_allclose(matrix_to_parent(self.panel.parameters.outputTransform), matrix, atol=1e-6)

    @unittest.skipUnless(REAL_DATA.is_dir(), "no real scans beside the checkout")
    def test_real_series_in_one_frame_of_reference_are_signed_off(self):
        case = REAL_DATA / "registration" / "sarcoma" / "dicom-002"
        result, page, matrix = self.sign_off(case / "CT/image", case / "MR_T1/image", case / "CT/mask/RS.dcm")
        np.testing.assert_allclose(matrix, result.moving_to_fixed, atol=1e-6)
        self.assertTrue(b"GTV_Mass_CT" in page and b"STS_002" not in page)
        self.assertIn("one frame of reference", self.panel.export.bar.message.text)
        self.assertEqual(self.panel.parameters.outputTransform.GetName(), "MR to CT")
        self.assertEqual(self.ui.applyCheckBox.checked, result.verdict.reliable)

    def test_another_patient_s_series_is_not_applied_until_the_user_says_that_it_is_meant(self):
        save_case(self.folder, patient="ID-0815")
        self.assertFalse(self.ui.patientsCheckBox.visible)
        pick(self.ui.fixedDicomButton, self.folder / "fixed")
        pick(self.ui.movingDicomButton, self.folder / "moving")
        for kind, applied in (("bad", False), ("good", True)):
            self.assertTrue(self.ui.patientsCheckBox.visible)
            self.ui.patientsCheckBox.checked = applied
            click(self.ui.registerButton)
            wait_for_job(self.panel)
            self.assertEqual(
                (self.panel.outcome.verdict.kind, self.ui.applyCheckBox.checked), (kind, applied)
            )

    def test_volumes_loaded_while_the_panel_is_open_are_chosen(self):
        nodes = []
        for volume in pair()[:2]:
            nodes.append(add_volume(volume, "Scan"))
            settle()
        self.assertEqual(
            [self.ui.fixedVolumeSelector.currentNode(), self.ui.movingVolumeSelector.currentNode()], nodes
        )


class RegistrationAssessing(RegistrationCase):
    def test_a_nudge_is_assessed_with_the_controls_in_place_and_its_correction_undoes_it(self):
        transform = self.register()
        click(self.ui.adjustButton)
        self.assertTrue(transform.GetDisplayNode().GetEditorVisibility())
        for _step in range(3):
            set_matrix_to_parent(transform, rigid_matrix([1, 0, 0], [0, 0, 0]) @ matrix_to_parent(transform))
            settle()
            self.assertNotEqual(self.panel.outcome.verdict.kind, "good")
            self.assertTrue(self.ui.fadeSlider.visible)
        self.wait_for_verdict()
        self.assertRegex(self.panel.outcome.verdict.nextStep.text, r"(2\.9|3\.[01]) mm to the patient's left")
        click(self.ui.correctButton)
        self.assert_verdict("good", "Reliable")
        self.assert_aligned(self.moving)

    def test_editing_the_start_withdraws_the_verdict_and_a_box_limits_the_next_run(self):
        start = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        choose(self.ui.initialTransformSelector, start)
        transform = self.register()
        set_matrix_to_parent(start, pair()[2])
        self.assert_withdrawn(transform, "starting transform was changed")
        click(self.ui.drawBoxButton)
        result = self.logic.result(self.register())
        self.assertTrue(
            (
                np.ptp(result.overlap_bounds, axis=0) < np.add(self.panel.parameters.fixedMask.GetSize(), 8)
            ).all()
        )
        box = self.panel.parameters.fixedMask
        for side in (100, 110):  # the second comes while the first is being assessed
            box.SetSize(side, side, side)
            settle(0.01)
        self.wait_for_verdict()
        self.assertTrue(self.logic.result(transform).assessed)

    def test_each_view_of_the_fusion_is_drawn_and_leaving_the_module_takes_it_off(self):
        self.register()
        pictures, nodes = set(), node_ids()
        for index in (0, 2, 3, 4):
            self.ui.fusionBox.currentIndex = index
            settle()
            self.panel.fusion.patterns.filters["Red"].Update()
            pictures.add(image_array(self.panel.fusion.patterns.filters["Red"].GetOutput()).tobytes())
        self.assertEqual((len(pictures), node_ids()), (4, nodes))
        slicer.util.selectModule("Data")
        self.assertIsNone(self.panel.fusion.patterns.pattern)
        self.assertEqual(self.fixed.GetDisplayNode().GetColorNodeID(), "vtkMRMLColorTableNodeGrey")

    def test_refreshing_changes_nothing_in_the_scene(self):
        self.register()
        before = modification_times()
        self.panel.refresh()
        self.assertEqual(modification_times(), before)

    def test_the_whole_panel_fits_a_small_screen(self):
        self.register()
        for section in slicer.util.findChildren(self.panel.form, className="ctkCollapsibleButton"):
            self.addCleanup(setattr, section, "collapsed", section.collapsed)
            section.collapsed = False
        assert_fits_small_screen(self.panel)
